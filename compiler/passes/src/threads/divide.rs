//! Divides a loop that is serial only in a light first or last part, such as drawing random numbers or appending to a list.
//!
//! Each part gets a loop of its own over a strip of the iterations. Variables pass from one to the other in arrays.

use crate::loops::{Writer, as_loop, divide_up, has_assertions, restrict};
use crate::normalize::tree::{any_stmt, edit_body};
use crate::outline::{is_enclosed, load_value, store_value};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::intrinsics::{random_real4, random_real8};
use farro_analysis::cost::Pricer;
use farro_analysis::dependence::Meeting;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, LOOP, Obstacle, Unconstrained};
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Block, Loop, LoopKind, Proc, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Effect, Objects, Op};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

pub const PASS: Pass<Proc> =
    Pass { name: "divide", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &["contract"], run };

/// The cycles that the parallel part must take, and how many times those of the serial part.
const LIGHTEST: f64 = 150.0;
const LEAST_RATIO: f64 = 3.0;
const STRIP: i64 = 8192;
const MOST_PASSED: usize = 12;
const MOST_STATEMENTS: usize = 12;

const REASON: &str = "the part that carries a value runs in a loop of its own";

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let remarks = context.remarks.len();
    if context.settings.threads && !context.settings.float_traps {
        edit_body(proc, |proc, body| search(body, &IrregularLabels::of(body), proc, context));
    }
    context.remarks.len() > remarks
}

fn search(block: &mut Block, irregular: &IrregularLabels, proc: &mut Proc, context: &mut Context) {
    for mut stmt in std::mem::take(block) {
        let alone = std::slice::from_ref(&stmt);
        let price =
            |part: &[Stmt], lp: &Loop| Pricer::scalar(&context.settings.machine.costs).block(part, lp.index, &|_| None);
        if let Some(lp) = as_loop(&stmt).filter(|_| !irregular.any_in(alone)) {
            if price(&lp.body, lp) < LIGHTEST || has_assertions(lp) {
                block.push(stmt);
                continue;
            }
            let region = Region::of(alone, &proc.objects);
            match parallel::analyze_hopefully(&region, lp, &Unconstrained) {
                // A parallel loop has a better use for the threads.
                Ok(_) => {
                    block.push(stmt);
                    continue;
                }
                Err(Obstacle::Variable(_) | Obstacle::Ordered(_))
                    if !context.settings.plan.rules_out(stmt.span, &[Verdict::Threaded, Verdict::Split])
                        && let Some(division) = Division::of(&stmt, &region, irregular, |part| price(part, lp)) =>
                {
                    context.remarks.push(Remark::new(stmt.span, Verdict::Split, REASON));
                    let mut writer = Writer::new(proc, stmt.span);
                    division.write(lp.clone(), &mut writer);
                    block.extend(writer.block);
                    continue;
                }
                Err(_) => {}
            }
        }
        stmt.blocks_mut().into_iter().for_each(|inner| search(inner, irregular, proc, context));
        block.push(stmt);
    }
}

struct Division {
    /// How many statements the first part has.
    at: usize,
    is_serial_first: bool,
    passed: Vec<Var>,
}

/// Whether `stmt` has effects that another part of the loop could tell from their order.
fn is_observable(stmt: &Stmt) -> bool {
    let draws =
        [random_real4::ENTRY, random_real8::ENTRY].iter().any(|it| crate::normalize::call_of(stmt, it).is_some());
    matches!(&stmt.kind, StmtKind::Call(call) if call.effect >= Effect::Ordered && !draws)
}

impl Division {
    /// `region` consists of `stmt`.
    fn of(
        stmt: &Stmt,
        region: &Region,
        irregular: &IrregularLabels,
        price: impl Fn(&[Stmt]) -> f64,
    ) -> Option<Division> {
        let lp =
            as_loop(stmt).filter(|lp| lp.kind == LoopKind::Counted && lp.count.as_int().is_none_or(|it| it >= 64))?;
        (region.exit.is_none() && !any_stmt(&lp.body, &is_observable)).then_some(())?;
        let lengths = 1..lp.body.len().min(MOST_STATEMENTS + 1);
        let cuts = lengths.flat_map(|length| [(length, true), (lp.body.len() - length, false)]);
        cuts.into_iter().find_map(|(at, is_serial_first)| {
            let (first, second) = lp.body.split_at(at);
            let (serial, parallel) = if is_serial_first { (first, second) } else { (second, first) };
            let is_whole = |part: &[Stmt]| is_enclosed(part, irregular);
            let is_light = !any_stmt(serial, &|it| as_loop(it).is_some());
            (is_light
                && price(parallel) >= LIGHTEST.max(LEAST_RATIO * price(serial))
                && is_whole(first)
                && is_whole(second))
            .then_some(())?;
            let [early, late] = [first, second].map(|part| Region::of(part, region.objects));
            let is_shared = |var: &Var| early.inputs.contains(var) || early.assigned.contains_key(var);
            (!late.assigned.keys().any(is_shared)).then_some(())?;
            let passed = late.inputs.iter().copied().filter(|var| early.assigned.contains_key(var)).collect_vec();
            (passed.len() <= MOST_PASSED && keeps_memory_in_order(region, [&early, &late])).then_some(())?;
            let division = Division { at, is_serial_first, passed };
            division.frees(stmt, parallel, region.objects).then_some(division)
        })
    }

