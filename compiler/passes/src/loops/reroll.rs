//! Undoes unrolling by hand, as in `do i = 1, n, 4` with four like statements, so that lanes get neighbouring elements.

use super::{rewrite_loops, substitute, tidy_subscripts};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind};

pub const PASS: Pass<Proc> =
    Pass { name: "reroll", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |mut lp, writer| {
        if let Some(body) = rolled(&lp) {
            lp.count = lp.count.take() * lp.body.len() as i64;
            (lp.body, changed) = (body, true);
        }
        writer.push(StmtKind::Loop(lp));
    });
    changed
}

/// The one statement that gives the body of `lp` when it is repeated for neighbouring indices.
fn rolled(lp: &Loop) -> Option<Block> {
    let is_store = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Store(..));
    let (copies, mut body) = (lp.body.len() as i64, lp.body.get(..1)?.to_vec());
    (copies > 1 && lp.body.iter().all(is_store)).then_some(())?;
    body[0].for_each_ref_mut(&mut |place| {
        for dim in &mut place.dims {
            let parts = Poly::of(&dim.index).linear_in(lp.index);
            if let Some((step, start)) = parts.and_then(|(step, start)| Some((step.divide_exactly(copies)?, start))) {
                dim.index = (step * Poly::from(lp.index) + start).to_expr();
            }
        }
    });
    let is_copy = |(copy, stmt): (i64, &Stmt)| {
        let mut pair = [body[0].clone(), stmt.clone()];
        substitute(&mut pair[..1], lp.index, &(Expr::from(lp.index) * copies + copy));
        tidy_subscripts(&mut pair);
        pair[0].kind == pair[1].kind
    };
    (0..).zip(&lp.body).all(is_copy).then_some(body)
}
