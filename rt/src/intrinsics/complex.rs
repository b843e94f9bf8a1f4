//! Reaches the C library's functions of `_Float128 _Complex`, whose calling convention compiled code does not know.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint8x16_t as Quad;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::__m128i as Quad;

/// Rust has no stable `f128`, but C passes a pair of them as they do a pair of vectors.
#[repr(C)]
#[derive(Clone, Copy)]
struct Complex(Quad, Quad);

#[expect(improper_ctypes_definitions, reason = "see `Complex`")]
type Function = extern "C" fn(Complex) -> Complex;

#[cfg(target_arch = "x86_64")]
fn call(function: Function, z: Complex) -> Complex {
    function(z)
}

/// Rust passes a pair of vectors in memory here, although C passes it in registers.
#[cfg(target_arch = "aarch64")]
fn call(function: Function, Complex(mut re, mut im): Complex) -> Complex {
    // SAFETY: this is the C call, with the argument and the result in v0 and v1.
    unsafe { std::arch::asm!("blr {}", in(reg) function, inout("v0") re, inout("v1") im, clobber_abi("C")) };
    Complex(re, im)
}

macro_rules! functions {
    ($($name:ident)*) => {
        #[expect(improper_ctypes, reason = "see `Complex`")]
        unsafe extern "C" {
            $(safe fn $name(z: Complex) -> Complex;)*
        }
        const FUNCTIONS: &[Function] = &[$($name),*];

        #[test]
        fn the_order_is_that_of_the_interface() {
            let declared = farro_abi::intrinsics::COMPLEX_FUNCTIONS.map(|name| format!("{name}f128"));
            assert_eq!(declared, [$(stringify!($name)),*]);
        }
    };
}

functions!(csqrtf128 clogf128 csinf128 ccosf128 ctanf128 casinf128 cacosf128 catanf128
    csinhf128 ccoshf128 ctanhf128 casinhf128 cacoshf128 catanhf128);

entries! {
    fn complex_quad(function: i32, number: *mut u8) {
        let number = number.cast::<Complex>();
        // SAFETY: compiled code passes one number.
        unsafe { number.write_unaligned(call(FUNCTIONS[function as usize], number.read_unaligned())) };
    }
}