    /// Whether `part` of the loop `stmt` is parallel by itself.
    fn frees(&self, stmt: &Stmt, part: &[Stmt], objects: &Objects) -> bool {
        let Some(lp) = as_loop(stmt) else { return false };
        let mut body = part.to_vec();
        // Stand-ins for the stores or the loads of what is passed.
        let index = || farro_ir::high::Expr::from(lp.index);
        for &var in &self.passed {
            match self.is_serial_first {
                true => body.insert(0, StmtKind::Assign(var, index().cast(Op::Convert, var.ty)).at(stmt.span)),
                false => body.push(StmtKind::Assign(var, var.into()).at(stmt.span)),
            }
        }
        let lp = Loop { body, ..lp.clone() };
        let alone = [StmtKind::Loop(lp.clone()).at(stmt.span)];
        let verdict = parallel::analyze_hopefully(&Region::of(&alone, objects), &lp, &Unconstrained);
        verdict.is_ok_and(|it| it.lockstep.is_none() && it.doubtful.is_empty())
    }

    fn write(self, mut first: Loop, writer: &mut Writer) {
        let (count, mut second) =
            (writer.fix(first.count.clone()), Loop { body: first.body.split_off(self.at), ..first.clone() });
        let longest = writer.fix(count.clone().binary(Op::Min, STRIP).binary(Op::Max, 0));
        let arrays = self.passed.iter().map(|_| writer.proc.new_local(None)).collect_vec();
        let size = |var: &Var| var.ty.bytes().max(4);
        for (var, &object) in self.passed.iter().zip(&arrays) {
            writer.push(StmtKind::Reserve { object, bytes: longest.clone() * size(var) });
        }
        if self.is_serial_first {
            first.kind = LoopKind::Generated
        } else {
            second.kind = LoopKind::Generated
        }
        writer.repeat(divide_up(count.clone(), STRIP.into()), |writer, strip| {
            let start = writer.fix(strip * STRIP);
            let length = writer.fix((count - start.clone()).binary(Op::Min, STRIP));
            [&mut first, &mut second].into_iter().for_each(|part| restrict(part, &start, length.clone()));
            for (var, &array) in self.passed.iter().zip(&arrays) {
                let (element, own) =
                    (Ref::start(array).at(first.index.into(), size(var).into()), writer.proc.var_like(*var));
                walk_mut(&mut second.body, &mut |stmt| stmt.rename_vars(&mut |it| if it == *var { own } else { it }));
                first.body.push(store_value(element.clone(), (*var).into()).at(writer.span));
                second.body.insert(0, StmtKind::Assign(own, load_value(element, var.ty)).at(writer.span));
            }
            writer.push(StmtKind::Loop(first));
            let second = writer.proc.duplicate(&[StmtKind::Loop(second).at(writer.span)]);
            writer.block.extend(second);
        });
        arrays.into_iter().rev().for_each(|array| writer.push(StmtKind::Release(array)));
    }
}

/// Whether the two parts of the loop that `region` consists of meet in memory only within an iteration.
fn keeps_memory_in_order(region: &Region, parts: [&Region; 2]) -> bool {
    let of = |part: &Region| {
        region.accesses.iter().filter(|it| part.effects.may_touch(it.object, region.objects)).collect_vec()
    };
    let may_be_written = |part: &Region, it: &&Access| !it.writes || part.effects.may_write(it.object, region.objects);
    let [first, second] = parts.map(|part| of(part).into_iter().filter(|it| may_be_written(part, it)).collect_vec());
    let is_fine = |meeting| meeting == Meeting::Never || meeting == Meeting::Apart(0.into());
    let mut pairs = first.iter().cartesian_product(&second).filter(|(a, b)| region.may_conflict(a, b));
    pairs.all(|(a, b)| is_fine(region.meeting(a, LOOP, b, LOOP)))
}
