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
use farro_source::{Remark, Verdict};
use itertools::Itertools;

/// The pairs of references that one loop may cost.
const MOST_PAIRS: usize = 400;

pub const PASS: Pass<Proc> =
    Pass { name: "crossing", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |lp, writer| {
        let whole = [StmtKind::Loop(lp).at(writer.span)];
        match (crossing(&Region::of(&whole, &writer.proc.objects)), whole) {
            (Some(crossing), [Stmt { kind: StmtKind::Loop(lp), .. }])
                if !context.settings.plan.forbids(writer.span, Verdict::Split) =>
            {
                let reason = "the iteration that writes what the others read runs on its own";
                context.remarks.extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Split, reason)));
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
    let (first, done) = (writer.variable(0.into()), writer.proc.new_label());
    let part = writer.nested(|writer| {
        writer.when(count.clone().compare(Cond::Le, first), |writer| writer.push(StmtKind::Goto(done)));
        let next_cut = |end: Expr, cut: Expr| cut.clone().compare(Cond::Gt, first).select(cut, end);
        let end = writer.fix([after, before].into_iter().fold(count, next_cut));
        restrict(&mut lp, &first.into(), end.clone() - first);
        writer.push(StmtKind::Loop(lp));
        writer.assign(first, end);
    });
    writer.block.push(StmtKind::Repeat(part).at(Default::default()));
    writer.push(StmtKind::Label(done));
}
