//! Writes a product with its operands packed, a block of terms at a time, in the order in which they are used.
//!
//! A tile of the result stays in registers while a block is applied. Each element still takes its terms in their order,
//! so no bit changes.

use super::shape::Product;
use crate::loops::caches::Caches;
use crate::loops::{Writer, divide_up};
use farro_ir::high::{Expr, LoopKind, Ref, StmtKind};
use farro_ir::{ObjectId, Op};
use farro_targets::Machine;
use itertools::Itertools;

/// A tile is this many bytes tall, which is two of the widest registers.
const TILE_BYTES: i64 = 128;

/// A packed operand: for each tile, for each term, `across` elements of each of its `operands`.
struct Panel {
    object: ObjectId,
    size: i64,
    across: i64,
    operands: i64,
    tiles: Expr,
    /// Of one tile's share.
    bytes: Expr,
}

/// The work on one block of terms.
struct Block<'a> {
    product: &'a Product,
    rows: Expr,
    columns: Expr,
    xs: &'a Panel,
    ys: &'a Panel,
    first_term: Expr,
    depth: Expr,
}

pub fn write(product: &Product, machine: &Machine, caches: &mut Caches, writer: &mut Writer) {
    // Two vectors of each column take three quarters of the registers.
    let tile_columns = i64::from(machine.registers.vector) * 3 / 8;
    // One column of tiles' share of `y` stays in the first-level cache, and a block of `x` in the second.
    let block_depth = (caches.bytes(1, writer.proc) * 3 / (64 * tile_columns)).binary(Op::Max, 1);
    let block_bytes = divide_up(caches.bytes(2, writer.proc), 4.into());
    let size = product.update.ty().bytes();
    let [rows, columns, terms] =
        [&product.rows, &product.columns, &product.terms].map(|it| writer.fix(it.count.clone()));
    let blocks = writer.fix(divide_up(terms.clone(), block_depth));
    let depth = writer.fix(divide_up(terms.clone(), blocks.clone()));
    let [xs, ys] =
        [(TILE_BYTES / size, &rows, product.xs.len() as i64), (tile_columns, &columns, product.ys.len() as i64)].map(
            |(across, count, operands)| {
                let tiles = writer.fix(divide_up(count.clone(), across.into()));
                let (object, bytes) =
                    (writer.proc.new_local(None), writer.fix(depth.clone() * (operands * across * size)));
                writer.push(StmtKind::Reserve { object, bytes: bytes.clone() * tiles.clone() });
                Panel { object, size, across, operands, tiles, bytes }
            },
        );
    let row_blocks = writer.fix(divide_up(xs.tiles.clone() * xs.bytes.clone(), block_bytes));
    let block_tiles = writer.fix(divide_up(xs.tiles.clone(), row_blocks.clone()));
    writer.repeat(blocks, |writer, block| {
        let first_term = writer.fix(block * depth.clone());
        let depth = writer.fix((terms - first_term.clone()).binary(Op::Min, depth));
        let block = Block { product, rows, columns, xs: &xs, ys: &ys, first_term, depth };
        block.pack(writer);
        writer.repeat_as(LoopKind::Independent, row_blocks * ys.tiles.clone(), |writer, strip| {
            let first_tile = writer.fix(strip.clone() / ys.tiles.clone() * block_tiles.clone());
            let column_tile = writer.fix(strip % ys.tiles.clone());
            let columns = block.columns_of(&column_tile, writer);
            writer.repeat(block_tiles, |writer, tile| {
                let row_tile = writer.fix(first_tile + tile);
                let is_needed = block.meets(&row_tile, &columns);
                writer.when(is_needed, |writer| block.tile(&row_tile, &column_tile, &columns, writer));
            });
        });
    });
    [ys, xs].iter().for_each(|panel| writer.push(StmtKind::Release(panel.object)));
}

impl Panel {
    fn at(&self, operand: usize, position: &Expr, term: &Expr, tile: &Expr) -> Ref {
        let element = Ref::start(self.object).at(position.clone() + operand as i64 * self.across, self.size.into());
        element.at(term.clone(), (self.operands * self.across * self.size).into()).at(tile.clone(), self.bytes.clone())
    }
}

