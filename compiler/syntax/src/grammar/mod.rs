//! Parses each statement on its own. Rule numbers in this module are those of Fortran 2018.

mod action;
mod construct;
mod declaration;
mod directive;
mod entity;
mod expression;
mod heading;
mod hpf;
mod io;
mod literal;
mod lookahead;
mod openmp;
mod operator;
mod statement;
mod table;
mod token;
mod types;

pub use directive::{check_places, parse_clauses};
pub use statement::{Closer, Form as StatementForm, Governs, Opener, Statement};

use crate::prescan::{Scanned, span_of};
use crate::{Form, MAX_CHAIN, Options};
use chumsky::inspector::SimpleState;
use chumsky::prelude::*;
use expression::Expressions;
use farro_source::Diagnostic;
use table::Table;
use token::*;

/// One error for each statement that does not parse, and the statements that do.
pub fn parse(scanned: &Scanned, form: Form, options: &Options, diagnostics: &mut Vec<Diagnostic>) -> Vec<Statement> {
    let grammar = Grammar::new(options);
    let mut state = SimpleState(State::new(form, options.backslash));
    let mut statements: Vec<Statement> = Vec::with_capacity(scanned.statements.len());
    for (label, range) in &scanned.statements {
        let (text, characters) = (&scanned.text[range.clone()], &scanned.characters[range.clone()]);
        let span = span_of(characters);
        if text.len() > MAX_CHAIN && operator::longest_chain(text) > MAX_CHAIN {
            let feature = format!("an expression of over {MAX_CHAIN} operators");
            diagnostics
                .push(Diagnostic::unsupported(span_of(&characters[..1]), feature).with_help("split the statement"));
            continue;
        }
        state.begin(text, characters);
        // Only its place tells `real function f(n)` in fixed form from the declaration of an array.
        let unit_may_start = statements.last().is_none_or(|previous| previous.form.may_precede_unit());
        let rule = if unit_may_start { &grammar.heading_first } else { &grammar.heading_last };
        match rule.parse_with_state(text, &mut state).into_output() {
            Some((name, form)) => statements.push(Statement { label: *label, name, form, span }),
            None => diagnostics.push(state.failure().unwrap_or_else(|| grammar.unrecognized(&state))),
        }
    }
    statements
}

type Named = (Option<crate::ast::Name>, StatementForm);

struct Grammar<'a> {
    heading_first: Rule<'a, Named>,
    heading_last: Rule<'a, Named>,
    keywords: Vec<&'static str>,
}

impl<'a> Grammar<'a> {
    fn new(options: &Options) -> Self {
        let expressions = Expressions::new();
        let entities = entity::Entities::new(&expressions);
        let mut actions = Table::default();
        action::add_rules(&mut actions, &expressions);
        io::add_rules(&mut actions, &expressions);
        let assignment = action::assignment(&expressions);

        let mut table = Table::default();
        construct::add_rules(&mut table, &expressions, actions.clone().into_rule(assignment.clone()));
        declaration::add_rules(&mut table, &expressions, &entities);
        heading::add_rules(&mut table, &expressions, &entities);
        table.extend(actions, StatementForm::Action);
        let keywords = table.keywords();
        if options.cluster {
            hpf::add_rules(&mut table, &expressions, &entities);
        }
        if options.openmp {
            openmp::add_rules(&mut table, &expressions);
        }

        let construct_name = ahead(lookahead::is_construct_name).ignore_then(name()).then_ignore(lit(":"));
        let body = table.into_rule(assignment.map(StatementForm::Action).boxed());
        let statement = construct_name.or_not().then(body).boxed();
        let heading = heading::procedure(&expressions, &entities).then_ignore(end_of_statement());
        let heading = heading.map(|kind| (None, StatementForm::Unit(Box::new(kind)))).boxed();
        let heading_first = first_of([heading.clone(), statement.clone()]);
        Grammar { heading_first, heading_last: first_of([statement, heading]), keywords }
    }

    fn unrecognized(&self, state: &State) -> Diagnostic {
        let length = name_length(state.text);
        let word = ascii(&state.text[..length]);
        let error = Diagnostic::error(state.span(0..length), "this is not the start of any statement");
        let candidates = self.keywords.iter().chain(&["subroutine", "function"]);
        let distances = candidates.map(|keyword| (strsim::osa_distance(&word, &keyword.replace(' ', "")), keyword));
        match distances.min().filter(|&(distance, _)| distance <= (length + 1) / 4) {
            Some((_, keyword)) => error.with_help(format!("did you mean `{}`?", keyword.to_uppercase())),
            None => error,
        }
    }
}
