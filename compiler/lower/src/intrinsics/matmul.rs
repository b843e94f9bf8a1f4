//! DOT_PRODUCT and MATMUL, as plain loop nests for the optimizer to block, vectorize and thread.

use super::arguments::Args;
use super::fold::Selection;
use super::rearrange::{readable_often, transposed};
use super::reduce::{self, is_short};
use crate::Lowerer;
use crate::array::{Array, common_extents};
use crate::destination::Destination;
use crate::value::{Element, Value};
use farro_ir::high::Expr;
use farro_sema::typed::{self, BinaryOp, ExprKind, Intrinsic, Type};

/// How products are formed and combined.
fn arithmetic(ty: Type) -> (BinaryOp, Intrinsic) {
    if ty.is_logical() { (BinaryOp::And, Intrinsic::Any) } else { (BinaryOp::Multiply, Intrinsic::Sum) }
}

pub fn dot_product(l: &mut Lowerer, args: Args) -> Array {
    let ty = args[0].ty;
    let (multiply, combine) = arithmetic(ty);
    let products = l.zip(&args[0], &args[1], ty, move |l, a, b| match a {
        Value::Complex(re, im) => l.binary(multiply, Value::Complex(re, -im), b),
        a => l.binary(multiply, a, b),
    });
    Array::single(reduce::whole(l, combine, &Selection::all(products), ty), ty)
}

/// An operand whose elements are cheap to read many times, and whether its rows are what lies together in memory.
fn operand(l: &mut Lowerer, expr: &typed::Expr) -> (Array, bool) {
    if let ExprKind::Intrinsic(Intrinsic::Transpose, args) = &expr.kind {
        let (matrix, is_by_rows) = operand(l, &Args(args)[0]);
        return (transposed(matrix), !is_by_rows);
    }
    let array = l.array(expr);
    (readable_often(l, array), expr.rank() == 1)
}

pub fn matmul(l: &mut Lowerer, args: Args, destination: Option<&Destination>) -> Array {
    let ty = args[0].ty;
    let (multiply, combine) = arithmetic(ty);
    let ((a, is_by_rows), (b, _)) = (operand(l, &args[0]), operand(l, &args[1]));
    // There is no row if `a` is a vector, and no column if `b` is.
    let (rows, columns) = (a.extents[..a.rank() - 1].to_vec(), b.extents[1..].to_vec());
    l.require_shape(&b.extents[..1], &a.extents[rows.len()..]);
    let inner = common_extents([&a.extents[rows.len()..], &b.extents[..1]]);
    let row_rank = rows.len();
    // Indexed by row, inner position and column.
    let products = Array::computed(Element::of(ty), [&rows[..], &inner, &columns].concat(), move |l, indices| {
        let (left, right) = (a.at(l, &indices[..=row_rank]), b.at(l, &indices[row_rank..]));
        l.binary(multiply, left, right)
    });
    let products = Selection::all(products);
    let has_few_rows = rows.iter().all(|rows: &Expr| rows.as_int().is_some_and(|rows| rows < 4));
    if !(is_by_rows || has_few_rows || is_short(&inner[0])) {
        return reduce::in_memory_order(l, combine, &products, row_rank, ty, destination);
    }
    let lines = products.by_lines(l, row_rank, Element::of(ty), move |l, line| reduce::whole(l, combine, line, ty));
    if lines.rank() < 2 || inner[0].as_int().is_some() || has_few_rows || l.options.cluster {
        return lines;
    }
    // A blocked product needs its totals in memory anyway.
    let totals = l.result_array(destination, Element::of(ty), &lines.extents);
    reduce::unless_short(l, combine, &products, row_rank, &totals, |l| l.initialize_array(&totals, &lines));
    totals.into()
}
