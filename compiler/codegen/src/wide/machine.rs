//! x86-64 instructions over virtual registers.
//!
//! An instruction is a mnemonic and its operands in Intel order. Its encoding follows from their kinds and sizes.

use farro_ir::Symbol;
use farro_source::Span;
use iced_x86::{ConditionCode, Mnemonic};
use regalloc2::{Block, PReg, RegClass, VReg};
use smallvec::SmallVec;

pub const GENERAL: RegClass = RegClass::Int;
/// Holds scalar floats, vectors, and AVX2's masks.
pub const VECTOR: RegClass = RegClass::Float;
/// AVX-512's `k` registers.
pub const MASK: RegClass = RegClass::Vector;

pub const fn general(number: usize) -> PReg {
    PReg::new(number, GENERAL)
}

pub const RAX: PReg = general(0);
pub const RDX: PReg = general(2);
pub const R11: PReg = general(11);
pub const ARGUMENTS: [PReg; 6] = [general(7), general(6), RDX, general(1), general(8), general(9)];
pub const CALLEE_SAVED: [PReg; 5] = [general(3), general(12), general(13), general(14), general(15)];

/// The low `bytes` of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub id: VReg,
    pub bytes: u8,
}

impl Reg {
    pub fn sized(self, bytes: u8) -> Reg {
        Reg { bytes, ..self }
    }

    /// Small integers are computed in 32 bits. The bits above a value are never assumed to be anything.
    pub fn widened(self) -> Reg {
        self.sized(self.bytes.max(4))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Reg(VReg),
    /// The bottom of the frame: outgoing arguments, then locals.
    Stack,
    /// The first argument that the caller passed in memory.
    Incoming,
    /// The function's constants.
    Pool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mem {
    pub base: Base,
    pub index: Option<Reg>,
    pub scale: u8,
    pub offset: i32,
    /// Zero where the size is not the operand's to say, as in `lea`.
    pub bytes: u8,
    /// One element, for every lane.
    pub broadcast: bool,
}

impl Mem {
    pub fn at(base: Base, offset: i32) -> Mem {
        Mem { base, index: None, scale: 1, offset, bytes: 0, broadcast: false }
    }

    pub fn sized(self, bytes: u8) -> Mem {
        Mem { bytes, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    Def(Reg),
    /// Written before the inputs have all been read.
    EarlyDef(Reg),
    /// A result that overwrites an input.
    Tied(Reg, VReg),
    Use(Reg),
    /// A register, or its place on the stack if it was spilled.
    Any(Reg),
    /// The first operand again.
    Same,
    Mem(Mem),
    Imm(i64),
    /// Lanes whose bit is clear keep their value.
    Merging(VReg),
    /// Lanes whose bit is clear become zero.
    Zeroing(VReg),
    /// An input in a register that the instruction implies.
    In(VReg, PReg),
    Out(VReg, PReg),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain(Mnemonic),
    /// A plain instruction whose first operand depends only on the others, so that a repeat may reuse it.
    Shared(Mnemonic),
    /// A gather or scatter: its two operands, a mask register that it spoils, and the mask to obey, if any.
    Indexed(Mnemonic),
    /// Loads a symbol's address.
    Address(Symbol),
    /// With no symbol, the callee is in `R11`.
    Call(Option<Symbol>),
    /// Defines the parameters that arrive in registers.
    Entry,
    Jump,
    /// To the first successor if the flags agree, and otherwise to the second.
    Branch(ConditionCode),
    /// An index and two scratch registers. The last successor is the default.
    Table,
    Return,
    Trap,
}

pub type Args = SmallVec<[Arg; 4]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub args: Args,
    pub span: Span,
}

/// What a block is to the code around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// The head of an innermost loop.
    LoopHead,
    /// Made for one edge of a branch, to hold its moves.
    Edge,
}

#[derive(Default)]
pub struct MachineBlock {
    pub params: Vec<VReg>,
    /// The last one leaves the block.
    pub insts: Vec<Inst>,
    pub successors: Vec<Block>,
    /// What a jump passes.
    pub arguments: Vec<VReg>,
    pub role: Role,
    pub cold: bool,
}

pub struct Kernel {
    /// In layout order, each followed by its edges.
    pub blocks: Vec<MachineBlock>,
    /// By virtual register: the one that stands for it.
    pub aliases: Vec<Option<VReg>>,
    pub pool: Vec<u8>,
    /// For outgoing arguments and locals.
    pub stack_bytes: u32,
    /// The size of the widest vector in use.
    pub vector_bytes: u8,
    pub has_avx512: bool,
}

impl Kernel {
    pub fn resolve(&self, mut id: VReg) -> VReg {
        while let Some(alias) = self.aliases[id.vreg()] {
            id = alias;
        }
        id
    }
}

pub fn negated(condition: ConditionCode) -> ConditionCode {
    use ConditionCode::*;
    let pairs = [(o, no), (b, ae), (e, ne), (be, a), (s, ns), (p, np), (l, ge), (le, g)];
    let other = |(x, y)| if condition == x { Some(y) } else { (condition == y).then_some(x) };
    pairs.into_iter().find_map(other).unwrap_or(condition)
}
