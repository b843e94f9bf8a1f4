//! Recognises a perfect nest of three loops as a product, whose result is a rectangle or a triangle.

use crate::loops::{reads, substitute, tidy_subscripts};
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Op};
use itertools::Itertools;

/// Of each side.
const MOST_OPERANDS: usize = 3;

/// A count that is `start`, or that rises or falls from there by one on each iteration of a loop further out.
pub struct Count {
    start: Expr,
    slope: Option<(Var, i64)>,
}

/// One direction of the product. Its index runs over `count` values from `first`.
pub struct Axis {
    pub index: Var,
    pub first: Expr,
    pub count: Expr,
}

pub struct Product {
    /// The axis along which `target` is contiguous, the other one that moves it, and the one that does not.
    pub rows: Axis,
    pub columns: Axis,
    pub terms: Axis,
    /// Set for a triangle: holds for the rows and columns inside it, and is linear in both.
    pub inside: Option<Expr>,
    pub target: Ref,
    /// The new value of `target`, in terms of its old one and of operands that move with the rows or the columns.
    pub update: Expr,
    pub xs: Vec<Expr>,
    pub ys: Vec<Expr>,
}

impl Count {
    pub fn of(index: Var, region: &Region) -> Option<Count> {
        let (_, count) = region.scopes[region.scope_of(index)?].counted()?;
        let (start, slope) = match count.atoms().find(|atom| region.home(atom).is_some()).map(|atom| &**atom) {
            Some(&Expr::Var(outer)) => {
                let (slope, start) = count.linear_in(outer).filter(|_| region.scope_of(outer).is_some())?;
                (start, Some((outer, slope.as_constant().filter(|slope| slope.abs() == 1)?)))
            }
            _ => (count.clone(), None),
        };
        region.is_known_at_entry(&start).then(|| Count { start: start.to_expr(), slope })
    }

    pub fn to_expr(&self) -> Expr {
        self.slope.map_or(self.start.clone(), |(outer, slope)| self.start.clone() + Expr::from(outer) * slope)
    }

    /// What to add to the index so that one end of its range stays put. A falling count is that of `do i = j, n`.
    pub fn shift(&self) -> Expr {
        self.slope.filter(|(_, slope)| *slope < 0).map_or(0.into(), |(outer, _)| outer.into())
    }

    /// How many values the shifted index takes in all.
    pub fn hull(&self, outer_count: Expr) -> Expr {
        if matches!(self.slope, Some((_, 1))) { self.start.clone() + outer_count - 1 } else { self.start.clone() }
    }
}

impl Product {
    pub fn of(nest: &Stmt, proc: &Proc) -> Option<Product> {
        let (mut indices, mut store) = (Vec::new(), None);
        walk(std::slice::from_ref(nest), &mut |stmt| match &stmt.kind {
            StmtKind::Loop(lp) => indices.push(lp.index),
            StmtKind::Store(..) => store = Some([stmt.clone()]),
            _ => {}
        });
        let (region, mut store) = (Region::of(std::slice::from_ref(nest), &proc.objects), store?);
        let (axes, inside) = lay_out_axes(&indices, &region, &mut store)?;
        let [Stmt { kind: StmtKind::Store(target, update), .. }] = store else { return None };
        let is_local =
            |node: &Expr| matches!(node, Expr::Var(var) if region.assigned.contains_key(var) && !indices.contains(var));
        let write = region.accesses.iter().find(|access| access.writes)?;
        let place = write.place.as_ref().filter(|_| matches!(update.ty().bytes(), 4 | 8))?;
        let conflicts = region.accesses.iter().filter(|access| region.may_conflict(write, access));
        let old = target.clone().load(update.ty());
        let mut uses = 0;
        update.walk(&mut |node| uses += usize::from(*node == old));
        if conflicts.count() != uses + 1 || uses == 0 || update.any(is_local) || !region.have_one_shape(place, place) {
            return None;
        }
        // Each of two loops has a subscript of the target to itself, and the third has none.
        let dimension = |axis: Axis| {
            let dimension = target.dims.iter().positions(|dim| reads(&dim.index, axis.index)).at_most_one().ok()?;
            if let Some(dimension) = dimension {
                let (step, rest) = Poly::of(&target.dims[dimension].index).linear_in(axis.index)?;
                let is_fixed = indices.iter().all(|&index| !reads(&rest.to_expr(), index));
                (step.as_constant().is_some_and(|step| step != 0) && is_fixed).then_some(())?;
            }
            Some((dimension, axis))
        };
        let mut axes: Vec<_> = axes.into_iter().map(dimension).collect::<Option<_>>()?;
        axes.sort_by_key(|(dimension, _)| *dimension);
        let [(None, terms), (Some(_), rows), (Some(_), columns)] = <[_; 3]>::try_from(axes).ok()? else { return None };
        let [xs, ys] = [(rows.index, columns.index), (columns.index, rows.index)].map(|(own, other)| {
            let mut operands = Vec::new();
            collect_operands(&update, &old, own, other, &mut operands);
            let operands = operands.into_iter().unique().cloned().collect_vec();
            let is_fit = operands.iter().all(|operand| operand.ty() == old.ty());
            let has_terms = operands.iter().any(|operand| reads(operand, terms.index));
            (is_fit && has_terms && operands.len() <= MOST_OPERANDS).then_some(operands)
        });
        let product = Product { xs: xs?, ys: ys?, rows, columns, terms, inside, target, update };
        let rest = product.update_with(0.into(), |_| 0.into(), |_| 0.into());
        let may_trap = |node: &Expr| matches!(node, Expr::Op(Op::Div | Op::Rem, ty, _) if ty.is_int());
        let fits_triangle = |inside: &Expr| !reads(inside, product.terms.index) && !rest.any(may_trap);
        (!reads(&rest, product.rows.index)
            && !reads(&rest, product.columns.index)
            && product.inside.as_ref().is_none_or(fits_triangle))
        .then_some(product)
    }

