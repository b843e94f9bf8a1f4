//! Intrinsic procedures.

use crate::Lowerer;
use crate::array::Array;
use farro_sema::typed::{self, Intrinsic};

pub fn function(l: &mut Lowerer, intrinsic: Intrinsic, _: &[Option<typed::Expr>], expr: &typed::Expr) -> Array {
    l.unsupported(intrinsic);
    l.temporary_array(crate::value::Element::of(expr.ty), &vec![0.into(); expr.rank()]).into()
}

pub fn subroutine(l: &mut Lowerer, intrinsic: Intrinsic, _: &[Option<typed::Expr>]) {
    l.unsupported(intrinsic);
}
