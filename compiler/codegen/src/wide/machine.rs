//! x86-64 instructions over virtual registers.
//!
//! An instruction is a mnemonic and its operands in Intel order. Its encoding follows from their kinds and sizes.

use super::registers::{Physical, Virtual};
use farro_ir::Symbol;
use farro_source::Span;
use iced_x86::{ConditionCode, Mnemonic};
use smallvec::SmallVec;

/// The low `bytes` of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub id: Virtual,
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
    Reg(Virtual),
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
    Tied(Reg, Virtual),
    Use(Reg),
    /// A register, or its place on the stack if it was spilled.
    Any(Reg),
    /// The first operand again.
    Same,
    Mem(Mem),
    Imm(i64),
    /// Lanes whose bit is clear keep their value.
    Merging(Virtual),
    /// Lanes whose bit is clear become zero.
    Zeroing(Virtual),
    /// An input in a register that the instruction implies, and may destroy.
    In(Reg, Physical),
    Out(Reg, Physical),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain(Mnemonic),
    /// A plain instruction whose first operand depends only on the others, so that a repeat may reuse it.
    Shared(Mnemonic),
    /// A gather or scatter: its two operands, a mask register that it spoils, and the mask to obey, if any.
    Indexed(Mnemonic),
    /// Divides `RAX` by its operand, with sign.
    Divide,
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
    pub params: Vec<Reg>,
    /// The last one leaves the block.
    pub insts: Vec<Inst>,
    pub successors: Vec<usize>,
    /// What a jump passes.
    pub arguments: Vec<Reg>,
    pub role: Role,
    pub cold: bool,
    /// A place in `Kernel::loops`.
    pub innermost: Option<usize>,
}

pub struct Loop {
    pub header: usize,
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct Kernel {
    /// In layout order, each followed by its edges.
    pub blocks: Vec<MachineBlock>,
    pub loops: Vec<Loop>,
    /// By virtual register: the one that stands for it.
    pub aliases: Vec<Option<Virtual>>,
    pub pool: Vec<u8>,
    /// For outgoing arguments and locals.
    pub stack_bytes: u32,
    /// The size of the widest vector in use.
    pub vector_bytes: u8,
    pub has_avx512: bool,
    pub narrower: Option<Symbol>,
}

impl Kernel {
    /// The loops that hold `block`, innermost first.
    pub fn loops_around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.blocks[block].innermost, |&id| self.loops[id].parent)
    }

    pub fn resolve(&self, mut id: Virtual) -> Virtual {
        while let Some(alias) = self.aliases[id.index()] {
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
