//! What a PURE procedure may not do.

use crate::checker::{Checked, Checker};
use crate::typed::{ProcId, Storage, VarId};
use farro_source::{Diagnostic, Span};

impl Checker<'_> {
    /// The procedure being checked, if it is pure.
    fn pure_procedure(&self) -> Option<ProcId> {
        self.scopes[self.unit_scope()].procedure.filter(|&id| self.program[id].is_pure)
    }

    /// Fails within a pure procedure, which cannot do `action`.
    pub fn require_impure(&self, span: Span, action: impl FnOnce() -> String) -> Checked<()> {
        let Some(procedure) = self.pure_procedure() else { return Ok(()) };
        let error = Diagnostic::error(span, format!("a pure procedure cannot {}", action()));
        Err(self.report(error.with_label(self.program[procedure].span, "this procedure is pure")))
    }

    /// Whether a pure procedure is being checked, and `id` outlives its call.
    pub fn is_off_limits_to_pure(&self, id: VarId) -> bool {
        self.pure_procedure().is_some()
            && (self.has_static_storage(id) && self.program[id].is_saved
                || matches!(self.program[id].storage, Storage::InBlock { .. }) && self.has_static_storage(id))
    }
}
