//! What the user's plan file, a profile and the auto-tuner say about a module's loops.
//!
//! Forcing a transformation sets aside the question whether it pays, and never whether it is legal.

use crate::normalize::tree::any_stmt;
use farro_analysis::observed::{Observed, Site, site};
use farro_analysis::region::Access;
use farro_ir::high::{Stmt, StmtKind};
use farro_source::{Remark, Span, Verdict};
use std::collections::BTreeMap;

/// For each loop, which transformations it must get (true) or must not (false).
pub type Wishes = BTreeMap<(Site, Verdict), bool>;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The names of the loop passes, in the order to run them.
    pub passes: Option<Vec<String>>,
    /// The user's wishes, which may change how a result rounds.
    pub demands: Wishes,
    /// The auto-tuner's wishes. Like `observed`, they count only where they change no bit of a result.
    pub hints: Wishes,
    pub observed: Observed,
}

impl Plan {
    pub const NONE: &Plan =
        &Plan { passes: None, demands: Wishes::new(), hints: Wishes::new(), observed: Observed(BTreeMap::new()) };

    pub fn demand(&self, span: Span, verdict: Verdict) -> Option<bool> {
        self.demands.get(&(site(span), verdict)).copied()
    }

    pub fn hint(&self, span: Span, verdict: Verdict) -> Option<bool> {
        self.hints.get(&(site(span), verdict)).copied()
    }

    pub fn forces(&self, span: Span, verdict: Verdict) -> bool {
        self.demand(span, verdict) == Some(true)
    }

    pub fn forbids(&self, span: Span, verdict: Verdict) -> bool {
        self.demand(span, verdict) == Some(false)
    }

    /// Whether the plan would be broken if the loop at `span` got all of `verdicts` and nothing else.
    pub fn rules_out(&self, span: Span, verdicts: &[Verdict]) -> bool {
        let own = self.demands.range((site(span), Verdict::Threaded)..).take_while(|((at, _), _)| *at == site(span));
        own.into_iter().any(|((_, verdict), &is_forced)| is_forced != verdicts.contains(verdict))
    }

    /// The same for the loops in `block`.
    pub fn rules_out_in(&self, block: &[Stmt], verdicts: &[Verdict]) -> bool {
        let is_ruled_out = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Loop(_)) && self.rules_out(stmt.span, verdicts);
        !self.demands.is_empty() && any_stmt(block, &is_ruled_out)
    }
}

/// Says that a forced transformation would reverse the order of two accesses.
pub fn refusal_by_dependence(span: Span, verdict: Verdict, (a, b): (&Access, &Access)) -> Remark {
    let reason = "it would reverse the dependence between {0} on {@0} and {1} on {@1}";
    Remark { quotes: vec![a.span, b.span], ..Remark::new(span, verdict, reason) }.refusing(verdict)
}
