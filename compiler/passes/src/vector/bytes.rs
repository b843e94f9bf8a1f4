//! Loops over characters and other bytes. Where nothing wider varies, wide kernels give each iteration a single byte.

use crate::normalize::tree::any_stmt;
use farro_analysis::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Expr, Ref, Stmt, StmtKind};
use farro_ir::{Cond, Const, Op, Scalar};

/// Whether `block` varies only in bytes that lie side by side, and does only what there are instructions for.
pub(super) fn is_bytewise(block: &[Stmt], shapes: &Shapes) -> bool {
    block.iter().all(|stmt| match &stmt.kind {
        StmtKind::Assign(var, value) => {
            is_fit(value, shapes) && (is_narrow(var.ty) || shapes.of_var(*var) != Shape::Varying)
                || matches!(shapes.of_var(*var), Shape::Linear { .. })
        }
        StmtKind::Store(to, value) => value.ty() == Scalar::I8 && is_packed(to, shapes) && is_fit(value, shapes),
        StmtKind::If { condition, then, otherwise } => {
            is_fit(condition, shapes) && is_bytewise(then, shapes) && is_bytewise(otherwise, shapes)
        }
        _ => false,
    })
}

/// Whether `block`, which is bytewise, has no use for a mask.
pub(super) fn needs_no_masks(block: &[Stmt], shapes: &Shapes) -> bool {
    let is_mask = |node: &Expr| node.ty() == Scalar::Bool && shapes.of_expr(node, Role::Value) != Shape::Uniform;
    let selects = |node: &Expr| is_mask(node) || matches!(node, Expr::Op(Op::Select, Scalar::I8, _));
    !any_stmt(block, &|stmt| stmt.exprs().iter().any(|expr| expr.any(selects)))
}

fn is_narrow(ty: Scalar) -> bool {
    matches!(ty, Scalar::I8 | Scalar::Bool)
}

fn is_packed(place: &Ref, shapes: &Shapes) -> bool {
    !shapes.is_private(place.object) && matches!(shapes.of_address(place).step(), Some(1 | -1))
}

fn is_fit(expr: &Expr, shapes: &Shapes) -> bool {
    use Op::*;
    let shape = shapes.of_expr(expr, Role::Value);
    if shape != Shape::Varying || !is_narrow(expr.ty()) {
        return shape == Shape::Uniform;
    }
    match expr {
        Expr::Var(_) => true,
        Expr::Load(_, place) => is_packed(place, shapes),
        Expr::Op(Add | Sub | And | Or | Xor | Not | Min | Max | Select | Cmp(_), _, args) => {
            args.iter().all(|arg| is_fit(arg, shapes))
        }
        _ => false,
    }
}

/// `node` on bytes, if it compares bytes that have been extended alike, or one with a constant that a byte can hold.
pub fn narrow_comparison(node: &Expr) -> Option<Expr> {
    let Expr::Op(Op::Cmp(cond), _, args) = node else { return None };
    let is_signed = args.iter().find_map(extended_byte)?.1;
    let narrow = |arg: &Expr| match arg.as_int() {
        Some(value) => {
            let range = if is_signed { -128..128 } else { 0..256 };
            range.contains(&value).then(|| Const::from_bits(Scalar::I8, (value as u8).into()).into())
        }
        None => extended_byte(arg).filter(|&(_, own)| own == is_signed).map(|(byte, _)| byte.clone()),
    };
    let cond = match (*cond, is_signed) {
        (Cond::Lt, false) => Cond::Ult,
        (Cond::Le, false) => Cond::Ule,
        (Cond::Gt, false) => Cond::Ugt,
        (Cond::Ge, false) => Cond::Uge,
        (cond, _) => cond,
    };
    let [a, b]: [Expr; 2] = [narrow(&args[0])?, narrow(&args[1])?];
    Some(a.compare(cond, b))
}

/// The byte that `expr` extends, and whether it does so with its sign.
fn extended_byte(expr: &Expr) -> Option<(&Expr, bool)> {
    let Expr::Op(op @ (Op::Convert | Op::Narrow | Op::ZeroExtend), ty, args) = expr else { return None };
    match (op, args[0].ty()) {
        _ if !ty.is_int() || *ty == Scalar::I8 => None,
        (_, Scalar::I8) => Some((&args[0], *op != Op::ZeroExtend)),
        (Op::ZeroExtend, _) => None,
        _ => extended_byte(&args[0]),
    }
}
