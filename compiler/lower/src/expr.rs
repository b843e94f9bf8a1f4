//! Evaluates typed expressions. Scalar parts are computed at once, and elementwise parts stay lazy.

use crate::Lowerer;
use crate::array::Array;
use crate::section::Section;
use crate::value::{Element, Place, Value};
use crate::variable::{Binding, Bound};
use farro_ir::high::Expr;
use farro_ir::{Op, Scalar};
use farro_sema::typed::{self, BinaryOp, ExprKind, Type, UnaryOp, VarId};

impl Lowerer<'_> {
    /// The value of a scalar expression. It may read temporaries of the current scope.
    pub fn value(&mut self, expr: &typed::Expr) -> Value {
        self.array(expr).into_value(self)
    }

    /// A scalar integer as `I64`. It needs no temporary.
    pub fn index(&mut self, expr: &typed::Expr) -> Expr {
        self.settled(|l| l.value(expr).index())
    }

    pub fn pinned_index(&mut self, expr: &typed::Expr) -> Expr {
        let index = self.index(expr);
        self.pin(index)
    }

    /// A scalar logical as `Bool`. It needs no temporary.
    pub fn condition(&mut self, expr: &typed::Expr) -> Expr {
        self.settled(|l| l.value(expr).truth())
    }

    /// Where a scalar lies: a variable itself, or a temporary with the value of any other expression.
    pub fn place(&mut self, expr: &typed::Expr) -> Place {
        self.section(expr).first
    }

    /// An expression of any rank.
    pub fn array(&mut self, expr: &typed::Expr) -> Array {
        let ty = expr.ty;
        match &expr.kind {
            ExprKind::Constant(constant) => self.constant(constant, expr),
            ExprKind::Variable(id) => match self.variable(*id).binding {
                Binding::Value(value) => Array::single(value, ty),
                binding => {
                    self.check_target(expr);
                    self.whole_variable(binding, expr).into()
                }
            },
            ExprKind::Component(..)
            | ExprKind::Index(..)
            | ExprKind::Substring { .. }
            | ExprKind::ComplexPart { .. } => self.section(expr).into(),
            ExprKind::Parentheses(operand) => self.parenthesized(operand),
            ExprKind::Unary(op, operand) => {
                let op = *op;
                self.map(operand, ty, move |_, value| match (op, value) {
                    (UnaryOp::Not, value) => (!value.truth()).into(),
                    (UnaryOp::Negate, Value::Complex(re, im)) => Value::Complex(-re, -im),
                    (UnaryOp::Negate, value) => (-value.scalar()).into(),
                })
            }
            ExprKind::Binary(BinaryOp::Concat, ..) => self.concatenation(expr),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) if expr.rank() == 0 => {
                Array::single(self.short_circuit(*op, left, right), ty)
            }
            ExprKind::Binary(op, left, right) => {
                let op = *op;
                self.zip(left, right, ty, move |l, left, right| l.binary(op, left, right))
            }
            ExprKind::Compare(comparison, left, right) => {
                let (comparison, operand_ty) = (*comparison, left.ty);
                self.zip(left, right, ty, move |l, left, right| l.compare(comparison, operand_ty, left, right).into())
            }
            ExprKind::Convert(operand) => {
                let operand = self.array(operand);
                self.converted(operand, ty)
            }
            ExprKind::Call(call) => self.function_reference(call, expr),
            ExprKind::Intrinsic(intrinsic, args) => crate::intrinsics::function(self, *intrinsic, args, expr),
            ExprKind::ArrayConstructor(spec, items) => self.array_constructor(spec.as_deref(), items, expr),
            ExprKind::Structure(values) => self.structure(values, ty).into(),
            ExprKind::Procedure(id) => Array::single(self.procedure_address(*id), ty),
            ExprKind::Null => {
                let holder = self.null_holder(ty, expr.rank());
                self.target(&holder, "").into()
            }
            ExprKind::Let(definitions, result) => self.statement_function(definitions, result),
        }
    }

    pub fn converted(&mut self, array: Array, to: Type) -> Array {
        let (from, element) = (array.element.ty, Element::text(to, array.element.length.clone()));
        if from == to {
            return array;
        }
        self.elementwise(vec![array.clone()], element, move |l, mut values| l.convert(values.remove(0), from, to))
            .with_bounds_of(&array)
    }

    /// Applies `operation` to each element of `operand`, giving a value of type `ty` and of length 1.
    pub fn map(
        &mut self,
        operand: &typed::Expr,
        ty: Type,
        operation: impl Fn(&mut Lowerer, Value) -> Value + 'static,
    ) -> Array {
        let operands = vec![self.array(operand)];
        self.elementwise(operands, Element::of(ty), move |l, mut values| operation(l, values.remove(0)))
    }

    /// Like [`Self::map`], with two operands.
    pub fn zip(
        &mut self,
        left: &typed::Expr,
        right: &typed::Expr,
        ty: Type,
        operation: impl Fn(&mut Lowerer, Value, Value) -> Value + 'static,
    ) -> Array {
        let operands = vec![self.array(left), self.array(right)];
        self.elementwise(operands, Element::of(ty), move |l, mut values| {
            let right = values.remove(1);
            operation(l, values.remove(0), right)
        })
    }

    /// Runs `build` with `variable` standing for `value`, which is pinned.
    pub fn with_value<T>(&mut self, variable: VarId, value: Value, build: impl FnOnce(&mut Self) -> T) -> T {
        self.with_binding(variable, Binding::Value(value), build)
    }

    fn with_binding<T>(&mut self, variable: VarId, binding: Binding, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame.variables.insert(variable, Bound::always(binding));
        let result = build(self);
        match outer {
            Some(outer) => self.frame.variables.insert(variable, outer),
            None => self.frame.variables.remove(&variable),
        };
        result
    }

    fn parenthesized(&mut self, operand: &typed::Expr) -> Array {
        let array = self.array(operand);
        let is_stored = operand.ty.kind().is_none() || operand.ty.is_character();
        if is_stored && array.rank() == 0 {
            let is_variable = operand.root_variable().is_some()
                || self.program.declaration_of(operand).is_some_and(|decl| decl.is_pointer);
            return if is_variable { self.copy_to_temporary(&array).into() } else { array };
        }
        let element = array.element.clone();
        self.elementwise(vec![array], element, |_, mut values| match values.remove(0) {
            Value::Scalar(value) => value.unary(Op::Paren).into(),
            Value::Complex(re, im) => Value::Complex(re.unary(Op::Paren), im.unary(Op::Paren)),
            stored => stored,
        })
    }

    fn short_circuit(&mut self, op: BinaryOp, left: &typed::Expr, right: &typed::Expr) -> Expr {
        let left = self.condition(left);
        let (mut rest, right) = self.block(|l| l.condition(right));
        let is_and = op == BinaryOp::And;
        if rest.is_empty() && self.cannot_trap(&right) {
            return if is_and { left & right } else { left | right };
        }
        let result = self.var(Scalar::Bool);
        self.set(result, left);
        self.when(if is_and { result.into() } else { !Expr::from(result) }, |l| {
            l.frame.block.append(&mut rest);
            l.set(result, right);
        });
        result.into()
    }

    fn statement_function(&mut self, definitions: &[(VarId, typed::Expr)], result: &typed::Expr) -> Array {
        let Some(((id, value), rest)) = definitions.split_first() else { return self.array(result) };
        let binding = match value.rank() {
            0 => Binding::Value(self.dummy_value(*id, value)),
            _ => Binding::Direct(self.dummy_array(*id, value)),
        };
        self.with_binding(*id, binding, |l| l.statement_function(rest, result))
    }

    fn dummy_array(&mut self, id: VarId, actual: &typed::Expr) -> Section {
        let array = self.array(actual);
        let mut section = self.in_memory(array);
        for (axis, lower) in
            section.axes.iter_mut().zip(self.program[id].decl.constant_lower_bounds().unwrap_or_default())
        {
            axis.lower = lower.into();
        }
        section
    }

    /// What the dummy `id` of a statement function holds when `actual` is assigned to it.
    fn dummy_value(&mut self, id: VarId, actual: &typed::Expr) -> Value {
        let value = self.value(actual);
        let decl = &self.program[id].decl;
        match decl.constant_length() {
            Some(length) if value.length().as_int() != Some(length) => {
                let place = self.temporary(Element::text(decl.ty, length.into()));
                self.store(place.clone(), value);
                Value::Stored(place)
            }
            _ => self.pin_value(value),
        }
    }
}
