//! Runs a loop that may end early in waves of iterations, each on the guess that none of them ends it.
//!
//! A wave is an ordinary parallel loop that only notes an exit. It stores into copies, which are committed if the guess
//! was right. Otherwise the variables roll back, and the loop as written takes over from the start of the wave. The
//! first iterations run as written too, and a wave is a fraction of those done, so a wrong guess wastes little.

use super::call_runtime;
use crate::loops::privatize::redirect;
use crate::loops::{Writer, as_loop, restrict};
use crate::normalize::tree::{any_stmt, edit_body, is_call, rewrite_upwards, size};
use crate::{Context, HighAnalysis, HighFacts, Pass, Settings};
use farro_abi::threads::{float_flags, is_readable, restore_float_flags};
use farro_analysis::bounds::Interval;
use farro_analysis::condition::Condition;
use farro_analysis::cost::Pricer;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, LOOP, Unconstrained};
use farro_analysis::region::{Place, Region};
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Block, Expr, Label, Loop, LoopKind, Proc, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, ObjectId, Op, Scalar};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

pub const PASS: Pass<Proc> =
    Pass { name: "speculate", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &["contract"], run };

/// The cycles that an iteration must take, and take more for each array that it stores into.
const LIGHTEST_ITERATION: f64 = 8.0;
const COPYING_COST: f64 = 12.0;
/// The least work of a wave, in parallel regions' worth.
const LEAST_WAVE: f64 = 8.0;
/// A wave holds this fraction of the iterations before it, up to a limit that keeps its copies small.
const WAVE_DIVISOR: i64 = 8;
const LONGEST_WAVE: i64 = 1 << 20;
/// An inner loop that goes on for longer may have been given data that the program never meant for it.
const MOST_TURNS: i64 = 1 << 22;
/// The largest loop that is copied, as `size` measures it.
const LARGEST: usize = 2000;

const REASON: &str = "it runs ahead in waves, and one that passes the exit is rolled back";

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let remarks = context.remarks.len();
    if context.settings.threads && !context.settings.float_traps {
        edit_body(proc, |proc, body| search(body, &IrregularLabels::of(body), proc, context));
    }
    context.remarks.len() > remarks
}

fn leaves(stmt: &Stmt) -> bool {
    let alone = std::slice::from_ref(stmt);
    as_loop(stmt).is_some_and(|lp| lp.count.as_int().is_none_or(|count| count > 256))
        && (!escaping_labels(alone).is_empty() || any_stmt(alone, &|inner| matches!(inner.kind, StmtKind::Return(_))))
}

fn search(block: &mut Block, irregular: &IrregularLabels, proc: &mut Proc, context: &mut Context) {
    for mut stmt in std::mem::take(block) {
        let alone = std::slice::from_ref(&stmt);
        let lp = as_loop(&stmt).filter(|_| any_stmt(alone, &leaves) && !irregular.any_in(alone));
        if let Some(lp) = lp.filter(|lp| leaves(&stmt) && size(&lp.body) <= LARGEST && !any_stmt(alone, &is_call))
            && !context.settings.plan.rules_out(stmt.span, &[Verdict::Threaded])
            && let Some(wave) = Wave::of(lp, &stmt, proc, context.settings)
        {
            context.remarks.push(Remark::new(stmt.span, Verdict::Threaded, REASON));
            let mut writer = Writer::new(proc, stmt.span);
            wave.run(lp.clone(), &mut writer);
            block.extend(writer.block);
            continue;
        }
        // A parallel loop has a better use for the threads.
        if lp.is_none_or(|lp| {
            parallel::analyze_for_threads(&Region::of(alone, &proc.objects), lp, &Unconstrained).is_err()
        }) {
            stmt.blocks_mut().into_iter().for_each(|inner| search(inner, irregular, proc, context));
        }
        block.push(stmt);
    }
}

struct Wave {
    /// Runs `length` iterations after the first `done`, and sets `missed` where the original would leave.
    stmt: Stmt,
    done: Var,
    length: Var,
    missed: Var,
    shortest: i64,
    /// The part of each array that it touches, and what it writes there. They hold under `condition`.
    extents: Vec<(ObjectId, Interval, Option<Elements>)>,
    condition: Condition,
    assigned: Vec<Var>,
}

/// One element for each iteration. The gaps between them may belong to another array.
struct Elements {
    stride: Expr,
    bytes: Expr,
}

impl Elements {
    fn of(place: &Place, index: Var, region: &Region) -> Option<Elements> {
        let (step, _) = place.address.linear_in(index)?;
        (region.is_known_at_entry(&step) && region.is_known_at_entry(&place.bytes))
            .then(|| Elements { stride: step.to_expr().unary(Op::Abs), bytes: place.bytes.to_expr() })
    }

