//! Scalar values, and the places in memory that hold them.

use crate::Lowerer;
use crate::builder::zero;
use farro_ir::high::{Expr, Ref, StmtKind};
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::Type;

/// A type with the parts that only the running program may know.
#[derive(Clone, Debug)]
pub struct Element {
    /// For `TYPE(*)`, what its descriptor records of the actual type.
    pub codes: Option<Expr>,
    pub ty: Type,
    /// In characters for a string, also one held by `CLASS(*)`; in bytes for `TYPE(*)`; otherwise 1.
    pub length: Expr,
    /// The dispatch table of the dynamic type, present exactly for polymorphic types.
    pub table: Option<Expr>,
}

impl Element {
    pub fn of(ty: Type) -> Element {
        Element { ty, length: 1.into(), table: None, codes: None }
    }

    pub fn text(ty: Type, length: Expr) -> Element {
        Element { ty, length, table: None, codes: None }
    }
}

/// One scalar in memory.
#[derive(Clone, Debug)]
pub struct Place {
    pub at: Ref,
    pub element: Element,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// An integer, a real, a procedure's address, the code of a string of one character, or a logical, which is
    /// either a `Bool` or the integer that memory held.
    Scalar(Expr),
    Complex(Expr, Expr),
    /// A string, or an object of a derived or polymorphic type.
    Stored(Place),
}

/// The IR type of a number, a logical in memory, a part of a complex number, one character, or an address.
pub fn scalar_type(ty: Type) -> Scalar {
    match ty {
        Type::Real(4) | Type::Complex(4) => Scalar::F32,
        Type::Real(8) | Type::Complex(8) => Scalar::F64,
        Type::Real(_) | Type::Complex(_) => Scalar::F128,
        _ => ty.kind().and_then(|kind| Scalar::int_of_bytes(kind.into())).unwrap_or(Scalar::PTR),
    }
}

impl Place {
    pub fn new(at: Ref, ty: Type) -> Place {
        Place { at, element: Element::of(ty) }
    }

    pub fn address(&self) -> Expr {
        self.at.clone().address()
    }

    pub fn load(self) -> Value {
        let scalar = scalar_type(self.element.ty);
        match self.element.ty {
            Type::Integer(_) | Type::Real(_) | Type::Logical(_) | Type::Procedure(_) => self.at.load(scalar).into(),
            Type::Complex(_) => {
                Value::Complex(self.at.clone().load(scalar), self.at.field(scalar.bytes()).load(scalar))
            }
            _ => Value::Stored(self),
        }
    }
}

impl From<Expr> for Value {
    fn from(value: Expr) -> Value {
        Value::Scalar(value)
    }
}

impl Value {
    /// The number itself, a real part, the code of a string's first character, or the address in a `C_PTR`.
    pub fn scalar(self) -> Expr {
        match self {
            Value::Scalar(value) | Value::Complex(value, _) => value,
            Value::Stored(place) => place.at.load(scalar_type(place.element.ty)),
        }
    }

    /// An integer as `I64`.
    pub fn index(self) -> Expr {
        self.scalar().convert(Scalar::I64)
    }

    /// A logical as `Bool`.
    pub fn truth(self) -> Expr {
        let value = self.scalar();
        if value.ty() == Scalar::Bool { value } else { value.clone().compare(Cond::Ne, zero(value.ty())) }
    }

    /// The scalar as memory holds it for `ty`.
    pub fn bits(self, ty: Type) -> Expr {
        let value = self.scalar();
        if value.ty() == Scalar::Bool { value.cast(Op::ZeroExtend, scalar_type(ty)) } else { value }
    }

    /// The real and imaginary parts of a real or complex number.
    pub fn parts(self) -> (Expr, Expr) {
        match self {
            Value::Complex(re, im) => (re, im),
            real => {
                let re = real.scalar();
                let im = zero(re.ty());
                (re, im)
            }
        }
    }

    /// The length of a string.
    pub fn length(&self) -> Expr {
        match self {
            Value::Stored(place) => place.element.length.clone(),
            _ => 1.into(),
        }
    }
}

