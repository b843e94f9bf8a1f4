//! Finds the smallest change that would free each blocked loop.
//!
//! Each remedy is tried on a copy of the loop, and the analysis runs again, until nothing blocks the loop or a
//! dependence turns out to be real. So the advice lists all that is needed, and offers no directive that cannot help.

use crate::outline::name_of;
use crate::profile::handover;
use farro_analysis::dependence::Meeting;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, LOOP, Obstacle, Surroundings, is_worth_inspecting, moves_on};
use farro_analysis::readers::may_read_outside;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Assertion, Callee, Expr, Loop, LoopKind, Module, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Effect, ObjectId, Op, Storage};
use farro_passes::Settings;
use farro_passes::loops::{as_loop, has_inner_loop, reads};
use farro_passes::normalize::tree::{any_stmt, rewrite_upwards, zero};
use farro_source::outline::Handover;
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

const MOST_REMEDIES: usize = 6;

/// Where the procedures start, which inlining hides.
pub struct Adviser(Vec<Span>);

impl Adviser {
    /// `module` has not been normalized yet.
    pub fn new(module: &Module) -> Adviser {
        Adviser(module.procs.iter().map(|proc| proc.span).sorted().collect())
    }

    /// `module` is in normal form.
    pub fn advise(&self, module: &Module, settings: &Settings) -> Vec<Remark> {
        let advise = |proc: &Proc| {
            let (irregular, mut remarks) = (IrregularLabels::of(&proc.body), Vec::new());
            walk(&proc.body, &mut |stmt| {
                let mut trial =
                    Trial { adviser: self, proc, settings, irregular: &irregular, stmt, quotes: Vec::new() };
                let reason = match &stmt.kind {
                    StmtKind::Loop(lp) if irregular.any_in(&lp.body) => {
                        Some("write the GO TO statements in it as IF and DO constructs".to_owned())
                    }
                    StmtKind::Loop(lp) if lp.kind.is_reported() => trial.free(lp.clone()),
                    StmtKind::Repeat(_) => Some(
                        "if the number of iterations can be worked out first, write it as a counted DO loop".into(),
                    ),
                    _ => None,
                };
                let remark = reason.map(|reason| Remark::new(stmt.span, Verdict::Serial, reason));
                remarks.extend(remark.map(|it| Remark { quotes: trial.quotes, ..it }));
            });
            remarks
        };
        module.procs.par_iter().flat_map_iter(advise).collect()
    }

    fn share_a_procedure(&self, a: Span, b: Span) -> bool {
        self.0.partition_point(|start| *start <= a) == self.0.partition_point(|start| *start <= b)
    }
}

enum Step {
    /// The copy now has this change.
    Tried(String),
    /// A change that only the user can make. More may be needed after it.
    Last(String),
    /// Iterations need each other's results, for this reason.
    Real(String),
}

struct Trial<'a> {
    adviser: &'a Adviser,
    proc: &'a Proc,
    settings: &'a Settings,
    irregular: &'a IrregularLabels,
    stmt: &'a Stmt,
    quotes: Vec<Span>,
}

impl Surroundings for Trial<'_> {
    fn reads_variable(&self, _: Var) -> bool {
        false
    }

    fn may_read_object(&self, object: ObjectId) -> bool {
        as_loop(self.stmt).is_none_or(|lp| may_read_outside(self.proc, lp.index, object, self.irregular))
    }

    fn allows_regrouping(&self) -> bool {
        !self.settings.strict_arithmetic
    }
}

