//! One piece's copy of the bytes that it uses of an array, with a mark for each.

use super::turns::await_turn;
use farro_abi::implements;
use farro_abi::threads::{View, WIDEST_MARK};
use std::ops::Range;

const MARKED: u8 = u8::MAX;
const SMALLEST: usize = 4096;
/// A piece that may wait does so rather than span more. Only the pages that it uses take memory.
const LARGEST: usize = 256 << 20;

/// The view of an array itself.
pub const DIRECT: View = View {
    dense_start: 0,
    dense_bytes: isize::MAX as usize,
    shift: 0,
    mark_shift: 0,
    start: 0,
    bytes: 0,
    overlay: std::ptr::null_mut(),
};

/// Runs of addresses, and their contents end to end.
#[derive(Default)]
pub struct Log {
    runs: Vec<Range<usize>>,
    contents: Vec<u8>,
}

fn append(runs: &mut Vec<Range<usize>>, run: Range<usize>) {
    match runs.last_mut() {
        Some(last) if last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}

impl Log {
    fn push(&mut self, run: Range<usize>, contents: &[u8]) {
        append(&mut self.runs, run);
        self.contents.extend_from_slice(contents);
    }

    fn entries(&self) -> impl Iterator<Item = (*mut u8, &[u8])> {
        let mut rest = &self.contents[..];
        self.runs.iter().map(move |run| (run.start as *mut u8, rest.split_off(..run.len()).unwrap_or_default()))
    }

    /// # Safety
    /// It is the turn of the piece that made the log.
    pub unsafe fn matches_memory(&self) -> bool {
        // SAFETY: the piece has read these addresses, and nothing else writes them in its turn.
        self.entries().all(|(at, held)| unsafe { std::slice::from_raw_parts(at, held.len()) } == held)
    }

    /// # Safety
    /// As for `matches_memory`.
    pub unsafe fn write_back(&self) {
        // SAFETY: the piece would have written these addresses.
        self.entries().for_each(|(at, held)| unsafe { at.copy_from_nonoverlapping(held.as_ptr(), held.len()) });
    }
}

#[derive(Default)]
pub struct Overlay {
    /// The address that `copy` and `marks` start at.
    start: usize,
    copy: Vec<u8>,
    marks: Vec<u8>,
    marked: Vec<Range<usize>>,
    dense: Range<usize>,
    /// Set if the piece guesses: what it has read without having written it.
    pub guesses: Option<Log>,
    pub misses: usize,
    pub has_waited: bool,
}

impl Overlay {
    pub fn view(&mut self) -> View {
        View {
            dense_start: self.dense.start,
            dense_bytes: self.dense.len(),
            shift: self.copy.as_mut_ptr().expose_provenance().wrapping_sub(self.start),
            mark_shift: self.marks.as_mut_ptr().expose_provenance().wrapping_sub(self.start),
            start: self.start,
            bytes: self.marks.len().saturating_sub(WIDEST_MARK as usize),
            overlay: std::ptr::from_mut(self).cast(),
        }
    }

    /// Takes out all that the piece has used, and leaves no mark.
    pub fn drain(&mut self) -> Log {
        let mut log = Log::default();
        for run in self.marked.drain(..) {
            let within = run.start - self.start..run.end - self.start;
            self.marks[within.clone()].fill(0);
            log.push(run, &self.copy[within]);
        }
        self.dense = 0..0;
        log
    }

    /// Makes room for `run`. `None` if the piece had better wait.
    fn reach(&mut self, run: &Range<usize>) -> Option<()> {
        let end = self.start + self.marks.len();
        if self.start <= run.start && run.end + WIDEST_MARK as usize <= end {
            return Some(());
        }
        let used = self.marked.iter().fold(run.clone(), |hull, it| hull.start.min(it.start)..hull.end.max(it.end));
        (used.len() <= LARGEST || self.guesses.is_some()).then_some(())?;
        let margin = used.len().max(SMALLEST);
        // The copy keeps the array's alignment as far as the allocator's goes.
        let (start, bytes) = (used.start.saturating_sub(margin) & !63, used.len() + 2 * margin + 64);
        let (mut copy, mut marks) = (vec![0; bytes], vec![0; bytes]);
        for run in &self.marked {
            copy[run.start - start..][..run.len()].copy_from_slice(&self.copy[run.start - self.start..][..run.len()]);
            marks[run.start - start..][..run.len()].fill(MARKED);
        }
        (self.start, self.copy, self.marks) = (start, copy, marks);
        Some(())
    }

    /// Marks `run`. `None` if the piece must wait for its turn instead.
    ///
    /// # Safety
    /// Unless it `writes`, the memory can be read.
    unsafe fn touch(&mut self, run: Range<usize>, writes: bool) -> Option<()> {
        self.reach(&run)?;
        let (mut at, end) = (run.start - self.start, run.end - self.start);
        if self.marks[at..end].iter().fold(MARKED, |all, mark| all & mark) == MARKED {
            return Some(());
        }
        while let Some(skipped) = self.marks[at..end].iter().position(|&mark| mark == 0) {
            let first = at + skipped;
            at = first + self.marks[first..end].iter().take_while(|&&mark| mark == 0).count();
            let fresh = self.start + first..self.start + at;
            if !writes {
                let guesses = self.guesses.as_mut()?;
                // SAFETY: promised by the caller. An earlier piece may be writing, but the value is checked later.
                let read = |address: usize| unsafe { (address as *const u8).read_volatile() };
                self.copy[first..at].iter_mut().zip(fresh.clone()).for_each(|(byte, address)| *byte = read(address));
                guesses.push(fresh.clone(), &self.copy[first..at]);
            }
            self.marks[first..at].fill(MARKED);
            append(&mut self.marked, fresh);
            self.misses += 1;
        }
        if self.dense.is_empty() {
            self.dense = run;
        }
        let is_marked = |mark: &&u8| **mark == MARKED;
        self.dense.start -= self.marks[..self.dense.start - self.start].iter().rev().take_while(is_marked).count();
        self.dense.end += self.marks[self.dense.end - self.start..].iter().take_while(is_marked).count();
        Some(())
    }
}

implements!(threads::view_touch, farro_view_touch);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_view_touch(view: *mut View, writes: i32, address: i64, bytes: i64, count: i64, stride: i64) {
    // SAFETY: `views_open` filled the view, and its overlay belongs to this piece. The piece is about to make the accesses.
    unsafe {
        let Some(overlay) = (*view).overlay.cast::<Overlay>().as_mut().filter(|_| bytes > 0 && count > 0) else {
            return;
        };
        let (count, bytes) = if stride == bytes { (1, bytes * count) } else { (count, bytes) };
        let mut starts = (0..count).map(|at| (address + at * stride) as usize);
        match starts.try_for_each(|start| overlay.touch(start..start + bytes as usize, writes != 0)) {
            Some(()) => *view = overlay.view(),
            None => farro_view_settle(view),
        }
    }
}

implements!(threads::view_settle, farro_view_settle);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_view_settle(view: *mut View) {
    // SAFETY: as above. Each earlier piece has been written back by the time that all of them have ended.
    unsafe {
        if let Some(overlay) = view.replace(DIRECT).overlay.cast::<Overlay>().as_mut() {
            await_turn();
            overlay.has_waited = true;
            overlay.drain().write_back();
        }
    }
}
