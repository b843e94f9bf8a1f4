//! Marks the loop that factorizes one panel. Its steps are too small to share out, and depend on each other, so every
//! rank fetches the panel and runs them all.

use crate::loops::Writer;
use farro_ir::high::{Arg, Call, Callee, Expr, Ref, Stmt, StmtKind};
use farro_ir::{Effect, Symbol};

const MARK: &str = "farro_panel";

/// Says that the next loop uses only the `bytes` of an array that start at `place`.
pub fn mark(place: Ref, bytes: Expr, writer: &mut Writer) {
    let args = [place.address(), bytes].map(|value| Arg { value, writable: false }).into();
    writer.push(StmtKind::Call(Call::new(Callee::Direct(Symbol::new(MARK)), args, Vec::new(), Effect::Ordered)));
}

pub(super) fn is_mark(call: &Call) -> bool {
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == MARK)
}

pub(super) fn as_mark(stmt: &Stmt) -> Option<(&Ref, &Expr)> {
    match &stmt.kind {
        StmtKind::Call(call)
            if is_mark(call)
                && let Expr::Address(place) = &call.args[0].value =>
        {
            Some((place, &call.args[1].value))
        }
        _ => None,
    }
}
