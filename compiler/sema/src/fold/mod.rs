//! Evaluates at compile time whatever is constant. What cannot be evaluated is left as it is, for run time.

mod array;
mod bytes;
mod designator;
mod elemental;
mod elementary;
mod inquiry;
mod operator;
pub(crate) mod real;
mod reduction;
mod text;

pub(crate) use designator::{constant_range, selected_positions};
pub(crate) use inquiry::INTEGER_RANGES;
pub(crate) use operator::order;
pub(crate) use text::encode;

use crate::checker::Checker;
use crate::typed::*;
use farro_source::Span;

/// Outside constant expressions, an array or string larger than this is cheaper to compute than to store.
const LARGEST_OPTIONAL_FOLD: i64 = 4096;
/// Keeps a mistaken constant expression from exhausting memory.
const LARGEST_FOLD: i64 = 1 << 24;

/// The kind of an intrinsic type.
pub(crate) fn kind_of(ty: Type) -> Kind {
    ty.kind().unwrap_or(1)
}

/// `value` in two's complement at the width of `ty`.
pub(crate) fn wrap(value: i128, ty: Type) -> i128 {
    let unused = 128 - 8 * u32::from(kind_of(ty));
    value << unused >> unused
}

pub(crate) fn trip_count(first: i64, last: i64, step: i64) -> Option<i64> {
    let (first, last, step) = (i128::from(first), i128::from(last), i128::from(step));
    i64::try_from((last - first + step).checked_div(step)?.max(0)).ok()
}

/// The values of a loop's variable, if its bounds are constant.
pub(crate) fn iterations(control: &LoopControl) -> Option<impl Iterator<Item = i64> + use<>> {
    let (first, step) = (control.start.as_int()?, control.step.as_int()?);
    Some((0..trip_count(first, control.end.as_int()?, step)?).map(move |trip| first + trip * step))
}

