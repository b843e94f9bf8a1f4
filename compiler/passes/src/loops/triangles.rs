//! The bounds that a triangular nest has once its two loops have changed places.

use super::{substitute, tidy_subscripts};
use farro_analysis::poly::Poly;
use farro_ir::Op;
use farro_ir::high::{Expr, Loop};

/// An inner loop over the whole width of its nest.
pub(super) struct Widened {
    pub inner: Loop,
    /// The first and the count of the outer iterations that do reach each of its iterations, if not all do.
    pub outer: Option<(Expr, Expr)>,
}

/// The ways to widen `inner`, whose count may rise or fall by one with each iteration of `outer`. Its iterations are
/// lined up by their first or, skewed, by their last.
pub(super) fn widenings(outer: &Loop, inner: &Loop) -> Vec<Widened> {
    let Some((slope, start)) = Poly::of(&inner.count).linear_in(outer.index) else { return Vec::new() };
    let (rows, row, column) = (Poly::of(&outer.count), Poly::from(outer.index), Poly::from(inner.index));
    let is_within = |most: &Poly| (most - &start).as_constant().is_some_and(|slack| slack >= 0);
    let rising = |first: Poly| {
        let first = if is_within(&1.into()) { first.to_expr() } else { first.to_expr().binary(Op::Max, 0) };
        (first.clone(), rows.to_expr() - first)
    };
    let falling = |end: Poly| {
        (0.into(), if is_within(&rows) { end.to_expr() } else { end.to_expr().binary(Op::Min, rows.to_expr()) })
    };
    let widen = |count: &Poly, position: Poly, outer| {
        let mut inner = Loop { count: count.to_expr(), ..inner.clone() };
        substitute(&mut inner.body, inner.index, &position.to_expr());
        tidy_subscripts(&mut inner.body);
        Widened { inner, outer: Some(outer) }
    };
    let (widest, last) = (&start + &rows - 1, rows.clone() - 1);
    match slope.as_constant() {
        Some(0) => vec![Widened { inner: inner.clone(), outer: None }],
        Some(1) => vec![
            widen(&widest, column.clone(), rising(&column - &start + 1)),
            widen(&widest, &column + &row - last.clone(), rising(&last - &column)),
        ],
        Some(-1) => vec![
            widen(&start, column.clone(), falling(&start - &column)),
            widen(&start, &column - &row, falling(column.clone() + 1)),
        ],
        _ => Vec::new(),
    }
}
