//! Scalar integer arithmetic, and everything that sets or reads the flags.

use super::{Selector, by_lane};
use crate::wide::machine::{Arg, Kind, Reg, negated};
use crate::wide::registers::{Class, RAX, RDX};
use farro_ir::low::Value;
use farro_ir::{Cond, Op, Scalar, Type};
use iced_x86::ConditionCode as Flags;
use iced_x86::Mnemonic::{self, *};

/// Each condition in use, with the instructions that set a byte and that move a register when it holds.
const CONDITIONAL: [(Flags, Mnemonic, Mnemonic); 12] = [
    (Flags::e, Sete, Cmove),
    (Flags::ne, Setne, Cmovne),
    (Flags::l, Setl, Cmovl),
    (Flags::le, Setle, Cmovle),
    (Flags::g, Setg, Cmovg),
    (Flags::ge, Setge, Cmovge),
    (Flags::b, Setb, Cmovb),
    (Flags::be, Setbe, Cmovbe),
    (Flags::a, Seta, Cmova),
    (Flags::ae, Setae, Cmovae),
    (Flags::p, Setp, Cmovp),
    (Flags::np, Setnp, Cmovnp),
];

fn conditional(flags: Flags) -> (Mnemonic, Mnemonic) {
    let &(_, set, copy) = CONDITIONAL.iter().find(|row| row.0 == flags).expect("no other condition is tested");
    (set, copy)
}

fn integer_flags(cond: Cond) -> Flags {
    match cond {
        Cond::Eq => Flags::e,
        Cond::Ne => Flags::ne,
        Cond::Lt => Flags::l,
        Cond::Le => Flags::le,
        Cond::Gt => Flags::g,
        Cond::Ge => Flags::ge,
        Cond::Ult => Flags::b,
        Cond::Ule => Flags::be,
        Cond::Ugt => Flags::a,
        Cond::Uge => Flags::ae,
    }
}

