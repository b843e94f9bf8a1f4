//! Register and cache blocking for nests of the form `c(i,j) = f(c(i,j), x(i,k), y(k,j))`: matrix products however they
//! are written, and their kin such as distance tables and shortest paths.
//!
//! Both operands are packed, a block of `k` at a time, in the order in which they are used. A tile of `c` then stays in
//! registers while that block is applied. Each element still takes its terms in the order of `k`, so no bit changes.

use super::distribute::isolate;
use super::{Writer, as_loop, divide_up, has_inner_loop, reads, rewrite_loops, substitute};
use crate::normalize::tree::{assigned_vars, walk_exprs_mut};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Ref, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Cond, ObjectId, Op};
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;

/// A tile is this many bytes tall, which is two of the widest registers, and this many columns wide.
const TILE_BYTES: i64 = 128;
const TILE_COLUMNS: i64 = 6;
/// The terms in a block. One column of tiles' share of `y` then stays in the first-level cache.
const BLOCK_DEPTH: i64 = 256;
/// The tiles, one above the other, whose share of `x` stays in the second-level cache.
const BLOCK_TILES: i64 = 8;
/// Below this size in any direction, packing costs more than it saves.
const SMALLEST_SIDE: i64 = 8;

pub const PASS: Pass<Proc> = Pass {
    name: "products",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    after: &["contract"],
    run,
};

/// A loop's index and count.
type Axis = (Var, Expr);

struct Product {
    /// The loop along which `target` is contiguous, the other one that moves it, and the one that does not.
    rows: Axis,
    columns: Axis,
    terms: Axis,
    target: Ref,
    /// The new value of `target`, in terms of its old one, `x` and `y`.
    update: Expr,
    x: Expr,
    y: Expr,
}

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let remarks = context.remarks.len();
    rewrite_loops(proc, |lp, writer| {
        let has_live = assigned_vars(&lp.body).into_iter().any(|var| facts.liveness().is_live_after(lp.index, var));
        if has_live { writer.push(StmtKind::Loop(lp)) } else { block_products(lp, writer, &mut context.remarks) }
    });
    context.remarks.len() > remarks
}

fn block_products(lp: Loop, writer: &mut Writer, remarks: &mut Vec<Remark>) {
    let middles = lp.body.iter().enumerate().filter_map(|(at, stmt)| Some((at, as_loop(stmt)?)));
    let paths = middles.flat_map(|(at, middle)| {
        let is_innermost =
            |stmt: &Stmt| as_loop(stmt).is_some_and(|inner| !has_inner_loop(inner) && inner.body.len() <= 4);
        middle.body.iter().positions(is_innermost).map(move |inner| (at, inner))
    });
    for path in paths.collect_vec() {
        let Some(Found { before, nest, product, after }) = find(&lp, path, writer.span, writer.proc) else { continue };
        writer.block.extend(before);
        let mut plain = vec![nest];
        walk_mut(&mut plain, &mut |stmt| {
            if let StmtKind::Loop(lp) = &mut stmt.kind {
                let reason = "it is part of a matrix product, which is packed and blocked for registers and caches";
                let verdicts = [Verdict::Threaded, Verdict::Vectorized, Verdict::Tiled];
                remarks.extend(verdicts.map(|verdict| Remark::new(stmt.span, verdict, reason)));
                lp.kind = LoopKind::Generated;
            }
        });
        let sides = [&product.rows, &product.columns, &product.terms].map(|(_, count)| count.clone());
        let is_large =
            sides.into_iter().fold(Expr::from(true), |all, side| all & side.compare(Cond::Ge, SMALLEST_SIDE));
        let blocked = writer.nested(|writer| product.write(writer));
        writer.branch(is_large, blocked, plain);
        for stmt in after {
            match stmt.kind {
                StmtKind::Loop(rest) => block_products(rest, writer, remarks),
                _ => writer.block.push(stmt),
            }
        }
        return;
    }
    writer.push(StmtKind::Loop(lp));
}

struct Found {
    before: Block,
    nest: Stmt,
    product: Product,
    after: Block,
}

