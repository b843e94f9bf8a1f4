//! Applies what directives assert about calls, and under `-fcheck=assertions` makes the program test them instead.

use super::call_runtime;
use super::slice::for_each_place;
use crate::loops::{Writer, rewrite_all_loops};
use crate::normalize::tree::{any_stmt, rewrite_upwards};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::program::runtime_error;
use farro_abi::threads::{RULE_APART, RULE_ORDER, RULE_PRIVATE, check_begin, check_end, check_sum, check_touch};
use farro_analysis::effects::Effects;
use farro_analysis::parallel::{LOOP, moves_on};
use farro_analysis::region::Region;
use farro_ir::high::{Assertion, Block, Call, Callee, Expr, Loop, Proc, Ref, Stmt, StmtKind, Way, walk, walk_mut};
use farro_ir::{Cond, Effect, ObjectId, Scalar};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

pub const PASS: Pass<Proc> =
    Pass { name: "assertions", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    if !any_stmt(&proc.body, &|stmt| matches!(&stmt.kind, StmtKind::Loop(lp) if !lp.assertions.is_empty())) {
        return false;
    }
    rewrite_all_loops(proc, |mut lp, writer| {
        let place =
            lp.assertions.iter().find_map(|it| if let Assertion::Checked(place) = it { Some(place) } else { None });
        if let Some(place) = place.cloned() {
            context.remarks.push(Remark::new(writer.span, Verdict::Serial, "its assertions are being checked"));
            return check(lp, &place, writer);
        }
        walk_mut(&mut lp.body, &mut |stmt| match &mut stmt.kind {
            StmtKind::Call(call) if is_asserted_pure(call, &lp.assertions) => purify(call),
            _ => {}
        });
        writer.push(StmtKind::Loop(lp));
    });
    true
}

pub fn are_checked(proc: &Proc) -> bool {
    let is_checked = |assertion: &Assertion| matches!(assertion, Assertion::Checked(_));
    any_stmt(&proc.body, &|stmt| matches!(&stmt.kind, StmtKind::Loop(lp) if lp.assertions.iter().any(is_checked)))
}

fn is_asserted_pure(call: &Call, assertions: &[Assertion]) -> bool {
    assertions.iter().any(|assertion| match assertion {
        Assertion::Pure(symbol) => matches!(&call.callee, Callee::Direct(own) if own == symbol),
        // It must mean code that is out of sight too.
        Assertion::Independent => call.effect == Effect::Anything,
        _ => false,
    })
}

fn purify(call: &mut Call) {
    call.effect = call.effect.min(Effect::WritesArguments);
    call.reaches.iter_mut().for_each(|reach| reach.writable = false);
    call.digest.iter_mut().for_each(|digest| digest.sections.retain(|section| matches!(section.way, Way::Arg(_))));
}

/// One thing that the runtime follows through a loop.
struct Rule {
    kind: i32,
    /// For `RULE_APART`, the two sides.
    objects: Vec<ObjectId>,
    /// Whether a dependence that runs forward through the body is allowed.
    allows_forward: bool,
    complaint: String,
}

fn rules(lp: &Loop, writer: &Writer) -> Vec<Rule> {
    let objects = &writer.proc.objects;
    let region = Region::of(&[StmtKind::Loop(lp.clone()).at(writer.span)], objects);
    let name = |id: ObjectId| &objects[id].name;
    let rule = |kind, objects, complaint| Rule { kind, objects, allows_forward: false, complaint };
    let is_scratch = |id: ObjectId| region.effects.reads.contains(&id) && region.as_scratch(id, LOOP, None).is_some();
    let is_shared = |id: &ObjectId| {
        !region.is_temporary(*id)
            && moves_on(&region, *id)
            && !is_scratch(*id)
            && !lp.assertions.contains(&Assertion::Private(*id))
    };
    let shared = || region.effects.writes.iter().copied().filter(is_shared);
    let of_assertion = |assertion: &Assertion| match *assertion {
        Assertion::Independent | Assertion::Forward => shared()
            .map(|id| {
                let overlapping = objects.keys().filter(|&other| objects.may_overlap(id, other)).collect();
                let complaint = format!("one iteration depends on another through {}", name(id));
                Rule { allows_forward: *assertion == Assertion::Forward, ..rule(RULE_ORDER, overlapping, complaint) }
            })
            .collect(),
        Assertion::Private(id) => {
            vec![rule(RULE_PRIVATE, vec![id], format!("an iteration reads {} where it has not written it", name(id)))]
        }
        Assertion::Apart(a, b) if a != b => {
            vec![rule(RULE_APART, vec![a, b], format!("{} and {} overlap", name(a), name(b)))]
        }
        _ => Vec::new(),
    };
    lp.assertions.iter().flat_map(of_assertion).collect()
}

