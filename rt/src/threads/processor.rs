//! What the processor can run: the start-up check and the choice of vector kernels.

// The model of the threads replaces `std`'s atomics, and is not running yet when a constructor does.
use core::sync::atomic::{AtomicI32, Ordering};
use farro_abi::implements;
use farro_abi::threads::{LEVEL_AVX2, LEVEL_AVX512};
use std::sync::LazyLock;

/// The highest level of the x86-64 psABI that this processor and its operating system support.
#[cfg(target_arch = "x86_64")]
pub fn processor_level() -> i32 {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let steps = [
        has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2"),
        has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe"),
        has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
    ];
    1 + steps.iter().take_while(|&&present| present).count() as i32
}

#[cfg(not(target_arch = "x86_64"))]
pub fn processor_level() -> i32 {
    0
}

/// `limit`, the value of `FARRO_VECTOR`, can lower the level but never raise it.
fn choose_vector_level(processor_level: i32, limit: &str) -> i32 {
    let widest = match processor_level {
        4.. => LEVEL_AVX512,
        3 => LEVEL_AVX2,
        _ => 0,
    };
    match limit {
        "" | "avx512" => widest,
        "avx2" => widest.min(LEVEL_AVX2),
        "sse2" => 0,
        _ => {
            eprintln!("warning: ignoring FARRO_VECTOR={limit}: it must be sse2, avx2 or avx512");
            widest
        }
    }
}

implements!(threads::vector_level, farro_vector_level);
#[unsafe(no_mangle)]
extern "C" fn farro_vector_level() -> i32 {
    static LEVEL: LazyLock<i32> =
        LazyLock::new(|| choose_vector_level(processor_level(), &std::env::var("FARRO_VECTOR").unwrap_or_default()));
    *LEVEL
}

/// Every kernel tests this on entry. All versions give the same bits, so it does no harm that code which runs before
/// `SET_KERNEL_LEVEL` takes the narrowest.
#[unsafe(export_name = "farro_kernel_level")]
static KERNEL_LEVEL: AtomicI32 = AtomicI32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static SET_KERNEL_LEVEL: extern "C" fn() = {
    extern "C" fn set() {
        KERNEL_LEVEL.store(farro_vector_level(), Ordering::Relaxed);
    }
    set
};

#[cfg(target_arch = "x86_64")]
pub fn has_avx512() -> bool {
    KERNEL_LEVEL.load(Ordering::Relaxed) >= LEVEL_AVX512
}

implements!(threads::require_processor, farro_require_processor);
#[unsafe(no_mangle)]
extern "C" fn farro_require_processor(level: i32) {
    let present = processor_level();
    if present < level {
        let name = if present > 1 { format!("x86-64-v{present}") } else { "x86-64".to_owned() };
        eprintln!(
            "error: this program needs an x86-64-v{level} processor, but this one is {name}\n\
             help: compile it again with -march={name}"
        );
        std::process::exit(1);
    }
}

#[test]
fn the_limit_only_lowers_the_level() {
    assert_eq!(choose_vector_level(4, ""), LEVEL_AVX512);
    assert_eq!(choose_vector_level(4, "avx2"), LEVEL_AVX2);
    assert_eq!(choose_vector_level(3, "avx512"), LEVEL_AVX2);
    assert_eq!(choose_vector_level(4, "sse2"), 0);
    assert_eq!(choose_vector_level(2, "avx2"), 0);
}
