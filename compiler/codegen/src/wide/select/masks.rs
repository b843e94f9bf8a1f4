//! Vector comparisons and selections.
//!
//! An AVX2 mask fills a register with lanes of all ones or all zeros. An AVX-512 mask has a bit for each lane.

use super::{Selector, by_float, by_lane};
use crate::wide::machine::{Arg, Reg};
use crate::wide::registers::Class;
use farro_ir::low::Value;
use farro_ir::{Cond, Op, Scalar, Type};
use iced_x86::ConditionCode;
use iced_x86::Mnemonic::{self, *};

/// None of these signals on a quiet NaN.
fn float_predicate(cond: Cond) -> i64 {
    match cond {
        Cond::Eq => 0,
        Cond::Ne => 4,
        Cond::Lt | Cond::Ult => 17,
        Cond::Le | Cond::Ule => 18,
        Cond::Ge | Cond::Uge => 29,
        Cond::Gt | Cond::Ugt => 30,
    }
}

pub(super) fn integer_predicate(cond: Cond) -> i64 {
    match cond {
        Cond::Eq => 0,
        Cond::Lt | Cond::Ult => 1,
        Cond::Le | Cond::Ule => 2,
        Cond::Ne => 4,
        Cond::Ge | Cond::Uge => 5,
        Cond::Gt | Cond::Ugt => 6,
    }
}

/// The mnemonic for an AVX-512 mask, from those for 8, 16 and 64 lanes.
fn by_lane_count(ty: Type, mnemonics: [Mnemonic; 3]) -> Mnemonic {
    mnemonics[usize::from(ty.lanes > 8) + usize::from(ty.lanes > 16)]
}

