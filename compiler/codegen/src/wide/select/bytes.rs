//! AVX-512 vectors of 64 bytes. Their logical operations are those of any other vector.

use super::Selector;
use super::constants::lanes;
use super::masks::integer_predicate;
use crate::wide::machine::{Arg, Reg};
use farro_ir::low::Value;
use farro_ir::{Cond, Op, Scalar, Type};
use iced_x86::Mnemonic::*;

pub const BYTES: Type = Type { scalar: Scalar::I8, lanes: Type::BYTE_LANES };

impl Selector<'_> {
    /// `None` unless `op` works on such a vector, and has an instruction of its own for that.
    pub(super) fn byte_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let (&a, &b) = (args.first()?, args.last()?);
        Some(match op {
            Op::Cmp(cond) if self.ty(a) == BYTES => {
                let is_unsigned = matches!(cond, Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge);
                let inputs = [Arg::Use(self.reg(a)), self.source(b), Arg::Imm(integer_predicate(cond))];
                self.make(if is_unsigned { Vpcmpub } else { Vpcmpb }, ty, &inputs)
            }
            _ if ty != BYTES => return None,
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
                let byte = Arg::Use(self.reg(a).widened());
                self.make(Vpbroadcastb, ty, &[byte])
            }
            Op::Reverse => {
                let order = self.bytes_source(lanes(ty.lanes, 1, |byte| (15 - byte % 16).into()), None);
                let inputs = [Arg::Use(self.reg(a)), order];
                let quarters = Arg::Use(self.make(Vpshufb, ty, &inputs));
                self.make(Vshufi64x2, ty, &[quarters, quarters, Arg::Imm(0b00_01_10_11)])
            }
            _ => return None,
        })
    }
}