/// A scalar's one element, or all of an array's.
fn elements_of(value: &Constant) -> &[Constant] {
    match value {
        Constant::Array(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    }
}

fn elements(expr: &Expr) -> Option<&[Constant]> {
    expr.as_constant().map(elements_of)
}

fn int(value: &Constant) -> Option<i128> {
    match value {
        Constant::Integer(value) => Some(*value),
        _ => None,
    }
}

fn is_true(value: &Constant) -> bool {
    *value == Constant::Logical(true) || int(value).is_some_and(|bits| bits != 0)
}

/// The elements of an integer constant.
pub(crate) fn integers(expr: &Expr) -> Option<Vec<i64>> {
    elements(expr)?.iter().map(|element| i64::try_from(int(element)?).ok()).collect()
}

pub(crate) fn constant(value: Constant, ty: Type, shape: Vec<Option<i64>>, span: Span) -> Expr {
    let length = match elements_of(&value).first() {
        Some(Constant::Character(bytes)) => Some((bytes.len() / usize::from(kind_of(ty))) as i64),
        _ => None,
    };
    Expr { kind: ExprKind::Constant(value), ty, shape, length, span }
}

pub(crate) fn string(bytes: &[u8], kind: Kind, span: Span) -> Expr {
    constant(Constant::Character(bytes.into()), Type::Character(kind), Vec::new(), span)
}

/// `expr` with `value` in place of its operation.
fn replaced(expr: Expr, value: Constant) -> Expr {
    let shape = match &value {
        Constant::Array(elements) if expr.rank() == 1 => vec![Some(elements.len() as i64)],
        _ => expr.shape,
    };
    let folded = constant(value, expr.ty, shape, expr.span);
    Expr { length: folded.length.or(expr.length).or(expr.ty.is_character().then_some(0)), ..folded }
}

/// Applies `operation` to corresponding elements of constant operands, some of which may be absent.
fn elementwise(
    operands: &[Option<&Expr>],
    operation: impl Fn(&[Option<&Constant>]) -> Option<Constant>,
) -> Option<Constant> {
    operands.iter().flatten().all(|operand| operand.as_constant().is_some()).then_some(())?;
    let values: Vec<Option<&Constant>> = operands.iter().map(|operand| operand.and_then(Expr::as_constant)).collect();
    let sizes =
        values.iter().flatten().filter(|value| matches!(value, Constant::Array(_))).map(|it| elements_of(it).len());
    let Some(size) = sizes.min() else { return operation(&values) };
    let element = |index: usize| {
        let row = values.iter().map(|value| match value {
            Some(Constant::Array(elements)) => elements.get(index),
            scalar => *scalar,
        });
        operation(&row.collect::<Vec<_>>())
    };
    (0..size).map(element).collect::<Option<_>>().map(Constant::Array)
}

impl Checker<'_> {
    /// Folds one operation whose operands have been folded. Designators are left to `settle`.
    pub fn fold(&self, expr: Expr) -> Expr {
        match self.evaluate(&expr) {
            Some(value) => replaced(expr, value),
            None => expr,
        }
    }

    fn evaluate(&self, expr: &Expr) -> Option<Constant> {
        match &expr.kind {
            ExprKind::Parentheses(operand) => operand.as_constant().cloned(),
            ExprKind::Unary(op, operand) => elementwise(&[Some(operand)], |it| operator::unary(*op, it[0]?, expr.ty)),
            ExprKind::Convert(operand) => {
                elementwise(&[Some(operand)], |it| operator::convert(it[0]?, operand.ty, expr.ty))
            }
            ExprKind::Binary(op, left, right) => {
                elementwise(&[Some(left), Some(right)], |it| self.checked_binary(*op, it[0]?, it[1]?, expr))
            }
            ExprKind::Compare(op, left, right) => elementwise(&[Some(left), Some(right)], |it| {
                Some(Constant::Logical(operator::compare(*op, it[0]?, it[1]?, left.ty)))
            }),
            ExprKind::Intrinsic(intrinsic @ Intrinsic::Sign, arguments)
                if self.options.unsigned_zero && expr.ty.is_real() =>
            {
                let sign_bit = 1 << (8 * u32::from(expr.ty.kind()?) - 1);
                elementwise(&[arguments[0].as_ref(), arguments[1].as_ref()], |it| {
                    let sign = if *it[1]? == Constant::Real(sign_bit) { &Constant::Real(0) } else { it[1]? };
                    elemental::evaluate(*intrinsic, &[it[0], Some(sign)], &[expr.ty; 2], expr.ty)
                })
            }
            ExprKind::Intrinsic(intrinsic, arguments) => {
                let arguments: Vec<Option<&Expr>> = arguments.iter().map(Option::as_ref).collect();
                if intrinsic.is_elemental() {
                    let types: Vec<Type> = arguments.iter().map(|it| it.map_or(expr.ty, |it| it.ty)).collect();
                    return elementwise(&arguments, |values| elemental::evaluate(*intrinsic, values, &types, expr.ty));
                }
                self.inquiry(*intrinsic, &arguments).or_else(|| self.transformational(*intrinsic, &arguments, expr))
            }
            ExprKind::ArrayConstructor(spec, items) => {
                let mut values = Vec::new();
                self.may_fold(expr.shape[0].unwrap_or(0) - items.len() as i64)?;
                self.expand(items, &mut values)?;
                match expr.length {
                    Some(length) if length > LARGEST_FOLD => return None,
                    Some(length) => values.iter_mut().for_each(|value| *value = text::resized(value, length, expr.ty)),
                    None if spec.is_some() && expr.ty.is_character() => return None,
                    None => {}
                }
                Some(Constant::Array(values.into()))
            }
            ExprKind::Structure(values) => {
                let components = self.program[expr.ty.derived()?].components.iter().zip(values);
                let values = components.map(|(component, value)| match value {
                    None => Some(Constant::Null),
                    Some(Expr { kind: ExprKind::Procedure(id), .. }) if self.needs_constant => {
                        Some(Constant::Address(Address::Procedure(*id)))
                    }
                    Some(target) if component.decl.is_pointer && self.needs_constant => {
                        self.static_target(target, &component.decl)
                    }
                    Some(_) if component.decl.is_indirect() => None,
                    Some(value) => self.fit(value, &component.decl),
                });
                values.collect::<Option<_>>().map(Constant::Structure)
            }
            _ => None,
        }
    }

    fn may_fold(&self, size: i64) -> Option<()> {
        (size <= if self.needs_constant { LARGEST_FOLD } else { LARGEST_OPTIONAL_FOLD }).then_some(())
    }

    /// A constant of the declaration's type, with its strings brought to length and a scalar spread over the shape.
    pub fn fit(&self, value: &Expr, decl: &Declaration) -> Option<Constant> {
        let value = match decl.constant_length() {
            Some(length) if length > LARGEST_FOLD => return None,
            Some(length) => elementwise(&[Some(value)], |it| Some(text::resized(it[0]?, length, decl.ty)))?,
            None => value.as_constant()?.clone(),
        };
        if decl.rank() == 0 || matches!(value, Constant::Array(_)) {
            return Some(value);
        }
        let count = crate::storage::element_count(decl);
        (count <= LARGEST_FOLD as u64).then(|| Constant::Array(vec![value; count as usize].into()))
    }

    fn expand(&self, items: &[ArrayItem], values: &mut Vec<Constant>) -> Option<()> {
        for item in items {
            match item {
                ArrayItem::Value(value) => values.extend_from_slice(elements(value)?),
                ArrayItem::Loop(control, items) => {
                    for index in iterations(control)? {
                        let items: Vec<ArrayItem> =
                            items.iter().map(|item| self.item_at(item, control, index)).collect();
                        self.expand(&items, values)?;
                        self.may_fold(values.len() as i64)?;
                    }
                }
            }
        }
        Some(())
    }

    /// An item of an implied DO in the iteration where the variable is `index`.
    pub fn item_at(&self, item: &ArrayItem, control: &LoopControl, index: i64) -> ArrayItem {
        let replace = |expr: &Expr| {
            (expr.kind == ExprKind::Variable(control.variable))
                .then(|| Expr::integer(index, kind_of(expr.ty), expr.span))
        };
        let mut item = item.clone();
        item.for_each_operand_mut(&mut |expr| *expr = self.substitute(expr, &replace));
        item
    }

    /// `expr` with the parts that `replace` picks replaced, and whatever has become constant folded.
    pub fn substitute(&self, expr: &Expr, replace: &dyn Fn(&Expr) -> Option<Expr>) -> Expr {
        self.settle(self.rebuild(expr.clone(), replace))
    }

    fn rebuild(&self, mut expr: Expr, replace: &dyn Fn(&Expr) -> Option<Expr>) -> Expr {
        if let Some(replacement) = replace(&expr) {
            return replacement;
        } else if matches!(expr.kind, ExprKind::Constant(_) | ExprKind::Null) {
            return expr;
        }
        // The base of a designator, and an array whose bounds are asked for, must stay a variable.
        let mut keeps_variable =
            expr.base().is_some() || matches!(expr.kind, ExprKind::Intrinsic(Intrinsic::Lbound | Intrinsic::Ubound, _));
        expr.for_each_operand_mut(&mut |operand| {
            let rebuilt = self.rebuild(std::mem::replace(operand, Expr::integer(0, 4, Span::default())), replace);
            *operand = if std::mem::take(&mut keeps_variable) { rebuilt } else { self.settle(rebuilt) };
        });
        self.build(expr.kind, expr.ty, expr.span)
    }
}