/// Takes the innermost loop at `path` out of `outer`, as a perfect nest, if that is a product.
fn find(outer: &Loop, (middle_at, inner_at): (usize, usize), span: Span, proc: &mut Proc) -> Option<Found> {
    let mut outer = outer.clone();
    let whole = [StmtKind::Loop(outer.clone()).at(span)];
    let region = Region::of(&whole, &proc.objects);
    let is_rectangular = |index: Var| {
        let count = region.scope_of(index).and_then(|scope| region.scopes[scope].counted());
        count.map(|(_, count)| count).filter(|count| region.is_known_at_entry(count)).map(Poly::to_expr)
    };
    let middle = as_loop(&outer.body[middle_at])?;
    let inner = as_loop(&middle.body[inner_at])?;
    let [outer_count, middle_count, inner_count] = [outer.index, middle.index, inner.index].map(is_rectangular);
    let counts = [outer_count?, middle_count?, inner_count?];
    if counts.iter().any(|count| count.as_int().is_some_and(|count| count < SMALLEST_SIDE)) {
        return None;
    }
    let earlier = [&outer.body[..middle_at], &middle.body[..inner_at], inner.body.split_last()?.1];
    let mut update = inner.body.last()?.clone();
    inline_assignments(&mut update, earlier, &region)?;
    let is_private =
        |var: &Var| !Region::of(std::slice::from_ref(&outer.body[middle_at]), &proc.objects).exposed.contains_key(var);
    let accumulator = update.assigned().first().copied();
    accumulator.as_ref().is_none_or(is_private).then_some(())?;

    let StmtKind::Loop(middle) = &mut outer.body[middle_at].kind else { return None };
    let StmtKind::Loop(inner) = &mut middle.body[inner_at].kind else { return None };
    (inner.body, inner.count, middle.count) = (vec![update], counts[2].clone(), counts[1].clone());
    let (mut before, mut after) = (Writer::new(proc, span), Block::new());
    if let Some(var) = accumulator {
        after.extend(
            keep_in_memory(var, middle, (outer.index, &counts[0]), &mut before)
                .map(|table| StmtKind::Release(table).at(span)),
        );
    }
    let Writer { block: mut before, proc, .. } = before;

    let middle_span = outer.body[middle_at].span;
    let (head, middle, tail) = isolate(as_loop(&outer.body[middle_at])?, inner_at, middle_span, &|_| false, proc)?;
    let position = middle_at + usize::from(head.is_some());
    outer
        .body
        .splice(middle_at..=middle_at, head.into_iter().chain([StmtKind::Loop(middle).at(middle_span)]).chain(tail));
    let (head, nest, tail) = isolate(&outer, position, span, &|_| false, proc)?;
    before.extend(head);
    let nest = StmtKind::Loop(nest).at(span);
    let product = Product::of(&nest, counts, proc)?;
    Some(Found { before, nest, product, after: tail.into_iter().chain(after).collect() })
}

/// Replaces the variables that `update` reads by the values that the `earlier` statements, from the outermost loop's to
/// its own loop's, give them. Fails where the innermost loop does more than that.
fn inline_assignments(update: &mut Stmt, earlier: [&[Stmt]; 3], region: &Region) -> Option<()> {
    let is_written =
        |node: &Expr| matches!(node, Expr::Load(_, place) if region.effects.may_write(place.object, region.objects));
    earlier[2].iter().all(|stmt| matches!(stmt.kind, StmtKind::Assign(..))).then_some(())?;
    let mut overwritten = rustc_hash::FxHashSet::from_iter(update.assigned().iter().copied());
    for stmt in earlier.into_iter().flatten().rev() {
        if let StmtKind::Assign(var, value) = &stmt.kind
            && !overwritten.contains(var)
            && !region.exposed.contains_key(var)
            && !value.any(|node| {
                is_written(node) || matches!(node, Expr::Var(read) if read == var || overwritten.contains(read))
            })
        {
            substitute(std::slice::from_mut(update), *var, value);
        } else {
            overwritten.extend(assigned_vars(std::slice::from_ref(stmt)));
        }
    }
    let dropped = assigned_vars(earlier[2]);
    dropped.iter().all(|var| !overwritten.contains(var)).then_some(())
}

/// Gives `var`, which `middle` accumulates into, an element for each iteration of the two outer loops. That is the one
/// that it ends up in, if possible; or else one of a new table, which is returned.
fn keep_in_memory(
    var: Var,
    middle: &mut Loop,
    (outer, outer_count): (Var, &Expr),
    before: &mut Writer,
) -> Option<ObjectId> {
    let destination = match middle.body.split_last() {
        Some((Stmt { kind: StmtKind::Store(place, value), .. }, rest)) if *value == var.into() => {
            let region = Region::of(rest, &before.proc.objects);
            let is_settled =
                place.operands().all(|operand| crate::normalize::tree::is_steady(operand, &assigned_vars(rest)));
            (is_settled && !region.effects.may_touch(place.object, region.objects)).then(|| place.clone())
        }
        _ => None,
    };
    let mut table = None;
    let place = destination.inspect(|_| _ = middle.body.pop()).unwrap_or_else(|| {
        let object = *table.insert(before.proc.new_local(None));
        let column = before.fix(middle.count.clone().binary(Op::Max, 0) * var.ty.bytes());
        before.push(StmtKind::Reserve { object, bytes: column.clone() * outer_count.clone().binary(Op::Max, 0) });
        Ref::start(object).at(middle.index.into(), var.ty.bytes().into()).at(outer.into(), column)
    });
    substitute(&mut middle.body, var, &place.clone().load(var.ty));
    walk_mut(&mut middle.body, &mut |stmt| match &mut stmt.kind {
        StmtKind::Assign(assigned, value) if *assigned == var => {
            stmt.kind = StmtKind::Store(place.clone(), value.take())
        }
        _ => {}
    });
    table
}