impl Trial<'_> {
    fn free(&mut self, mut lp: Loop) -> Option<String> {
        let mut remedies = Vec::new();
        for _ in 0..MOST_REMEDIES {
            let region = Region::of(&[StmtKind::Loop(lp.clone()).at(self.stmt.span)], &self.proc.objects);
            let Err(obstacle) = parallel::analyze(&region, &lp, self) else { break };
            match self.remove(obstacle, &region, &mut lp) {
                Step::Tried(remedy) => remedies.push(remedy),
                Step::Last(remedy) => {
                    remedies.push(remedy);
                    break;
                }
                Step::Real(why) if has_inner_loop(&lp) => {
                    return Some(format!("no directive can help, since {why}; look to the loops inside it"));
                }
                Step::Real(why) => return Some(format!("no directive can help, since {why}")),
            }
        }
        (!remedies.is_empty()).then(|| remedies.iter().unique().join("; and "))
    }

    /// The placeholder for `span`, without its braces.
    fn quote(&mut self, span: Span) -> usize {
        self.quotes.iter().position(|known| *known == span).unwrap_or_else(|| {
            self.quotes.push(span);
            self.quotes.len() - 1
        })
    }

    fn remove(&mut self, obstacle: Obstacle, region: &Region, lp: &mut Loop) -> Step {
        match obstacle {
            Obstacle::Exit(at) => Step::Last(format!(
                "find where it ends in a loop of its own, or set a flag on {{@{}}} and test it after the loop",
                self.quote(at)
            )),
            Obstacle::Ordered(at) => self.reorder(at, lp),
            Obstacle::Variable(var) => self.uncarry(var, region, lp),
            Obstacle::Rounding(_) => Step::Last("compile it without -ffp-model=strict".to_owned()),
            Obstacle::TooLarge => Step::Last("split it into shorter loops".to_owned()),
            Obstacle::Memory { write, other, object } => {
                let mut writes =
                    region.accesses.iter().filter(|it| it.span == write && it.object == object && it.writes);
                let others = region.accesses.iter().filter(|it| it.span == other);
                let other =
                    others.filter(|it| region.objects.may_overlap(it.object, object)).min_by_key(|it| it.writes);
                match writes.next().zip(other) {
                    Some((write, other)) => self.separate(write, other, region, lp),
                    None => Step::Last("simplify its subscripts".to_owned()),
                }
            }
        }
    }

    fn reorder(&mut self, at: Span, lp: &mut Loop) -> Step {
        let (line, mut remedy) = (format!("{{@{}}}", self.quote(at)), None);
        walk_mut(&mut lp.body, &mut |stmt| {
            if let StmtKind::Call(call) = &mut stmt.kind
                && stmt.span == at
                && call.effect >= Effect::Ordered
            {
                let symbol = if let Callee::Direct(symbol) = &call.callee { symbol.as_str() } else { "" };
                remedy = Some(match handover(call) {
                    Some(Handover::Io) => {
                        format!("move the input or output on {line} out of the loop, through an array")
                    }
                    Some(Handover::Procedure) if symbol.is_empty() => format!("call a known procedure on {line}"),
                    Some(Handover::Procedure) if call.effect == Effect::Anything => {
                        let name = symbol.rsplit("_MOD_").next().unwrap_or(symbol).trim_end_matches('_');
                        format!("if {name} changes nothing but its arguments, add `!$farro pure({name})`")
                    }
                    _ if symbol.contains("random") => format!("draw the random numbers of {line} into an array first"),
                    _ if call.effect == Effect::Exits => format!("set a flag on {line}, and stop after the loop"),
                    Some(Handover::Procedure) => {
                        format!("take input, output, clocks and random numbers out of what {line} calls")
                    }
                    _ => format!("move {line} out of the loop"),
                });
                call.effect = Effect::WritesArguments;
            }
        });
        rewrite_upwards(&mut lp.body, &mut |stmt, out| {
            let is_runtime = matches!(&stmt.kind, StmtKind::Call(call) if handover(call) != Some(Handover::Procedure));
            if !(stmt.span == at && (is_runtime || stmt.kind == StmtKind::Unreachable)) {
                out.push(stmt);
            }
        });
        remedy.map_or(Step::Last(format!("use no VOLATILE variable on {line}")), Step::Tried)
    }

    fn uncarry(&mut self, var: Var, region: &Region, lp: &mut Loop) -> Step {
        let (set, read) = (self.quote(region.assigned[&var]), self.quote(region.exposed[&var]));
        let name = Some(self.proc.var_name(var)).filter(|name| !name.is_empty()).unwrap_or("the value");
        let mut values = Vec::new();
        walk(&lp.body, &mut |stmt| match &stmt.kind {
            StmtKind::Assign(assigned, value) if *assigned == var => values.push(value),
            _ => {}
        });
        let steps = |value: &&Expr| matches!(value, Expr::Op(Op::Add | Op::Sub, ty, args) if ty.is_int() && args.contains(&var.into()));
        let scrambles = |value: &&Expr| {
            value.any(|node| matches!(node, Expr::Op(Op::Rem | Op::Xor, ty, _) if ty.is_int()))
                && !value.any(|node| matches!(node, Expr::Load(..)))
        };
        let is_always_set = lp.body.iter().any(|stmt| stmt.assigned().contains(&var));
        if !feeds_itself(var, &lp.body) && !is_always_set {
            lp.body.insert(0, zero(var, self.stmt.span));
            Step::Tried(format!(
                "if {{@{read}}} never needs {name} from an earlier iteration, set it at the top of the loop"
            ))
        } else if !values.is_empty() && values.iter().all(steps) {
            Step::Last(format!("first work out, in a loop of its own, the value of {name} for each iteration"))
        } else if !has_inner_loop(lp) && values.iter().any(scrambles) {
            Step::Last(format!("if {name} is a random generator's state, seed it from the index in each iteration"))
        } else {
            Step::Real(format!("{{@{read}}} needs {name} as {{@{set}}} set it in the iteration before"))
        }
    }

    /// What the loop's own procedure calls the array that `access` touches, as far as that can be told.
    fn array(&mut self, access: &Access) -> String {
        match name_of(access.object, &self.proc.objects) {
            Some(name) if !self.adviser.share_a_procedure(access.span, self.stmt.span) => name.to_owned(),
            _ => format!("{{#{}}}", self.quote(access.span)),
        }
    }

    fn separate(&mut self, write: &Access, other: &Access, region: &Region, lp: &mut Loop) -> Step {
        let (object, written, read) = (write.object, self.quote(write.span), self.quote(other.span));
        let name = self.array(write);
        let is_statement = lp.kind == LoopKind::Array;
        let mut assert = |assertion: Assertion, remedy: String| match lp.assertions.contains(&assertion) {
            _ if is_statement => Step::Last(format!("write it as a DO loop; and {remedy}")),
            true => Step::Last(format!("give each iteration its own part of {name}")),
            false => {
                lp.assertions.push(assertion);
                Step::Tried(remedy)
            }
        };
        if other.object != object {
            let second = self.array(other);
            let remedy = format!("if {name} and {second} never overlap, add `!$farro no_overlap({name}, {second})`");
            return assert(Assertion::Apart(object, other.object), remedy);
        }
        let distance = match region.meeting(write, LOOP, other, LOOP) {
            Meeting::Apart(distance) if !other.writes => distance.as_constant().unwrap_or(0),
            _ => 0,
        };
        let mut accesses = region.accesses.iter().filter(|access| access.object == object);
        let index = region.scopes[LOOP].counted().map(|(index, _)| index);
        let stays = !moves_on(region, object)
            || write.place.as_ref().zip(index).is_some_and(|(place, index)| region.ignores(&place.address, index));
        let is_hidden =
            write.place.is_none() && any_stmt(&lp.body, &|it| it.exprs().iter().any(|it| reads(it, lp.index)));
        if distance < 0 {
            Step::Last(format!("copy {name} before the loop, and let {{{read}}} on {{@{read}}} read the copy"))
        } else if distance > 0 {
            let when = if distance == 1 { "one iteration".to_owned() } else { format!("{distance} iterations") };
            Step::Real(format!("{{{read}}} reads what {{{written}}} wrote {when} earlier"))
        } else if stays && accesses.next().is_some_and(|first| first.writes) {
            let is_saved = matches!(region.objects[region.objects.root(object)].storage, Storage::Static { .. });
            let is_hidden = is_saved && !self.adviser.share_a_procedure(write.span, self.stmt.span);
            let or = if is_hidden { ", or make it a local variable of the procedure that uses it" } else { "" };
            let condition = format!("if each iteration sets what it reads of {name}, and nothing reads it afterwards");
            assert(Assertion::Private(object), format!("{condition}, add `!$farro private({name})`{or}"))
        } else if !stays && (is_hidden || is_worth_inspecting(region, object)) {
            let condition = format!("if no iteration touches an element of {name} that another writes");
            assert(Assertion::Independent, format!("{condition}, add `!$farro independent`"))
        } else {
            Step::Real(format!("each iteration works on what earlier ones left in {name}"))
        }
    }
}

/// Whether the new value of `var` may come from its old one.
fn feeds_itself(var: Var, body: &[Stmt]) -> bool {
    let (mut fed, mut found) = (FxHashSet::from_iter([var]), false);
    walk(body, &mut |stmt| {
        let is_fed = |node: &Expr| matches!(node, Expr::Var(used) if fed.contains(used));
        if !stmt.assigned().is_empty() && stmt.exprs().iter().any(|expr| expr.any(is_fed)) {
            found |= stmt.assigned().contains(&var);
            fed.extend(stmt.assigned());
        }
    });
    found
}