    fn copy(&self, count: Expr, to: Ref, from: Ref, writer: &mut Writer) {
        let Elements { stride, bytes } = self;
        let all = StmtKind::Copy { to: to.clone(), from: from.clone(), bytes: count.clone() * bytes.clone() };
        let each = writer.nested(|writer| {
            writer.repeat(count, |writer, at| {
                let [to, from] = [to, from].map(|first| first.at(at.clone(), stride.clone()));
                writer.push(StmtKind::Copy { to, from, bytes: bytes.clone() });
            });
        });
        writer.branch(stride.clone().compare(Cond::Eq, bytes.clone()), vec![all.at(writer.span)], each);
    }
}

impl Wave {
    fn of(lp: &Loop, stmt: &Stmt, proc: &mut Proc, settings: &Settings) -> Option<Wave> {
        let costs = &settings.machine.costs;
        let price = Pricer::scalar(costs).block(&lp.body, lp.index, &|_| None);
        (price >= LIGHTEST_ITERATION).then_some(())?;
        let ([done, length], missed) =
            ([(); 2].map(|()| proc.temp(Scalar::I64)), proc.new_var("a note of the exit", Scalar::I32));
        let mut stmt = proc.duplicate(std::slice::from_ref(stmt)).remove(0);
        let StmtKind::Loop(wave) = &mut stmt.kind else { return None };
        let next = proc.new_label();
        restrict(wave, &done.into(), length.into());
        let stores = sure_stores(&wave.body);
        disarm(&mut wave.body, missed, next, proc);
        wave.body.push(StmtKind::Label(next).at(stmt.span));

        let region = Region::of(std::slice::from_ref(&stmt), &proc.objects);
        let verdict = parallel::analyze(&region, as_loop(&stmt)?, &Unconstrained).ok()?;
        let regroups = verdict.reductions.iter().any(|reduction| reduction.var.ty.is_float());
        let counts = region.scopes.iter().filter_map(|scope| scope.counted()).flat_map(|(_, count)| count.atoms());
        let is_loaded = |formula: &Expr| formula.any(|node| matches!(node, Expr::Load(..)));
        if verdict.lockstep.is_some()
            || regroups && settings.strict_arithmetic
            || counts.filter_map(|atom| region.unknown(atom)).any(|it| it.formula.as_ref().is_none_or(is_loaded))
        {
            return None;
        }
        let (mut extents, mut condition) = (Vec::new(), Condition::default());
        for object in region.accesses.iter().map(|access| access.object).unique() {
            let writes = region.effects.writes.contains(&object);
            let own = region.accesses.iter().filter(|it| it.object == object).map(|it| Some((it, it.place.as_ref()?)));
            let places = if writes { region.movable_places(object)? } else { own.collect::<Option<_>>()? };
            let own_elements = || {
                let mut loops_and_places = places.iter().map(|(access, place)| (region.loop_of(access.scope), place));
                let (scope, place) = loops_and_places.all_equal_value().ok()?;
                (scope == LOOP && stores.contains(&object) && !region.is_temporary(object)).then_some(())?;
                Elements::of(place, as_loop(&stmt)?.index, &region)
            };
            let written = if writes { Some(own_elements()?) } else { None };
            extents.push((object, region.extent(places.into_iter(), &mut condition)?, written));
        }
        let copies = extents.iter().filter(|(.., written)| written.is_some()).count();
        let assigned =
            region.assigned.keys().copied().filter(|&var| region.scope_of(var).is_none() && var != missed).collect();
        let shortest = (LEAST_WAVE * costs.parallel_region / price).max(16.0) as i64;
        let pays = price >= LIGHTEST_ITERATION + COPYING_COST * copies as f64
            && lp.count.as_int().is_none_or(|it| it > 4 * shortest);
        pays.then_some(Wave { stmt, done, length, missed, shortest, extents, condition, assigned })
    }

    fn run(self, mut lp: Loop, writer: &mut Writer) {
        let (done, count) = (self.done, writer.fix(lp.count.clone()));
        let (finished, rolled_back) = (writer.proc.new_label(), writer.proc.new_label());
        writer.assign(done, 0.into());
        let end = writer.variable(count.clone().binary(Op::Min, self.shortest));
        restrict(&mut lp, &done.into(), Expr::from(end) - done);
        lp.kind = LoopKind::Generated;
        let twice = writer.nested(|writer| {
            writer.push(StmtKind::Loop(lp));
            writer
                .when(Expr::from(end).compare(Cond::Eq, count.clone()), |writer| writer.push(StmtKind::Goto(finished)));
            writer.assign(done, end.into());
            writer.assign(end, count.clone());
            let waves = writer.nested(|writer| self.attempt(count, rolled_back, writer));
            writer.push(StmtKind::Repeat(waves));
            writer.push(StmtKind::Label(rolled_back));
        });
        writer.push(StmtKind::Repeat(twice));
        writer.push(StmtKind::Label(finished));
        walk_mut(&mut writer.block, &mut |stmt| {
            if matches!(stmt.kind, StmtKind::Repeat(_)) && stmt.span == writer.span {
                stmt.span = Default::default();
            }
        });
    }

