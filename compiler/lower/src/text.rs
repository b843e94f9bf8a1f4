//! Assigns, joins and compares strings. A string of one character is a plain number.

use crate::Lowerer;
use crate::array::Array;
use crate::builder::non_negative;
use crate::value::{Element, Place, Value, scalar_type};
use farro_abi::values;
use farro_ir::high::{Expr, LoopKind, Ref};
use farro_ir::{Cond, Op, Scalar, Storage};
use farro_sema::typed::{self, BinaryOp, ExprKind, Type};

const BLANK: u8 = b' ';

impl Place {
    /// Where the character at `position`, from 0, lies.
    pub fn character(&self, position: Expr) -> Ref {
        self.at.clone().at(position, scalar_type(self.element.ty).bytes().into())
    }

    /// `length` characters, from `position` on.
    pub fn part(&self, position: Expr, length: Expr) -> Place {
        Place { at: self.character(position), element: Element::text(self.element.ty, length) }
    }
}

/// The operands of a chain of concatenations, in order.
fn pieces(expr: &typed::Expr) -> Vec<&typed::Expr> {
    let (mut pieces, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Concat, left, right) => pending.extend([&**right, left]),
            _ => pieces.push(expr),
        }
    }
    pieces
}

impl Lowerer<'_> {
    pub fn store_text(&mut self, to: Place, value: Value) {
        let (room, length) = (to.element.length.clone(), value.length());
        if length.as_int().is_some_and(|length| length >= 1) && room.as_int() == Some(1) {
            return self.write(to.at, value.scalar());
        }
        // The store may change what the target's subscripts read.
        let to = if room == length { to } else { self.pin_place(to) };
        let kept = if room == length {
            room.clone()
        } else {
            self.pin(to.element.length.clone().binary(Op::Min, length.clone()))
        };
        self.copy_start(Place { element: Element::text(to.element.ty, kept.clone()), ..to.clone() }, value);
        if room != length {
            self.pad(&to, kept);
        }
    }

    /// Fills `to` with the first characters of `value`, which has enough.
    fn copy_start(&mut self, to: Place, value: Value) {
        let (count, unit) = (to.element.length.clone(), scalar_type(to.element.ty));
        match value {
            Value::Stored(from) => self.copy_bytes(to.at, from.at, count * unit.bytes()),
            code => self.when(count.compare(Cond::Gt, 0), |l| l.write(to.character(0.into()), code.scalar())),
        }
    }

    fn pad(&mut self, text: &Place, kept: Expr) {
        let rest = self.pin(text.element.length.clone() - kept.clone());
        self.when(rest.clone().compare(Cond::Gt, 0), |l| l.blank(text.part(kept, rest)));
    }

    pub fn blank(&mut self, text: Place) {
        let length = text.element.length.clone();
        match scalar_type(text.element.ty) {
            Scalar::I8 => self.fill_bytes(text.at, BLANK, length),
            wide => self.counted(LoopKind::Generated, length, |l, position| {
                l.write(text.character(position), Expr::int(wide, BLANK.into()));
            }),
        }
    }

    pub fn concatenation(&mut self, expr: &typed::Expr) -> Array {
        let operands: Vec<_> = pieces(expr).into_iter().map(|piece| self.array(piece)).collect();
        let length = operands.iter().fold(Expr::from(0), |sum, operand| sum + operand.element.length.clone());
        let element = Element::text(expr.ty, self.pin(length));
        self.elementwise(operands, element.clone(), move |l, values| l.join(values, element.clone()))
    }

    fn join(&mut self, values: Vec<Value>, element: Element) -> Value {
        let whole = self.temporary(element);
        let mut position = Expr::from(0);
        for value in values {
            let length = value.length();
            self.store_text(whole.part(position.clone(), length.clone()), value);
            position = self.pin(position + length);
        }
        Value::Stored(whole)
    }

    /// Copies the pieces of `expr` straight into `target`, unless that would overwrite one that is still to come.
    pub fn assign_concatenation(&mut self, target: &typed::Expr, expr: &typed::Expr) {
        let evaluate = |piece| {
            let value = self.value(piece);
            self.pin_value(value)
        };
        let values: Vec<_> = pieces(expr).into_iter().map(evaluate).collect();
        let whole = self.place(target);
        let whole = self.pin_place(whole);
        let is_clear = values[1..].iter().fold(Expr::from(true), |all, value| match value {
            Value::Stored(piece) => all & self.lie_apart(piece, &whole),
            _ => all,
        });
        let directly = |l: &mut Self| {
            let mut position = Expr::from(0);
            for value in values.clone() {
                let kept = l.pin(value.length().binary(Op::Min, whole.element.length.clone() - position.clone()));
                l.copy_start(whole.part(position.clone(), kept.clone()), value);
                position = l.pin(position + kept);
            }
            l.pad(&whole, position);
        };
        self.branch(is_clear, directly, |l| {
            let length = l.pin(values.iter().fold(Expr::from(0), |sum, value| sum + value.length()));
            let joined = l.join(values.clone(), Element::text(expr.ty, length));
            l.store_text(whole.clone(), joined);
        });
    }

    /// Old programs pass one string as two arguments, so a dummy is tested too.
    fn lie_apart(&mut self, a: &Place, b: &Place) -> Expr {
        let objects = &self.frame.proc.objects;
        let storages = [a, b].map(|side| &objects[objects.root(side.at.object)].storage);
        let may_be_passed = |at: usize| {
            let is_variable =
                matches!(storages[at], Storage::Static { .. }) && !objects[[a, b][at].at.object].read_only;
            is_variable || matches!(storages[at], Storage::Param(_))
        };
        let may_be_one = may_be_passed(0) && may_be_passed(1);
        if !objects.may_overlap(a.at.object, b.at.object) && !may_be_one {
            return true.into();
        }
        let mut precedes = |first: &Place, second: &Place| {
            (first.address() + self.element_bytes(&first.element)).compare(Cond::Ule, second.address())
        };
        precedes(a, b) | precedes(b, a)
    }

    pub fn compare_text(&mut self, cond: Cond, ty: Type, left: Value, right: Value) -> Expr {
        if [&left, &right].iter().all(|side| side.length().as_int() == Some(1)) {
            let code = |side: Value| side.scalar().cast(Op::ZeroExtend, Scalar::I32);
            return code(left).compare(cond, code(right));
        }
        let (left, right) = (self.place_of(left, ty), self.place_of(right, ty));
        let entry =
            if ty == Type::Character(1) { values::compare_text::ENTRY } else { values::compare_wide_text::ENTRY };
        let [left, right] = [left, right].map(|side| self.pin_place(side));
        let compare_all = |l: &mut Self| {
            l.ask(
                entry,
                vec![left.address(), left.element.length.clone(), right.address(), right.element.length.clone()],
            )
        };
        let order =
            if ty == Type::Character(1) && [&left, &right].iter().any(|side| side.element.length.as_int().is_some()) {
                // Most tests against a keyword are decided by the first character.
                let order = self.var_with(Expr::int(Scalar::I32, 0));
                let [first, second] = [&left, &right]
                    .map(|side| side.character(0.into()).load(Scalar::I8).cast(Op::ZeroExtend, Scalar::I32));
                let shorter = left.element.length.clone().binary(Op::Min, right.element.length.clone());
                self.when(shorter.compare(Cond::Gt, 0), |l| l.set(order, first - second));
                self.when(Expr::from(order).compare(Cond::Eq, Expr::int(Scalar::I32, 0)), |l| {
                    let whole = compare_all(l);
                    l.set(order, whole);
                });
                order.into()
            } else {
                compare_all(self)
            };
        order.compare(cond, Expr::int(Scalar::I32, 0))
    }

    /// The length without trailing blanks.
    pub fn trimmed_length(&mut self, text: &Place) -> Expr {
        let is_wide = text.element.ty != Type::Character(1);
        let entry = if is_wide { values::trimmed_wide_length::ENTRY } else { values::trimmed_length::ENTRY };
        self.ask(entry, vec![text.address(), text.element.length.clone()])
    }

    /// Between character kinds. A character that the narrow kind lacks becomes a question mark.
    pub fn convert_text(&mut self, value: Value, from: Type, to: Type) -> Value {
        let source = self.place_of(value, from);
        let result = self.temporary(Element::text(to, non_negative(source.element.length.clone())));
        self.counted(LoopKind::Generated, source.element.length.clone(), |l, position| {
            let code =
                l.pin(source.character(position.clone()).load(scalar_type(from)).cast(Op::ZeroExtend, Scalar::I32));
            let limit = Expr::int(Scalar::I32, if to == Type::Character(1) { 255 } else { -1 });
            let code = code.clone().compare(Cond::Ule, limit).select(code, Expr::int(Scalar::I32, b'?'.into()));
            l.write(result.character(position), code.convert(scalar_type(to)));
        });
        Value::Stored(result)
    }
}