impl Selector<'_> {
    /// A mask with the lanes of the operands, and whether it is the opposite of the one asked for.
    fn raw_compare(&mut self, cond: Cond, a: Value, b: Value) -> (Reg, bool) {
        let ty = self.ty(a);
        let predicated = match cond {
            _ if ty.scalar.is_float() => by_float(ty, [Vcmpss, Vcmpsd, Vcmpps, Vcmppd]),
            Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge => by_lane(ty, [Vpcmpud, Vpcmpuq]),
            _ if self.has_avx512 => by_lane(ty, [Vpcmpd, Vpcmpq]),
            Cond::Eq | Cond::Ne => {
                return (self.commutative(by_lane(ty, [Vpcmpeqd, Vpcmpeqq]), ty, a, b), cond == Cond::Ne);
            }
            _ => {
                let (a, b) = if matches!(cond, Cond::Gt | Cond::Le) { (a, b) } else { (b, a) };
                return (self.binary(by_lane(ty, [Vpcmpgtd, Vpcmpgtq]), ty, a, b), matches!(cond, Cond::Le | Cond::Ge));
            }
        };
        let (cond, a, b) = if self.memory_last(a, b) == (a, b) { (cond, a, b) } else { (cond.swapped(), b, a) };
        let predicate = if ty.scalar.is_float() { float_predicate(cond) } else { integer_predicate(cond) };
        let inputs = [Arg::Use(self.reg(a)), self.last_source(predicated, b), Arg::Imm(predicate)];
        let (class, bytes) = if self.has_avx512 { (Class::Mask, 2) } else { (Class::Vector, self.bytes(ty).max(16)) };
        (self.make_in(predicated, class, bytes, &inputs), false)
    }

    pub(super) fn vector_compare(&mut self, cond: Cond, a: Value, b: Value) -> Reg {
        let (mask, is_opposite) = self.raw_compare(cond, a, b);
        let mask = if is_opposite { self.complement(mask) } else { mask };
        if mask.bytes == 16 { self.make_in(Vpmovsxdq, Class::Vector, 32, &[Arg::Use(mask)]) } else { mask }
    }

    /// `mask` with the lanes of a value of type `ty`.
    pub(super) fn mask_for(&mut self, ty: Type, mask: Value) -> Reg {
        let mask = self.reg(mask);
        if self.has_avx512 || self.bytes(ty) == 32 { mask } else { self.low_words(mask) }
    }

    /// Like `mask_for`, but the result may be the opposite, and says whether it is.
    fn selecting_mask(&mut self, ty: Type, condition: Value) -> (Reg, bool) {
        let is_single = self.use_counts[condition] == 1;
        // Comparing again costs less than converting a mask to and from the layout of 64-bit lanes.
        let is_resized = !self.has_avx512 && self.bytes(ty) == 16;
        match self.definitions.op(condition) {
            Some((Op::Not, &[opposite])) => {
                let (mask, is_opposite) = self.selecting_mask(ty, opposite);
                (mask, !is_opposite)
            }
            Some((Op::Cmp(cond), &[a, b]))
                if self.is_in_this_block(condition)
                    && (self.has_avx512 || self.ty(a).scalar.bytes() == ty.scalar.bytes())
                    && if ty.is_vector() { is_single || is_resized } else { self.ty(a).scalar.is_float() } =>
            {
                self.raw_compare(cond, a, b)
            }
            _ if ty.is_vector() => (self.mask_for(ty, condition), false),
            _ => (self.scalar_mask(ty, condition), false),
        }
    }

    /// An integer vector whose sign bits are `condition`, which is all that AVX2's blend reads.
    fn sign_mask(&mut self, ty: Type, condition: Value) -> Option<Reg> {
        let (Op::Cmp(Cond::Lt), &[value, zero]) = self.definitions.op(condition)? else { return None };
        let from = self.ty(value).scalar;
        let fits = !self.has_avx512 && ty.is_vector() && from.is_int() && from.bytes() == ty.scalar.bytes();
        (fits && self.definitions.is_zero(zero)).then(|| self.reg(value))
    }

    /// `Select` on anything that lives in a vector register.
    pub(super) fn blend(&mut self, ty: Type, condition: Value, then: Value, otherwise: Value) -> Reg {
        match self.definitions.extremum(condition, then, otherwise).filter(|_| ty.scalar.is_float()) {
            Some(Cond::Lt) => return self.binary(by_float(ty, [Vminss, Vminsd, Vminps, Vminpd]), ty, then, otherwise),
            Some(_) => return self.binary(by_float(ty, [Vmaxss, Vmaxsd, Vmaxps, Vmaxpd]), ty, then, otherwise),
            None => {}
        }
        let has_zero = self.definitions.is_zero(then) || self.definitions.is_zero(otherwise);
        let signs = if has_zero { None } else { self.sign_mask(ty, condition) };
        let (mask, is_opposite) = signs.map_or_else(|| self.selecting_mask(ty, condition), |signs| (signs, false));
        let (then, otherwise) = if is_opposite { (otherwise, then) } else { (then, otherwise) };
        if let Some(merged) = self.under_mask(ty, mask, then, otherwise) {
            return merged;
        }
        // These instructions read a whole register, which is more than a scalar has in memory.
        let whole =
            |this: &mut Self, value| if ty.is_vector() { this.source(value) } else { Arg::Use(this.reg(value)) };
        let (mnemonics, inputs) = match (self.definitions.is_zero(otherwise), self.has_avx512) {
            (true, true) => ([Vmovups, Vmovupd], vec![whole(self, then), Arg::Zeroing(mask.id)]),
            (false, true) => {
                ([Vblendmps, Vblendmpd], vec![Arg::Use(self.reg(otherwise)), whole(self, then), Arg::Merging(mask.id)])
            }
            (true, false) if self.definitions.int(then) == Some(-1) => return mask,
            (true, false) => ([Vandps, Vandpd], vec![Arg::Use(mask), whole(self, then)]),
            _ if self.definitions.is_zero(then) => ([Vandnps, Vandnpd], vec![Arg::Use(mask), whole(self, otherwise)]),
            _ => ([Vblendvps, Vblendvpd], vec![Arg::Use(self.reg(otherwise)), whole(self, then), Arg::Use(mask)]),
        };
        self.make(by_lane(ty, mnemonics), ty, &inputs)
    }

    /// Whether the instruction being selected may compute `value` itself, in an AVX-512 form that takes a mask.
    fn is_maskable(&self, value: Value) -> bool {
        self.has_avx512 && self.ty(value).is_vector() && self.use_counts[value] == 1 && self.is_in_this_block(value)
    }

    /// Computes `then` only in the lanes of `mask`, on top of `otherwise`.
    fn under_mask(&mut self, ty: Type, mask: Reg, then: Value, otherwise: Value) -> Option<Reg> {
        let definitions = self.definitions;
        let (op, args) = definitions.op(then).filter(|_| self.is_maskable(then))?;
        let is_one_instruction = match op {
            Op::Select => ty.scalar.is_float() && definitions.extremum(args[0], args[1], args[2]).is_some(),
            _ => matches!(
                op,
                Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt | Op::Neg | Op::Abs | Op::And | Op::Or | Op::Xor
            ),
        };
        let result = match op {
            Op::Fma => self.fused(ty, args, Some(otherwise))?,
            _ if is_one_instruction => {
                let old = (!definitions.is_zero(otherwise)).then(|| self.reg(otherwise));
                let result = self.op(op, ty, args);
                let args = &mut self.out.last_mut()?.args;
                let Some(old) = old else {
                    args.push(Arg::Zeroing(mask.id));
                    return Some(result);
                };
                args[0] = Arg::Tied(result, old.id);
                result
            }
            _ => return None,
        };
        self.out.last_mut()?.args.push(Arg::Merging(mask.id));
        Some(result)
    }

    /// `a and b` as one comparison under a mask.
    fn compare_under_mask(&mut self, a: Value, b: Value) -> Option<Reg> {
        let (cond, x, y, mask) =
            [(b, a), (a, b)].into_iter().find_map(|(test, mask)| match self.definitions.op(test)? {
                (Op::Cmp(cond), &[x, y]) if self.is_maskable(test) => Some((cond, x, y, mask)),
                _ => None,
            })?;
        let (ty, mask) = (self.ty(mask), self.reg(mask));
        let result = self.byte_op(Op::Cmp(cond), ty, &[x, y]).unwrap_or_else(|| self.raw_compare(cond, x, y).0);
        self.out.last_mut()?.args.push(Arg::Merging(mask.id));
        Some(result)
    }

    /// Of the operands of an `And`, the complement of one and then the other.
    pub(super) fn and_not(&self, a: Value, b: Value) -> Option<(Value, Value)> {
        [(a, b), (b, a)].into_iter().find_map(|(x, other)| Some((self.definitions.operand_of(Op::Not, x)?, other)))
    }

    pub(super) fn mask_logic(&mut self, op: Op, ty: Type, args: &[Value]) -> Reg {
        let (mnemonics, args) = match (op, self.and_not(args[0], args[args.len() - 1])) {
            (Op::And, Some((a, b))) => ([Kandnb, Kandnw, Kandnq], &[a, b][..]),
            (Op::And, None) if let Some(result) = self.compare_under_mask(args[0], args[1]) => return result,
            (Op::And, None) => ([Kandb, Kandw, Kandq], args),
            (Op::Or, _) => ([Korb, Korw, Korq], args),
            (Op::Xor, _) => ([Kxorb, Kxorw, Kxorq], args),
            (Op::Not, _) => ([Knotb, Knotw, Knotq], args),
            _ => unreachable!("{op:?} on {ty} is not legal"),
        };
        let inputs: Vec<Arg> = args.iter().map(|&arg| Arg::Use(self.reg(arg))).collect();
        self.make(by_lane_count(ty, mnemonics), ty, &inputs)
    }

    pub(super) fn test_any(&mut self, mask: Value) -> ConditionCode {
        let ty = self.ty(mask);
        let (mnemonic, operands) = match self.definitions.op(mask) {
            Some((Op::And, &[a, b])) if !self.needed[mask] && self.is_in_this_block(mask) => {
                ([Ktestb, Ktestw, Ktestq], [a, b])
            }
            _ => ([Kortestb, Kortestw, Kortestq], [mask; 2]),
        };
        let operands = operands.map(|value| Arg::Use(self.reg(value)));
        self.emit(if self.has_avx512 { by_lane_count(ty, mnemonic) } else { Vtestps }, &operands);
        ConditionCode::ne
    }

    pub(super) fn test_lane(&mut self, mask: Value, lane: u8) -> ConditionCode {
        let mnemonic = match self.ty(mask) {
            _ if self.has_avx512 => Kmovw,
            ty if ty == Scalar::Bool.by(4) => Vmovmskpd,
            _ => Vmovmskps,
        };
        let mask = Arg::Use(self.reg(mask));
        let bits = self.share(mnemonic, Class::General, 4, &[mask]);
        self.emit(Test, &[Arg::Use(bits), Arg::Imm(1 << lane)]);
        ConditionCode::ne
    }
}
