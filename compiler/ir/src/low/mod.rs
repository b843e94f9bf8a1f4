//! Low IR: SSA in basic blocks that take parameters, with vectors and masks.

mod builder;
mod cfg;
mod edit;
mod parse;
mod print;
mod variables;
mod verify;

pub use builder::Builder;
pub use cfg::Cfg;
pub use edit::Substitution;
pub use variables::{Variable, Variables};
pub use verify::verify;

use crate::{Const, Effect, Global, Isa, Linkage, ObjectId, Objects, Op, Symbol, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use farro_source::Span;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
}

/// A function in the C calling convention. Parameters and results are scalars.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Symbol,
    pub source_name: String,
    pub span: Span,
    pub linkage: Linkage,
    pub isa: Isa,
    /// The version with narrower vectors, which runs in its place on a processor that lacks `isa`.
    pub narrower: Option<Symbol>,
    pub results: Vec<Type>,
    pub objects: Objects,
    pub values: PrimaryMap<Value, Type>,
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The blocks in use, in the order to emit them. The first is the entry: its parameters are the function's, and
    /// nothing jumps to it.
    pub layout: Vec<BlockId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// Rarely runs.
    pub cold: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    pub kind: InstKind,
    pub args: Values,
    pub results: Values,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum InstKind {
    /// In every lane of the result.
    Const(Const),
    Op(Op),
    /// The address of a `Static` object, or of a `Local` with a size. Only locals named here need stack space. Those
    /// of 512 bytes or more are aligned to 64, the others to at least 16.
    Base(ObjectId),
    /// The address of a function.
    Function(Symbol),
    /// Arguments: the address, the operand of the `Spread` if it has one, and the mask if there is one.
    Load(Access),
    /// Arguments: those of a load, then the value. Where lanes share an address, the highest wins.
    Store(Access),
    /// With no symbol, the last argument is the callee's address. A call with no results may ignore the callee's.
    Call {
        callee: Option<Symbol>,
        effect: Effect,
    },
    /// Hints that the address in its argument will soon be read. Never traps.
    Prefetch,
    /// Each lane of the result is the lane with this number, counting through both vector arguments, or `ANY_LANE`.
    /// Only wide kernels have it.
    Shuffle([u8; 16]),
}

/// In a shuffle, a lane whose value does not matter.
pub const ANY_LANE: u8 = u8::MAX;

/// Where the lanes of a vector lie in memory. Nothing needs to be aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// A scalar, or lanes side by side.
    Packed,
    /// Lanes a fixed number of bytes apart, given by a scalar `I64` operand.
    Strided,
    /// Each lane at its own signed index times `scale` (1, 2, 4 or 8), given by an `I32` or `I64` vector operand.
    Indexed { scale: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub object: ObjectId,
    /// Added to the address.
    pub offset: i32,
    pub spread: Spread,
    /// Lanes whose mask is clear touch no memory, and load as zero.
    pub masked: bool,
    /// The load cannot trap, wherever its address is available.
    pub safe: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: BlockId,
    pub args: Vec<Value>,
}

impl From<BlockId> for Edge {
    fn from(to: BlockId) -> Edge {
        Edge { to, args: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Terminator {
    Jump(Edge),
    Branch {
        condition: Value,
        then: Edge,
        otherwise: Edge,
    },
    /// Takes `cases[index]`, or `default` when the unsigned `I32` index is past the end.
    Table {
        index: Value,
        cases: Vec<Edge>,
        default: Edge,
    },
    Return(Vec<Value>),
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> SmallVec<[&Edge; 2]> {
        match self {
            Terminator::Jump(edge) => smallvec::smallvec![edge],
            Terminator::Branch { then, otherwise, .. } => smallvec::smallvec![then, otherwise],
            Terminator::Table { cases, default, .. } => cases.iter().chain([default]).collect(),
            Terminator::Return(_) | Terminator::Unreachable => SmallVec::new(),
        }
    }

    pub fn edges_mut(&mut self) -> SmallVec<[&mut Edge; 2]> {
        match self {
            Terminator::Jump(edge) => smallvec::smallvec![edge],
            Terminator::Branch { then, otherwise, .. } => smallvec::smallvec![then, otherwise],
            Terminator::Table { cases, default, .. } => cases.iter_mut().chain([default]).collect(),
            Terminator::Return(_) | Terminator::Unreachable => SmallVec::new(),
        }
    }
}