impl Lowerer<'_> {
    pub fn element_bytes(&mut self, element: &Element) -> Expr {
        let unit = match &element.table {
            Some(table) => self.dynamic_size(table.clone()),
            None if element.ty == Type::Assumed => 1.into(),
            None => (self.program.size_of(element.ty) as i64).into(),
        };
        element.length.clone() * unit
    }

    pub fn pin_element(&mut self, element: Element) -> Element {
        let length = self.pin(element.length);
        let codes = element.codes.map(|codes| self.pin(codes));
        Element { ty: element.ty, length, codes, table: element.table.map(|table| self.pin(table)) }
    }

    pub fn pin_place(&mut self, place: Place) -> Place {
        Place { at: self.pin_ref(place.at), element: self.pin_element(place.element) }
    }

    /// Evaluates a number now. Of a stored value it fixes only the place.
    pub fn pin_value(&mut self, value: Value) -> Value {
        match value {
            Value::Scalar(value) => Value::Scalar(self.pin(value)),
            Value::Complex(re, im) => Value::Complex(self.pin(re), self.pin(im)),
            Value::Stored(place) => Value::Stored(self.pin_place(place)),
        }
    }

    /// Undefined memory for one scalar, until the end of the current scope.
    pub fn temporary(&mut self, element: Element) -> Place {
        let element = self.pin_element(element);
        let bytes = self.element_bytes(&element);
        Place { at: self.scratch(bytes), element }
    }

    /// Where `value`, of type `ty`, lies: in a temporary unless it is stored already.
    pub fn place_of(&mut self, value: Value, ty: Type) -> Place {
        if let Value::Stored(place) = value {
            return place;
        }
        let place = self.temporary(Element::of(ty));
        self.store(place.clone(), value);
        place
    }

    /// Writes `value`, padding or cutting a string. Allocatable components are not copied: see
    /// [`Self::initialize`] and [`Self::assign_scalar`].
    pub fn store(&mut self, to: Place, value: Value) {
        match value {
            _ if to.element.ty.is_character() => self.store_text(to, value),
            Value::Scalar(_) => self.write(to.at, value.bits(to.element.ty)),
            Value::Complex(re, im) => {
                let (re, im) = (self.pin(re), self.pin(im));
                let bytes = re.ty().bytes();
                self.write(to.at.clone(), re);
                self.write(to.at.field(bytes), im);
            }
            Value::Stored(from) => {
                let bytes = self.element_bytes(&to.element);
                self.copy_bytes(to.at, from.at, bytes);
            }
        }
    }

    /// One of two values, each evaluated only when chosen unless it is harmless.
    pub fn choose(
        &mut self,
        condition: Expr,
        element: &Element,
        if_true: impl FnOnce(&mut Self) -> Value,
        if_false: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let ty = element.ty;
        if let (Some(holds), true) = (condition.as_bool(), ty.is_logical()) {
            return if holds { if_true(self) } else { if_false(self) };
        }
        if ty.kind().is_none() || element.length.as_int() != Some(1) {
            let place = self.temporary(element.clone());
            let keep = |l: &mut Self, value| l.initialize(place.clone(), value);
            let then = |l: &mut Self| {
                let value = if_true(l);
                keep(l, value);
            };
            self.branch(condition, then, |l| {
                let value = if_false(l);
                keep(l, value);
            });
            self.defer_release(place.clone().into());
            return Value::Stored(place);
        }
        let (mut then, first) = self.arm(ty, if_true);
        let (mut otherwise, second) = self.arm(ty, if_false);
        let is_harmless = then.iter().chain(&otherwise).all(|stmt| match &stmt.kind {
            StmtKind::Assign(_, value) => self.cannot_trap(value),
            _ => false,
        });
        let pairs = first.into_iter().zip(second);
        let mut parts: Vec<Expr> = if is_harmless {
            self.frame.block.extend(then.into_iter().chain(otherwise));
            let condition = if ty.is_complex() { self.pin(condition) } else { condition };
            pairs.map(|(first, second)| condition.clone().select(first, second)).collect()
        } else {
            let span = self.frame.span;
            let join = |(first, second): (Expr, Expr)| {
                let var = self.var(first.ty());
                then.push(StmtKind::Assign(var, first).at(span));
                otherwise.push(StmtKind::Assign(var, second).at(span));
                var.into()
            };
            let parts = pairs.map(join).collect();
            self.emit(StmtKind::If { condition, then, otherwise });
            parts
        };
        let first = parts.remove(0);
        match parts.pop() {
            Some(im) => Value::Complex(first, im),
            None => Value::Scalar(first),
        }
    }

    /// The statements that compute one arm of a choice, and the numbers that make up its value.
    fn arm(&mut self, ty: Type, build: impl FnOnce(&mut Self) -> Value) -> (farro_ir::high::Block, Vec<Expr>) {
        let depth = self.depth();
        self.block(|l| {
            let parts = match build(l) {
                Value::Complex(re, im) => vec![re, im],
                value if ty.is_logical() => vec![value.truth()],
                value => vec![value.scalar()],
            };
            let settle = |part| if l.depth() == depth && l.cannot_trap(&part) { part } else { l.pin(part) };
            parts.into_iter().map(settle).collect()
        })
    }
}
