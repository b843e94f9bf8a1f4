//! Finds variables and arrays that a loop only accumulates into.

use farro_ir::high::{Expr, Partials, Pick, Reduction, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Const, ObjectId, Op, Scalar};
use itertools::Itertools;

/// The operation with which `body` accumulates into `var`, if it has no other use for it.
pub fn of_variable(body: &[Stmt], var: Var) -> Option<Op> {
    let accumulator = Expr::Var(var);
    agreed(
        body,
        |expr| *expr == accumulator,
        |stmt| match &stmt.kind {
            StmtKind::Assign(assigned, value) if *assigned == var => Some((accumulator.clone(), Some(value))),
            _ => stmt.assigned().contains(&var).then(|| (accumulator.clone(), None)),
        },
    )
}

/// The operation and element type with which `body` accumulates into elements of `object`, if it has no other load,
/// store or address of it.
pub fn of_array(body: &[Stmt], object: ObjectId) -> Option<(Op, Scalar)> {
    of_elements(body, object, |place| place.object == object)
}

/// Like `of_array`, but heeds only the loads from places that `body` also stores to.
pub fn of_updates(body: &[Stmt], object: ObjectId) -> Option<(Op, Scalar)> {
    let stored = stored_places(body, object);
    of_elements(body, object, |place| stored.contains(place))
}

pub fn stored_places(body: &[Stmt], object: ObjectId) -> Vec<Ref> {
    let mut places = Vec::new();
    walk(body, &mut |stmt| match &stmt.kind {
        StmtKind::Store(to, _) if to.object == object => places.push(to.clone()),
        _ => {}
    });
    places
}

fn of_elements(body: &[Stmt], object: ObjectId, is_heeded: impl Fn(&Ref) -> bool) -> Option<(Op, Scalar)> {
    let mut types = Vec::new();
    let is_element = |expr: &Expr| matches!(expr, Expr::Load(_, place) if is_heeded(place));
    let element = |place: &Ref, ty: Scalar| place.clone().load(ty);
    let op = agreed(body, is_element, |stmt| match &stmt.kind {
        StmtKind::Store(to, value) if to.object == object => {
            types.push(value.ty());
            Some((element(to, value.ty()), Some(value)))
        }
        StmtKind::Fill { to, .. } | StmtKind::Copy { to, .. } | StmtKind::Copy { from: to, .. }
            if to.object == object =>
        {
            Some((false.into(), None))
        }
        _ => None,
    })?;
    types.into_iter().all_equal_value().ok().map(|ty| (op, ty))
}

/// The one operation of all updates. `as_update` gives what a statement updates, and its new value if that is plain.
fn agreed<'a>(
    body: &'a [Stmt],
    is_use: impl Fn(&Expr) -> bool,
    mut as_update: impl FnMut(&'a Stmt) -> Option<(Expr, Option<&'a Expr>)>,
) -> Option<Op> {
    let mut ops = Vec::new();
    walk(body, &mut |stmt| {
        let mut uses = 0;
        stmt.exprs().iter().for_each(|expr| expr.walk(&mut |expr| uses += usize::from(is_use(expr))));
        match as_update(stmt) {
            Some((accumulator, value)) => ops.push(value.and_then(|value| update(value, &accumulator, uses))),
            None if uses > 0 => ops.push(None),
            None => {}
        }
    });
    ops.into_iter().all_equal_value().ok()?
}

fn update(value: &Expr, accumulator: &Expr, uses: usize) -> Option<Op> {
    match value {
        Expr::Op(Op::Select, _, args) if uses == 2 && args[2] == *accumulator => {
            improvement(&args[0], &args[1], accumulator).map(extremum)
        }
        Expr::Op(op, ..) if uses == 1 => {
            let op = if matches!(op, Op::Sub | Op::Fma) { Op::Add } else { *op };
            let is_associative = matches!(op, Op::Add | Op::Mul | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor);
            (is_associative && is_operand(value, accumulator, op)).then_some(op)
        }
        _ => None,
    }
}

/// The order, if `condition` tests, perhaps among other things, that `candidate` is above or below `best`.
fn improvement(condition: &Expr, candidate: &Expr, best: &Expr) -> Option<Cond> {
    if let Expr::Op(Op::And, _, parts) = condition {
        return parts.iter().find_map(|part| improvement(part, candidate, best));
    }
    let Expr::Op(Op::Cmp(cond @ (Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge)), _, sides) = condition else {
        return None;
    };
    [(0, *cond), (1, cond.swapped())]
        .into_iter()
        .find_map(|(at, cond)| (sides[at] == *candidate && sides[1 - at] == *best).then_some(cond))
}

pub fn extremum(order: Cond) -> Op {
    if matches!(order, Cond::Gt | Cond::Ge) { Op::Max } else { Op::Min }
}

