//! Cuts a loop round the one iteration that writes what all the others read, as the pivot row of a shortest-path sweep is.
//!
//! The loop then runs three times: before that iteration, for it, and after it. The body is not copied. The tests that
//! precede a parallel loop pass for the first part and the last.

use super::{Writer, restrict, rewrite_loops};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Expr, Loop, Proc, Stmt, StmtKind};
use farro_ir::{Cond, Op};
use itertools::Itertools;

/// The pairs of references that one loop may cost.
const MOST_PAIRS: usize = 400;

pub const PASS: Pass<Proc> =
    Pass { name: "crossing", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |lp, writer| {
        let whole = [StmtKind::Loop(lp).at(writer.span)];
        match (crossing(&Region::of(&whole, &writer.proc.objects)), whole) {
            (Some(crossing), [Stmt { kind: StmtKind::Loop(lp), .. }]) => {
                cut(lp, crossing.to_expr(), writer);
                changed = true;
            }
            (_, whole) => writer.block.extend(whole),
        }
    });
    changed
}

/// The iteration of the region's one loop that writes a place which every iteration reads.
fn crossing(region: &Region) -> Option<Poly> {
    let (index, count) = region.scopes[LOOP].counted()?;
    let (writes, reads): (Vec<&Access>, Vec<&Access>) = region.accesses.iter().partition(|access| access.writes);
    let is_plain = region.ordered.is_none() && region.exit.is_none() && region.exposed.is_empty();
    (is_plain && writes.len() * reads.len() <= MOST_PAIRS && count.as_constant().is_none_or(|count| count > 16))
        .then_some(())?;
    let meeting = |(write, read): (&&Access, &&Access)| {
        let (written, fixed) = (write.place.as_ref()?, read.place.as_ref()?);
        (write.object == read.object && region.have_one_shape(written, fixed)).then_some(())?;
        let (moving, still) = written.indices.iter().zip(&fixed.indices).filter(|(a, b)| a != b).exactly_one().ok()?;
        let (step, start) = moving.linear_in(index)?;
        let iteration = (still - start) * step.as_constant().filter(|step| step.abs() == 1)?;
        let is_outside =
            [-iteration.clone() - 1, &iteration - count].iter().any(|gap| region.is_nonnegative(gap, LOOP));
        (region.is_known_at_entry(&iteration) && !is_outside).then_some(iteration)
    };
    writes.iter().cartesian_product(&reads).filter_map(meeting).all_equal_value().ok()
}

fn cut(mut lp: Loop, crossing: Expr, writer: &mut Writer) {
    let count = writer.fix(lp.count.take());
    let [before, after] =
        [0, 1].map(|more| writer.fix((crossing.clone() + more).binary(Op::Min, count.clone()).binary(Op::Max, 0)));
    writer.repeat(3.into(), |writer, part| {
        let pick = |[first, second, third]: [Expr; 3]| {
            part.clone().compare(Cond::Eq, 0).select(first, part.clone().compare(Cond::Eq, 1).select(second, third))
        };
        let first = writer.fix(pick([0.into(), before.clone(), after.clone()]));
        let length = writer.fix(pick([before, after, count]) - first.clone());
        restrict(&mut lp, &first, length);
        writer.push(StmtKind::Loop(lp));
    });
}
