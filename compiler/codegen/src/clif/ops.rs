//! Cranelift's instructions for constants and for the operations that work on a lane at a time.

use super::translate::{Translator, register_type, scalar_type};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, types};
use farro_ir::low::Value;
use farro_ir::{Cond, Const, Op, Scalar, Type};

fn int_condition(cond: Cond) -> IntCC {
    match cond {
        Cond::Eq => IntCC::Equal,
        Cond::Ne => IntCC::NotEqual,
        Cond::Lt => IntCC::SignedLessThan,
        Cond::Le => IntCC::SignedLessThanOrEqual,
        Cond::Gt => IntCC::SignedGreaterThan,
        Cond::Ge => IntCC::SignedGreaterThanOrEqual,
        Cond::Ult => IntCC::UnsignedLessThan,
        Cond::Ule => IntCC::UnsignedLessThanOrEqual,
        Cond::Ugt => IntCC::UnsignedGreaterThan,
        Cond::Uge => IntCC::UnsignedGreaterThanOrEqual,
    }
}

fn float_condition(cond: Cond) -> FloatCC {
    match cond {
        Cond::Eq => FloatCC::Equal,
        Cond::Ne => FloatCC::NotEqual,
        Cond::Lt | Cond::Ult => FloatCC::LessThan,
        Cond::Le | Cond::Ule => FloatCC::LessThanOrEqual,
        Cond::Gt | Cond::Ugt => FloatCC::GreaterThan,
        Cond::Ge | Cond::Uge => FloatCC::GreaterThanOrEqual,
    }
}