impl Block<'_> {
    /// `expr` at one row, column and term, each counted from the first.
    fn at(&self, expr: &Expr, [row, column, term]: [&Expr; 3]) -> Expr {
        let (product, mut expr) = (self.product, expr.clone());
        let term = self.first_term.clone() + term.clone();
        let values = [(&product.rows, row), (&product.columns, column), (&product.terms, &term)];
        expr.walk_mut(&mut |node| {
            if let Some((axis, value)) = values.iter().find(|(axis, _)| *node == Expr::Var(axis.index)) {
                *node = axis.first.clone() + Expr::clone(value);
            }
        });
        expr
    }

    fn target(&self, row: &Expr, column: &Expr) -> Ref {
        let mut target = self.product.target.clone();
        target.operands_mut().for_each(|operand| *operand = self.at(operand, [row, column, &0.into()]));
        target
    }

    fn inside(&self, row: &Expr, column: &Expr) -> Expr {
        self.product.inside.as_ref().map_or(true.into(), |inside| self.at(inside, [row, column, &0.into()]))
    }

    /// Whether any corner of a tile lies inside the result.
    fn meets(&self, row_tile: &Expr, columns: &[Expr]) -> Expr {
        let rows = [0, self.xs.across - 1].map(|at| row_tile.clone() * self.xs.across + at);
        let corners = rows.iter().cartesian_product([&columns[0], &columns[columns.len() - 1]]);
        corners.fold(false.into(), |any: Expr, (row, column)| any | self.inside(row, column))
    }

    fn rows_of(&self, tile: &Expr) -> Expr {
        (self.rows.clone() - tile.clone() * self.xs.across).binary(Op::Min, self.xs.across)
    }

    /// A tile that overhangs repeats the last column.
    fn columns_of(&self, tile: &Expr, writer: &mut Writer) -> Vec<Expr> {
        let column = |at: i64| (tile.clone() * self.ys.across + at).binary(Op::Min, self.columns.clone() - 1);
        (0..self.ys.across).map(|at| writer.fix(column(at))).collect()
    }

    fn pack(&self, writer: &mut Writer) {
        let (Block { product, xs, ys, .. }, none) = (self, Expr::from(0));
        writer.repeat_as(LoopKind::Independent, xs.tiles.clone(), |writer, tile| {
            writer.repeat(self.depth.clone(), |writer, term| {
                writer.repeat_as(LoopKind::Independent, self.rows_of(&tile), |writer, lane| {
                    for (operand, x) in product.xs.iter().enumerate() {
                        let x = self.at(x, [&(tile.clone() * xs.across + lane.clone()), &none, &term]);
                        writer.push(StmtKind::Store(xs.at(operand, &lane, &term, &tile), x));
                    }
                });
            });
        });
        writer.repeat_as(LoopKind::Independent, ys.tiles.clone(), |writer, tile| {
            let columns = self.columns_of(&tile, writer);
            writer.repeat(self.depth.clone(), |writer, term| {
                for ((operand, y), (at, column)) in
                    product.ys.iter().enumerate().cartesian_product((0..self.ys.across).zip(&columns))
                {
                    let y = self.at(y, [&none, column, &term]);
                    writer.push(StmtKind::Store(ys.at(operand, &at.into(), &term, &tile), y));
                }
            });
        });
    }

    fn tile(&self, row_tile: &Expr, column_tile: &Expr, columns: &[Expr], writer: &mut Writer) {
        let (ty, none) = (self.product.update.ty(), Expr::from(0));
        writer.repeat_as(LoopKind::Independent, self.rows_of(row_tile), |writer, lane| {
            let row = row_tile.clone() * self.xs.across + lane.clone();
            let sums = columns.iter().map(|column| writer.variable(self.target(&row, column).load(ty))).collect_vec();
            writer.repeat(self.depth.clone(), |writer, term| {
                let load_x = |operand| writer.fix(self.xs.at(operand, &lane, &term, row_tile).load(ty));
                let xs = (0..self.product.xs.len()).map(load_x).collect_vec();
                for (at, &sum) in (0..).zip(&sums) {
                    let y = |operand| self.ys.at(operand, &at.into(), &term, column_tile).load(ty);
                    let update = self.product.update_with(sum.into(), |operand| xs[operand].clone(), y);
                    writer.assign(sum, self.at(&update, [&none, &none, &term]));
                }
            });
            // The repeats of the last column hold the same value, so storing them all does no harm.
            for (&sum, column) in sums.iter().zip(columns) {
                let store = StmtKind::Store(self.target(&row, column), sum.into());
                writer.when(self.inside(&row, column), |writer| writer.push(store));
            }
        });
    }
}
