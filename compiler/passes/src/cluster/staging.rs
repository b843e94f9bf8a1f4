//! What the pass that tiles time loops must know about the calls for ranks.

use super::emit::call;
use crate::loops::Writer;
use farro_abi::Entry;
use farro_abi::dist::{dist_begin, dist_end, dist_fetch, dist_fetch_value, dist_lend_queue, dist_next};
use farro_analysis::effects::addressed;
use farro_ir::ObjectId;
use farro_ir::high::{Call, Callee, Stmt, StmtKind, Var};

fn as_call_to<'a>(stmt: &'a Stmt, entry: &Entry) -> Option<&'a Call> {
    let StmtKind::Call(call) = &stmt.kind else { return None };
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == entry.symbol).then_some(call)
}

/// Whether `stmt` is the loop over a rank's pieces of one nest, which is no time loop.
pub fn is_over_pieces(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Repeat(body) if body.iter().any(|inner| as_call_to(inner, dist_next::ENTRY).is_some()))
}

/// Whether `stmt` is a call that the runtime orders with the stages that use the arrays which it reaches.
pub fn may_wait_with_stages(stmt: &Stmt) -> bool {
    [dist_begin::ENTRY, dist_fetch::ENTRY, dist_fetch_value::ENTRY, dist_next::ENTRY]
        .iter()
        .any(|entry| as_call_to(stmt, entry).is_some())
        || as_call_to(stmt, dist_end::ENTRY).is_some_and(|end| end.args[0].value.as_int() == Some(0))
}

/// The description of a nest that `stmt` reads.
pub fn description(stmt: &Stmt) -> Option<ObjectId> {
    addressed(&as_call_to(stmt, dist_begin::ENTRY)?.args[0].value)
}

/// Appends a call that may wait with the stages.
pub fn lend_queue(queue: Var, stmt: Stmt, writer: &mut Writer) {
    if !matches!(&stmt.kind, StmtKind::Call(call) if !call.reaches.is_empty()) {
        return writer.block.push(stmt);
    }
    call(writer, dist_lend_queue::ENTRY, vec![queue.into()], &[]);
    writer.block.push(stmt);
    call(writer, dist_lend_queue::ENTRY, vec![0.into()], &[]);
}
