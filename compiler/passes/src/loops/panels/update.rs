//! Splits the bulk of a factorization's delayed work off as a matrix product.
//!
//! The last sweep usually ends with `a(i,j) = a(i,j) - x(i) * t`. The *quiet* rows, which nothing else in the sweeps
//! touches, take only such updates, one for each pivot. So they can wait until all the values of `t` are known.

use super::log::{Log, Table};
use super::shape::Factorization;
use super::strays::Strays;
use crate::loops::{Writer, as_loop, reads, substitute, tidy_subscripts};
use crate::normalize::tree::assigned_vars;
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Stmt, StmtKind, Var};
use farro_ir::{Cond, ObjectId, Op};
use rustc_hash::FxHashSet;

/// The innermost loop that ends the last sweep. Its first row and its end are in terms of `column`.
pub struct Update {
    arrays: FxHashSet<ObjectId>,
    column: Var,
    first_row: Poly,
    end_row: Poly,
    /// For each sweep, the rows that it touches apart from the update.
    other_rows: Vec<Vec<Expr>>,
    /// Without a list of those, the quiet rows start below them all.
    strays: Option<Strays>,
    /// The product covers these columns, and the rows from `first_quiet_row` on.
    columns: [Var; 2],
    first_quiet_row: Var,
    /// It reads a variable that changes from pivot to pivot, which only the replay of its sweep can tell the product.
    has_changing_factor: bool,
}

impl Update {
    /// `region` consists of `lp`. The variables are new.
    pub fn of(lp: &Loop, shape: &Factorization, region: &Region, variables: [Var; 4]) -> Option<Update> {
        let [column, first_quiet_row, columns @ ..] = variables;
        let last = shape.sweeps.last()?;
        let inner = as_loop(as_loop(&last.stmt)?.body.last()?)?;
        let [store @ Stmt { kind: StmtKind::Store(target, _), .. }] = &inner.body[..] else { return None };
        let scope = region.scope_of(inner.index).filter(|_| target.dims.len() == 2)?;
        (Some(region.scopes[scope].parent) == region.scope_of(last.index)).then_some(())?;
        let write = region.accesses.iter().find(|access| access.scope == scope && access.writes)?.place.as_ref()?;
        let by_column = |poly: &Poly| poly.substitute(&last.index.into(), &(Poly::from(column) - &last.first));
        let (step, first_row) = write.indices[0].linear_in(inner.index)?;
        let (end_row, first_row) =
            (by_column(&(&first_row + region.scopes[scope].counted()?.1)), by_column(&first_row));

        let mut other_rows = Vec::new();
        for sweep in &shape.sweeps {
            let alone = Region::of(std::slice::from_ref(&sweep.stmt), region.objects);
            let in_update = |scope| alone.scope_of(inner.index) == Some(scope);
            let updated = alone.accesses.iter().find(|it| it.writes && in_update(it.scope)).map(|it| &it.place);
            let mut rows = Vec::new();
            for access in alone.accesses.iter().filter(|it| shape.arrays.contains(&it.object)) {
                let (subscripts, is_target) = (&access.place.as_ref()?.indices, access.object == target.object);
                let is_updated = is_target && in_update(access.scope) && Some(&access.place) == updated;
                if subscripts.last()?.mentions(sweep.index) && !is_updated {
                    let is_one_row = alone.is_known_at_entry(&subscripts[0]);
                    (is_one_row || !is_target && alone.loop_of(access.scope) == LOOP).then_some(())?;
                    // The update must not change a factor that it reads.
                    let first_updated = || alone.least(&updated?.as_ref()?.indices[0], access.scope, LOOP);
                    let is_above = |first: Poly| alone.is_nonnegative(&(first - &subscripts[0] - 1), access.scope);
                    (!is_target || !in_update(access.scope) || first_updated().is_some_and(is_above)).then_some(())?;
                    rows.extend(is_target.then(|| subscripts[0].to_expr()));
                }
            }
            other_rows.push(rows);
        }
        let is_fixed = |poly: &Poly, but: Var| region.is_known_at_entry(&poly.substitute(&but.into(), &0.into()));
        let follows_pivot = is_fixed(&first_row, lp.index) && !first_row.mentions(column);
        let is_triangle = is_fixed(&first_row, column) && other_rows.iter().all(Vec::is_empty);
        let changes = |node: &Expr| matches!(node, Expr::Var(var) if region.assigned.contains_key(var) && region.scope_of(*var).is_none());
        let is_computed = |node: &Expr| match node {
            Expr::Var(var) => !var.ty.is_float() && changes(node),
            Expr::Load(ty, place) => !ty.is_float() && region.effects.may_write(place.object, region.objects),
            _ => false,
        };
        let has_plain_subscripts = !store.exprs().iter().any(|expr| expr.any(is_computed));
        (step == 1.into() && is_fixed(&end_row, column) && (follows_pivot || is_triangle) && has_plain_subscripts)
            .then_some(Update {
                arrays: shape.arrays.clone(),
                column,
                first_row,
                end_row,
                other_rows,
                strays: None,
                columns,
                first_quiet_row,
                has_changing_factor: store.exprs().iter().any(|expr| expr.any(changes)),
            })
    }

