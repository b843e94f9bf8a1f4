//! The procedures that are already normalized, with what their callers need to know of them.

use super::by_value::{ByValue, take_by_value};
use super::counterparts::Counterparts;
use super::inline::{Profile, inline_into_itself};
use super::tree::{always_orders, any_stmt, rewrite_upwards};
use farro_analysis::call_graph::{Usage, matches_signature};
use farro_analysis::digest;
use farro_analysis::summary::{Interner, Summary};
use farro_ir::high::{Call, Callee, Digest, Expr, Proc, Stmt, StmtKind, stops, walk_mut};
use farro_ir::{Effect, Symbol};
use farro_targets::Costs;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

pub struct Finished {
    pub proc: Proc,
    pub(super) usage: Usage,
    pub(super) by_value: Vec<ByValue>,
    pub(super) profile: Profile,
    summary: Summary,
    never_returns: bool,
    /// Made when the first call stays a call.
    digest: OnceLock<Option<Digest>>,
}

impl Finished {
    /// If all callers are known, scalar arguments that `proc` only reads are passed by value from here on. `tidy`
    /// is for a procedure whose calls of itself have changed.
    pub fn new(mut proc: Proc, usage: Usage, mut tidy: impl FnMut(&mut Proc)) -> Finished {
        let take = |proc: &mut Proc| if usage.callers_known { take_by_value(proc) } else { Vec::new() };
        let mut by_value = take(&mut proc);
        if summarize_recursion(&mut proc) {
            tidy(&mut proc);
            // An argument may have been handed on in the place of one that is now a value.
            by_value.extend(take(&mut proc));
            tidy(&mut proc);
            if inline_into_itself(&mut proc) {
                tidy(&mut proc);
            }
        }
        Finished {
            usage,
            by_value,
            profile: Profile::of(&proc),
            summary: Summary::of(&proc),
            never_returns: stops(&proc.body) && !any_stmt(&proc.body, &|stmt| matches!(stmt.kind, StmtKind::Return(_))),
            digest: OnceLock::new(),
            proc,
        }
    }

    fn digest(&self, costs: &Costs) -> Option<&Digest> {
        let make = || {
            let (body, own) = (&self.proc.body, Callee::Direct(self.proc.name.clone()));
            let stays_on_its_thread = any_stmt(
                body,
                &|stmt| matches!(&stmt.kind, StmtKind::Call(call) if call.callee != own && !call.may_wait()),
            );
            (!stays_on_its_thread).then(|| {
                let digest = digest::of(&self.proc, self.summary.reaches(), costs);
                let waits = self.summary.effect() >= Effect::Ordered && always_orders(body);
                Digest { work: if waits { 0.into() } else { digest.work }, ..digest }
            })
        };
        self.digest.get_or_init(make).as_ref()
    }
}

/// Records in each call of `proc` by itself what it does. Returns whether there is any.
fn summarize_recursion(proc: &mut Proc) -> bool {
    let own = Callee::Direct(proc.name.clone());
    if !any_stmt(&proc.body, &|stmt| matches!(&stmt.kind, StmtKind::Call(call) if call.callee == own)) {
        return false;
    }
    let (summary, callee) = (Summary::of(proc), Proc { body: Vec::new(), ..proc.clone() });
    let mut interner = Interner::new(&mut proc.objects);
    walk_mut(&mut proc.body, &mut |stmt| match &mut stmt.kind {
        StmtKind::Call(call) if call.callee == own && matches_signature(call, &callee) => {
            summary.apply(&callee, call, &mut interner)
        }
        _ => {}
    });
    true
}

pub type Callees = FxHashMap<Symbol, Finished>;

pub(super) fn named<'a>(callees: &'a Callees, call: &Call) -> Option<&'a Finished> {
    if let Callee::Direct(symbol) = &call.callee { callees.get(symbol) } else { None }
}

/// The callee of `call`, if the two agree on their signature.
pub(super) fn callee_of<'a>(callees: &'a Callees, call: &Call) -> Option<&'a Finished> {
    named(callees, call).filter(|callee| matches_signature(call, &callee.proc))
}

/// Records in each call what its callee is known to do.
pub fn apply_summaries(proc: &mut Proc, callees: &Callees, costs: &Costs) {
    let mut interner = Interner::new(&mut proc.objects);
    walk_mut(&mut proc.body, &mut |stmt| {
        if let StmtKind::Call(call) = &mut stmt.kind
            && let Some(callee) = callee_of(callees, call)
        {
            let takes_reaches = call.effect == Effect::Anything;
            callee.summary.apply(&callee.proc, call, &mut interner);
            if (takes_reaches || callee.summary.reaches().is_empty()) && call.digest.is_none() {
                call.digest = callee.digest(costs).and_then(|it| instantiate(it, &callee.proc, call, &mut interner));
            }
        }
    });
    let never_returns = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call(call) if callee_of(callees, call).is_some_and(|callee| callee.never_returns));
    if any_stmt(&proc.body, &never_returns) {
        rewrite_upwards(&mut proc.body, &mut |stmt, out| {
            let end = never_returns(&stmt).then(|| StmtKind::Unreachable.at(stmt.span));
            out.extend(std::iter::once(stmt).chain(end));
        });
    }
}

/// `digest`, which is in terms of `callee`, in those of the caller.
fn instantiate(digest: &Digest, callee: &Proc, call: &Call, caller: &mut Interner) -> Option<Box<Digest>> {
    let holder = Call {
        digest: Some(Box::new(digest.clone())),
        ..Call::new(call.callee.clone(), Vec::new(), Vec::new(), call.effect)
    };
    let mut holder = StmtKind::Call(holder).at(callee.span);
    let mut counterparts = Counterparts::new(caller, &callee.objects, &call.args);
    holder.rename_objects(&mut |id| counterparts.of(id));
    let mut loads_from_null = false;
    for expr in holder.exprs_mut() {
        expr.walk_mut(&mut |node| match node {
            Expr::Var(var) => {
                let position =
                    callee.params.iter().position(|param| param == var).expect("a digest reads only parameters");
                *node = call.args[position].value.clone();
            }
            Expr::Load(_, place) => loads_from_null |= place.base.as_const().is_some(),
            _ => {}
        });
    }
    let StmtKind::Call(holder) = holder.kind else { unreachable!("it was built as a call") };
    holder.digest.filter(|_| !loads_from_null)
}
