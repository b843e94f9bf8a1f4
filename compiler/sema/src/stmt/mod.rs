//! Executable statements: labels, jumps and the simple statements.

mod allocate;
mod assign;
mod atomic;
mod construct;
mod directive;
mod io;
mod openmp;
mod privates;
mod select;
mod tasks;

use crate::checker::{Checked, Checker, check_all};
use crate::scope::ScopeKind;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, StmtKind as Syntax};
use rustc_hash::{FxHashMap, FxHashSet};

/// What is known about the control flow of the body being checked.
#[derive(Default)]
pub(crate) struct Flow<'a> {
    labelled: FxHashMap<u32, &'a ast::Stmt>,
    jump_targets: FxHashSet<u32>,
    /// The labels in ASSIGN statements.
    assigned: Vec<u32>,
    /// The entries still to come, last first.
    entries: Vec<ProcId>,
    /// The constructs around the current statement, outermost first.
    open: Vec<construct::Open<'a>>,
    construct_count: u32,
    /// The data environments of the OpenMP constructs around the current statement, outermost first.
    pub environments: Vec<privates::Environment>,
    /// How many things so far could tell one thread from another: impure calls, input and output, and the like.
    pub effect_count: u32,
    pub defines_static: std::cell::Cell<bool>,
}

fn nested_blocks(stmt: &ast::Stmt) -> Vec<&ast::Block> {
    match &stmt.kind {
        Syntax::If { arms, otherwise } | Syntax::Where { arms, otherwise } => {
            arms.iter().map(|arm| &arm.body).chain(otherwise).collect()
        }
        Syntax::Do(construct) => vec![&construct.body],
        Syntax::OpenMp(directive) => vec![&directive.body],
        Syntax::Hpf(directive) => vec![&directive.body],
        Syntax::SelectCase { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        Syntax::SelectType { guards, .. } => guards.iter().map(|guard| &guard.body).collect(),
        Syntax::SelectRank { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        Syntax::Forall { body, .. } | Syntax::Associate { body, .. } | Syntax::Block { body, .. } => vec![body],
        _ => Vec::new(),
    }
}

/// Visits every statement, nested ones included, in source order.
pub(crate) fn each_statement<'a>(block: &'a [ast::Stmt], visit: &mut dyn FnMut(&'a ast::Stmt)) {
    for stmt in block {
        visit(stmt);
        nested_blocks(stmt).into_iter().for_each(|block| each_statement(block, visit));
    }
}

/// The labels that a statement mentions.
fn mentioned_labels(stmt: &ast::Stmt) -> Vec<&ast::Label> {
    match &stmt.kind {
        Syntax::Goto(label) | Syntax::AssignLabel { label, .. } => vec![label],
        Syntax::ComputedGoto { targets, .. } | Syntax::AssignedGoto { targets, .. } => targets.iter().collect(),
        Syntax::ArithmeticIf { negative, zero, positive, .. } => vec![negative, zero, positive],
        Syntax::Call { arguments, .. } => arguments
            .iter()
            .filter_map(
                |it| if let ast::ArgumentValue::AlternateReturn(label) = &it.value { Some(label) } else { None },
            )
            .collect(),
        Syntax::Io(io) => io
            .controls
            .iter()
            .filter_map(|it| if let ast::IoValue::Label(label) = &it.value { Some(label) } else { None })
            .collect(),
        _ => Vec::new(),
    }
}

impl<'a> Checker<'a> {
    pub fn execution_part(&mut self, body: &'a [ast::Stmt], entries: &[ProcId]) -> Vec<Stmt> {
        self.flow = Flow { entries: entries.iter().rev().copied().collect(), ..Flow::default() };
        each_statement(body, &mut |stmt| self.note_labels(stmt));
        let mut stmts = Vec::new();
        let mut in_preamble = true;
        for stmt in body {
            match &stmt.kind {
                Syntax::Assign { target, value }
                    if in_preamble && self.statement_function(target, value).unwrap_or(true) =>
                {
                    continue;
                }
                Syntax::Format(_) | Syntax::Entry(_) => {}
                _ => in_preamble = false,
            }
            self.append_statement(stmt, &mut stmts);
        }
        if self.flow.effect_count == 0 && !self.flow.defines_static.get() {
            self.quiet_procedures.extend(self.scopes[self.unit_scope()].procedure);
        }
        stmts
    }

    fn note_labels(&mut self, stmt: &'a ast::Stmt) {
        self.flow.jump_targets.extend(mentioned_labels(stmt).into_iter().map(|label| label.value));
        if let Syntax::AssignLabel { label, .. } = &stmt.kind
            && !self.flow.assigned.contains(&label.value)
        {
            self.flow.assigned.push(label.value);
        }
        if let Some(label) = stmt.label
            && let Some(first) = self.flow.labelled.insert(label.value, stmt)
        {
            let error = Diagnostic::error(label.span, format!("the label {} is defined twice", label.value));
            self.report(error.with_label(first.span, "first defined here"));
        }
    }

    pub fn block(&mut self, block: &'a [ast::Stmt]) -> Vec<Stmt> {
        let mut stmts = Vec::with_capacity(block.len());
        block.iter().for_each(|stmt| self.append_statement(stmt, &mut stmts));
        stmts
    }

    fn append_statement(&mut self, stmt: &'a ast::Stmt, stmts: &mut Vec<Stmt>) {
        let (span, _blame) = (stmt.span, farro_source::steps::Statement(stmt.span));
        if let Some(label) = stmt
            .label
            .filter(|label| self.flow.jump_targets.contains(&label.value) && self.format_text(label.value).is_none())
        {
            stmts.push(Stmt { kind: StmtKind::Label(Label(label.value)), span });
        }
        let kinds = match &stmt.kind {
            Syntax::Continue | Syntax::Format(_) => return,
            Syntax::Hpf(directive) => return stmts.append(&mut self.hpf_statement(directive, span)),
            Syntax::Nullify(pointers) => check_all(pointers, |pointer| self.nullify(pointer)),
            _ => self.statement(stmt).map(|kind| vec![kind]),
        };
        stmts.extend(kinds.into_iter().flatten().map(|kind| Stmt { kind, span }));
    }

    fn statement(&mut self, stmt: &'a ast::Stmt) -> Checked<StmtKind> {
        let span = stmt.span;
        Ok(match &stmt.kind {
            Syntax::Assign { target, value } => self.assignment(target, value, span)?,
            Syntax::PointerAssign { pointer, target } => self.pointer_assignment(pointer, target)?,
            Syntax::Call { procedure, arguments } => self.call_statement(procedure, arguments, span)?,
            Syntax::Cycle(name) => StmtKind::Cycle(self.construct_to_leave(name.as_ref(), true, span)?),
            Syntax::Exit(name) => StmtKind::Exit(self.construct_to_leave(name.as_ref(), false, span)?),
            Syntax::Goto(label) => StmtKind::Goto(self.jump_target(label)?),
            Syntax::ComputedGoto { targets, selector } => {
                let selector = self.scalar(selector, |ty| ty.is_integer() || ty.is_real(), "INTEGER")?;
                let selector =
                    if selector.ty.is_real() { self.cast(selector, self.default_integer()) } else { selector };
                StmtKind::ComputedGoto { selector, targets: check_all(targets, |label| self.jump_target(label))? }
            }
            Syntax::AssignedGoto { variable, targets } => {
                let mut targets = check_all(targets, |label| self.jump_target(label))?;
                if targets.is_empty() {
                    let is_executable =
                        |label: &u32| self.flow.labelled.contains_key(label) && self.format_text(*label).is_none();
                    targets = self.flow.assigned.iter().copied().filter(is_executable).map(Label).collect();
                }
                StmtKind::AssignedGoto { variable: self.label_variable(variable)?, targets }
            }
            Syntax::AssignLabel { label, variable } => {
                self.labelled_statement(label)?;
                let target = self.label_variable(variable)?;
                let value = self.cast(Expr::integer(label.value.into(), 4, span), target.ty);
                StmtKind::Assign { target, value, reallocate: false }
            }
            Syntax::ArithmeticIf { value, negative, zero, positive } => StmtKind::ArithmeticIf {
                value: self.scalar(value, |ty| ty.is_integer() || ty.is_real(), "INTEGER or REAL")?,
                targets: [self.jump_target(negative)?, self.jump_target(zero)?, self.jump_target(positive)?],
            },
            Syntax::Return(_) if let Some(open) = self.innermost_directive() => {
                return Err(self.leaves_directive(span, open));
            }
            Syntax::Return(choice) => {
                StmtKind::Return(choice.as_ref().map(|choice| self.alternate_return(choice)).transpose()?)
            }
            Syntax::Stop { error, code, quiet } => {
                self.stop(if *error { StopKind::ErrorStop } else { StopKind::Stop }, code.as_ref(), quiet.as_ref())?
            }
            Syntax::Pause(code) => self.stop(StopKind::Pause, code.as_ref(), None)?,
            Syntax::Allocate { type_spec, objects, options } => self.allocate(type_spec.as_ref(), objects, options)?,
            Syntax::Deallocate { objects, options } => self.deallocate(objects, options)?,
            Syntax::Io(io) => StmtKind::Io(Box::new(self.io_statement(io, span)?)),
            Syntax::Entry(_) => match self.flow.entries.pop_if(|_| self.flow.open.is_empty()) {
                Some(entry) => StmtKind::Entry(entry),
                None => return self.fail(span, "ENTRY belongs in a subroutine or function, outside any construct"),
            },
            _ => self.construct(stmt)?,
        })
    }

    fn alternate_return(&mut self, choice: &ast::Expr) -> Checked<Expr> {
        let unit = &self.scopes[self.unit_scope()];
        if unit.kind == ScopeKind::Main || unit.procedure.is_some_and(|id| self.program[id].result.is_some()) {
            return self.fail(choice.span, "only a subroutine has alternate returns; RETURN takes no value");
        }
        self.scalar_integer(choice)
    }

    fn stop(&mut self, kind: StopKind, code: Option<&ast::Expr>, quiet: Option<&ast::Expr>) -> Checked<StmtKind> {
        self.flow.effect_count += 1;
        let code = code
            .map(|code| self.scalar(code, |ty| ty.is_integer() || ty == Type::Character(1), "INTEGER or CHARACTER"));
        Ok(StmtKind::Stop {
            kind,
            code: code.transpose()?,
            quiet: quiet.map(|quiet| self.condition(quiet)).transpose()?,
        })
    }

    fn label_variable(&mut self, name: &ast::Name) -> Checked<Expr> {
        let variable = self.scalar_integer(&ast::Expr { kind: ast::ExprKind::Name(name.clone()), span: name.span })?;
        if variable.root_variable().is_some() { Ok(variable) } else { self.fail(name.span, "expected a variable") }
    }

    fn labelled_statement(&self, label: &ast::Label) -> Checked<&'a ast::Stmt> {
        let stmt = self.flow.labelled.get(&label.value).copied();
        stmt.ok_or_else(|| self.error(label.span, format!("no statement has the label {}", label.value)))
    }

    fn format_text(&self, label: u32) -> Option<&'a [u8]> {
        match &self.flow.labelled.get(&label)?.kind {
            Syntax::Format(text) => Some(text),
            _ => None,
        }
    }

    pub fn jump_target(&self, label: &ast::Label) -> Checked<Label> {
        let stmt = self.labelled_statement(label)?;
        if matches!(stmt.kind, Syntax::Format(_)) {
            return Err(self
                .report(Diagnostic::error(label.span, "cannot jump to a FORMAT").with_label(stmt.span, "the FORMAT")));
        }
        if let Some(open) = self.innermost_directive() {
            let mut is_inside = false;
            each_statement(std::slice::from_ref(open), &mut |inner| is_inside |= std::ptr::eq(inner, stmt));
            if !is_inside {
                return Err(self.leaves_directive(label.span, open));
            }
        }
        Ok(Label(label.value))
    }

    /// A variable that the statement gives a value.
    pub fn variable_to_define(&mut self, variable: &ast::Expr) -> Checked<Expr> {
        let variable = self.reference(variable)?;
        self.require_definable(&variable, false)?;
        if let ExprKind::Variable(id) = variable.kind {
            self.require_not_loop_variable(id, variable.span)?;
        }
        self.as_value(variable)
    }

    fn require_not_loop_variable(&self, id: VarId, span: Span) -> Checked<()> {
        let Some(open) = self.flow.open.iter().find(|open| open.variable == Some(id)) else { return Ok(()) };
        let error = Diagnostic::error(
            span,
            format!("cannot change `{}` inside the loop that it counts", self.program[id].name),
        );
        Err(self.report(error.with_label(open.stmt.span, "the loop")))
    }
}