    pub fn reserve(&mut self, log: &Log, writer: &mut Writer) {
        // Rows that keep their distance from the update, as the pivot's own does, need no list.
        let is_far = |row: &Expr| (Poly::of(row) - &self.first_row).as_constant().is_none();
        if self.other_rows.iter().flatten().any(is_far) && !self.end_row.mentions(self.column) {
            self.strays = Some(Strays::reserve(self.other_rows.iter().flatten().count(), log, writer));
        }
    }

    /// What `reserve` has reserved.
    pub fn table(&self) -> Option<&Table> {
        self.strays.as_ref().map(|strays| &strays.rows)
    }

    /// Whether the product does all the work on its columns.
    pub fn is_whole(&self, shape: &Factorization) -> bool {
        let is_lone = matches!(&shape.sweeps[..], [only] if only.stmt.blocks()[0].len() == 1);
        is_lone && !self.has_changing_factor && self.first_row.mentions(self.column)
    }

    pub fn covers(&self, column: Var) -> Expr {
        Expr::from(column).compare(Cond::Ge, self.columns[0]) & Expr::from(column).compare(Cond::Lt, self.columns[1])
    }

    pub fn start_panel(&self, log: &Log, writer: &mut Writer) {
        writer.assign(self.first_quiet_row, 0.into());
        self.strays.iter().for_each(|strays| strays.clear(writer));
        writer.assign(self.columns[0], log.end_column.into());
        writer.assign(self.columns[1], i64::MAX.into());
    }

    /// Runs before sweep number `sweep`.
    pub fn note_rows(&self, sweep: usize, writer: &mut Writer) {
        let start_at = |row: Expr, writer: &mut Writer| {
            writer.assign(self.first_quiet_row, row.binary(Op::Max, self.first_quiet_row))
        };
        for row in self.other_rows[sweep].iter().cloned() {
            match &self.strays {
                Some(strays) => strays.note(row, writer),
                None => start_at(row + 1, writer),
            }
        }
        if sweep + 1 == self.other_rows.len() && !self.first_row.mentions(self.column) {
            start_at(self.first_row.to_expr(), writer);
        }
    }

    /// Runs for each pivot, given the columns of its last sweep.
    pub fn note_columns(&self, [first, end]: [Expr; 2], writer: &mut Writer) {
        writer.assign(self.columns[0], first.binary(Op::Max, self.columns[0]));
        writer.assign(self.columns[1], end.binary(Op::Min, self.columns[1]));
    }

