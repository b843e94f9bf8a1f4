//! What an actual argument must satisfy beyond type, kind and rank.

use crate::checker::{Checked, Checker};
use crate::typed::*;
use farro_source::Diagnostic;

pub(crate) fn has_vector_subscript(expr: &Expr) -> bool {
    std::iter::successors(Some(expr), |part| part.base()).any(|part| {
        matches!(&part.kind, ExprKind::Index(_, subscripts) if subscripts.iter().any(|it| matches!(it, Subscript::Vector(_))))
    })
}

impl Checker<'_> {
    pub fn check_actual(&mut self, dummy: VarId, actual: &Expr) -> Checked<()> {
        self.require_interface(self.program[dummy].decl.ty, actual)?;
        let dummy = &self.program[dummy];
        let decl = &dummy.decl;
        let is_written = matches!(dummy.intent, Some(Intent::Out | Intent::InOut));
        let takes_any_target = dummy.intent == Some(Intent::In) || decl.ty.is_procedure();
        let about = |problem: &str| format!("the argument for `{}` {problem}", dummy.name);
        let diagnostic = if decl.is_allocatable && !self.is_allocatable(actual) {
            Diagnostic::error(actual.span, about("must be ALLOCATABLE"))
        } else if decl.is_pointer && !self.is_pointer(actual) && !takes_any_target {
            Diagnostic::error(actual.span, about("must be a POINTER"))
        } else if matches!(decl.dims, Dimensions::AssumedShape(_)) && self.is_whole_assumed_size(actual) {
            Diagnostic::error(actual.span, about("needs a shape, which an assumed-size array lacks"))
        } else if is_written && decl.rank() > 0 && has_vector_subscript(actual) {
            Diagnostic::error(actual.span, about("is written to, so it cannot have a vector subscript"))
        } else if is_written && let Some(error) = self.obstacle_to_defining(actual, decl.is_pointer) {
            return Err(self.report(error.with_label(dummy.span, "this dummy argument is written to")));
        } else if let Some((given, needed)) = self.shortfall(decl, actual) {
            Diagnostic::warning(actual.span, about(&format!("has {given} bytes, fewer than the {needed} declared")))
        } else {
            return Ok(());
        };
        let is_error = diagnostic.is_error();
        let reported = self.report(diagnostic.with_label(dummy.span, "declared here"));
        if is_error { Err(reported) } else { Ok(()) }
    }

    /// The sizes of both, if the actual argument is known to be smaller than the dummy.
    fn shortfall(&self, decl: &Declaration, actual: &Expr) -> Option<(i64, i64)> {
        // An array element stands for the rest of its array.
        let is_whole = !decl.is_indirect() && (actual.rank() > 0) == (decl.rank() > 0) && !self.is_assumed_rank(actual);
        let needed = self.program.storage_size(decl).filter(|_| is_whole)? as i64;
        let given = actual.constant_extents()?.into_iter().try_fold(self.element_bytes(actual)?, i64::checked_mul)?;
        (given < needed).then_some((given, needed))
    }
}
