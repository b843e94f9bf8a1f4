//! The procedures that are already normalized, with what their callers need to know of them.

use super::by_value::{ByValue, take_by_value};
use super::inline::Profile;
use farro_analysis::call_graph::{Usage, matches_signature};
use farro_analysis::summary::{Interner, Summary};
use farro_ir::Symbol;
use farro_ir::high::{Call, Callee, Proc, StmtKind, walk_mut};
use rustc_hash::FxHashMap;

pub struct Finished {
    pub proc: Proc,
    pub(super) usage: Usage,
    pub(super) by_value: Vec<ByValue>,
    pub(super) profile: Profile,
    summary: Summary,
}

impl Finished {
    /// If all callers are known, scalar arguments that `proc` only reads are passed by value from here on.
    pub fn new(mut proc: Proc, usage: Usage) -> Finished {
        let by_value = if usage.callers_known { take_by_value(&mut proc) } else { Vec::new() };
        Finished { usage, by_value, profile: Profile::of(&proc), summary: Summary::of(&proc), proc }
    }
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
pub fn apply_summaries(proc: &mut Proc, callees: &Callees) {
    let mut interner = Interner::new(&mut proc.objects);
    walk_mut(&mut proc.body, &mut |stmt| {
        if let StmtKind::Call(call) = &mut stmt.kind
            && let Some(callee) = callee_of(callees, call)
        {
            callee.summary.apply(&callee.proc, call, &mut interner);
        }
    });
}
