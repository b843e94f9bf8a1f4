//! What the sweeps of one panel leave behind for the other columns.

use super::shape::{Shared, Sweep};
use crate::loops::{Writer, as_loop, rename_assigned, substitute, tidy_subscripts};
use crate::normalize::tree::walk_exprs_mut;
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, LoopKind, Proc, Ref, StmtKind, Var, walk_mut};
use farro_ir::{Cond, ObjectId, Op, Scalar};
use rustc_hash::FxHashSet;

/// A work array of two dimensions.
pub struct Table {
    pub object: ObjectId,
    ty: Scalar,
    column_bytes: Expr,
}

/// Each pivot of the panel has a *slot* in the log.
pub struct Log {
    /// The index of the loop over pivots, its value at the panel's start, and how many have been started since.
    pub pivot: Var,
    pub first_pivot: Var,
    pub done: Var,
    /// The panel's columns.
    pub first_column: Var,
    pub end_column: Var,
    /// Zero where the panel holds all columns.
    pub slots: Expr,
}

/// One sweep's part of the log.
pub struct Entry {
    /// For each slot, the first column swept and the end.
    columns: Table,
    variables: Vec<(Var, Table)>,
    /// With the offset of the component.
    shared: Vec<(Shared, i64, Table)>,
    /// The sweep's body, with its loads of shared data taken from the log.
    delayed: Block,
}

impl Table {
    pub fn reserve(ty: Scalar, rows: Expr, columns: Expr, writer: &mut Writer) -> Table {
        let column_bytes = writer.fix(rows.binary(Op::Max, 0) * ty.bytes());
        let object = writer.proc.new_local(None);
        writer.push(StmtKind::Reserve { object, bytes: column_bytes.clone() * columns });
        Table { object, ty, column_bytes }
    }

    pub fn at(&self, row: Expr, column: Expr) -> Ref {
        Ref::start(self.object).at(row, self.ty.bytes().into()).at(column, self.column_bytes.clone())
    }
}

impl Log {
    pub fn is_kept(&self) -> Expr {
        self.slots.clone().compare(Cond::Gt, 0)
    }

    /// That of the current pivot.
    pub fn slot(&self) -> Expr {
        Expr::from(self.pivot) - self.first_pivot
    }
}

impl Entry {
    /// `changing` holds the variables that the loop over pivots assigns.
    pub fn reserve(sweep: &Sweep, changing: &FxHashSet<Var>, log: &Log, writer: &mut Writer) -> Entry {
        let mut whole = [sweep.stmt.clone()];
        let inputs = Region::of(&whole, &writer.proc.objects).inputs;
        let mut reserve = |ty, rows: Expr| Table::reserve(ty, rows, log.slots.clone(), writer);
        let columns = reserve(Scalar::I64, 2.into());
        let stored = |var: Var| if var.ty == Scalar::Bool { Scalar::I8 } else { var.ty };
        let variables = inputs.into_iter().filter(|var| changing.contains(var));
        let variables = variables.map(|var| (var, reserve(stored(var), 1.into()))).collect();
        let (mut loads, mut all) = (sweep.shared.iter(), Vec::<(Shared, i64, Table)>::new());
        walk_exprs_mut(&mut whole, &mut |expr| {
            let Expr::Load(ty, place) = expr else { return };
            let Some(shared) = loads.next().expect("the sweep has one access for each load") else { return };
            let known =
                all.iter().position(|(it, offset, table)| (it, *offset, table.ty) == (shared, place.offset, *ty));
            let position = known.unwrap_or_else(|| {
                all.push((shared.clone(), place.offset, reserve(*ty, shared.longest.clone())));
                all.len() - 1
            });
            let row =
                place.dims.get(shared.dimension).map_or(0.into(), |dim| dim.index.clone() - shared.origin.clone());
            **place = all[position].2.at(row, log.slot());
        });
        let delayed = as_loop(&whole[0]).map(|lp| lp.body.clone()).unwrap_or_default();
        Entry { columns, variables, shared: all, delayed }
    }

    /// In the order in which they were reserved.
    pub fn tables(&self) -> impl DoubleEndedIterator<Item = &Table> {
        let shared = self.shared.iter().map(|(.., table)| table);
        [&self.columns].into_iter().chain(self.variables.iter().map(|(_, table)| table)).chain(shared)
    }

    pub fn columns(&self, slot: &Expr) -> [Expr; 2] {
        [0, 1].map(|row| self.columns.at(row.into(), slot.clone()).load(Scalar::I64))
    }

    pub fn record_columns(&self, columns: [Expr; 2], log: &Log, writer: &mut Writer) {
        for (row, column) in (0..).zip(columns) {
            writer.push(StmtKind::Store(self.columns.at(row.into(), log.slot()), column));
        }
    }

    /// Saves the variables and the shared data that the sweep is about to read.
    pub fn record_inputs(&self, log: &Log, writer: &mut Writer) {
        for (var, table) in &self.variables {
            writer
                .push(StmtKind::Store(table.at(0.into(), log.slot()), Expr::from(*var).cast(Op::ZeroExtend, table.ty)));
        }
        for (shared, offset, table) in &self.shared {
            writer.repeat(shared.last.clone() - shared.first.clone() + 1, |writer, at| {
                let row = shared.first.clone() + at;
                let value = shared.element(*offset, row.clone()).load(table.ty);
                writer.push(StmtKind::Store(table.at(row - shared.origin.clone(), log.slot()), value));
            });
        }
    }

    /// What `sweep` does to `column` for the pivot in `slot`.
    pub fn replay(&self, sweep: &Sweep, [slot, column]: [Var; 2], log: &Log, proc: &mut Proc) -> Block {
        let restore = |(var, table): &(Var, Table)| {
            let value = table.at(0.into(), slot.into()).load(table.ty);
            let value = if var.ty == Scalar::Bool { value.compare(Cond::Ne, Expr::int(table.ty, 0)) } else { value };
            StmtKind::Assign(*var, value).at(sweep.stmt.span)
        };
        let mut work: Block = self.variables.iter().map(restore).chain(proc.duplicate(&self.delayed)).collect();
        substitute(&mut work, sweep.index, &(Expr::from(column) - sweep.first.to_expr()));
        substitute(&mut work, log.pivot, &(Expr::from(log.first_pivot) + slot));
        tidy_subscripts(&mut work);
        // The program's own variables must keep the values that the last pivot left.
        rename_assigned(&mut work, proc);
        walk_mut(&mut work, &mut |stmt| {
            if let StmtKind::Loop(inner) = &mut stmt.kind {
                inner.kind = LoopKind::Generated;
            }
        });
        work
    }
}
