//! Drops each INDEPENDENT that the analysis has no need of, since most passes keep away from loops with assertions.

use crate::loops::as_loop;
use crate::{Context, HighFacts, Pass};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, Unconstrained};
use farro_analysis::region::Region;
use farro_ir::high::{Assertion, Loop, Proc, StmtKind, walk_mut};

pub const PASS: Pass<Proc> =
    Pass { name: "idle_assertions", needs: &[], invalidates: &[], after: &["assertions"], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let (irregular, objects, mut changed) = (IrregularLabels::of(&proc.body), &proc.objects, false);
    let is_candidate = |lp: &&Loop| lp.assertions == [Assertion::Independent] && !irregular.any_in(&lp.body);
    walk_mut(&mut proc.body, &mut |stmt| {
        let Some(lp) = as_loop(stmt).filter(is_candidate) else { return };
        let plain = Loop { assertions: Vec::new(), ..lp.clone() };
        let alone = [StmtKind::Loop(plain.clone()).at(stmt.span)];
        let verdict = parallel::analyze(&Region::of(&alone, objects), &plain, &Unconstrained);
        if verdict.is_ok_and(|it| it.lockstep.is_none() && it.independence.is_true() && it.array_reductions.is_empty())
        {
            (stmt.kind, changed) = (StmtKind::Loop(plain), true);
        }
    });
    changed
}
