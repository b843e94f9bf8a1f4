//! Vectors of 8-bit and 16-bit integers. Each lane takes 32 bits of a register, whose upper bits may be anything.
//! Vectors with a byte for each lane are not among them.
//!
//! The back ends only load and store them, and `Bitcast` them to and from `I32` lanes at no cost. A load extends signs.

use super::Legalizer;
use farro_ir::low::{InstKind, Value, Values};
use farro_ir::{Const, Op, Scalar, Type};

pub fn is_small_vector(ty: Type) -> bool {
    ty.is_vector() && !ty.has_byte_lanes() && matches!(ty.scalar, Scalar::I8 | Scalar::I16)
}

impl Legalizer<'_> {
    /// For an operation whose result or last operand is a small vector.
    pub(super) fn expand_small(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        use Op::*;
        let (last, words) = (args[args.len() - 1], ty.with_scalar(Scalar::I32));
        let result = match op {
            Convert | Narrow | ZeroExtend => {
                let value = match op {
                    _ if !is_small_vector(self.ty(last)) => last,
                    ZeroExtend => self.zero_extended(last),
                    _ => self.sign_extended(last),
                };
                self.op(op, if is_small_vector(ty) { words } else { ty }, &[value])
            }
            Cmp(_) => {
                let args = [args[0], last].map(|arg| self.sign_extended(arg));
                self.op(op, ty, &args)
            }
            Extract(_) => {
                let vector = self.words(last);
                let lane = self.op(op, words, &[vector]);
                self.op(Convert, ty, &[lane])
            }
            Shl => {
                let (value, count) = (self.words(args[0]), self.zero_extended(last));
                self.binary(op, value, count)
            }
            _ => {
                if let Some(promoted) = self.promote(op, ty.scalar, args) {
                    return promoted;
                }
                let args: Values = args.iter().map(|&arg| self.words(arg)).collect();
                self.op(op, words, &args)
            }
        };
        if is_small_vector(ty) { self.push(InstKind::Op(Bitcast), &[result], &[ty])[0] } else { result }
    }

    /// `value` with `I32` for its small type, if it has one.
    fn words(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        match (self.definitions.int(value), self.definitions.operand_of(Op::Bitcast, value)) {
            _ if ty.scalar == Scalar::Bool => value,
            (Some(int), _) => self.constant(Const::int(Scalar::I32, int), ty.lanes),
            _ if !ty.is_vector() => self.cast(Op::Convert, Scalar::I32, value),
            (_, Some(words)) => words,
            _ => self.push(InstKind::Op(Op::Bitcast), &[value], &[ty.with_scalar(Scalar::I32)])[0],
        }
    }

    fn sign_extended(&mut self, value: Value) -> Value {
        let (words, spare_bits) = (self.words(value), 32 - i128::from(self.ty(value).scalar.bits()));
        let is_loaded = self.definitions.inst(value).is_some_and(|inst| inst.access().is_some());
        if is_loaded {
            return words;
        }
        let raised = self.with_bits(Op::Shl, words, spare_bits);
        self.with_bits(Op::ShrArithmetic, raised, spare_bits)
    }

    fn zero_extended(&mut self, value: Value) -> Value {
        let (words, bits) = (self.words(value), self.ty(value).scalar.bits());
        self.with_bits(Op::And, words, (1 << bits) - 1)
    }
}
