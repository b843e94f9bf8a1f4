//! Transformations that hand work to the thread team.

pub mod assertions;
pub mod directions;
pub mod divide;
pub mod doall;
pub mod inspect;
pub mod neighbours;
pub mod pipeline;
pub mod placement;
pub mod speculate;
pub mod stages;
pub mod tasks;
pub mod watch;
pub mod whole_module;

pub(crate) mod copies;
pub(crate) mod shares;

pub(crate) mod slice;

use crate::loops::{Writer, has_inner_loop, restrict};
use crate::outline::Outlined;
use farro_abi::Entry;
use farro_ir::Op;
use farro_ir::high::{Call, Expr, Loop, StmtKind};
use farro_ir::{Cond, Symbol};

/// Runs `pieces` pieces of `task`, which takes the piece's number. They go to the team through `entry` if there are
/// several and that `is_safe`, and otherwise run here in order.
pub(crate) fn run_pieces(writer: &mut Writer, task: Outlined, pieces: Expr, entry: &Entry, is_safe: Expr) {
    let team_args = vec![Expr::Function(task.name.clone()), task.context(), pieces.clone()];
    let on_team = task.call(Symbol::new(entry.symbol), team_args).at(writer.span);
    let run_one = |writer: &mut Writer, piece| writer.push(task.call(task.name.clone(), vec![task.context(), piece]));
    let directly = writer.nested(|writer| match is_safe.as_bool() {
        Some(true) => run_one(writer, 0.into()),
        _ => writer.repeat(pieces.clone(), run_one),
    });
    writer.block.extend(task.before);
    writer.branch(pieces.compare(Cond::Gt, 1) & is_safe, vec![on_team], directly);
    writer.block.extend(task.after);
}

/// Appends a call into the runtime, and returns its result, if it has one.
pub(crate) fn call_runtime(writer: &mut Writer, entry: &Entry, args: Vec<Expr>) -> Expr {
    let result = entry.result.map(|result| writer.proc.temp(result.scalar.into()));
    writer.push(StmtKind::Call(Call::runtime(entry, args, result)));
    result.map_or(false.into(), Expr::from)
}

/// Jamming must see that a piece of a nest starts inside it, to find that `j = k + 1, n` still never meets column `k`.
fn restrict_to_piece(lp: &mut Loop, first: &Expr, count: Expr) {
    let first = if has_inner_loop(lp) { first.clone().binary(Op::Max, 0) } else { first.clone() };
    restrict(lp, &first, count);
}
