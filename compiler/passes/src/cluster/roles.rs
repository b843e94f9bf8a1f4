//! What each call means for a program that runs on several ranks.

use farro_abi::{Entry, closure, dist, ieee, interop, intrinsics, io, mapping, memory, program, threads, values};
use farro_ir::high::{Call, Callee, Expr, Module};
use farro_ir::{Effect, Symbol};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// By position in the module.
    Own(usize),
    Indirect,
    /// Every rank makes it, with the same outcome.
    Everywhere,
    /// As `Everywhere`, and it may copy addresses from one argument to another.
    Copies,
    /// As `Everywhere`, and it keeps or returns the frame of a host procedure.
    Closure,
    Allocate,
    Free,
    Mapping,
    /// It asks about a mapping, and reads no distributed data.
    Inquiry,
    /// It comes before or after the call of a local procedure.
    Local,
    /// No call at all, but the mark of a panel.
    Panel,
    /// Every rank calls this entry point instead.
    Replaced(&'static Entry),
    /// Only the leader makes it. `is_foreign` if the callee is not farro's.
    Leader {
        is_foreign: bool,
    },
    /// Every rank comes to it, and it ends the program.
    Stop,
    /// It ends the program, perhaps on one rank only.
    Fail,
    /// The program passes messages itself.
    Mpi,
    OpenMp,
}

const EVERYWHERE: &[&Entry] = &[
    program::program_start::ENTRY,
    program::program_setting::ENTRY,
    threads::require_processor::ENTRY,
    threads::check_begin::ENTRY,
    threads::check_touch::ENTRY,
    threads::check_end::ENTRY,
    threads::check_sum::ENTRY,
    ieee::set_float_state::ENTRY,
    intrinsics::random_real4::ENTRY,
    intrinsics::random_real8::ENTRY,
    intrinsics::random_put::ENTRY,
    intrinsics::random_get::ENTRY,
    intrinsics::rand::ENTRY,
    intrinsics::irand::ENTRY,
    intrinsics::srand::ENTRY,
    closure::close_closure::ENTRY,
    mapping::check_processors::ENTRY,
];

const COPIES: &[&Entry] = &[
    values::move_bytes::ENTRY,
    interop::to_c_descriptor::ENTRY,
    interop::from_c_descriptor::ENTRY,
    interop::pack_c_descriptor::ENTRY,
    interop::unpack_c_descriptor::ENTRY,
];

const LOCAL: &[&Entry] =
    &[mapping::local_part::ENTRY, mapping::local_begin::ENTRY, mapping::local_end::ENTRY, mapping::local_return::ENTRY];

const REPLACED: &[(&Entry, &Entry)] = &[
    (io::io_begin::ENTRY, dist::dist_io_begin::ENTRY),
    (io::io_internal::ENTRY, dist::dist_io_internal::ENTRY),
    (io::io_read::ENTRY, dist::dist_io_read::ENTRY),
    (io::io_write::ENTRY, dist::dist_io_write::ENTRY),
    (io::io_end::ENTRY, dist::dist_io_end::ENTRY),
    (ieee::float_state::ENTRY, dist::dist_float_state::ENTRY),
    (intrinsics::random_fill::ENTRY, dist::dist_random_fill::ENTRY),
    (intrinsics::random_init::ENTRY, dist::dist_random_init::ENTRY),
];

pub fn is_mapping(call: &Call) -> bool {
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str().starts_with("farro_map_"))
}

pub struct Roles {
    positions: FxHashMap<Symbol, usize>,
    /// By position in the module.
    pub is_address_taken: Vec<bool>,
    /// A procedure from outside whose address is taken, so that an indirect call may lead to it.
    pub foreign_pointer: Option<Symbol>,
}

impl Roles {
    pub fn of_module(module: &Module) -> Roles {
        let positions = module.procs.iter().map(|proc| proc.name.clone()).zip(0..).collect();
        let mut roles = Roles { positions, is_address_taken: vec![false; module.procs.len()], foreign_pointer: None };
        let data: rustc_hash::FxHashSet<&Symbol> = module.globals.iter().map(|global| &global.name).collect();
        let mut note = |symbol: &Symbol| match roles.positions.get(symbol) {
            Some(&at) => roles.is_address_taken[at] = true,
            None if data.contains(symbol) => {}
            None => roles.foreign_pointer = Some(symbol.clone()),
        };
        module.globals.iter().flat_map(|global| &global.image.addresses).for_each(|(_, symbol, _)| note(symbol));
        for proc in &module.procs {
            crate::normalize::tree::walk_exprs(&proc.body, &mut |expr| {
                if let Expr::Function(symbol) = expr {
                    note(symbol);
                }
            });
        }
        roles
    }

    pub fn position(&self, symbol: &Symbol) -> Option<usize> {
        self.positions.get(symbol).copied()
    }

    pub fn of(&self, call: &Call) -> Role {
        let Callee::Direct(symbol) = &call.callee else { return Role::Indirect };
        if let Some(at) = self.position(symbol) {
            return Role::Own(at);
        }
        let name = symbol.as_str();
        let is = |entry: &Entry| entry.symbol == name;
        let starts = |prefix: &str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        match call.effect {
            _ if starts("mpi_") => Role::Mpi,
            _ if starts("omp_") || starts("farro_omp_") => Role::OpenMp,
            _ if is(memory::allocate::ENTRY) => Role::Allocate,
            _ if is(memory::free::ENTRY) => Role::Free,
            _ if is(program::allocation_error::ENTRY) => Role::Fail,
            _ if is(closure::open_closure::ENTRY) || is(closure::closure_frame::ENTRY) => Role::Closure,
            _ if super::panel::is_mark(call) => Role::Panel,
            _ if is_mapping(call) => Role::Mapping,
            _ if is(mapping::hpf_ask::ENTRY) => Role::Inquiry,
            _ if LOCAL.iter().copied().any(is) => Role::Local,
            _ if COPIES.iter().copied().any(is) => Role::Copies,
            _ if starts("farro_profile_") || EVERYWHERE.iter().copied().any(is) => Role::Everywhere,
            Effect::None | Effect::ReadsArguments | Effect::WritesArguments => Role::Everywhere,
            Effect::Exits => Role::Stop,
            _ => match REPLACED.iter().find(|(plain, _)| is(plain)) {
                Some((_, replacement)) => Role::Replaced(replacement),
                None => Role::Leader { is_foreign: !starts("farro_") },
            },
        }
    }
}
