//! Vectors with a byte for each lane. Their logical operations are those of any other vector. Only AVX-512 has masks for them.

use super::Selector;
use super::constants::lanes;
use super::masks::integer_predicate;
use crate::wide::machine::{Arg, Reg};
use crate::wide::registers::Class;
use farro_ir::low::Value;
use farro_ir::{Cond, Op, Scalar, Type};
use iced_x86::Mnemonic::*;

fn is_bytes(ty: Type) -> bool {
    ty.scalar == Scalar::I8 && ty.has_byte_lanes()
}

impl Selector<'_> {
    /// `None` unless `op` works on such a vector, and has an instruction of its own for that.
    pub(super) fn byte_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let (&a, &b) = (args.first()?, args.last()?);
        Some(match op {
            Op::Cmp(cond) if is_bytes(self.ty(a)) => {
                let is_unsigned = matches!(cond, Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge);
                let inputs = [Arg::Use(self.reg(a)), self.source(b), Arg::Imm(integer_predicate(cond))];
                self.make(if is_unsigned { Vpcmpub } else { Vpcmpb }, ty, &inputs)
            }
            _ if !is_bytes(ty) => return None,
            Op::Add => self.commutative(Vpaddb, ty, a, b),
            Op::Sub => self.binary(Vpsubb, ty, a, b),
            Op::Min => self.commutative(Vpminsb, ty, a, b),
            Op::Max => self.commutative(Vpmaxsb, ty, a, b),
            Op::Neg => {
                let inputs = [Arg::Use(self.zero(ty.lanes)), self.source(a)];
                self.make(Vpsubb, ty, &inputs)
            }
            Op::Abs => self.unary(Vpabsb, ty, a),
            Op::Select => {
                let inputs = [Arg::Use(self.reg(b)), self.source(args[1]), Arg::Merging(self.reg(a).id)];
                self.make(Vpblendmb, ty, &inputs)
            }
            Op::Splat => {
                let mut byte = self.reg(a).widened();
                if !self.has_avx512 {
                    byte = self.make_in(Vmovd, Class::Vector, 16, &[Arg::Use(byte)]);
                }
                self.make(Vpbroadcastb, ty, &[Arg::Use(byte)])
            }
            Op::Reverse => {
                let order = self.bytes_source(lanes(ty.lanes, 1, |byte| (15 - byte % 16).into()), None);
                let inputs = [Arg::Use(self.reg(a)), order];
                let pieces = Arg::Use(self.make(Vpshufb, ty, &inputs));
                match self.has_avx512 {
                    true => self.make(Vshufi64x2, ty, &[pieces, pieces, Arg::Imm(0b00_01_10_11)]),
                    false => self.make(Vpermq, ty, &[pieces, Arg::Imm(0b01_00_11_10)]),
                }
            }
            _ => return None,
        })
    }
}
