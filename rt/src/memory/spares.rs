//! Each thread's freed blocks, kept for reuse. glibc's `malloc` keeps only 7 of a size, too few for a tree or a list of
//! objects, and none for an aligned request. Under any other `malloc`, such as a memory checker's, nothing is kept.

use super::ALIGNMENT;
use std::cell::Cell;
use std::ptr::null_mut;

const ALIGNED_FROM: usize = farro_abi::memory::ALIGNED_FROM as usize;
const KEPT_BELOW: usize = 8 << 10;
/// glibc's blocks come in sizes this far apart, each of which counts the header before it.
const STEP: usize = 16;
const HEADER: usize = 8;
/// The bits of a header that say nothing of its size, and the one of a block with a mapping of its own.
const FLAGS: usize = 0b101;
const MAPPED: usize = 0b010;
/// What each chain may hold.
const CHAIN_BYTES: usize = 128 << 10;

/// The first chains have blocks of so many steps. The others have aligned ones, by their cache lines.
const SMALL_CHAINS: usize = ALIGNED_FROM / STEP + 2;
const CHAINS: usize = SMALL_CHAINS + KEPT_BELOW / ALIGNMENT + 1;

/// Blocks of one size, each of which starts with the address of the next.
struct Chain {
    first: Cell<*mut u8>,
    /// For how many more blocks.
    room: Cell<usize>,
}

/// It has no destructor, which every use would have to ask about; `Owner` does that work.
struct Spares {
    is_keeping: Cell<bool>,
    has_started: Cell<bool>,
    chains: [Chain; CHAINS],
}

struct Owner;

thread_local! {
    static SPARES: Spares = const {
        let chains = [const { Chain { first: Cell::new(null_mut()), room: Cell::new(0) } }; _];
        Spares { is_keeping: Cell::new(false), has_started: Cell::new(false), chains }
    };
    static OWNER: Owner = const { Owner };
}

/// The bytes that a block of this chain counts as.
fn weight(chain: usize) -> usize {
    if chain < SMALL_CHAINS { chain * STEP } else { (chain - SMALL_CHAINS) * ALIGNMENT }
}

impl Chain {
    fn pop(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: `keep` wrote the link, and nothing has used the block since.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.room.set(self.room.get() + 1);
        Some(block)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        SPARES.with(|spares| {
            spares.is_keeping.set(false);
            for block in spares.chains.iter().flat_map(|chain| std::iter::from_fn(|| chain.pop())) {
                // SAFETY: the chain owned it.
                unsafe { libc::free(block.cast()) }
            }
        });
    }
}

/// A block for `bytes`, aligned if that size must be.
#[inline]
pub fn take(bytes: usize) -> Option<*mut u8> {
    let chain = match bytes {
        ..ALIGNED_FROM => (bytes + HEADER).div_ceil(STEP).max(2),
        ALIGNED_FROM..KEPT_BELOW => SMALL_CHAINS + bytes.div_ceil(ALIGNMENT),
        _ => return None,
    };
    SPARES.with(|spares| spares.chains[chain].pop())
}

/// Returns whether `block` has been kept.
///
/// # Safety
/// `block` came from `malloc` or its kin, and is not used again.
#[inline]
pub unsafe fn keep(block: *mut u8) -> bool {
    SPARES.with(|spares| {
        if !spares.is_keeping.get() {
            return false;
        }
        // SAFETY: the block is glibc's.
        let size = unsafe { header(block) };
        let lines = (size - HEADER) / ALIGNMENT;
        let chain = match size / STEP {
            _ if size & MAPPED != 0 => return false,
            // This size serves both kinds, and the aligned kind costs more to make.
            _ if lines >= ALIGNED_FROM / ALIGNMENT && block.addr().is_multiple_of(ALIGNMENT) => SMALL_CHAINS + lines,
            steps @ ..SMALL_CHAINS => steps,
            _ => return false,
        };
        let Some(Chain { first, room }) = spares.chains.get(chain).filter(|chain| chain.room.get() > 0) else {
            return false;
        };
        if block == first.get() {
            freed_twice();
        }
        // SAFETY: every block has room for an address.
        unsafe { block.cast::<*mut u8>().write(first.replace(block)) };
        room.set(room.get() - 1);
        true
    })
}

/// # Safety
/// `block` came from glibc's `malloc`.
unsafe fn header(block: *mut u8) -> usize {
    // SAFETY: promised by the caller. Another thread may change the flags at any time.
    unsafe { block.cast::<usize>().sub(1).read_volatile() & !FLAGS }
}

/// Lets this thread keep blocks from now on, if it may.
pub fn start_keeping() {
    SPARES.with(|spares| {
        if !spares.has_started.replace(true) && has_plain_headers() && OWNER.try_with(|_| ()).is_ok() {
            (0..).zip(&spares.chains).for_each(|(at, chain)| chain.room.set(CHAIN_BYTES / weight(at).max(STEP)));
            spares.is_keeping.set(true);
        }
    });
}

/// Whether `malloc` is glibc's own. No other rounds sizes to these, and only then is a header read.
fn has_plain_headers() -> bool {
    let is_plain = |bytes: usize| {
        // SAFETY: the block is freed once, and its header is read only if it has the size that glibc would give it.
        unsafe {
            let block = libc::malloc(bytes);
            let usable = libc::malloc_usable_size(block);
            let is_plain = usable > bytes && usable % STEP == HEADER && header(block.cast()) == usable + HEADER;
            libc::free(block);
            is_plain
        }
    };
    cfg!(target_env = "gnu") && [9, 25, 100].into_iter().all(is_plain)
}

#[cold]
#[inline(never)]
fn freed_twice() -> ! {
    crate::program::fail("memory is deallocated twice")
}