    /// `x` and `y` give the operand at each position.
    pub fn update_with(&self, old: Expr, x: impl Fn(usize) -> Expr, y: impl Fn(usize) -> Expr) -> Expr {
        fn replace(expr: &mut Expr, pairs: &[(&Expr, Expr)]) {
            match pairs.iter().find(|(from, _)| *from == expr) {
                Some((_, to)) => *expr = Expr::clone(to),
                None => expr.for_each_operand_mut(|operand| replace(operand, pairs)),
            }
        }
        let (mut update, target) = (self.update.clone(), self.target.clone().load(self.update.ty()));
        let operands =
            self.xs.iter().zip((0..self.xs.len()).map(x)).chain(self.ys.iter().zip((0..self.ys.len()).map(y)));
        replace(&mut update, &operands.chain([(&target, old)]).collect_vec());
        update
    }
}

/// The smallest box round the nest's iterations, and what holds for those inside a triangle. `store` is rewritten to suit.
fn lay_out_axes(indices: &[Var], region: &Region, store: &mut [Stmt]) -> Option<(Vec<Axis>, Option<Expr>)> {
    let counts: Vec<Count> = indices.iter().map(|&index| Count::of(index, region)).collect::<Option<_>>()?;
    let axis = |(&index, count): (&Var, &Count)| Axis { index, first: 0.into(), count: count.start.clone() };
    let mut axes = indices.iter().zip(&counts).map(axis).collect_vec();
    let sloped = counts.iter().enumerate().filter_map(|(at, count)| Some((at, count, count.slope?)));
    let Some((at, count, (outer, slope))) = sloped.at_most_one().ok()? else { return Some((axes, None)) };
    let (own, outer_at) = (Expr::from(indices[at]), indices.iter().position(|&index| index == outer)?);
    substitute(store, indices[at], &(own.clone() - count.shift()));
    tidy_subscripts(store);
    axes[at].count = count.hull(axes[outer_at].count.clone());
    let across = &mut axes[outer_at];
    if slope < 0 {
        across.count = across.count.take().binary(Op::Min, count.start.clone());
        return Some((axes, Some(own.compare(Cond::Ge, outer))));
    }
    across.first = (Expr::from(1) - count.start.clone()).binary(Op::Max, 0);
    across.count = across.count.take() - across.first.clone();
    Some((axes, Some(own.compare(Cond::Lt, count.to_expr()))))
}

/// The largest parts of `expr`, apart from `old`, that depend on `own` and not on `other`.
fn collect_operands<'a>(expr: &'a Expr, old: &Expr, own: Var, other: Var, into: &mut Vec<&'a Expr>) {
    match expr {
        _ if expr == old || !reads(expr, own) => {}
        _ if !reads(expr, other) => into.push(expr),
        Expr::Op(_, _, args) => args.iter().for_each(|arg| collect_operands(arg, old, own, other, into)),
        _ => {}
    }
}
