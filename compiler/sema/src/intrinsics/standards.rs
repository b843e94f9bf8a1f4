//! Which intrinsic names `-std=` takes away, so that a program may use them for procedures of its own.

use super::{Usage, signatures};
use crate::checker::Checker;

/// The names that came after Fortran 95, by the year of their standard. The extensions are last.
#[rustfmt::skip]
const LATER: [(u16, &str); 5] = [
    (2003, "command_argument_count extends_type_of get_command get_command_argument get_environment_variable \
        is_iostat_end is_iostat_eor move_alloc new_line same_type_as selected_char_kind"),
    (2008, "acosh asinh atanh bessel_j0 bessel_j1 bessel_jn bessel_y0 bessel_y1 bessel_yn bge bgt ble blt \
        dshiftl dshiftr erf erfc erfc_scaled execute_command_line findloc gamma hypot iall iany iparity \
        is_contiguous leadz log_gamma maskl maskr merge_bits norm2 parity popcnt poppar shifta shiftl shiftr \
        storage_size trailz"),
    (2018, "out_of_range random_init rank reduce"),
    (2023, "acosd asind atan2d atand cosd selected_logical_kind sind tand"),
    (u16::MAX, "abort access alarm algama and backtrace besj0 besj1 besjn besy0 besy1 besyn cdabs cdcos cdexp cdlog \
        cdsin cdsqrt chdir chmod complex cotan cotand ctime dacosd dacosh dasind dasinh datan2d datand \
        datanh dbesj0 dbesj1 dbesjn dbesy0 dbesy1 dbesyn dcmplx dconjg dcosd dcotan dcotand derf derfc \
        dfloat dgamma dimag dlgama dreal dsind dtand dtime etime exit fdate fget fgetc flush fnum fput fputc \
        free fseek fstat ftell gerror getarg getcwd getenv getgid getlog getpid getuid gmtime hostnm iargc \
        idate ierrno imag imagpart int2 int8 irand isatty isnan itime kill lgamma link lnblnk loc long \
        lshift lstat ltime malloc mclock mclock8 or perror ran rand realpart rename rshift secnds second \
        short signal sizeof sleep srand stat symlnk system time time8 ttynam umask unlink xor zabs zcos zexp \
        zlog zsin zsqrt"),
];

impl Checker<'_> {
    /// Whether `name`, where nothing declares it, means an intrinsic procedure.
    pub fn is_intrinsic(&self, name: &str, usage: Usage) -> bool {
        let is_later = |year| LATER.iter().any(|(since, names)| *since > year && names.split(' ').any(|it| it == name));
        signatures(name, usage).next().is_some()
            && (self.options.all_intrinsics || !self.options.standard.is_some_and(is_later))
    }
}