impl Product {
    fn of(nest: &Stmt, counts: [Expr; 3], proc: &Proc) -> Option<Product> {
        let (mut indices, mut store) = (Vec::new(), None);
        walk(std::slice::from_ref(nest), &mut |stmt| match &stmt.kind {
            StmtKind::Loop(lp) => indices.push(lp.index),
            StmtKind::Store(target, update) => store = Some((target.clone(), update.clone())),
            _ => {}
        });
        let (target, update) = store.filter(|(_, update)| matches!(update.ty().bytes(), 4 | 8))?;
        let region = Region::of(std::slice::from_ref(nest), &proc.objects);
        let is_local =
            |node: &Expr| matches!(node, Expr::Var(var) if region.assigned.contains_key(var) && !indices.contains(var));
        let write = region.accesses.iter().find(|access| access.writes)?;
        let place = write.place.as_ref()?;
        let conflicts = region.accesses.iter().filter(|access| region.may_conflict(write, access));
        let old = target.clone().load(update.ty());
        let mut uses = 0;
        update.walk(&mut |node| uses += usize::from(*node == old));
        if conflicts.count() != uses + 1 || uses == 0 || update.any(is_local) || !region.have_one_shape(place, place) {
            return None;
        }
        // Each of two loops has a subscript of the target to itself, and the third has none.
        let mut axes: Vec<(Option<usize>, Axis)> = Vec::new();
        for (&index, count) in indices.iter().zip(counts) {
            let dimension = place.indices.iter().positions(|subscript| subscript.mentions(index)).at_most_one().ok()?;
            if let Some(dimension) = dimension {
                let (step, rest) = place.indices[dimension].linear_in(index)?;
                (step.as_constant().is_some() && region.is_invariant(&rest)).then_some(())?;
            }
            axes.push((dimension, (index, count)));
        }
        axes.sort_by_key(|(dimension, _)| *dimension);
        let [(None, terms), (Some(_), rows), (Some(_), columns)] = <[_; 3]>::try_from(axes).ok()? else { return None };
        place.address.atoms().all(|atom| region.unknown(atom).is_none()).then_some(())?;
        let [x, y] = [(rows.0, columns.0), (columns.0, rows.0)].map(|(own, other)| {
            let mut operands = Vec::new();
            collect_operands(&update, &old, own, other, &mut operands);
            operands
                .into_iter()
                .all_equal_value()
                .ok()
                .filter(|operand| reads(operand, terms.0) && operand.ty() == old.ty())
        });
        let product = Product { x: x?.clone(), y: y?.clone(), rows, columns, terms, target, update: update.clone() };
        let rest = product.update_with(&0.into(), &0.into(), &0.into());
        (!reads(&rest, product.rows.0) && !reads(&rest, product.columns.0)).then_some(product)
    }

    fn update_with(&self, old: &Expr, x: &Expr, y: &Expr) -> Expr {
        fn replace(expr: &mut Expr, pairs: &[(&Expr, &Expr)]) {
            match pairs.iter().find(|(from, _)| *from == expr) {
                Some((_, to)) => *expr = Expr::clone(to),
                None => expr.for_each_operand_mut(|operand| replace(operand, pairs)),
            }
        }
        let (mut update, target) = (self.update.clone(), self.target.clone().load(self.update.ty()));
        replace(&mut update, &[(&target, old), (&self.x, x), (&self.y, y)]);
        update
    }

    /// Appends `kind` with the three indices replaced.
    fn push_at(&self, writer: &mut Writer, kind: StmtKind, [row, column, term]: [&Expr; 3]) {
        writer.push(kind);
        let last = writer.block.len() - 1;
        let values = [(self.rows.0, row), (self.columns.0, column), (self.terms.0, term)];
        walk_exprs_mut(&mut writer.block[last..], &mut |node| {
            if let Some((_, value)) = values.iter().find(|(index, _)| *node == Expr::Var(*index)) {
                *node = Expr::clone(value);
            }
        });
    }

