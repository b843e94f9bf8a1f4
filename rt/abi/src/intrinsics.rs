//! Intrinsic procedures that are not expanded in line.
//!
//! A string is an address and a length in characters; `kind` is the bytes in one character. A string that receives a
//! result is cut or padded with blanks, and may be null if its length is 0. A `status` result is 0 or an `errno`.

/// The functions of complex numbers that the C library computes. Each name is C's for `double`.
pub const COMPLEX_FUNCTIONS: [&str; 14] = [
    "csqrt", "clog", "csin", "ccos", "ctan", "casin", "cacos", "catan", "csinh", "ccosh", "ctanh", "casinh", "cacosh",
    "catanh",
];

/// The number of default integers in the seed of RANDOM_NUMBER.
pub const SEED_SIZE: i64 = 8;

/// The number of integers in the VALUES of DATE_AND_TIME.
pub const DATE_VALUES: i64 = 8;
/// The number of integers that STAT gives.
pub const STATUS_VALUES: i64 = 13;
/// The number of integers that GMTIME gives.
pub const TIME_VALUES: i64 = 9;

entry_points! {
    ReadsArguments fn text_leading_blanks(text: *const u8, length: i64, kind: i32) -> i64;
    ReadsArguments fn text_index(text: *const u8, length: i64, part: *const u8, part_length: i64, back: i32, kind: i32) -> i64;
    ReadsArguments fn text_scan(text: *const u8, length: i64, set: *const u8, set_length: i64, back: i32, kind: i32) -> i64;
    ReadsArguments fn text_verify(text: *const u8, length: i64, set: *const u8, set_length: i64, back: i32, kind: i32) -> i64;
    /// Writes `copies` copies of the `bytes` bytes at `from`.
    WritesArguments fn text_repeat(to: *mut u8, from: *const u8, bytes: i64, copies: i64);
    ReadsArguments fn selected_char_kind(name: *const u8, length: i64) -> i32;

    /// Copies those of `count` elements whose default logical in `mask` is true, and says how many those are. An
    /// element has 4 or 8 `bytes`.
    WritesArguments fn pack(to: *mut u8, from: *const u8, mask: *const i32, count: i64, bytes: i64) -> i64;
    /// The reverse. The other elements of `to` keep their values.
    WritesArguments fn unpack(to: *mut u8, from: *const u8, mask: *const i32, count: i64, bytes: i64);

    /// Applies `COMPLEX_FUNCTIONS[function]` to a `COMPLEX(16)` number, in place.
    WritesArguments fn complex_quad(function: i32, number: *mut u8);

    Ordered fn random_real4() -> f32;
    Ordered fn random_real8() -> f64;
    /// Fills `count` adjacent reals of this kind.
    Ordered fn random_fill(to: *mut u8, count: i64, kind: i32);
    /// The seed is `SEED_SIZE` 32-bit integers, or half as many if `kind` is 8.
    Ordered fn random_put(seed: *const u8, kind: i32);
    Ordered fn random_get(seed: *mut u8, kind: i32);
    /// Starts a new sequence: the same one in every run if `repeatable` is not 0.
    Ordered fn random_init(repeatable: i32);
    /// GNU's RAND, IRAND and SRAND, which share a generator of their own.
    Ordered fn rand(flag: i32) -> f32;
    Ordered fn irand(flag: i32) -> i32;
    Ordered fn srand(seed: i32);

    /// Seconds of processor time, over all threads.
    Ordered fn cpu_time() -> f64;
    /// Nanoseconds on a clock that never goes back.
    Ordered fn clock_nanoseconds() -> i64;
    /// Writes user and system seconds, since the start or else since the last such call, and returns their sum.
    Ordered fn elapsed_times(times: *mut f32, since_last: i32) -> f32;
    /// Seconds since 1970.
    Ordered fn unix_time() -> i64;
    Ordered fn date_and_time(
        date: *mut u8, date_length: i64, time: *mut u8, time_length: i64, zone: *mut u8, zone_length: i64, values: *mut i32,
    );
    /// The local time `seconds` after 1970, in the form `Sat Aug 19 18:13:14 1995`.
    Ordered fn time_text(seconds: i64, text: *mut u8, length: i64);
    /// The fields of C's `tm`, in local time or else in UTC.
    Ordered fn time_fields(seconds: i64, is_local: i32, values: *mut i32);
    /// Seconds from `start` to now, both counted from local midnight.
    Ordered fn seconds_since(start: f32) -> f32;
    Ordered fn sleep(seconds: i64);

    Ordered fn argument_count() -> i64;
    /// These three return the length of the whole text, or -1 if there is none.
    Ordered fn argument(number: i64, text: *mut u8, length: i64) -> i64;
    Ordered fn command(text: *mut u8, length: i64) -> i64;
    Ordered fn environment_variable(name: *const u8, name_length: i64, trim: i32, text: *mut u8, length: i64) -> i64;
    /// Runs a shell command, and returns what C's `system` does.
    Ordered fn system(command: *const u8, length: i64) -> i32;
    /// Returns CMDSTAT. Sets `exit_status` if it waited, and `message` on failure, which is fatal unless `recover` is set.
    Ordered fn execute_command(
        command: *const u8, length: i64, wait: i32, exit_status: *mut i32, recover: i32, message: *mut u8, message_length: i64,
    ) -> i32;
    Ordered fn backtrace();
    Exits fn abort();
    Exits fn exit(status: i32);
    Ordered fn process_id() -> i32;
    Ordered fn user_id() -> i32;
    Ordered fn group_id() -> i32;
    Ordered fn login_name(text: *mut u8, length: i64);
    Ordered fn kill(process: i32, signal: i32) -> i32;
    /// Returns the old handler.
    Ordered fn signal(signal: i32, handler: i64) -> i64;
    /// Returns the seconds that were left of the previous alarm.
    Ordered fn alarm(seconds: i32, handler: i64) -> i32;
    Ordered fn error_number() -> i32;
    Ordered fn error_text(text: *mut u8, length: i64);
    Ordered fn print_error(prefix: *const u8, length: i64);

    Ordered fn current_folder(text: *mut u8, length: i64) -> i32;
    Ordered fn host_name(text: *mut u8, length: i64) -> i32;
    Ordered fn change_folder(path: *const u8, length: i64) -> i32;
    Ordered fn unlink(path: *const u8, length: i64) -> i32;
    Ordered fn rename(from: *const u8, from_length: i64, to: *const u8, to_length: i64) -> i32;
    /// `mode` holds any of `r`, `w`, `x` and blanks.
    Ordered fn access(path: *const u8, length: i64, mode: *const u8, mode_length: i64) -> i32;
    Ordered fn flush_unit(unit: i64);
    Ordered fn flush_all();
    Ordered fn is_terminal(unit: i64) -> i32;
    Ordered fn terminal_name(unit: i64, text: *mut u8, length: i64);
    Ordered fn link(from: *const u8, from_length: i64, to: *const u8, to_length: i64) -> i32;
    Ordered fn symbolic_link(from: *const u8, from_length: i64, to: *const u8, to_length: i64) -> i32;
    /// `mode` is as the `chmod` command takes it.
    Ordered fn change_mode(path: *const u8, length: i64, mode: *const u8, mode_length: i64) -> i32;
    Ordered fn umask(mask: i32) -> i32;
    Ordered fn file_status(path: *const u8, length: i64, follows_links: i32, values: *mut i64) -> i32;
    Ordered fn unit_status(unit: i64, values: *mut i64) -> i32;
    /// These five return -1 on failure.
    Ordered fn unit_descriptor(unit: i64) -> i32;
    Ordered fn tell(unit: i64) -> i64;
    Ordered fn seek(unit: i64, offset: i64, whence: i32) -> i32;
    Ordered fn get_byte(unit: i64, text: *mut u8, length: i64) -> i32;
    Ordered fn put_byte(unit: i64, text: *const u8, length: i64) -> i32;
}
