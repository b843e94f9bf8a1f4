//! How statements use memory, and which references name a fixed part of their object.

use farro_ir::high::{Call, Callee, Expr, Proc, Ref, Stmt, StmtKind};
use farro_ir::{ObjectId, Scalar, Storage};

pub enum Access<'a> {
    Load(&'a Ref, Scalar),
    Store(&'a Ref, Scalar),
    /// One side of a `Copy` or `Fill`.
    Bulk {
        place: &'a Ref,
        bytes: Option<i64>,
        writes: bool,
    },
    /// The address is an argument of a call.
    Passed(ObjectId),
    /// The address is used as a value.
    Escapes(ObjectId),
}

/// Visits the accesses of `stmt` itself.
pub fn for_each_access<'a>(stmt: &'a Stmt, visit: &mut impl FnMut(Access<'a>)) {
    let mut bulk = |place, bytes: &Expr, writes| {
        scan_operands(place, visit);
        visit(Access::Bulk { place, bytes: bytes.as_int(), writes });
    };
    match &stmt.kind {
        StmtKind::Store(place, value) => {
            scan(value, visit);
            scan_operands(place, visit);
            visit(Access::Store(place, value.ty()));
        }
        StmtKind::Copy { to, from, bytes } => {
            bulk(from, bytes, false);
            bulk(to, bytes, true);
            scan(bytes, visit);
        }
        StmtKind::Fill { to, byte, bytes } => {
            bulk(to, bytes, true);
            scan(byte, visit);
            scan(bytes, visit);
        }
        StmtKind::Call(_) => stmt.exprs().into_iter().for_each(|value| scan_argument(value, visit)),
        _ => stmt.exprs().into_iter().for_each(|expr| scan(expr, visit)),
    }
}

/// Like `for_each_access`, but for those in a digest, which the program does not make.
pub fn for_each_made_access<'a>(stmt: &'a Stmt, visit: &mut impl FnMut(Access<'a>)) {
    match &stmt.kind {
        StmtKind::Call(Call { callee: Callee::Direct(_), args, .. }) => {
            args.iter().for_each(|arg| scan_argument(&arg.value, visit))
        }
        _ => for_each_access(stmt, visit),
    }
}

fn scan_argument<'a>(value: &'a Expr, visit: &mut impl FnMut(Access<'a>)) {
    match value {
        Expr::Base(object) => visit(Access::Passed(*object)),
        Expr::Address(place) => {
            scan_operands(place, visit);
            visit(Access::Passed(place.object));
        }
        _ => scan(value, visit),
    }
}

fn scan<'a>(expr: &'a Expr, visit: &mut impl FnMut(Access<'a>)) {
    match expr {
        Expr::Base(object) => visit(Access::Escapes(*object)),
        Expr::Address(place) => {
            scan_operands(place, visit);
            visit(Access::Escapes(place.object));
        }
        Expr::Load(ty, place) => {
            scan_operands(place, visit);
            visit(Access::Load(place, *ty));
        }
        Expr::Op(_, _, args) => args.iter().for_each(|arg| scan(arg, visit)),
        Expr::Const(_) | Expr::Var(_) | Expr::Function(_) => {}
    }
}

fn scan_operands<'a>(place: &'a Ref, visit: &mut impl FnMut(Access<'a>)) {
    match &place.base {
        Expr::Base(object) if *object == place.object => {}
        Expr::Address(whole) if whole.object == place.object => scan_operands(whole, visit),
        base => scan(base, visit),
    }
    place.operands().skip(1).for_each(|operand| scan(operand, visit));
}

/// How many bytes into its object `place` lies, if that is a constant.
pub fn fixed_offset(place: &Ref, proc: &Proc) -> Option<i64> {
    let start = match (&place.base, &proc.objects[place.object].storage) {
        (Expr::Base(object), _) if *object == place.object => 0,
        (Expr::Var(var), Storage::Param(position)) if proc.params[*position as usize] == *var => 0,
        (Expr::Address(whole), _) if whole.object == place.object => fixed_offset(whole, proc)?,
        _ => return None,
    };
    let mut dims = place.dims.iter();
    dims.try_fold(start + place.offset, |sum, dim| {
        sum.checked_add(dim.index.as_int()?.checked_mul(dim.stride.as_int()?)?)
    })
}

/// Whether a load from `place` is harmless even where the program would not make it.
pub fn is_readable(place: &Ref, ty: Scalar, proc: &Proc) -> bool {
    let readable = proc.objects.readable_bytes(place.object) as i64;
    fixed_offset(place, proc).is_some_and(|offset| (0..=readable - ty.bytes()).contains(&offset))
}

/// The same bits as another type of that size.
pub fn reinterpret(value: Expr, ty: Scalar) -> Expr {
    value.cast(farro_ir::Op::Bitcast, ty)
}
