//! `!$farro` directives: lists of clauses, each of which has the form of a name or a function reference.

use super::expression::Expressions;
use super::token::*;
use super::{Opener, Statement, StatementForm};
use crate::Form;
use crate::alternatives::is_alternative;
use crate::ast::{Directive, DoKind, Sentinel};
use crate::prescan::{Scanned, span_of};
use chumsky::inspector::SimpleState;
use chumsky::prelude::*;
use farro_source::Diagnostic;

/// Gives each `!$farro` directive its clauses, whose text is in `scanned`.
pub fn parse_clauses(scanned: &Scanned, directives: &mut [Directive], diagnostics: &mut Vec<Diagnostic>) {
    let rule = loose_list(Expressions::new().designator).then_ignore(end_of_statement());
    let mut state = SimpleState(State::new(Form::Free, false));
    for (_, range) in &scanned.statements {
        let (text, characters) = (&scanned.text[range.clone()], &scanned.characters[range.clone()]);
        let span = span_of(characters);
        state.begin(text, characters);
        match rule.parse_with_state(text, &mut state).into_output() {
            Some(clauses) => {
                let owners =
                    directives.iter_mut().filter(|it| it.span.to(span) == it.span && it.span.file == span.file);
                owners.for_each(|owner| owner.clauses.clone_from(&clauses));
            }
            None => diagnostics.push(state.failure().unwrap_or_else(|| Diagnostic::error(span, "expected a clause"))),
        }
    }
}

/// Requires a loop with a count after each `!$farro` directive that makes promises.
pub fn check_places(directives: &[Directive], statements: &[Statement], diagnostics: &mut Vec<Diagnostic>) {
    let is_loop = |statement: &Statement| match &statement.form {
        StatementForm::Open(opener) => {
            matches!(**opener, Opener::Do(_, DoKind::Counted(_) | DoKind::Concurrent { .. }))
        }
        _ => false,
    };
    for directive in
        directives.iter().filter(|directive| directive.sentinel == Sentinel::Farro && !is_alternative(directive))
    {
        if directive.clauses.is_empty() {
            diagnostics.push(Diagnostic::error(directive.span, "this directive has no clause"));
        } else if !statements.iter().any(|statement| statement.span == directive.before && is_loop(statement)) {
            diagnostics
                .push(Diagnostic::error(directive.span, "this directive must stand just before a counted DO loop"));
        }
    }
}
