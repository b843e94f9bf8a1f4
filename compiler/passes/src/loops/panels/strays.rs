//! The rows below a panel that its sweeps touch one at a time, as those that pivoting swaps.
//!
//! The replay updates them itself. The product still runs over them, so that it stays one rectangle, and their values
//! are put back afterwards.

use super::log::{Log, Table};
use crate::loops::{Writer, substitute, tidy_subscripts};
use farro_ir::high::{Block, Expr, LoopKind, Ref, StmtKind, Var};
use farro_ir::{Cond, Scalar};

pub struct Strays {
    pub rows: Table,
    count: Var,
}

impl Strays {
    /// For at most `each` rows a pivot.
    pub fn reserve(each: usize, log: &Log, writer: &mut Writer) -> Strays {
        let rows = Table::reserve(Scalar::I64, log.slots.clone() * each as i64, 1.into(), writer);
        Strays { rows, count: writer.variable(0.into()) }
    }

    fn at(&self, position: Expr) -> Ref {
        self.rows.at(position, 0.into())
    }

    pub fn clear(&self, writer: &mut Writer) {
        writer.assign(self.count, 0.into());
    }

    pub fn note(&self, row: Expr, writer: &mut Writer) {
        writer.push(StmtKind::Store(self.at(self.count.into()), row));
        writer.assign(self.count, Expr::from(self.count) + 1);
    }

    /// Leaves each row from `first` and below `end` once.
    pub fn sift(&self, [first, end]: [Expr; 2], writer: &mut Writer) {
        let noted = writer.variable(self.count.into());
        self.clear(writer);
        writer.repeat(noted.into(), |writer, position| {
            let row = writer.variable(self.at(position).load(Scalar::I64));
            let is_new =
                writer.variable(Expr::from(row).compare(Cond::Ge, first) & Expr::from(row).compare(Cond::Lt, end));
            writer.repeat(self.count.into(), |writer, kept| {
                writer.assign(is_new, Expr::from(is_new) & self.at(kept).load(Scalar::I64).compare(Cond::Ne, row));
            });
            writer.when(is_new.into(), |writer| self.note(row.into(), writer));
        });
    }

    /// Runs the block that `body` gives for each position in the list, with `index` counting that row from `first_row`.
    pub fn for_each(&self, index: Var, first_row: &Expr, writer: &mut Writer, body: impl FnOnce(Expr) -> Block) {
        writer.repeat_as(LoopKind::Independent, self.count.into(), |writer, position| {
            let row = writer.variable(self.at(position.clone()).load(Scalar::I64));
            let mut body = body(position);
            substitute(&mut body, index, &(Expr::from(row) - first_row.clone()));
            tidy_subscripts(&mut body);
            writer.block.extend(body);
        });
    }

    /// Room for their elements in `columns` columns.
    pub fn reserve_copy(&self, ty: Scalar, columns: Expr, writer: &mut Writer) -> Table {
        Table::reserve(ty, self.count.into(), columns, writer)
    }

    pub fn are_any(&self) -> Expr {
        Expr::from(self.count).compare(Cond::Gt, 0)
    }
}
