//! MAXLOC, MINLOC and FINDLOC. A position is one variable for each dimension, counted from 1, or 0 for nowhere.

use super::arguments::{Args, as_type, by_axis, vector};
use super::fold::Selection;
use super::numeric::is_zero;
use super::reduce::{self, worst};
use crate::Lowerer;
use crate::array::Array;
use crate::value::{Element, Value, scalar_type};
use farro_ir::high::{Expr, StmtKind, Var};
use farro_ir::{Cond, Op};
use farro_sema::typed::{Comparison, Intrinsic, Type};

#[derive(Clone)]
enum Goal {
    Greatest,
    Least,
    Equal(Box<Value>, Type),
}

pub fn location(l: &mut Lowerer, intrinsic: Intrinsic, args: Args, ty: Type) -> Array {
    let (goal, dim) = match intrinsic {
        Intrinsic::Maxloc => (Goal::Greatest, 1),
        Intrinsic::Minloc => (Goal::Least, 1),
        _ => {
            let wanted = l.value(&args[1]);
            (Goal::Equal(Box::new(l.pin_value(wanted)), args[1].ty), 2)
        }
    };
    let selection = Selection::masked(l, args, dim + 1);
    let back = args.number_or(l, dim + 2, false);
    if args.get(dim).is_none() {
        let position = match selection.collapsed(l) {
            Some(line) => {
                let position = search(l, &goal, &line, back).remove(0);
                subscripts(l, position, &selection.array.extents)
            }
            None => search(l, &goal, &selection, back),
        };
        return vector(l, position, ty);
    }
    let dim = args.number_or(l, dim, 1);
    by_axis(l, dim, selection.array.rank(), |l, axis| {
        let (goal, back) = (goal.clone(), back.clone());
        selection.by_lines(l, axis, Element::of(ty), move |l, line| {
            as_type(search(l, &goal, line, back.clone()).remove(0), ty)
        })
    })
}

fn search(l: &mut Lowerer, goal: &Goal, selection: &Selection, back: Expr) -> Vec<Expr> {
    let position: Vec<Var> = selection.array.extents.iter().map(|_| l.var_with(0)).collect();
    let in_direction = |l: &mut Lowerer, back: bool| {
        let order = match (goal, back) {
            (Goal::Equal(wanted, ty), _) => return find(l, selection, &position, (wanted, *ty), back),
            (Goal::Greatest, false) => Cond::Gt,
            (Goal::Greatest, true) => Cond::Ge,
            (Goal::Least, false) => Cond::Lt,
            (Goal::Least, true) => Cond::Le,
        };
        match selection.array.element.ty {
            Type::Character(_) => extreme_text(l, selection, &position, order),
            _ => extreme_number(l, selection, &position, order),
        }
    };
    l.branch(back, |l| in_direction(l, true), |l| in_direction(l, false));
    position.into_iter().map(Expr::from).collect()
}

/// The subscripts, from 1, of the element at a position in array element order. They are all 0 for nowhere.
fn subscripts(l: &mut Lowerer, position: Expr, extents: &[Expr]) -> Vec<Expr> {
    let mut rest = position.clone() - 1;
    let subscript = |extent: &Expr| {
        let divisor = l.pin(extent.clone().binary(Op::Max, 1));
        let outer = l.pin(rest.clone() / divisor.clone());
        let index = std::mem::replace(&mut rest, outer.clone()) - outer * divisor;
        is_zero(&position).select(0.into(), index + 1)
    };
    extents.iter().map(subscript).collect()
}

fn remember(l: &mut Lowerer, position: &[Var], indices: &[Expr]) {
    position.iter().zip(indices).for_each(|(&var, index)| l.set(var, index.clone() + 1));
}

/// Finds the element whose `key` wins by `order`, in the form that the optimizer knows as a search.
fn best_by(
    l: &mut Lowerer,
    selection: &Selection,
    position: &[Var],
    order: Cond,
    start: Expr,
    key: impl Fn(Expr) -> Expr,
) {
    let best = l.var_with(start);
    selection.for_each(l, |l, value, indices| {
        let key = l.pin(key(value.scalar()));
        l.when(key.clone().compare(order, best), |l| {
            l.set(best, key);
            remember(l, position, indices);
        });
    });
}

fn extreme_number(l: &mut Lowerer, selection: &Selection, position: &[Var], order: Cond) {
    let worst = worst(scalar_type(selection.array.element.ty), matches!(order, Cond::Gt | Cond::Ge));
    best_by(l, selection, position, order, worst.clone(), |value| value);
    // Nothing beat the start: take the first element that equals it, or else the first NaN.
    l.when(is_zero(&position[0].into()), |l| {
        let merit = |value: Expr| value.compare(Cond::Eq, worst.clone()).select(2.into(), 1.into());
        best_by(l, selection, position, Cond::Gt, 0.into(), merit);
    });
}

fn extreme_text(l: &mut Lowerer, selection: &Selection, position: &[Var], order: Cond) {
    let best = l.temporary(selection.array.element.clone());
    l.blank(best.clone());
    selection.for_each(l, |l, value, indices| {
        let is_better = l.compare_text(order, best.element.ty, value.clone(), Value::Stored(best.clone()));
        l.when(is_zero(&position[0].into()) | is_better, |l| {
            l.store(best, value);
            remember(l, position, indices);
        });
    });
}

fn find(l: &mut Lowerer, selection: &Selection, position: &[Var], (wanted, wanted_type): (&Value, Type), back: bool) {
    let extents = selection.array.extents.clone();
    let in_order = move |indices: &[Expr]| -> Vec<Expr> {
        let reversed = indices.iter().zip(&extents).map(|(index, extent)| extent.clone() - 1 - index.clone());
        if back { reversed.collect() } else { indices.to_vec() }
    };
    let (own_type, found) = (selection.array.element.ty, l.frame.proc.new_label());
    let common = common_type(own_type, wanted_type);
    let wanted = l.convert(wanted.clone(), wanted_type, common);
    let Selection { array, mask } = selection.viewed(selection.array.extents.clone(), in_order.clone());
    let is_equal = |l: &mut Lowerer, indices: &[Expr]| {
        let is_selected = mask.as_ref().map_or(true.into(), |mask| mask.at(l, indices).truth());
        let compare = |l: &mut Lowerer| {
            let value = array.at(l, indices);
            let value = l.convert(value, own_type, common);
            l.compare(Comparison::Eq, common, value, wanted.clone()).into()
        };
        l.choose(is_selected, &Element::of(Type::Logical(4)), compare, |_| Expr::from(false).into()).truth()
    };
    let is_long = reduce::is_long(&array.extents[0]);
    reduce::search(l, &array.extents, is_long && !common.is_character(), &is_equal, &|l, indices| {
        remember(l, position, &in_order(indices));
        l.emit(StmtKind::Goto(found));
    });
    l.emit(StmtKind::Label(found));
}

/// The type in which `==` compares these two.
fn common_type(a: Type, b: Type) -> Type {
    use Type::{Complex, Integer, Real};
    match (a, b) {
        (Integer(a), Integer(b)) => Integer(a.max(b)),
        (Integer(_), other) | (other, Integer(_)) => other,
        (Real(a), Real(b)) => Real(a.max(b)),
        (Real(a) | Complex(a), Real(b) | Complex(b)) => Complex(a.max(b)),
        _ => a,
    }
}
