//! PACK and UNPACK on arrays that lie side by side. Neither has a branch that depends on the mask.

use super::slice;

entries! {
    fn pack(to: *mut u8, from: *const u8, mask: *const i32, count: i64, bytes: i64) -> i64 {
        // SAFETY: compiled code passes three arrays of `count` elements.
        unsafe {
            let mask = slice(mask, count);
            (if bytes == 4 { pack::<4>(to.cast(), from.cast(), mask) } else { pack::<8>(to.cast(), from.cast(), mask) }) as i64
        }
    }

    fn unpack(to: *mut u8, from: *const u8, mask: *const i32, count: i64, bytes: i64) {
        // SAFETY: `to` and `mask` have `count` elements, and the standard demands enough in `from`.
        unsafe {
            let mask = slice(mask, count);
            if bytes == 4 { unpack::<4>(to.cast(), from.cast(), mask) } else { unpack::<8>(to.cast(), from.cast(), mask) }
        }
    }
}

/// # Safety
/// `to` and `from` are as long as `mask`.
unsafe fn pack<const BYTES: usize>(to: *mut [u8; BYTES], from: *const [u8; BYTES], mask: &[i32]) -> usize {
    // SAFETY: the caller's promise.
    let (done, mut taken) = unsafe { whole_vectors::<BYTES, true>(to, from, mask) };
    for (at, &is_wanted) in mask.iter().enumerate().skip(done) {
        // SAFETY: `taken` is at most `at`. An unwanted element is overwritten by the next, or lies past the result.
        unsafe { to.add(taken).write(from.add(at).read()) };
        taken += usize::from(is_wanted != 0);
    }
    taken
}

/// # Safety
/// `to` is as long as `mask`, and `from` has an element for each of those that is true.
unsafe fn unpack<const BYTES: usize>(to: *mut [u8; BYTES], from: *const [u8; BYTES], mask: &[i32]) {
    // SAFETY: the caller's promise.
    let (done, mut taken) = unsafe { whole_vectors::<BYTES, false>(to, from, mask) };
    let mut fill = |at: usize| {
        // SAFETY: the caller's promise, since only places that the mask wants come here, in order.
        unsafe { to.add(at).write(from.add(taken).read()) };
        taken += 1;
    };
    // Going through the set bits of a word mispredicts one branch for all its elements.
    let (words, rest) = mask[done..].as_chunks::<{ u32::BITS as usize }>();
    for (start, word) in (done..).step_by(u32::BITS as usize).zip(words) {
        let mut bits = (0..).zip(word).fold(0u32, |bits, (at, &it)| bits | if it != 0 { 1 << at } else { 0 });
        while bits != 0 {
            fill(start + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
    (mask.len() - rest.len()..).zip(rest).filter(|(_, it)| **it != 0).for_each(|(at, _)| fill(at));
}

/// Does as much as vector instructions can. Gives how many elements of the mask that is, and how many of those are true.
///
/// # Safety
/// As for `pack` if it `PACKS`, and otherwise as for `unpack`.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
unsafe fn whole_vectors<const BYTES: usize, const PACKS: bool>(
    to: *mut [u8; BYTES],
    from: *const [u8; BYTES],
    mask: &[i32],
) -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if crate::threads::has_avx512() {
        // SAFETY: the caller's promise, and the processor has the instructions.
        return unsafe { with_avx512::<BYTES, PACKS>(to, from, mask) };
    }
    (0, 0)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512vl,popcnt")]
unsafe fn with_avx512<const BYTES: usize, const PACKS: bool>(
    to: *mut [u8; BYTES],
    from: *const [u8; BYTES],
    mask: &[i32],
) -> (usize, usize) {
    use std::arch::x86_64::*;
    const LANES: usize = 8;
    let (groups, mut taken) = (mask.as_chunks::<LANES>().0, 0);
    for (at, group) in (0..).step_by(LANES).zip(groups) {
        // SAFETY: a whole vector lies within what is as long as the mask, and only true lanes touch the rest.
        unsafe {
            let logicals = _mm256_loadu_si256(group.as_ptr().cast());
            let wanted = _mm256_test_epi32_mask(logicals, logicals);
            let (to, from) = if PACKS { (to.add(taken), from.add(at)) } else { (to.add(at), from.add(taken)) };
            match (PACKS, BYTES) {
                (true, 4) => {
                    _mm256_storeu_si256(to.cast(), _mm256_maskz_compress_epi32(wanted, _mm256_loadu_si256(from.cast())))
                }
                (true, _) => {
                    _mm512_storeu_si512(to.cast(), _mm512_maskz_compress_epi64(wanted, _mm512_loadu_si512(from.cast())))
                }
                (false, 4) => _mm256_storeu_si256(
                    to.cast(),
                    _mm256_mask_expandloadu_epi32(_mm256_loadu_si256(to.cast()), wanted, from.cast()),
                ),
                (false, _) => _mm512_storeu_si512(
                    to.cast(),
                    _mm512_mask_expandloadu_epi64(_mm512_loadu_si512(to.cast()), wanted, from.cast()),
                ),
            }
            taken += wanted.count_ones() as usize;
        }
    }
    (groups.len() * LANES, taken)
}