/// Appends `lp` with tests of its assertions, which end the program with a message about `place`.
fn check(mut lp: Loop, place: &str, writer: &mut Writer) {
    let place = text(place, writer);
    let fail = |writer: &mut Writer, is_broken: Expr, complaint: &str| {
        writer.when(is_broken, |writer| {
            let complaint = text(&format!("an assertion does not hold: {complaint}"), writer);
            call_runtime(writer, runtime_error::ENTRY, vec![place.clone(), complaint]);
            writer.push(StmtKind::Unreachable);
        });
    };
    let flag = |value: i32| Expr::int(Scalar::I32, value.into());
    let rules = rules(&lp, writer).into_iter();
    let rules = rules.map(|rule| (call_runtime(writer, check_begin::ENTRY, vec![flag(rule.kind)]), rule)).collect_vec();
    let sum = |writer: &mut Writer, &(object, bytes): &(ObjectId, i64)| {
        call_runtime(writer, check_sum::ENTRY, vec![Ref::start(object).address(), bytes.into()])
    };
    let kept = left_alone_by_pure_calls(&lp, writer).into_iter().map(|part| (sum(writer, &part), part)).collect_vec();

    let (assertions, mut position) = (std::mem::take(&mut lp.assertions), 0);
    rewrite_upwards(&mut lp.body, &mut |stmt: Stmt, out: &mut Block| {
        let mut writer = Writer::new(writer.proc, stmt.span);
        for_each_place(&stmt, &mut |place, bytes, writes| {
            position += 1;
            for (state, rule) in &rules {
                let Some(side) = rule.objects.iter().position(|&id| id == place.object) else { continue };
                let turn = if rule.kind == RULE_APART { Expr::from(side as i64) } else { lp.index.into() };
                let order = flag(if rule.allows_forward { position } else { 1 });
                let args =
                    vec![state.clone(), turn, order, flag(writes.into()), place.clone().address(), bytes.clone()];
                let is_broken = call_runtime(&mut writer, check_touch::ENTRY, args).compare(Cond::Ne, flag(0));
                fail(&mut writer, is_broken, &rule.complaint);
            }
            for assertion in &assertions {
                if let Assertion::Range { object, least, most } = *assertion
                    && let Some(ty) =
                        bytes.as_int().and_then(Scalar::int_of_bytes).filter(|_| object == place.object && !writes)
                {
                    let value = writer.fix(place.clone().load(ty).convert(Scalar::I64));
                    let complaint =
                        format!("{} holds a value outside {least}..{most}", writer.proc.objects[object].name);
                    fail(
                        &mut writer,
                        value.clone().compare(Cond::Lt, least) | value.compare(Cond::Gt, most),
                        &complaint,
                    );
                }
            }
        });
        out.extend(writer.block);
        out.push(stmt);
    });
    writer.push(StmtKind::Loop(lp));
    for (before, part) in kept {
        let (after, name) = (sum(writer, &part), writer.proc.objects[part.0].name.clone());
        fail(writer, after.compare(Cond::Ne, before), &format!("a procedure that is called pure changes {name}"));
    }
    rules.into_iter().for_each(|(state, _)| _ = call_runtime(writer, check_end::ENTRY, vec![state]));
}

/// The static storage, with its size, that only calls asserted to be pure could change in `lp`.
fn left_alone_by_pure_calls(lp: &Loop, writer: &Writer) -> Vec<(ObjectId, i64)> {
    let (objects, mut reached, mut trusting) = (&writer.proc.objects, Vec::new(), lp.body.clone());
    walk(&lp.body, &mut |stmt| match &stmt.kind {
        StmtKind::Call(call) if is_asserted_pure(call, &lp.assertions) => reached.extend(&call.reaches),
        _ => {}
    });
    walk_mut(&mut trusting, &mut |stmt| match &mut stmt.kind {
        StmtKind::Call(call) if is_asserted_pure(call, &lp.assertions) => purify(call),
        _ => {}
    });
    let effects = Effects::of_block(&trusting, objects);
    let reached = reached
        .into_iter()
        .filter(|reach: &&farro_ir::high::Reach| reach.writable && !effects.may_write(reach.object, objects));
    reached.filter_map(|reach| Some((reach.object, objects.size(reach.object)?))).unique().collect()
}

/// The address of a local copy of `text`, with a zero after it.
fn text(text: &str, writer: &mut Writer) -> Expr {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    let start = Ref::start(writer.proc.new_local(Some(bytes.len() as u64)));
    for (at, word) in (0..).step_by(8).zip(bytes.as_chunks().0) {
        writer.push(StmtKind::Store(start.clone().field(at), i64::from_le_bytes(*word).into()));
    }
    start.address()
}
