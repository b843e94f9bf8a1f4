//! Keeps lanes busy where each iteration ends at a random time, as the histories of a Monte Carlo run do.
//!
//! Lane `l` takes the iterations `l`, `l + LANES` and so on, and starts its next one without waiting for the other lanes.

use crate::loops::{Writer, rewrite_all_loops, substitute};
use crate::normalize::tree::{any_stmt, cycle_body, is_cycle, size};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::dependence::Meeting;
use farro_analysis::parallel::LOOP;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Expr, Loop, LoopKind, Proc, Stmt, StmtKind};
use farro_ir::{Cond, Objects, Op, Scalar};
use itertools::Itertools;

const LANES: u32 = 16;
/// How many trips of the inner loop an iteration is taken to make.
const ASSUMED_TRIPS: f64 = 8.0;

pub const PASS: Pass<Proc> =
    Pass { name: "refill", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let mut changed = false;
    rewrite_all_loops(proc, |lp, writer| {
        match lp.lanes.as_ref().and_then(|_| random_walk(&lp, &writer.proc.objects)) {
            Some(position) => {
                refill(lp, position, writer);
                changed = true;
            }
            None => writer.push(StmtKind::Loop(lp)),
        }
    });
    changed
}

/// The position in `lp` of its one inner loop, if that may end early and steps a random number generator.
pub fn random_walk(lp: &Loop, objects: &Objects) -> Option<usize> {
    let has_cycle = |stmt: &Stmt| any_stmt(std::slice::from_ref(stmt), &is_cycle);
    let position = lp.body.iter().positions(has_cycle).exactly_one().ok()?;
    let (inner, body) = (&lp.body[position..=position], cycle_body(&lp.body[position])?);
    let scrambles = |node: &Expr| matches!(node, Expr::Op(Op::Mul | Op::Xor, ty, _) if ty.is_int());
    let carried = Region::of(inner, objects).exposed;
    let has_generator = any_stmt(
        body,
        &|stmt| matches!(&stmt.kind, StmtKind::Assign(var, value) if carried.contains_key(var) && var.ty.is_int() && value.any(scrambles)),
    );
    let has_work_space = any_stmt(&lp.body, &|stmt| matches!(stmt.kind, StmtKind::Reserve { .. }));
    let is_fit = has_generator && !has_work_space && !super::stops::has_checks(&lp.body);
    (is_fit && !escaping_labels(inner).is_empty() && !needs_lockstep(lp, objects)).then_some(position)
}

/// Whether an iteration touches what one a fixed distance away writes, so that no lane may run ahead of another.
fn needs_lockstep(lp: &Loop, objects: &Objects) -> bool {
    let region = Region::of(&[StmtKind::Loop(lp.clone()).at(Default::default())], objects);
    region.accesses.iter().tuple_combinations().any(|(a, b)| {
        region.may_conflict(a, b)
            && matches!(region.meeting(a, LOOP, b, LOOP), Meeting::Apart(distance) if !distance.is_zero())
    })
}

fn refill(mut lp: Loop, position: usize, writer: &mut Writer) {
    let (count, iteration) = (writer.fix(lp.count.take()), writer.proc.temp(Scalar::I64));
    substitute(&mut lp.body, lp.index, &iteration.into());
    let (end, inner) = (lp.body.split_off(position + 1), lp.body.remove(position));
    let (start, [next, trip, trips]) = (std::mem::take(&mut lp.body), [(); 3].map(|()| writer.proc.temp(Scalar::I64)));
    let (mut step, limit) = match inner.kind {
        StmtKind::Loop(mut inner) => {
            substitute(&mut inner.body, inner.index, &trip.into());
            (inner.body, Some(inner.count))
        }
        _ => (inner.blocks()[0].clone(), None),
    };
    // Refilling often wastes time on the start and the end; refilling seldom leaves lanes idle.
    let overhead = (size(&start) + size(&end)) as f64 / size(&step) as f64;
    let steps = (2.0 * ASSUMED_TRIPS * overhead).sqrt().clamp(2.0, ASSUMED_TRIPS) as i64;
    let [ended, again, done] = [(); 3].map(|()| writer.proc.new_label());
    let is_busy = writer.proc.temp(Scalar::Bool);
    lp.body = writer.nested(|writer| {
        writer.assign(next, lp.index.into());
        writer.assign(is_busy, false.into());
        let round = writer.nested(|writer| {
            writer.when(!Expr::from(is_busy), |writer| {
                writer.when(count.compare(Cond::Le, next), |writer| writer.push(StmtKind::Goto(done)));
                writer.assign(iteration, next.into());
                writer.assign(next, Expr::from(next) + i64::from(LANES));
                writer.block.extend(start);
                writer.assign(trip, 0.into());
                writer.assign(trips, limit.clone().unwrap_or(0.into()));
                writer.assign(is_busy, true.into());
            });
            writer.repeat(steps.into(), |writer, _| {
                let is_over = Expr::from(trip).compare(Cond::Ge, trips) & limit.is_some();
                writer.when(is_over, |writer| writer.push(StmtKind::Goto(ended)));
                writer.block.append(&mut step);
                writer.assign(trip, Expr::from(trip) + 1);
            });
            writer.push(StmtKind::Goto(again));
            writer.push(StmtKind::Label(ended));
            writer.block.extend(end);
            writer.assign(is_busy, false.into());
            writer.push(StmtKind::Label(again));
        });
        writer.push(StmtKind::Repeat(round));
        writer.push(StmtKind::Label(done));
    });
    lp.lanes.iter_mut().for_each(|lanes| lanes.group = Some(LANES));
    writer.push(StmtKind::Loop(Loop { count: i64::from(LANES).into(), kind: LoopKind::Generated, ..lp }));
}
