//! All that the runtime asks of MPI.

use super::notes;
use super::section::Section;
use super::set::length;
use mpi::datatype::{DynBufferMut, UserDatatype};
use mpi::environment::Universe;
use mpi::request::multiple_scope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::cell::Cell;
use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::rc::Rc;

/// MPI counts in 32 bits, so longer data goes in several messages.
const LONGEST_MESSAGE: usize = 1 << 30;
/// Buffers up to this size are kept for the next exchange.
const LARGEST_KEPT: usize = 64 << 20;
/// Every launcher sets one of these. Without one, starting MPI would only cost time.
const LAUNCHER_VARIABLES: [&str; 8] = [
    "OMPI_COMM_WORLD_SIZE",
    "PMIX_NAMESPACE",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_FD",
    "PMI_PORT",
    "PALS_RANKID",
    "ALPS_APP_PE",
];

/// Tells a program that a rank starts that the place in the job which it inherits is taken.
const TAKEN: &str = "FARRO_RANK_TAKEN";
/// Keeps Open MPI from loading the drivers of networks, which can take longer than a short job.
const SHARED_MEMORY: [(&str, &str); 2] = [("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "^tcp,uct,openib,ofi,usnic")];
/// MPI gathers a message itself, which saves a copy at each end, if it and its runs are this long.
const SHORTEST_UNPACKED: (usize, usize) = (128 << 10, 1 << 10);

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Bytes that travel between this rank and another. Both list their moves in the same order.
pub struct Move {
    pub peer: usize,
    pub is_outgoing: bool,
    /// It waits for those of earlier rounds, which may bring what it passes on.
    pub round: u32,
    /// Of the block.
    pub address: i64,
    pub section: Section,
}

impl Move {
    pub fn reversed(&self) -> Rc<Move> {
        Rc::new(Move { is_outgoing: !self.is_outgoing, section: self.section.clone(), ..*self })
    }
}

pub struct Network {
    pub rank: usize,
    pub ranks: usize,
    /// Finalizes MPI when it is dropped. A process that no launcher started has none.
    universe: Option<Universe>,
}

/// # Safety
/// The bytes exist, and nothing else uses them meanwhile.
unsafe fn memory<'a>(address: i64, bytes: i64) -> &'a mut [u8] {
    // SAFETY: promised by the caller.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u8, bytes as usize) }
}

/// Whether Open MPI has put all ranks on this machine, and the user has chosen no transport.
fn needs_no_network() -> bool {
    let [here, all] = ["OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"].map(std::env::var_os);
    let is_open = |name: &&str| std::env::var_os(name).is_none();
    here.is_some() && here == all && ["OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl"].iter().all(is_open)
}

fn open_sockets() -> Vec<RawFd> {
    let is_socket = |entry: &std::fs::DirEntry| entry.path().metadata().is_ok_and(|it| it.file_type().is_socket());
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    entries.filter(is_socket).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Open MPI leaves Nagle's algorithm on for its link to the launcher, and so waits 40 ms for an acknowledgement as it ends.
fn send_at_once(socket: RawFd) {
    // SAFETY: MPI keeps the socket open, and it is not closed here.
    let socket = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(socket) });
    _ = socket.set_nodelay(true);
}

/// Open MPI unloads its plug-ins as it ends, now and then while a thread of its own is still in one, which then crashes.
fn keep_libraries_loaded() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    for path in code.filter_map(|line| CString::new(&line[line.find('/')?..]).ok()) {
        // SAFETY: this loads nothing, and only adds a reference to what is loaded.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    }
}

impl Network {
    pub fn join() -> Network {
        Network::launched().unwrap_or(Network { rank: 0, ranks: 1, universe: None })
    }

    fn launched() -> Option<Network> {
        let identity = LAUNCHER_VARIABLES.iter().filter_map(std::env::var_os).collect::<Vec<_>>().join(" ".as_ref());
        if identity.is_empty() || std::env::var_os(TAKEN).is_some_and(|taken| taken == identity) {
            return None;
        }
        let transport = Some(SHARED_MEMORY).filter(|_| needs_no_network()).into_iter().flatten();
        for (name, value) in transport.map(|(name, value)| (name, value.into())).chain([(TAKEN, identity)]) {
            // SAFETY: the program has not started, so no other thread reads the environment.
            unsafe { std::env::set_var(name, value) };
        }
        let inherited = open_sockets();
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)?;
        open_sockets().into_iter().filter(|it| !inherited.contains(it)).for_each(send_at_once);
        keep_libraries_loaded();
        let world = universe.world();
        let (rank, ranks) = (world.rank() as usize, world.size() as usize);
        crate::profile::join_cluster(rank, ranks);
        Some(Network { rank, ranks, universe: Some(universe) })
    }

    /// What each rank gives, in order.
    pub fn gather<T: Equivalence + Copy>(&self, own: &[T]) -> Vec<T> {
        crate::threads::stages::flush_all();
        let _timed = notes::collective(self, None, size_of_val(own));
        let mut all = own.repeat(self.ranks);
        self.universe.iter().for_each(|universe| universe.world().all_gather_into(own, &mut all[..]));
        all
    }

    pub fn broadcast(&self, from: usize, bytes: &mut [u8]) {
        crate::threads::stages::flush_all();
        let _timed = notes::collective(self, Some(from), bytes.len());
        if let Some(world) = self.universe.as_ref().map(Universe::world) {
            bytes
                .chunks_mut(LONGEST_MESSAGE)
                .for_each(|chunk| world.process_at_rank(from as i32).broadcast_into(chunk));
        }
    }
}

