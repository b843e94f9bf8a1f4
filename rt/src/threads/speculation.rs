//! What keeps iterations that may be discarded from having any visible effect.

use super::float_state;
use farro_abi::implements;

/// Linux 5.14 and later. It fails where a read would, and older kernels refuse it.
const MADV_POPULATE_READ: i32 = 22;

pub fn is_readable(start: usize, bytes: usize) -> bool {
    bytes == 0 || crate::memory::advise(start..start.saturating_add(bytes), MADV_POPULATE_READ)
}

implements!(threads::is_readable, farro_is_readable);
#[unsafe(no_mangle)]
extern "C" fn farro_is_readable(start: i64, bytes: i64) -> i32 {
    is_readable(start as usize, bytes as usize).into()
}

implements!(threads::float_flags, farro_float_flags);
#[unsafe(no_mangle)]
extern "C" fn farro_float_flags() -> i64 {
    (float_state::get() & float_state::FLAGS) as i64
}

implements!(threads::restore_float_flags, farro_restore_float_flags);
#[unsafe(no_mangle)]
extern "C" fn farro_restore_float_flags(flags: i64) {
    float_state::set(float_state::get() & !float_state::FLAGS | flags as u64);
}

#[cfg(test)]
mod tests {
    use super::is_readable;

    #[test]
    fn only_mapped_memory_is_readable() {
        let array = vec![1u8; 100_000];
        assert!(is_readable(array.as_ptr().addr() + 1, array.len() - 1));
        assert!(!is_readable(8, 8) && !is_readable(array.as_ptr().addr(), 1 << 46));
    }
}
