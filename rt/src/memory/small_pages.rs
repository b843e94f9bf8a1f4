//! Takes back the request for huge pages where the compiler finds that most of each would stay unused.

use farro_abi::implements;

const HUGE_PAGE: usize = 2 << 20;
/// An array that may be short starts with at least this much in small pages.
const SHORT: usize = 512 << 10;

implements!(memory::small_pages, farro_small_pages);
#[unsafe(no_mangle)]
extern "C" fn farro_small_pages(start: i64, bytes: i64) {
    let (start, bytes) = (start as usize, bytes as usize);
    let end = if bytes == 0 {
        start.saturating_add(SHORT) / HUGE_PAGE * HUGE_PAGE | (HUGE_PAGE - 1)
    } else {
        start.saturating_add(bytes)
    };
    if bytes == 0 || bytes >= HUGE_PAGE {
        super::advise(start..end, libc::MADV_NOHUGEPAGE);
    }
}