/// Where the bytes of a message lie.
enum Body<'a> {
    InPlace(&'a mut [u8]),
    /// The datatype lists the runs from the address of the slice on.
    Scattered(&'a mut [u8], UserDatatype),
    Packed(usize),
}

/// Visits the address and the length of each run.
fn for_each_run(message: &[Rc<Move>], mut visit: impl FnMut(i64, i64)) {
    message.iter().for_each(|it| it.section.for_each_run(&mut |run| visit(it.address + run.start, length(&run))));
}

/// # Safety
/// The sections exist.
unsafe fn body<'a>(message: &[Rc<Move>]) -> Body<'a> {
    if let [only] = message
        && let Some(run) = only.section.only_run()
    {
        // SAFETY: promised by the caller. Sections that go to several peers are only read.
        return Body::InPlace(unsafe { memory(only.address + run.start, length(&run)) });
    }
    let bytes = message.iter().map(|it| it.section.bytes() as usize).sum::<usize>();
    let is_long = |it: &Rc<Move>| it.section.run_length() as usize >= SHORTEST_UNPACKED.1;
    // MPI may not receive into overlapping runs.
    let mut pairs = message.iter().enumerate().flat_map(|(at, a)| message[..at].iter().map(move |b| (a, b)));
    if !(SHORTEST_UNPACKED.0..=LONGEST_MESSAGE).contains(&bytes)
        || !message.iter().all(is_long)
        || !pairs.all(|(a, b)| a.address != b.address || a.section.is_apart_from(&b.section))
    {
        return Body::Packed(bytes);
    }
    let (mut starts, mut lengths) = (Vec::new(), Vec::new());
    for_each_run(message, |start, bytes| {
        starts.push(start);
        lengths.push(bytes as i32);
    });
    let first = starts[0];
    let offsets: Vec<mpi::Address> = starts.into_iter().map(|start| (start - first) as _).collect();
    // SAFETY: promised by the caller.
    Body::Scattered(
        unsafe { memory(first, 1) },
        UserDatatype::heterogeneous_indexed(&lengths, &offsets, &u8::equivalent_datatype()),
    )
}

/// # Safety
/// The sections exist.
unsafe fn pack_or_unpack(message: &[Rc<Move>], mut buffer: &mut [u8]) {
    for_each_run(message, |start, bytes| {
        // SAFETY: promised by the caller.
        let data = unsafe { memory(start, bytes) };
        let slot = buffer.split_off_mut(..data.len()).expect("the buffer holds the message");
        if message[0].is_outgoing { slot.copy_from_slice(data) } else { data.copy_from_slice(slot) }
    });
}

/// Makes `moves`, with one message each way for each peer.
///
/// # Safety
/// The sections exist, and none that comes in overlaps one that goes out at the same time.
pub unsafe fn exchange(moves: &mut [Rc<Move>]) {
    moves.sort_by_key(|it| (it.round, it.is_outgoing, it.peer));
    // SAFETY: promised by the caller.
    moves.chunk_by(|a, b| a.round == b.round).for_each(|round| unsafe { exchange_sorted(round) });
}

/// # Safety
/// As for [`exchange`].
unsafe fn exchange_sorted(moves: &[Rc<Move>]) {
    let messages: Vec<_> = moves.chunk_by(|a, b| (a.is_outgoing, a.peer) == (b.is_outgoing, b.peer)).collect();
    let _timed = notes::exchange(&messages);
    // SAFETY: promised by the caller.
    let mut messages: Vec<(&[Rc<Move>], Body)> =
        messages.into_iter().map(|message| (message, unsafe { body(message) })).collect();
    let packed = messages.iter().map(|(_, body)| if let Body::Packed(bytes) = body { *bytes } else { 0 }).sum();
    let (world, mut kept) = (SimpleCommunicator::world(), BUFFER.take());
    kept.resize(kept.len().max(packed), 0);

    let (mut rest, mut views) = (&mut kept[..], Vec::new());
    for (message, body) in &mut messages {
        let mut add = |data: &mut [u8], count: usize, datatype| {
            // SAFETY: `count` of the datatype, from there on, are the bytes of this part of the message.
            views.push((&message[0], unsafe { DynBufferMut::from_raw(data.as_mut_ptr(), count as i32, datatype) }));
        };
        let bytes = match body {
            Body::Scattered(start, runs) => {
                add(start, 1, runs.as_ref());
                continue;
            }
            Body::InPlace(bytes) => &mut **bytes,
            Body::Packed(bytes) => {
                let buffer = rest.split_off_mut(..*bytes).expect("the buffer holds all messages");
                if message[0].is_outgoing {
                    // SAFETY: promised by the caller.
                    unsafe { pack_or_unpack(message, buffer) };
                }
                buffer
            }
        };
        for chunk in bytes.chunks_mut(LONGEST_MESSAGE) {
            let count = chunk.len();
            add(chunk, count, u8::equivalent_datatype());
        }
    }
    multiple_scope(views.len(), |scope, requests| {
        for (first, view) in &mut views {
            let peer = world.process_at_rank(first.peer as i32);
            requests.add(if first.is_outgoing {
                peer.immediate_send(scope, &*view)
            } else {
                peer.immediate_receive_into(scope, view)
            });
        }
        requests.wait_all(&mut Vec::new());
    });
    // Those that come in lie first.
    let mut rest = &mut kept[..];
    for (message, body) in messages.iter().filter(|(message, _)| !message[0].is_outgoing) {
        if let Body::Packed(bytes) = body {
            // SAFETY: promised by the caller.
            unsafe { pack_or_unpack(message, rest.split_off_mut(..*bytes).expect("the buffer holds all messages")) };
        }
    }
    if kept.len() <= LARGEST_KEPT {
        BUFFER.set(kept);
    }
}
