//! Cranelift's instructions for the 128-bit vector operations that move lanes or change their size.

use super::translate::{Translator, is_doubled, register_type};
use cranelift_codegen::ir::{self, InstBuilder, types};
use farro_ir::low::Value;
use farro_ir::{Cond, Const, Op, Scalar, Type};

/// The low word of each 64-bit lane, twice over.
const LOW_WORDS: [u8; 4] = [0, 2, 0, 2];
const LOW_HALF_TWICE: [u8; 4] = [0, 1, 0, 1];

impl Translator<'_> {
    pub fn vector_constant(&mut self, ty: ir::Type, lane_bits: impl Fn(u32) -> u128) -> ir::Value {
        let lane_bytes = ty.lane_bits() as usize / 8;
        let lanes = (0..ty.lane_count()).flat_map(|lane| lane_bits(lane).to_le_bytes().into_iter().take(lane_bytes));
        let pooled = self.builder.func.dfg.constants.insert(lanes.collect());
        self.builder.ins().vconst(ty, pooled)
    }

    /// The scalar in every lane of a constant or a splat.
    pub fn uniform(&mut self, vector: Value) -> ir::Value {
        match (self.definitions.constant(vector), self.definitions.operand_of(Op::Splat, vector)) {
            (Some(constant), _) => self.constant(constant, constant.ty().into()),
            (_, Some(scalar)) => self.value(scalar),
            _ => unreachable!("a shift by different counts is not legal"),
        }
    }

    /// The 32-bit words of `value`, in this order.
    fn shuffle(&mut self, ty: ir::Type, value: ir::Value, words: [u8; 4]) -> ir::Value {
        let bytes = self.reinterpret(types::I8X16, value);
        let order =
            self.builder.func.dfg.immediates.push(words.iter().flat_map(|word| 4 * word..4 * word + 4).collect());
        let shuffled = self.builder.ins().shuffle(bytes, bytes, order);
        self.reinterpret(ty, shuffled)
    }

    /// `mask` with the lanes of a value of type `ty`.
    pub fn mask_for(&mut self, ty: Type, mask: Value) -> ir::Value {
        let mask = self.value(mask);
        if is_doubled(ty) { self.shuffle(types::I32X4, mask, LOW_WORDS) } else { mask }
    }

    pub fn vector_compare(&mut self, cond: Cond, a: Value, b: Value) -> ir::Value {
        let mask = self.compare(cond, self.value(a), self.value(b));
        if is_doubled(self.ty(a)) { self.shuffle(types::I64X2, mask, [0, 0, 1, 1]) } else { mask }
    }

    pub fn lane_op(&mut self, op: Op, ty: Type, args: &[Value]) -> ir::Value {
        let register = register_type(ty);
        let Some(&first) = args.first() else {
            return self
                .vector_constant(register, |lane| Const::number(ty.scalar, lane as i32 % i32::from(ty.lanes)).bits());
        };
        let value = self.value(first);
        match op {
            Op::Splat => self.builder.ins().splat(register, value),
            Op::Any => self.builder.ins().vany_true(value),
            Op::Extract(lane) if ty.scalar == Scalar::Bool => {
                let bits = self.builder.ins().extractlane(value, lane);
                self.builder.ins().icmp_imm_s(ir::condcodes::IntCC::NotEqual, bits, 0)
            }
            Op::Extract(lane) => self.builder.ins().extractlane(value, lane),
            Op::Insert(lane) => {
                let scalar = self.value(args[1]);
                let inserted = self.builder.ins().insertlane(value, scalar, lane);
                if is_doubled(ty) { self.shuffle(register, inserted, LOW_HALF_TWICE) } else { inserted }
            }
            _ if ty.scalar.bytes() == 8 => self.shuffle(register, value, [2, 3, 0, 1]),
            _ => self.shuffle(register, value, [3, 2, 1, 0]),
        }
    }

    pub fn vector_convert(&mut self, op: Op, ty: Type, operand: Value) -> ir::Value {
        use Scalar::*;
        let (from, value, register) = (self.ty(operand), self.value(operand), register_type(ty));
        match (from.scalar, ty.scalar) {
            (I32, I64) if op == Op::ZeroExtend => self.builder.ins().uwiden_low(value),
            (I32, I64) => self.builder.ins().swiden_low(value),
            (I64, I32) => self.shuffle(register, value, LOW_WORDS),
            (F32, F64) => self.builder.ins().fvpromote_low(value),
            (F64, F32) => {
                let low = self.builder.ins().fvdemote(value);
                self.shuffle(register, low, LOW_HALF_TWICE)
            }
            (I32, F32) | (I64, F64) => self.builder.ins().fcvt_from_sint(register, value),
            (I32, F64) => {
                let long = self.builder.ins().swiden_low(value);
                self.builder.ins().fcvt_from_sint(register, long)
            }
            (F32, I32) => self.float_to_int(from, ty, value),
            (F64, I32) => {
                let low = self.float_to_int(from, ty, value);
                self.shuffle(register, low, LOW_HALF_TWICE)
            }
            _ => unreachable!("converting {from} to {ty} is not legal"),
        }
    }
}