impl Translator<'_> {
    pub fn constant(&mut self, constant: Const, ty: Type) -> ir::Value {
        let bits = constant.bits();
        match ty.scalar {
            Scalar::Bool if ty.is_vector() => self.vector_constant(register_type(ty), |_| constant.signed() as u128),
            _ if ty.is_vector() => self.vector_constant(register_type(ty), |_| bits),
            Scalar::F32 => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            Scalar::F64 => self.builder.ins().f64const(Ieee64::with_bits(bits as u64)),
            Scalar::F128 => {
                let pooled = self.builder.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
                self.builder.ins().f128const(pooled)
            }
            Scalar::I128 => {
                let [low, high] = [bits, bits >> 64].map(|half| self.builder.ins().iconst(types::I64, half as i64));
                self.builder.ins().iconcat(low, high)
            }
            scalar => self.builder.ins().iconst(scalar_type(scalar), bits as i64),
        }
    }

    pub fn reinterpret(&mut self, ty: ir::Type, value: ir::Value) -> ir::Value {
        if self.builder.func.dfg.value_type(value) == ty {
            return value;
        }
        self.builder.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> ir::Value {
        match op {
            Op::Paren => {
                // Cranelift has no instruction that only copies.
                let value = self.value(args[0]);
                self.builder.ins().bor(value, value)
            }
            Op::Select => self.select(args[0], args[1], args[2]),
            Op::Cmp(cond) if ty.is_vector() => self.vector_compare(cond, args[0], args[1]),
            Op::Cmp(cond) => self.compare(cond, self.value(args[0]), self.value(args[1])),
            Op::Bitcast => self.reinterpret(register_type(ty), self.value(args[0])),
            Op::Convert | Op::Narrow | Op::ZeroExtend if ty.is_vector() => self.vector_convert(op, ty, args[0]),
            Op::Convert | Op::Narrow | Op::ZeroExtend => self.convert(op, ty.scalar, args[0]),
            Op::Splat | Op::Iota | Op::Extract(_) | Op::Insert(_) | Op::Reverse | Op::Any => self.lane_op(op, ty, args),
            _ if ty.scalar.is_float() => self.float_op(op, ty, args),
            _ => self.int_op(op, ty, args),
        }
    }

    fn float_op(&mut self, op: Op, ty: Type, args: &[Value]) -> ir::Value {
        if let Op::Neg | Op::Abs | Op::CopySign = op {
            return self.sign_op(op, ty, args);
        }
        let [a, b, c] = [0, 1, 2].map(|index| match args.get(index) {
            Some(&arg) if let (Op::Fma, Some(opposite)) = (op, self.definitions.operand_of(Op::Neg, arg)) => {
                let opposite = self.value(opposite);
                self.builder.ins().fneg(opposite)
            }
            Some(&arg) if index + 1 < args.len() => self.in_register(arg),
            _ => self.value(args[args.len() - 1]),
        });
        let ins = self.builder.ins();
        match op {
            Op::Add => ins.fadd(a, b),
            Op::Sub => ins.fsub(a, b),
            Op::Mul => ins.fmul(a, b),
            Op::Div => ins.fdiv(a, b),
            Op::Fma => ins.fma(a, b, c),
            Op::Sqrt => ins.sqrt(a),
            Op::Floor => ins.floor(a),
            Op::Ceil => ins.ceil(a),
            Op::Trunc => ins.trunc(a),
            Op::RoundEven => ins.nearest(a),
            _ => unreachable!("{op:?} on {ty} is not legal"),
        }
    }

    /// Cranelift's own forms build their masks in registers each time. These read them from its pool.
    fn sign_op(&mut self, op: Op, ty: Type, args: &[Value]) -> ir::Value {
        let bit = 1 << (ty.scalar.bits() - 1);
        let [sign, rest] = [bit, bit - 1].map(|bits| self.constant(Const::from_bits(ty.scalar, bits), ty));
        let (a, b) = (self.in_register(args[0]), self.value(args[args.len() - 1]));
        if op == Op::Neg {
            return self.builder.ins().bxor(a, sign);
        }
        let magnitude = self.builder.ins().band(a, rest);
        if op == Op::Abs {
            return magnitude;
        }
        let sign = self.builder.ins().band(b, sign);
        self.builder.ins().bor(magnitude, sign)
    }

    /// For an operand that cannot lie in memory. Cranelift would bring a float constant through an integer register.
    fn in_register(&mut self, value: Value) -> ir::Value {
        let ty = self.ty(value);
        match self.definitions.constant(value).filter(|constant| constant.bits() != 0) {
            Some(constant) if ty == Scalar::F32.into() || ty == Scalar::F64.into() => {
                let vector = self.constant(constant, ty.scalar.by(2));
                self.builder.ins().extractlane(vector, 0)
            }
            _ => self.value(value),
        }
    }

    fn int_op(&mut self, op: Op, ty: Type, args: &[Value]) -> ir::Value {
        let last = args[args.len() - 1];
        if let Some((value, count)) = self.definitions.rotation(op, ty, args).filter(|_| !ty.is_vector()) {
            let (value, count) = (self.value(value), self.builder.ins().iconst(types::I8, count));
            return self.builder.ins().rotl(value, count);
        }
        let a = self.value(args[0]);
        let is_shift = matches!(op, Op::Shl | Op::ShrLogical | Op::ShrArithmetic);
        let b = if is_shift && ty.is_vector() { self.uniform(last) } else { self.value(last) };
        let ins = self.builder.ins();
        match op {
            Op::Add => ins.iadd(a, b),
            Op::Sub => ins.isub(a, b),
            Op::Mul => ins.imul(a, b),
            Op::Div => ins.sdiv(a, b),
            Op::Rem => ins.srem(a, b),
            Op::MulHigh => ins.smulhi(a, b),
            Op::MulHighUnsigned => ins.umulhi(a, b),
            Op::Neg => ins.ineg(a),
            Op::Abs => ins.iabs(a),
            Op::Min => ins.smin(a, b),
            Op::Max => ins.smax(a, b),
            Op::And => ins.band(a, b),
            Op::Or => ins.bor(a, b),
            Op::Xor => ins.bxor(a, b),
            Op::Not if ty == Scalar::Bool.into() => ins.bxor_imm_u(a, 1),
            Op::Not => ins.bnot(a),
            Op::Shl => ins.ishl(a, b),
            Op::ShrLogical => ins.ushr(a, b),
            Op::ShrArithmetic => ins.sshr(a, b),
            Op::PopCount => ins.popcnt(a),
            Op::LeadingZeros => ins.clz(a),
            Op::TrailingZeros => ins.ctz(a),
            _ => unreachable!("{op:?} on {ty} is not legal"),
        }
    }

    pub fn compare(&mut self, cond: Cond, a: ir::Value, b: ir::Value) -> ir::Value {
        if !self.builder.func.dfg.value_type(a).lane_type().is_float() {
            self.builder.ins().icmp(int_condition(cond), a, b)
        } else if a == b && cond == Cond::Ne && !self.builder.func.dfg.value_type(a).is_vector() {
            self.builder.ins().fcmp(FloatCC::Unordered, a, a)
        } else {
            let [a, b] = [a, b].map(|value| self.kept_in_register(value));
            self.builder.ins().fcmp(float_condition(cond), a, b)
        }
    }

    /// Cranelift 0.135 folds an unaligned load into SSE's `cmpps` and `cmppd`, which then fault. A cast keeps them apart.
    fn kept_in_register(&mut self, value: ir::Value) -> ir::Value {
        let ty = self.builder.func.dfg.value_type(value);
        if !self.is_x86 || !ty.is_vector() {
            return value;
        }
        self.builder.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    /// A scalar condition or its opposite, in a form that Cranelift can fuse with a branch.
    pub fn condition(&mut self, condition: Value, is_negated: bool) -> ir::Value {
        let value = self.value(condition);
        match self.definitions.op(condition) {
            Some((Op::Not, &[opposite])) => self.condition(opposite, !is_negated),
            _ if !is_negated => value,
            // Cranelift has no opposite of an ordered comparison on AArch64.
            Some((Op::Cmp(cond), &[a, b])) if self.is_x86 || !self.ty(a).scalar.is_float() => {
                let (is_float, a, b) = (self.ty(a).scalar.is_float(), self.value(a), self.value(b));
                let ins = self.builder.ins();
                if is_float {
                    ins.fcmp(float_condition(cond).complement(), a, b)
                } else {
                    ins.icmp(int_condition(cond.negated()), a, b)
                }
            }
            _ => self.builder.ins().icmp_imm_s(IntCC::Equal, value, 0),
        }
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> ir::Value {
        if let Some(opposite) = self.definitions.operand_of(Op::Not, condition) {
            return self.select(opposite, otherwise, then);
        }
        let (ty, a, b) = (self.ty(then), self.value(then), self.value(otherwise));
        let is_float = matches!(ty.scalar, Scalar::F32 | Scalar::F64);
        let extremum = self.definitions.extremum(condition, then, otherwise).filter(|_| is_float);
        // Cranelift finds the minimum and maximum instructions only behind `<`.
        let chosen = match extremum {
            Some(Cond::Lt) => self.compare(Cond::Lt, a, b),
            Some(_) => self.compare(Cond::Lt, b, a),
            None if ty.is_vector() => self.mask_for(ty, condition),
            None if is_float && self.is_x86 => return self.float_select(condition, ty.scalar, a, b),
            None => self.value(condition),
        };
        if !ty.is_vector() {
            return self.builder.ins().select(chosen, a, b);
        }
        let mask = self.reinterpret(register_type(ty), chosen);
        self.builder.ins().bitselect(mask, a, b)
    }

    /// Cranelift's own `select` branches on x86-64, which suits only a test for NaN.
    fn float_select(&mut self, condition: Value, scalar: Scalar, a: ir::Value, b: ir::Value) -> ir::Value {
        let flag = self.value(condition);
        match self.definitions.op(condition) {
            Some((Op::Cmp(_), &[x, y])) if x == y => self.builder.ins().select(flag, a, b),
            Some((Op::Cmp(cond), &[x, y])) if self.ty(x).scalar == scalar => {
                let vector = register_type(scalar.by(2));
                // Stray bits in the other lanes of a comparison could raise an exception.
                let [x, y] = [x, y].map(|value| self.value(value));
                let [x, y] = [x, y].map(|value| self.builder.ins().splat(vector, value));
                let [a, b] = [a, b].map(|value| self.builder.ins().splat(vector, value));
                let mask = self.compare(cond, x, y);
                let mask = self.reinterpret(vector, mask);
                let selected = self.builder.ins().bitselect(mask, a, b);
                self.builder.ins().extractlane(selected, 0)
            }
            _ => {
                let ty = scalar_type(scalar);
                let wide = self.builder.ins().uextend(ty.as_int(), flag);
                let mask = self.builder.ins().ineg(wide);
                let mask = self.reinterpret(ty, mask);
                self.builder.ins().bitselect(mask, a, b)
            }
        }
    }

    /// The zero-extended word that a load made for `value`, if that is a byte.
    fn loaded_byte(&self, value: Value) -> Option<ir::Value> {
        let is_load = self.ty(value) == Scalar::I8.into() && self.definitions.inst(value)?.access().is_some();
        let dfg = &self.builder.func.dfg;
        Some(dfg.inst_args(dfg.value_def(self.value(value)).inst().filter(|_| is_load)?)[0])
    }

    fn convert(&mut self, op: Op, to: Scalar, operand: Value) -> ir::Value {
        let (from, value, ty) = (self.ty(operand).scalar, self.value(operand), scalar_type(to));
        if let Some(word) = self.loaded_byte(operand).filter(|_| op == Op::ZeroExtend && to >= Scalar::I32) {
            return if to == Scalar::I32 { word } else { self.builder.ins().uextend(ty, word) };
        }
        let (grows, ins) = (to.bytes() > from.bytes(), self.builder.ins());
        match (from.is_float(), to.is_float()) {
            (true, true) if grows => ins.fpromote(ty, value),
            (true, true) => ins.fdemote(ty, value),
            (false, true) => ins.fcvt_from_sint(ty, value),
            (true, false) => self.float_to_int(from.into(), to.into(), value),
            _ if to.bytes() == from.bytes() => value,
            _ if !grows => ins.ireduce(ty, value),
            _ if op == Op::ZeroExtend => ins.uextend(ty, value),
            _ => ins.sextend(ty, value),
        }
    }

    /// Gives the least integer for NaN and whatever is out of range, as the wide kernels' instructions do.
    pub fn float_to_int(&mut self, from: Type, to: Type, value: ir::Value) -> ir::Value {
        if self.is_x86 && to.scalar == Scalar::I32 {
            return self.truncate_on_x86(from, value);
        }
        let saturated = self.builder.ins().fcvt_to_sint_sat(register_type(to), value);
        let limit = self.constant(Const::float(from.scalar, 2f64.powi(to.scalar.bits() as i32 - 1)), from);
        let least = self.constant(Const::from_bits(to.scalar, 1 << (to.scalar.bits() - 1)), to);
        let in_range = self.compare(Cond::Lt, value, limit);
        if to.is_vector() {
            self.builder.ins().bitselect(in_range, saturated, least)
        } else {
            self.builder.ins().select(in_range, saturated, least)
        }
    }

    /// Only the vector instructions come without tests for NaN and overflow.
    fn truncate_on_x86(&mut self, from: Type, value: ir::Value) -> ir::Value {
        let vector =
            if from.is_vector() { value } else { self.builder.ins().splat(register_type(from.scalar.by(2)), value) };
        let mut words = self.builder.ins().x86_cvtt2dq(register_type(from.scalar.by(2)).as_int(), vector);
        if from.scalar == Scalar::F64 {
            let zero = self.vector_constant(types::I64X2, |_| 0);
            words = self.builder.ins().snarrow(words, zero);
        }
        if from.is_vector() { words } else { self.builder.ins().extractlane(words, 0) }
    }
}
