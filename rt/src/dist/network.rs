//! All that the runtime asks of MPI.

use super::notes;
use super::section::Section;
use super::set::length;
use mpi::environment::Universe;
use mpi::request::multiple_scope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::cell::Cell;
use std::rc::Rc;

/// MPI counts in 32 bits, so longer data goes in several messages.
const LONGEST_MESSAGE: usize = 1 << 30;
/// Buffers up to this size are kept for the next exchange.
const LARGEST_KEPT: usize = 64 << 20;
/// Every launcher sets one of these. Without one, starting MPI would only cost time.
const LAUNCHER_VARIABLES: [&str; 7] =
    ["OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_PORT", "PALS_RANKID", "ALPS_APP_PE"];

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Bytes that travel between this rank and another. Both list their moves in the same order.
pub struct Move {
    pub peer: usize,
    pub is_outgoing: bool,
    /// Of the block.
    pub address: i64,
    pub section: Section,
}

pub struct Network {
    pub rank: usize,
    pub ranks: usize,
    world: SimpleCommunicator,
    /// Finalizes MPI when it is dropped.
    _universe: Universe,
}

/// # Safety
/// The bytes exist, and nothing else uses them meanwhile.
unsafe fn memory<'a>(address: i64, bytes: i64) -> &'a mut [u8] {
    // SAFETY: promised by the caller.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u8, bytes as usize) }
}

impl Network {
    pub fn join() -> Option<Network> {
        LAUNCHER_VARIABLES.iter().find_map(std::env::var_os)?;
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)?;
        let world = universe.world();
        let (rank, ranks) = (world.rank() as usize, world.size() as usize);
        crate::profile::join_cluster(rank, ranks);
        Some(Network { rank, ranks, world, _universe: universe })
    }

    /// What each rank gives, in order.
    pub fn gather<T: Equivalence + Copy>(&self, own: &[T]) -> Vec<T> {
        super::deferral::catch_up();
        let _timed = notes::collective(self, None, size_of_val(own));
        let mut all = own.repeat(self.ranks);
        self.world.all_gather_into(own, &mut all[..]);
        all
    }

    pub fn broadcast(&self, from: usize, bytes: &mut [u8]) {
        super::deferral::catch_up();
        let _timed = notes::collective(self, Some(from), bytes.len());
        let root = self.world.process_at_rank(from as i32);
        bytes.chunks_mut(LONGEST_MESSAGE).for_each(|chunk| root.broadcast_into(chunk));
    }
}

/// Makes `moves`, with one message each way for each peer.
///
/// # Safety
/// The sections exist, and none that comes in overlaps one that goes out.
pub unsafe fn exchange(moves: &mut [Rc<Move>]) {
    if moves.is_empty() {
        return;
    }
    moves.sort_by_key(|it| (it.is_outgoing, it.peer));
    let messages: Vec<&[Rc<Move>]> =
        moves.chunk_by(|a, b| (a.is_outgoing, a.peer) == (b.is_outgoing, b.peer)).collect();
    let _timed = notes::exchange(&messages);
    let in_place = |message: &[Rc<Move>]| message[0].section.only_run().filter(|_| message.len() == 1);
    let size = |message: &[Rc<Move>]| message.iter().map(|it| it.section.bytes() as usize).sum::<usize>();
    let packed: usize = messages.iter().filter(|it| in_place(it).is_none()).map(|it| size(it)).sum();
    let (world, mut kept) = (SimpleCommunicator::world(), BUFFER.take());
    kept.resize(kept.len().max(packed), 0);

    let (mut rest, mut buffers) = (&mut kept[..], Vec::new());
    for &message in &messages {
        buffers.push(match in_place(message) {
            // SAFETY: promised by the caller. Sections that go to several peers are only read.
            Some(run) => unsafe { memory(message[0].address + run.start, length(&run)) },
            None => rest.split_off_mut(..size(message)).expect("the buffer holds all messages"),
        });
    }
    let copy = |is_outgoing: bool, buffers: &mut [&mut [u8]]| {
        for (&message, buffer) in messages.iter().zip(buffers) {
            if message[0].is_outgoing == is_outgoing && in_place(message).is_none() {
                // SAFETY: promised by the caller.
                unsafe { pack_or_unpack(message, buffer) };
            }
        }
    };
    copy(true, &mut buffers);
    multiple_scope(messages.len(), |scope, requests| {
        for (message, buffer) in messages.iter().zip(&mut buffers) {
            let peer = world.process_at_rank(message[0].peer as i32);
            for chunk in buffer.chunks_mut(LONGEST_MESSAGE) {
                requests.add(match message[0].is_outgoing {
                    true => peer.immediate_send(scope, &*chunk),
                    false => peer.immediate_receive_into(scope, chunk),
                });
            }
        }
        requests.wait_all(&mut Vec::new());
    });
    copy(false, &mut buffers);
    if kept.len() <= LARGEST_KEPT {
        BUFFER.set(kept);
    }
}

/// # Safety
/// The sections exist.
unsafe fn pack_or_unpack(message: &[Rc<Move>], mut buffer: &mut [u8]) {
    for it in message {
        it.section.for_each_run(&mut |run| {
            // SAFETY: promised by the caller.
            let data = unsafe { memory(it.address + run.start, length(&run)) };
            let slot = buffer.split_off_mut(..data.len()).expect("the buffer holds the message");
            if it.is_outgoing { slot.copy_from_slice(data) } else { data.copy_from_slice(slot) }
        });
    }
}