    /// Takes the quiet rows out of `body`, the delayed last sweep for one `slot` and `column`, and returns their product.
    /// The tables that it needs are reserved through `writer`.
    pub fn split(
        &self,
        body: &mut Block,
        [slot, column]: [Var; 2],
        log: &Log,
        tables: &mut Vec<Table>,
        writer: &mut Writer,
    ) -> Block {
        let Some(Stmt { kind: StmtKind::Loop(mut inner), span }) = body.pop() else {
            unreachable!("an update is a loop")
        };
        let [first_column, end_column] = self.columns.map(Expr::from);
        let width = writer.fix((end_column.clone() - first_column.clone()).binary(Op::Max, 0));
        let [first_row, end_row] = [&self.first_row, &self.end_row].map(|poly| {
            let poly = poly.substitute(&self.column.into(), &column.into());
            poly.substitute(&log.pivot.into(), &(Poly::from(log.first_pivot) + Poly::from(slot))).to_expr()
        });
        let is_triangle = self.first_row.mentions(self.column);
        let first_quiet_row = if is_triangle { first_row.clone() } else { self.first_quiet_row.into() };

        self.strays.iter().for_each(|strays| strays.sift([first_quiet_row.clone(), end_row.clone()], writer));
        let (mut update, mut records, changing) = (inner.body.clone(), Block::new(), assigned_vars(body));
        let varies = |node: &Expr| match node {
            Expr::Var(var) => changing.contains(var),
            node => matches!(node, Expr::Load(_, place) if self.arrays.contains(&place.object)),
        };
        if let StmtKind::Store(_, value) = &mut update[0].kind {
            replace_factors(value, inner.index, &varies, &mut |factor| {
                let table = Table::reserve(factor.ty(), log.done.into(), width.clone(), writer);
                let place = table.at(slot.into(), Expr::from(column) - first_column.clone());
                tables.push(table);
                records.push(StmtKind::Store(place.clone(), factor.clone()).at(span));
                place.load(factor.ty())
            });
        }
        let row_index = inner.index;
        body.extend(writer.nested(|writer| {
            let count = writer.variable(inner.count.take());
            writer.when(self.covers(column) & Expr::from(count).compare(Cond::Gt, 0), |writer| {
                writer.block.extend(records);
                self.strays.iter().for_each(|it| it.for_each(row_index, &first_row, writer, |_| inner.body.clone()));
                writer.assign(count, (first_quiet_row.clone() - first_row.clone()).binary(Op::Min, count));
            });
            writer.push(StmtKind::Loop(Loop { count: count.into(), ..inner.clone() }));
        }));
        let [save, restore] = self.strays.as_ref().map_or(Default::default(), |strays| {
            let StmtKind::Store(target, value) = &inner.body[0].kind else { unreachable!("an update is a store") };
            let (ty, copy) = (value.ty(), strays.reserve_copy(value.ty(), width.clone(), writer));
            let moves = [true, false].map(|saves| {
                let mut nest = writer.nested(|writer| {
                    writer.repeat_as(LoopKind::Independent, width.clone(), |writer, across| {
                        strays.for_each(row_index, &first_row, writer, |position| {
                            let (kept, target) = (copy.at(position, across.clone()), target.clone());
                            let (to, from) = if saves { (kept, target) } else { (target, kept) };
                            vec![StmtKind::Store(to, from.load(ty)).at(span)]
                        });
                        substitute(&mut writer.block, column, &(first_column.clone() + across));
                    });
                });
                substitute(&mut nest, slot, &0.into());
                writer.nested(|writer| writer.branch(strays.are_any(), nest, Block::new()))
            });
            tables.push(copy);
            moves
        });
        let product = writer.nested(|writer| {
            writer.repeat(width, |writer, across| {
                writer.repeat(log.done.into(), |writer, term| {
                    writer.repeat(end_row - first_quiet_row.clone(), |writer, row| {
                        writer.block.extend(update);
                        substitute(&mut writer.block, row_index, &(first_quiet_row + row - first_row));
                    });
                    substitute(&mut writer.block, slot, &term);
                });
                substitute(&mut writer.block, column, &(first_column + across));
            });
            tidy_subscripts(&mut writer.block);
        });
        [save, product, restore].concat()
    }
}

/// Replaces the largest parts of `expr` that stay the same along `row`, but vary otherwise.
fn replace_factors(expr: &mut Expr, row: Var, varies: &dyn Fn(&Expr) -> bool, replace: &mut impl FnMut(&Expr) -> Expr) {
    match expr {
        _ if !reads(expr, row) && expr.ty().is_float() && expr.any(varies) => *expr = replace(expr),
        Expr::Op(_, _, args) => args.iter_mut().for_each(|arg| replace_factors(arg, row, varies, replace)),
        _ => {}
    }
}
