//! Transformations that hand work to the thread team.

pub mod doall;
pub mod pipeline;
pub mod stages;
pub mod tasks;

mod shares;

use crate::loops::Writer;
use crate::outline::Outlined;
use farro_abi::threads::team_run;
use farro_ir::high::Expr;
use farro_ir::{Cond, Symbol};

/// Runs `pieces` pieces of `task`, which takes the piece's number. A single piece does not go through the team.
pub(crate) fn run_pieces(writer: &mut Writer, task: Outlined, pieces: Expr) {
    let team_args = vec![Expr::Function(task.name.clone()), task.context(), pieces.clone()];
    let on_team = task.call(Symbol::new(team_run::ENTRY.symbol), team_args).at(writer.span);
    let directly = task.call(task.name.clone(), vec![task.context(), 0.into()]).at(writer.span);
    writer.block.extend(task.before);
    writer.branch(pieces.compare(Cond::Gt, 1), vec![on_team], vec![directly]);
    writer.block.extend(task.after);
}
