//! The OpenMP constructs that order work by its dependences: tasks, and ORDERED with DEPEND.

use super::openmp::{argument, named, stmt};
use super::privates::Environment;
use crate::checker::{Checked, Checker, check_all};
use crate::fold;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast::{self, BinaryOp as Operator, ClauseItem, Construct};

fn depend_clauses(directive: &ast::OpenMp) -> impl Iterator<Item = &ast::Clause> {
    directive.clauses.iter().filter(|clause| clause.name.text == "depend")
}

impl Checker<'_> {
    fn clause_values(
        &mut self,
        clause: &ast::Clause,
        check: fn(&mut Self, &ast::Expr) -> Checked<Expr>,
    ) -> Checked<Vec<Expr>> {
        check_all(&clause.items, |item| match item {
            ClauseItem::Expr(value) => check(self, value),
            ClauseItem::Common(name) => self.fail(name.span, "a COMMON block cannot stand here"),
        })
    }

    pub(super) fn clause_value(
        &mut self,
        directive: &ast::OpenMp,
        name: &str,
        check: fn(&mut Self, &ast::Expr) -> Checked<Expr>,
    ) -> Checked<Option<Expr>> {
        directive.clause(name).and_then(|clause| argument(clause, 0)).map(|value| check(self, value)).transpose()
    }

    /// What the maker of a task evaluates, in its own data environment.
    pub(super) fn task_clauses(&mut self, directive: &ast::OpenMp, span: Span) -> Checked<Task> {
        let mut dependences = Vec::new();
        for clause in depend_clauses(directive) {
            let writes = match clause.modifier.as_ref().map(|kind| kind.text.as_str()) {
                Some("in") => false,
                Some("out" | "inout" | "mutexinoutset" | "inoutset") => true,
                _ => return self.fail(clause.name.span, "expected `IN:`, `OUT:` or `INOUT:`, and then variables"),
            };
            for variable in self.clause_values(clause, Self::expr)? {
                if variable.root_variable().is_none() {
                    return self.expected("a variable", &variable);
                }
                dependences.push((variable, writes));
            }
        }
        let logical = self.default_logical();
        let is_undeferred = match self.clause_value(directive, "if", Self::condition)? {
            // The original may be a copy that the maker is using.
            _ if directive.clause("in_reduction").is_some() => {
                Some(fold::constant(Constant::Logical(true), logical, Vec::new(), span))
            }
            condition => condition.map(|it| self.build(ExprKind::Unary(UnaryOp::Not, Box::new(it)), logical, span)),
        };
        let count = match self.clause_value(directive, "grainsize", Self::scalar_integer)? {
            Some(grain) => self.task_count(directive, grain, span)?,
            None => self.clause_value(directive, "num_tasks", Self::scalar_integer)?,
        };
        let is_final = self.clause_value(directive, "final", Self::condition)?;
        Ok(Task { dependences, is_undeferred, is_final, count, ..Task::default() })
    }

    /// How many tasks give each at least `grain` iterations of the outermost loop.
    fn task_count(&mut self, directive: &ast::OpenMp, grain: Expr, span: Span) -> Checked<Option<Expr>> {
        let Some(ast::StmtKind::Do(outer)) = directive.body.first().map(|stmt| &stmt.kind) else { return Ok(None) };
        let ast::DoKind::Counted(control) = &outer.kind else { return Ok(None) };
        let (ty, one) = (Type::Integer(8), Expr::integer(1, 8, span));
        let mut index = |bound| self.scalar_integer(bound).map(|bound| self.cast(bound, ty));
        let (start, end) = (index(&control.start)?, index(&control.end)?);
        let step = control.step.as_ref().map_or(Ok(one.clone()), index)?;
        let grain = self.intrinsic_call(Intrinsic::Max, [Some(self.cast(grain, ty)), Some(one)], ty, span);
        let steps = [
            (Operator::Subtract, start),
            (Operator::Add, step.clone()),
            (Operator::Divide, step),
            (Operator::Divide, grain),
        ];
        steps
            .into_iter()
            .try_fold(end, |value, (operator, operand)| self.binary(operator, value, operand, span))
            .map(Some)
    }

    pub(super) fn task(
        &mut self,
        directive: &ast::OpenMp,
        mut task: Task,
        environment: Environment,
        mut body: Vec<Stmt>,
        span: Span,
    ) -> Checked<StmtKind> {
        (task.given, task.own) = environment.variables.iter().partition(|&&id| environment.is_given_a_value(id));
        task.setup = environment.on_entry;
        if directive.constructs.contains(&Construct::Taskloop) {
            task.nest = Some(self.nest(directive, body.pop(), environment.after_last_iteration)?);
        }
        (task.body, task.partial, task.combine) = (body, environment.partial, environment.combine);
        if directive.clause("in_reduction").is_some() {
            task.combine = vec![stmt(OpenMp::Exclusive("in_reduction".into(), task.combine), span)];
        }
        let is_grouped = task.nest.is_some() && directive.clause("nogroup").is_none();
        let spawn = stmt(OpenMp::Task(Box::new(task)), span);
        Ok(if is_grouped { stmt(OpenMp::TaskGroup(vec![spawn]), span) } else { spawn }.kind)
    }

    /// A stand-alone ORDERED.
    pub(super) fn doacross(&mut self, directive: &ast::OpenMp, span: Span) -> Checked<StmtKind> {
        let Some(depth) = self.directive_around().and_then(|outer| argument(outer.clause("ordered")?, 0)) else {
            return self.fail(span, "DEPEND needs a loop directive around it that has ORDERED with a number");
        };
        let depth = self.constant_int(depth)?;
        let body = check_all(depend_clauses(directive), |clause| {
            let sink = match clause.modifier.as_ref().map(|kind| kind.text.as_str()) {
                None if argument(clause, 0).and_then(named) == Some("source") => Vec::new(),
                Some("sink") if clause.items.len() as i64 == depth => {
                    self.clause_values(clause, Self::scalar_integer)?
                }
                _ => return self.fail(clause.name.span, format!("expected `SOURCE`, or `SINK:` and {depth} values")),
            };
            Ok(stmt(OpenMp::Doacross(sink), span))
        })?;
        Ok(StmtKind::Block { variables: Vec::new(), body })
    }
}