/// The order and the variables, `key` first, where the only use of them all in `body` is a search for an extreme
/// value: `if (x > key) then; key = x; place = i; end if`.
pub fn of_search(body: &[Stmt], key: Var) -> Option<(Cond, Vec<Var>)> {
    let mut search = None;
    walk(body, &mut |stmt| {
        let StmtKind::If { condition, then, otherwise } = &stmt.kind else { return };
        let as_assignment = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Assign(var, value) => Some((*var, improvement(condition, value, &key.into()))),
            _ => None,
        };
        if let Some(assignments) = then.iter().map(as_assignment).collect::<Option<Vec<_>>>()
            && let Some(&(_, Some(order))) = assignments.iter().find(|(var, _)| *var == key)
            && otherwise.is_empty()
        {
            let others = assignments.into_iter().map(|(var, _)| var).filter(|&var| var != key);
            search = Some((order, std::iter::once(key).chain(others).collect::<Vec<_>>()));
        }
    });
    let (order, vars) = search?;
    let (mut reads, mut writes) = (0, 0);
    walk(body, &mut |stmt| {
        writes += stmt.assigned().iter().filter(|var| vars.contains(var)).count();
        for expr in stmt.exprs() {
            expr.walk(&mut |expr| reads += usize::from(matches!(expr, Expr::Var(var) if vars.contains(var))));
        }
    });
    (reads == 1 && writes == vars.len() && vars.iter().all_unique()).then_some((order, vars))
}

/// Whether `accumulator` is one of the values that `expr` combines with `op`.
fn is_operand(expr: &Expr, accumulator: &Expr, op: Op) -> bool {
    match expr {
        _ if expr == accumulator => true,
        Expr::Op(other, _, args) if *other == op => args.iter().any(|arg| is_operand(arg, accumulator, op)),
        Expr::Op(Op::Sub, _, args) if op == Op::Add => is_operand(&args[0], accumulator, op),
        Expr::Op(Op::Fma, _, args) if op == Op::Add => is_operand(&args[2], accumulator, op),
        _ => false,
    }
}

/// The value that `op` leaves its other operand alone with. For the extremes of floats there is none: infinities and
/// NaN behave differently in `max(m, x)` and in `if (x > m) m = x`.
pub fn identity(op: Op, ty: Scalar) -> Option<Const> {
    let sign_bit = 1 << (ty.bits() - 1);
    Some(match op {
        Op::Add if ty.is_float() => Const::float(ty, -0.0),
        Op::Add | Op::Xor | Op::Or => Const::number(ty, 0),
        Op::Mul => Const::number(ty, 1),
        Op::And => Const::number(ty, -1),
        Op::Max if ty.is_int() => Const::from_bits(ty, sign_bit),
        Op::Min if ty.is_int() => Const::from_bits(ty, sign_bit - 1),
        _ => return None,
    })
}

/// What each element starts from in a copy of an array that `op` accumulates into.
pub fn start_of_copy(op: Op, ty: Scalar) -> Option<Const> {
    match op {
        Op::Max if ty.is_float() => Some(Const::float(ty, f64::NEG_INFINITY)),
        Op::Min if ty.is_float() => Some(Const::float(ty, f64::INFINITY)),
        _ => identity(op, ty),
    }
}

/// What each of `partials.vars()` starts from in a share of the iterations.
pub fn starts(partials: &Partials) -> impl Iterator<Item = Expr> {
    partials.vars().map(|var| {
        if is_stamp(partials, var) {
            return Expr::from(-1);
        }
        let reduction = partials.reductions.iter().find(|reduction| reduction.var == var);
        reduction.and_then(|reduction| identity(reduction.op, var.ty)).map_or(var.into(), Expr::from)
    })
}

/// What each of `partials.vars()` holds before the loop, as one more share to combine with the others.
pub fn incoming(partials: &Partials) -> impl Iterator<Item = Expr> {
    partials.vars().map(|var| if is_stamp(partials, var) { Expr::from(-1) } else { var.into() })
}

fn is_stamp(partials: &Partials, var: Var) -> bool {
    partials.picks.iter().any(|pick| pick.stamp == var)
}

/// The new values of `partials.vars()` once the results of another share, `other`, are taken in. The outcome is the
/// same whichever share is called the other.
pub fn combine(partials: &Partials, other: impl Fn(Var) -> Expr) -> Vec<Expr> {
    let reduce = |&Reduction { var, op }: &Reduction| Expr::from(var).binary(op, other(var));
    let mut values: Vec<Expr> = partials.reductions.iter().map(reduce).collect();
    for Pick { stamp, vars, order } in &partials.picks {
        let is = |cond, var: Var| other(var).compare(cond, var);
        let key = vars[0];
        let other_wins = match order {
            None => is(Cond::Gt, *stamp),
            // A share that found nothing holds the incoming key, which a strict search never ties with.
            Some(strict @ (Cond::Lt | Cond::Gt)) => is(*strict, key) | is(Cond::Eq, key) & is(Cond::Lt, *stamp),
            Some(loose) => is(loose.negated().swapped(), key) | is(Cond::Eq, key) & is(Cond::Gt, *stamp),
        };
        values.extend(vars.iter().chain([stamp]).map(|&var| other_wins.clone().select(other(var), var.into())));
    }
    values
}