    /// Appends one wave, which goes to `give_up` if it fails or there is none left.
    fn attempt(mut self, count: Expr, give_up: Label, writer: &mut Writer) {
        let length =
            (Expr::from(self.done) / WAVE_DIVISOR).binary(Op::Min, LONGEST_WAVE).binary(Op::Max, self.shortest);
        writer.assign(self.length, length.binary(Op::Min, count - self.done));
        let unless =
            |writer: &mut Writer, holds: Expr| writer.when(!holds, |writer| writer.push(StmtKind::Goto(give_up)));
        unless(writer, Expr::from(self.length).compare(Cond::Gt, 1) & self.condition.to_expr());
        let mut stored = Vec::new();
        for (object, extent, written) in &self.extents {
            let [start, bytes] =
                [extent.least.clone(), &extent.most - &extent.least + 1].map(|it| writer.fix(it.to_expr()));
            let is_there = call_runtime(writer, is_readable::ENTRY, vec![start.clone(), bytes.clone()]);
            unless(writer, is_there.compare(Cond::Ne, Expr::int(Scalar::I32, 0)));
            stored
                .extend(written.as_ref().map(|it| (Ref::new(*object, start), writer.proc.new_local(None), bytes, it)));
        }
        for (original, copy, bytes, _) in &stored {
            writer.push(StmtKind::Reserve { object: *copy, bytes: bytes.clone() });
            writer.push(StmtKind::Copy { to: Ref::start(*copy), from: original.clone(), bytes: bytes.clone() });
            redirect(self.stmt.blocks_mut()[0], original.object, &original.base, *copy, writer.proc);
        }
        let saved = self.assigned.iter().map(|&var| (var, writer.fix(var.into()))).collect_vec();
        let flags = call_runtime(writer, float_flags::ENTRY, Vec::new());
        writer.assign(self.missed, Expr::int(Scalar::I32, 0));
        writer.block.push(self.stmt);
        let is_right = Expr::from(self.missed).compare(Cond::Eq, Expr::int(Scalar::I32, 0));
        for (to, copy, _, elements) in stored.into_iter().rev() {
            writer.when(is_right.clone(), |writer| elements.copy(self.length.into(), to, Ref::start(copy), writer));
            writer.push(StmtKind::Release(copy));
        }
        writer.when(!is_right, |writer| {
            saved.into_iter().for_each(|(var, value)| writer.assign(var, value));
            call_runtime(writer, restore_float_flags::ENTRY, vec![flags]);
            writer.push(StmtKind::Goto(give_up));
        });
        writer.assign(self.done, Expr::from(self.done) + self.length);
    }
}

/// The arrays that each iteration stores into unless it ends the loop.
fn sure_stores(body: &[Stmt]) -> Vec<ObjectId> {
    let exits = escaping_labels(body);
    let goes_on = |stmt: &&Stmt| escaping_labels(std::slice::from_ref(*stmt)).iter().all(|label| exits.contains(label));
    let stored = |stmt: &Stmt| if let StmtKind::Store(to, _) = &stmt.kind { Some(to.object) } else { None };
    body.iter().take_while(goes_on).filter_map(stored).collect()
}

/// Makes `body` set `missed` and go to `next` wherever it would leave its loop, trap, or perhaps never end.
fn disarm(body: &mut Block, missed: Var, next: Label, proc: &mut Proc) {
    let exits = escaping_labels(body);
    let is_exit = |stmt: &Stmt| match stmt.kind {
        StmtKind::Goto(label) => exits.contains(&label),
        _ => matches!(stmt.kind, StmtKind::Return(_)),
    };
    let miss = |writer: &mut Writer| {
        writer.assign(missed, Expr::from(missed) | Expr::int(Scalar::I32, 1));
        writer.push(StmtKind::Goto(next));
    };
    rewrite_upwards(body, &mut |mut stmt, out| {
        if is_exit(&stmt) {
            // What leads straight to the exit is left to the loop as written.
            let matters =
                |stmt: &Stmt| !matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::Store(..) | StmtKind::If { .. });
            while out.pop_if(|last| !any_stmt(std::slice::from_ref(last), &matters)).is_some() {}
        }
        let mut writer = Writer::new(proc, stmt.span);
        for expr in stmt.exprs() {
            expr.walk(&mut |node| match node {
                Expr::Op(Op::Div | Op::Rem, ty, args) if ty.is_int() => {
                    writer.when((args[1].clone() + Expr::int(*ty, 1)).compare(Cond::Ule, Expr::int(*ty, 1)), miss);
                }
                _ => {}
            });
        }
        if let StmtKind::Repeat(inner) = &mut stmt.kind {
            let turns = writer.variable(0.into());
            let limit = writer.nested(|writer| {
                writer.assign(turns, Expr::from(turns) + 1);
                writer.when(Expr::from(turns).compare(Cond::Gt, MOST_TURNS), miss);
            });
            inner.splice(..0, limit);
        }
        if is_exit(&stmt) {
            miss(&mut writer)
        } else {
            writer.block.push(stmt)
        }
        out.extend(writer.block);
    });
}