    fn write(&self, writer: &mut Writer) {
        let (ty, none) = (self.update.ty(), Expr::from(0));
        let (size, height) = (ty.bytes(), TILE_BYTES / ty.bytes());
        let [rows, columns, terms] =
            [&self.rows, &self.columns, &self.terms].map(|(_, count)| writer.fix(count.clone()));
        let row_tiles = writer.fix(divide_up(rows.clone(), height.into()));
        let column_tiles = writer.fix(divide_up(columns.clone(), TILE_COLUMNS.into()));
        let depth = writer.fix(terms.clone().binary(Op::Min, BLOCK_DEPTH));
        let [xs, ys] = [(height, &row_tiles), (TILE_COLUMNS, &column_tiles)].map(|(across, tiles)| {
            let panel = Panel {
                object: writer.proc.new_local(None),
                size,
                across,
                bytes: writer.fix(depth.clone() * (across * size)),
            };
            writer.push(StmtKind::Reserve { object: panel.object, bytes: panel.bytes.clone() * tiles.clone() });
            panel
        });
        let row_blocks = writer.fix(divide_up(row_tiles.clone(), BLOCK_TILES.into()));
        let block_tiles = writer.fix(divide_up(row_tiles.clone(), row_blocks.clone()));
        let rows_of = |tile: &Expr| (rows.clone() - tile.clone() * height).binary(Op::Min, height);
        writer.repeat(divide_up(terms.clone(), BLOCK_DEPTH.into()), |writer, block| {
            let first_term = writer.fix(block * BLOCK_DEPTH);
            let depth = writer.fix((terms - first_term.clone()).binary(Op::Min, BLOCK_DEPTH));
            writer.repeat_as(LoopKind::Independent, row_tiles, |writer, tile| {
                writer.repeat(depth.clone(), |writer, term| {
                    writer.repeat_as(LoopKind::Independent, rows_of(&tile), |writer, row| {
                        let pack = StmtKind::Store(xs.at(&row, &term, &tile), self.x.clone());
                        self.push_at(
                            writer,
                            pack,
                            [&(tile.clone() * height + row), &none, &(first_term.clone() + term)],
                        );
                    });
                });
            });
            // A tile that overhangs repeats the last column.
            let column_of =
                |tile: &Expr, at: i64| (tile.clone() * TILE_COLUMNS + at).binary(Op::Min, columns.clone() - 1);
            writer.repeat_as(LoopKind::Independent, column_tiles.clone(), |writer, tile| {
                let picked = (0..TILE_COLUMNS).map(|at| writer.fix(column_of(&tile, at))).collect_vec();
                writer.repeat(depth.clone(), |writer, term| {
                    for (at, column) in (0..).zip(&picked) {
                        let pack = StmtKind::Store(ys.at(&at.into(), &term, &tile), self.y.clone());
                        self.push_at(writer, pack, [&none, column, &(first_term.clone() + term.clone())]);
                    }
                });
            });
            writer.repeat_as(LoopKind::Independent, row_blocks * column_tiles.clone(), |writer, strip| {
                let first_tile = writer.fix(strip.clone() / column_tiles.clone() * block_tiles.clone());
                let column_tile = writer.fix(strip % column_tiles);
                let picked = (0..TILE_COLUMNS).map(|at| writer.fix(column_of(&column_tile, at))).collect_vec();
                writer.repeat(block_tiles, |writer, tile| {
                    let row_tile = writer.fix(first_tile + tile);
                    writer.repeat_as(LoopKind::Independent, rows_of(&row_tile), |writer, lane| {
                        let row = row_tile.clone() * height + lane.clone();
                        let sums = picked.iter().map(|_| writer.proc.temp(ty)).collect_vec();
                        for (&sum, column) in sums.iter().zip(&picked) {
                            self.push_at(
                                writer,
                                StmtKind::Assign(sum, self.target.clone().load(ty)),
                                [&row, column, &none],
                            );
                        }
                        writer.repeat(depth, |writer, term| {
                            let x = writer.fix(xs.at(&lane, &term, &row_tile).load(ty));
                            for (at, &sum) in (0..).zip(&sums) {
                                let update =
                                    self.update_with(&sum.into(), &x, &ys.at(&at.into(), &term, &column_tile).load(ty));
                                self.push_at(
                                    writer,
                                    StmtKind::Assign(sum, update),
                                    [&none, &none, &(first_term.clone() + term.clone())],
                                );
                            }
                        });
                        // The repeats of the last column hold the same value, so storing them all does no harm.
                        for (&sum, column) in sums.iter().zip(&picked) {
                            self.push_at(
                                writer,
                                StmtKind::Store(self.target.clone(), sum.into()),
                                [&row, column, &none],
                            );
                        }
                    });
                });
            });
        });
        [ys, xs].iter().for_each(|panel| writer.push(StmtKind::Release(panel.object)));
    }
}

/// A packed operand: for each tile, for each term, `across` elements.
struct Panel {
    object: ObjectId,
    size: i64,
    across: i64,
    /// Of one tile's share.
    bytes: Expr,
}

impl Panel {
    fn at(&self, position: &Expr, term: &Expr, tile: &Expr) -> Ref {
        let element = Ref::start(self.object).at(position.clone(), self.size.into());
        element.at(term.clone(), (self.across * self.size).into()).at(tile.clone(), self.bytes.clone())
    }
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
