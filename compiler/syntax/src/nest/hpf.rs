//! Gives each executable HPF directive the statements that it governs.

use super::{Nester, Result, fail, take_if};
use crate::ast::*;
use crate::grammar::{Governs, StatementForm as Form};
use farro_source::{Diagnostic, Span};

fn may_be_independent(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Do(it) => matches!(it.kind, DoKind::Counted(_) | DoKind::Concurrent { .. }),
        StmtKind::Forall { .. } => true,
        _ => false,
    }
}

impl Nester<'_> {
    pub(super) fn hpf(
        &mut self,
        mut directive: Box<HpfStmt>,
        governs: Governs,
        span: Span,
        decls: &mut Vec<Decl>,
    ) -> Result<StmtKind> {
        match governs {
            Governs::Nothing => {}
            Governs::Statement | Governs::Loop => {
                self.statement(&mut directive.body, decls)?;
                match directive.body.first() {
                    next if governs == Governs::Loop && !next.is_some_and(may_be_independent) => {
                        return fail(span, "a counted DO loop or a FORALL must follow INDEPENDENT");
                    }
                    None => return fail(span, "an executable statement must follow this directive"),
                    Some(_) => {}
                }
            }
            Governs::Block(word) => {
                directive.body = self.block(decls)?;
                let found = self.pending.last().map_or(span, |next| next.span);
                if take_if!(self, Form::EndHpf(closed) => closed) != Some(word) {
                    let error = Diagnostic::error(found, format!("expected `END {}` before this", word.to_uppercase()));
                    return Err(Box::new(error.with_label(span, "this is still open")));
                }
            }
        }
        Ok(StmtKind::Hpf(directive))
    }
}
