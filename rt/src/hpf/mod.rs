//! What a program can learn of its HPF mappings. With no job, nothing is mapped.

mod inquiry;
pub mod spread;

use crate::program::{Place, fail_at};
use farro_abi::implements;
use farro_abi::mapping::Question;
pub use inquiry::Subject;
use spread::{Bounds, Spread};

/// # Safety
/// `words` leads to `count` dimensions, as `farro_abi::mapping` lays them out.
pub unsafe fn dimensions(words: *const i64, count: i64) -> Vec<Bounds> {
    // SAFETY: promised by the caller.
    let dims = unsafe { std::slice::from_raw_parts(words.cast::<[i64; 3]>(), count as usize) };
    dims.iter().map(|&[lower, extent, stride]| Bounds { lower, extent, stride }).collect()
}

implements!(mapping::hpf_ask, farro_hpf_ask);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_hpf_ask(
    place: *const u8,
    question: Question,
    array: *const u8,
    words: *const i64,
    dims: i64,
    inputs: i64,
    answers: *mut i64,
    room: i64,
) -> i64 {
    // SAFETY: the arguments are as `farro_abi::mapping` describes them.
    let (place, dims, inputs) = unsafe {
        let inputs = std::slice::from_raw_parts(words.add(3 * dims as usize), inputs as usize);
        (Place::new(place), dimensions(words, dims), inputs)
    };
    #[cfg(feature = "mpi")]
    let known = crate::dist::subject(array as i64, &dims);
    #[cfg(not(feature = "mpi"))]
    let (known, _) = (None::<std::sync::Arc<Subject>>, array);
    let subject =
        known.unwrap_or_else(|| Subject { spread: Spread::unmapped(&dims, 1), rank: 0, shares: Vec::new() }.into());
    let found = subject.answer(question, inputs).unwrap_or_else(|message| fail_at(place, message));
    // SAFETY: as above.
    (0..room as usize).zip(&found).for_each(|(at, &value)| unsafe { answers.add(at).write(value) });
    found.len() as i64
}