impl Selector<'_> {
    fn immediate(&self, value: Value) -> Option<Arg> {
        let constant = self.definitions.constant(value)?;
        let int = constant.as_bool().map_or(constant.signed(), i128::from);
        i32::try_from(int).ok().map(|int| Arg::Imm(int.into()))
    }

    fn word(&mut self, value: Value) -> Reg {
        self.reg(value).widened()
    }

    /// `value` for an operand of at least 32 bits that may lie in memory.
    fn word_source(&mut self, value: Value) -> Arg {
        if self.bytes(self.ty(value)) < 4 { Arg::Use(self.word(value)) } else { self.source(value) }
    }

    pub(super) fn integer_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Reg {
        let (a, b, bytes) = (args[0], args[args.len() - 1], self.bytes(ty).max(4));
        match op {
            Op::Add if !self.is_foldable(a) && !self.is_foldable(b) => {
                let sum = self.sum(a, b, 0);
                self.make_in(Lea, Class::General, bytes, &[Arg::Mem(sum)])
            }
            Op::Add => self.commutative_update(Add, a, b),
            Op::And => self.commutative_update(And, a, b),
            Op::Or => self.commutative_update(Or, a, b),
            Op::Xor => self.commutative_update(Xor, a, b),
            Op::Sub => self.update_with(Sub, a, b),
            Op::Mul => {
                match (self.immediate(a).map(|factor| (b, factor))).or(self.immediate(b).map(|factor| (a, factor))) {
                    Some((value, factor)) => {
                        let source = self.word_source(value);
                        self.make_in(Imul, Class::General, bytes, &[source, factor])
                    }
                    None => self.commutative_update(Imul, a, b),
                }
            }
            Op::Div | Op::Rem => {
                let inputs = [self.source(b), Arg::In(self.reg(a), RAX)];
                self.double_width(Kind::Divide, ty, inputs)[usize::from(op == Op::Rem)]
            }
            Op::MulHigh | Op::MulHighUnsigned => {
                let (a, b) = self.memory_last(a, b);
                let inputs = [self.source(b), Arg::In(self.reg(a), RAX)];
                self.double_width(Kind::Plain(if op == Op::MulHigh { Imul } else { Mul }), ty, inputs)[1]
            }
            Op::Not | Op::Neg => {
                let value = self.word(a);
                match op {
                    _ if ty.scalar == Scalar::Bool => self.update(Xor, value, &[Arg::Imm(1)]),
                    Op::Not => self.update(Not, value, &[]),
                    _ => self.update(Neg, value, &[]),
                }
            }
            Op::Abs => {
                let value = self.reg(a);
                let negated = self.update(Neg, value, &[]);
                self.update(Cmovs, negated, &[Arg::Use(value)])
            }
            Op::Min | Op::Max => {
                let (a, b) = self.overwritten_first(a, b);
                let (a, b) = (self.reg(a), Arg::Any(self.reg(b)));
                self.emit(Cmp, &[Arg::Use(a), b]);
                self.update(if op == Op::Min { Cmovg } else { Cmovl }, a, &[b])
            }
            Op::Shl => self.shift([Shl, Shlx], a, b),
            Op::ShrLogical => self.shift([Shr, Shrx], a, b),
            Op::ShrArithmetic => self.shift([Sar, Sarx], a, b),
            Op::PopCount => self.unary(Popcnt, ty, a),
            Op::LeadingZeros => self.unary(Lzcnt, ty, a),
            Op::TrailingZeros => self.unary(Tzcnt, ty, a),
            _ => unreachable!("{op:?} on {ty} is not legal"),
        }
    }

    /// Of two operands that may be exchanged, first the one that is cheaper to overwrite.
    fn overwritten_first(&self, a: Value, b: Value) -> (Value, Value) {
        let cost = |value| (self.immediate(value).is_some(), self.is_foldable(value), !self.dies_here(value));
        if cost(a) > cost(b) { (b, a) } else { (a, b) }
    }

    fn update_with(&mut self, mnemonic: Mnemonic, a: Value, b: Value) -> Reg {
        let (first, second) = (self.word(a), self.immediate(b).unwrap_or_else(|| self.word_source(b)));
        self.update(mnemonic, first, &[second])
    }

    fn commutative_update(&mut self, mnemonic: Mnemonic, a: Value, b: Value) -> Reg {
        let (a, b) = self.overwritten_first(a, b);
        self.update_with(mnemonic, a, b)
    }

    /// Emits an instruction that writes `RAX` and `RDX`, and gives them.
    fn double_width(&mut self, kind: Kind, ty: Type, inputs: [Arg; 2]) -> [Reg; 2] {
        let [low, high] = [self.temp_for(ty), self.temp_for(ty)];
        self.push(kind, inputs.into_iter().chain([Arg::Out(low, RAX), Arg::Out(high, RDX)]).collect());
        [low, high]
    }

    fn shift(&mut self, [by_constant, by_register]: [Mnemonic; 2], value: Value, count: Value) -> Reg {
        if let Some(count) = self.definitions.int(count) {
            let value = self.word(value);
            return self.update(by_constant, value, &[Arg::Imm(count & 63)]);
        }
        let (value, count) = (self.word_source(value), self.word(count));
        self.make_in(by_register, Class::General, count.bytes, &[value, Arg::Use(count)])
    }

    pub(super) fn convert(&mut self, op: Op, ty: Type, value: Value) -> Reg {
        let from = self.ty(value);
        let (from_bytes, bytes) = (self.bytes(from), self.bytes(ty));
        match (from.scalar.is_float(), ty.scalar.is_float()) {
            (true, false) => self.unary(by_lane(from, [Vcvttss2si, Vcvttsd2si]), ty, value),
            (true, true) => {
                let value = Arg::Use(self.reg(value));
                self.make(by_lane(from, [Vcvtss2sd, Vcvtsd2ss]), ty, &[value, value])
            }
            (false, true) => {
                // The instruction copies its other lanes from a register, and so waits for it.
                let inputs = [Arg::Use(self.zero(16)), self.source(value)];
                self.make(by_lane(ty, [Vcvtsi2ss, Vcvtsi2sd]), ty, &inputs)
            }
            _ if bytes <= from_bytes => self.reg(value),
            _ => {
                let (mnemonic, bytes) = match (op, from_bytes) {
                    (Op::ZeroExtend, 4) => (Mov, 4),
                    (Op::ZeroExtend, _) => (Movzx, 4),
                    (_, 4) => (Movsxd, 8),
                    _ => (Movsx, bytes.max(4)),
                };
                let source = self.source(value);
                self.make_in(mnemonic, Class::General, bytes, &[source])
            }
        }
    }

    pub(super) fn bitcast(&mut self, ty: Type, value: Value) -> Reg {
        let reg = self.reg(value);
        if ty.is_vector() { reg } else { self.make(by_lane(ty, [Vmovd, Vmovq]), ty, &[Arg::Use(reg)]) }
    }

    /// Sets the flags from a `Bool`, and says which of them mean that it is true.
    pub(super) fn test(&mut self, condition: Value) -> Flags {
        let is_near =
            self.is_in_this_block(condition) || self.use_counts[condition] == 1 && self.is_in_this_loop(condition);
        match self.definitions.op(condition) {
            Some((Op::Not, &[opposite])) => negated(self.test(opposite)),
            Some((Op::Cmp(cond), &[a, b])) if is_near => self.compare(cond, a, b),
            Some((Op::Any, &[mask])) if is_near => self.test_any(mask),
            Some((Op::Extract(lane), &[mask])) if is_near => self.test_lane(mask, lane),
            Some((Op::And, &[a, b])) if is_near => {
                let operands = [a, b].map(|value| Arg::Use(self.reg(value)));
                self.emit(Test, &operands);
                Flags::ne
            }
            _ => {
                let operands = [self.source(condition), Arg::Imm(0)];
                self.emit(Cmp, &operands);
                Flags::ne
            }
        }
    }

    pub(super) fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Flags {
        if self.ty(a).scalar.is_float() {
            return self.compare_floats(cond, a, b);
        }
        let (cond, a, b) =
            match self.immediate(b).is_none() && self.memory_last(a, b) != (a, b) || self.immediate(a).is_some() {
                true => (cond.swapped(), b, a),
                false => (cond, a, b),
            };
        let (mnemonic, operands) = match self.immediate(b) {
            Some(Arg::Imm(0)) if !self.is_foldable(a) => (Test, [Arg::Use(self.reg(a)); 2]),
            Some(immediate) => (Cmp, [self.source(a), immediate]),
            None => (Cmp, [Arg::Use(self.reg(a)), self.source(b)]),
        };
        self.emit(mnemonic, &operands);
        integer_flags(cond)
    }

    /// An unordered comparison sets the carry, zero and parity flags, so only "above" is false on NaN.
    fn compare_floats(&mut self, cond: Cond, a: Value, b: Value) -> Flags {
        let (a, b) = if matches!(cond, Cond::Lt | Cond::Le) { (b, a) } else { (a, b) };
        let operands = [Arg::Use(self.reg(a)), self.source(b)];
        self.emit(by_lane(self.ty(a), [Vucomiss, Vucomisd]), &operands);
        let equal = match cond {
            Cond::Eq | Cond::Ne if a == b => Flags::np,
            Cond::Eq | Cond::Ne => {
                let operands = [Flags::e, Flags::np].map(|flags| Arg::Use(self.set_if(flags)));
                self.emit(Test, &operands);
                Flags::ne
            }
            Cond::Lt | Cond::Gt => return Flags::a,
            _ => return Flags::ae,
        };
        if cond == Cond::Eq { equal } else { negated(equal) }
    }

    pub(super) fn set_if(&mut self, flags: Flags) -> Reg {
        self.make_in(conditional(flags).0, Class::General, 1, &[])
    }

    pub(super) fn select_integer(&mut self, condition: Value, then: Value, otherwise: Value) -> Reg {
        let (kept, moved) = self.overwritten_first(otherwise, then);
        let (first, second) = (self.word(kept), self.word_source(moved));
        let flags = self.test(condition);
        self.update(conditional(if moved == then { flags } else { negated(flags) }).1, first, &[second])
    }

    /// A scalar `Bool` as a mask for the low lane of `ty`.
    pub(super) fn scalar_mask(&mut self, ty: Type, condition: Value) -> Reg {
        let flag = self.convert(Op::ZeroExtend, Scalar::I32.into(), condition);
        if self.has_avx512 {
            return self.make(Kmovw, Scalar::Bool.by(8), &[Arg::Use(flag)]);
        }
        let mask = self.update(Neg, flag.sized(self.bytes(ty)), &[]);
        self.make_in(by_lane(ty, [Vmovd, Vmovq]), Class::Vector, 16, &[Arg::Use(mask)])
    }
}
