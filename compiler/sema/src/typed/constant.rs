//! Values known at compile time, and the bytes of initialized storage.

use super::{Expr, ProcId, Type, VarId};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// A value whose type, shape and length are held by the expression or declaration around it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    Integer(i128),
    /// The IEEE bits in the format of the kind: for `REAL(4)`, the low 32.
    Real(u128),
    Complex(u128, u128),
    Logical(bool),
    /// The bytes as in memory: four a character, little-endian, for kind 4.
    Character(Rc<[u8]>),
    /// One value for each component, in the component's type and shape; `Null` where there is none.
    Structure(Rc<[Constant]>),
    /// Scalars in array element order.
    Array(Rc<[Constant]>),
    /// Disassociated, unallocated or undefined: zero bytes.
    Null,
    /// The initial target of a procedure pointer.
    Address(Address),
    /// That of any other pointer.
    Pointer(Rc<Pointer>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pointer {
    pub target: Expr,
    /// What the pointer holds, but for a deferred length.
    pub image: Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address {
    /// This many bytes into a variable with static storage.
    Variable(VarId, u64),
    Procedure(ProcId),
    /// The dispatch table of a type.
    Table(Type),
}

/// Initial contents of storage. Bytes that nothing covers are zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// To be applied in order: a later run overwrites an earlier one.
    pub runs: Vec<Run>,
    /// Offsets that hold an 8-byte address.
    pub addresses: Vec<(u64, Address)>,
}

/// `bytes`, `repeat` times over, from `offset` on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub offset: u64,
    pub bytes: Vec<u8>,
    pub repeat: u64,
}

impl Image {
    pub fn is_zero(&self) -> bool {
        self.addresses.is_empty() && self.runs.iter().all(|run| run.bytes.iter().all(|&byte| byte == 0))
    }

    /// The first `size` bytes, with zero in place of addresses.
    pub fn to_bytes(&self, size: u64) -> Vec<u8> {
        let mut bytes = vec![0; size as usize];
        for run in self.runs.iter().filter(|run| !run.bytes.is_empty()) {
            let rest = bytes.get_mut(run.offset as usize..).unwrap_or_default();
            for chunk in rest.chunks_mut(run.bytes.len()).take(run.repeat as usize) {
                chunk.copy_from_slice(&run.bytes[..chunk.len()]);
            }
        }
        bytes
    }
}

/// The bits of pi / 180 in a real kind.
pub fn radians_per_degree(kind: super::Kind) -> u128 {
    crate::fold::real::parse("0.01745329251994329576923690768488612713", kind).unwrap_or_default()
}
