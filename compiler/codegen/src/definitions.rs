//! Finds the instruction behind a value, so that patterns of several instructions can be recognised.

use cranelift_entity::SecondaryMap;
use farro_ir::low::{Function, Inst, InstKind, Value};
use farro_ir::{Cond, Const, Op, Scalar, Type};

#[derive(Default)]
pub struct Definitions {
    insts: Vec<Inst>,
    /// One more than the place in `insts`; zero for block parameters and the results of calls.
    places: SecondaryMap<Value, u32>,
}

/// How a 64-bit integer follows from its low half.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    Zero,
    Sign,
}

impl Definitions {
    pub fn record(&mut self, inst: &Inst) {
        if let ([result], false) = (&inst.results[..], matches!(inst.kind, InstKind::Call { .. })) {
            self.insts.push(inst.clone());
            self.places[*result] = self.insts.len() as u32;
        }
    }

    pub fn inst(&self, value: Value) -> Option<&Inst> {
        self.insts.get((self.places[value] as usize).checked_sub(1)?)
    }

    pub fn op(&self, value: Value) -> Option<(Op, &[Value])> {
        let inst = self.inst(value)?;
        match inst.kind {
            InstKind::Op(op) => Some((op, &inst.args)),
            _ => None,
        }
    }

    /// The operand of `value`, if the unary `op` made it.
    pub fn operand_of(&self, op: Op, value: Value) -> Option<Value> {
        self.op(value).filter(|(found, _)| *found == op).map(|(_, args)| args[0])
    }

    /// The constant in every lane of `value`.
    pub fn constant(&self, value: Value) -> Option<Const> {
        let inst = self.inst(value)?;
        match inst.kind {
            InstKind::Const(constant) => Some(constant),
            InstKind::Op(Op::Splat) => self.constant(inst.args[0]),
            _ => None,
        }
    }

    pub fn int(&self, value: Value) -> Option<i64> {
        self.constant(value)?.as_int()
    }

    pub fn is_zero(&self, value: Value) -> bool {
        self.constant(value).is_some_and(|constant| constant.bits() == 0)
    }

    /// Whether the 64-bit `value` is known to be its low half, extended in this way.
    pub fn is_extended(&self, function: &Function, value: Value, extension: Extension) -> bool {
        let limit = if extension == Extension::Zero { 1 << 32 } else { 1 << 31 };
        let below_limit = |value| self.int(value).is_some_and(|int| (0..limit).contains(&int));
        if let Some(int) = self.int(value) {
            return below_limit(value) || extension == Extension::Sign && i32::try_from(int).is_ok();
        }
        match self.op(value) {
            Some((Op::Splat, &[scalar])) => self.is_extended(function, scalar, extension),
            Some((Op::Iota, _)) => true,
            Some((Op::And, &[a, b])) => below_limit(a) || below_limit(b),
            Some((Op::ShrLogical, &[_, count])) => {
                self.int(count).is_some_and(|count| (1..64).contains(&count) && 1 << (64 - count).min(33) <= limit)
            }
            Some((Op::ZeroExtend, _)) => extension == Extension::Zero,
            Some((Op::Convert, &[from])) => extension == Extension::Sign && function.values[from].scalar == Scalar::I32,
            _ => false,
        }
    }

    /// The extension under which the product of `a` and `b` is that of their low halves.
    pub fn half_product(&self, function: &Function, a: Value, b: Value) -> Option<Extension> {
        [Extension::Zero, Extension::Sign]
            .into_iter()
            .find(|&extension| self.is_extended(function, a, extension) && self.is_extended(function, b, extension))
    }

    /// The value that the operation rotates, and how far to the left.
    pub fn rotation(&self, op: Op, ty: Type, args: &[Value]) -> Option<(Value, i64)> {
        let (Op::Or | Op::Xor, &[a, b]) = (op, args) else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(high, low)| match (self.op(high)?, self.op(low)?) {
            ((Op::Shl, &[value, left]), (Op::ShrLogical, &[same, right])) if value == same => {
                let (left, bits) = (self.int(left)?, i64::from(ty.scalar.bits()));
                ((1..bits).contains(&left) && self.int(right)? == bits - left).then_some((value, left))
            }
            _ => None,
        })
    }

    /// `Lt` if the selection is `a < b ? a : b`, and `Gt` if it is `a > b ? a : b`.
    pub fn extremum(&self, condition: Value, a: Value, b: Value) -> Option<Cond> {
        let same = |x, y| x == y || self.constant(x).is_some_and(|constant| self.constant(y) == Some(constant));
        match self.op(condition)? {
            (Op::Cmp(cond @ (Cond::Lt | Cond::Gt)), &[x, y]) if same(x, a) && same(y, b) => Some(cond),
            (Op::Cmp(cond @ (Cond::Lt | Cond::Gt)), &[x, y]) if same(x, b) && same(y, a) => Some(cond.swapped()),
            _ => None,
        }
    }
}
