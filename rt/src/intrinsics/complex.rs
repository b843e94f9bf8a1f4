//! Reaches the C library's functions of `_Float128 _Complex`, whose calling convention compiled code does not know.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint8x16_t as Quad;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::__m128i as Quad;

/// Rust has no stable `f128`, but both calling conventions pass a pair of them as they do a pair of vectors.
#[repr(C)]
#[derive(Clone, Copy)]
struct Complex(Quad, Quad);

macro_rules! unary_functions {
    ($($name:ident)*) => {
        #[expect(improper_ctypes, reason = "see `Complex`")]
        unsafe extern "C" {
            $(safe fn $name(z: Complex) -> Complex;)*
            safe fn cpowf128(base: Complex, exponent: Complex) -> Complex;
        }
        const UNARY: &[fn(Complex) -> Complex] = &[$(|z| $name(z)),*];

        #[test]
        fn the_order_is_that_of_the_interface() {
            let declared = farro_abi::intrinsics::COMPLEX_FUNCTIONS.map(|name| format!("{name}f128"));
            assert_eq!(declared, [$(stringify!($name),)* "cpowf128"]);
        }
    };
}

unary_functions!(csqrtf128 cexpf128 clogf128 csinf128 ccosf128 ctanf128 casinf128 cacosf128 catanf128
    csinhf128 ccoshf128 ctanhf128 casinhf128 cacoshf128 catanhf128);

entries! {
    fn complex_quad(function: i32, operands: *mut u8) {
        let operands = operands.cast::<Complex>();
        // SAFETY: compiled code passes as many operands as the function takes.
        unsafe {
            let first = operands.read_unaligned();
            operands.write_unaligned(match UNARY.get(function as usize) {
                Some(function) => function(first),
                None => cpowf128(first, operands.add(1).read_unaligned()),
            });
        }
    }
}
