//! OpenMP constructs.
//!
//! A PARALLEL DO in which nothing could tell one thread from another stays an ordinary loop, with a promise that its
//! iterations are independent, so that the optimizer may restructure it. A target region runs on the host.

use super::privates::{Unnamed, assign, loop_variables};
use crate::checker::{Checked, Checker, Reported};
use crate::fold;
use crate::typed::*;
use farro_abi::openmp as abi;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ClauseItem, Construct};

const SCHEDULES: [(&str, i32); 5] = [
    ("static", abi::STATIC),
    ("dynamic", abi::DYNAMIC),
    ("guided", abi::GUIDED),
    ("auto", abi::AUTO),
    ("runtime", abi::RUNTIME),
];
const BINDINGS: [(&str, i32); 4] = [
    ("master", abi::BIND_MASTER),
    ("primary", abi::BIND_MASTER),
    ("close", abi::BIND_CLOSE),
    ("spread", abi::BIND_SPREAD),
];

pub(super) fn stmt(construct: OpenMp, span: Span) -> Stmt {
    Stmt { kind: StmtKind::OpenMp(Box::new(construct)), span }
}

fn block(variables: Vec<VarId>, body: Vec<Stmt>) -> StmtKind {
    StmtKind::Block { variables, body }
}

pub(super) fn argument(clause: &ast::Clause, position: usize) -> Option<&ast::Expr> {
    match clause.items.get(position)? {
        ClauseItem::Expr(expr) => Some(expr),
        ClauseItem::Common(_) => None,
    }
}

pub(super) fn named(expr: &ast::Expr) -> Option<&str> {
    if let ast::ExprKind::Name(name) = &expr.kind { Some(&name.text) } else { None }
}

/// Tells the optimizer that the last statement, a nest of `depth` loops, has independent iterations, in the way given.
fn promise(body: &mut [Stmt], depth: usize, independence: &Promise, plain: &[Expr]) {
    let last = body.iter_mut().rfind(|stmt| !matches!(stmt.kind, StmtKind::Label(_)));
    if let (Some(Stmt { kind: StmtKind::Do { control, promises, body, .. }, .. }), 1..) = (last, depth) {
        let private: Vec<_> =
            plain.iter().filter(|copy| copy.kind != ExprKind::Variable(control.variable)).cloned().collect();
        promise(body, depth - 1, independence, &private);
        promises.extend(private.into_iter().map(Promise::Private).chain([independence.clone()]));
    }
}

/// How many of the outermost `most` loops of `work` have bounds that depend on none of the others.
fn rectangular_depth(work: &Stmt, most: usize) -> usize {
    let mut variables = Vec::new();
    let is_fixed = |stmt: &&Stmt| {
        let StmtKind::Do { control, .. } = &stmt.kind else { return false };
        let varies = |bound: &Expr| {
            bound.contains(&|part| matches!(part.kind, ExprKind::Variable(id) if variables.contains(&id)))
        };
        let is_fixed =
            control.start.ty.is_integer() && ![&control.start, &control.end, &control.step].into_iter().any(varies);
        variables.push(control.variable);
        is_fixed
    };
    work.nested_loops().take(most).take_while(is_fixed).count()
}

impl<'a> Checker<'a> {
    pub(super) fn innermost_directive(&self) -> Option<&'a ast::Stmt> {
        self.flow.open.iter().map(|open| open.stmt).rfind(|stmt| matches!(stmt.kind, ast::StmtKind::OpenMp(_)))
    }

    /// The innermost directive outside the one that is being checked.
    pub(super) fn directive_around(&self) -> Option<&'a ast::OpenMp> {
        self.flow.open.iter().rev().skip(1).find_map(|open| match &open.stmt.kind {
            ast::StmtKind::OpenMp(around) => Some(&**around),
            _ => None,
        })
    }

    pub(super) fn leaves_directive(&self, span: Span, directive: &ast::Stmt) -> Reported {
        self.report(
            Diagnostic::error(span, "this would leave an OpenMP construct").with_label(directive.span, "the construct"),
        )
    }

    pub(super) fn openmp(&mut self, directive: &'a ast::OpenMp, span: Span) -> Checked<StmtKind> {
        let constructs = self.bound_constructs(directive);
        let has = |construct| constructs.contains(&construct);
        let wrap = |construct| Ok(stmt(construct, span).kind);
        let effects_before = self.flow.effect_count;
        self.flow.effect_count += u32::from(constructs != [Construct::Simd]);
        match directive.constructs[..] {
            [Construct::Barrier] => return wrap(OpenMp::Barrier),
            [Construct::Cancel | Construct::CancellationPoint, ..] => return self.cancel(directive, span),
            [Construct::Flush] => return wrap(OpenMp::Flush),
            [Construct::Master] => {
                let thread = self.clause_value(directive, "filter", Self::scalar_integer)?;
                return wrap(OpenMp::Master(thread.unwrap_or(Expr::integer(0, 4, span)), self.block(&directive.body)));
            }
            [Construct::Taskwait] => return wrap(OpenMp::TaskWait),
            [Construct::Taskgroup] => return wrap(OpenMp::TaskGroup(self.block(&directive.body))),
            [Construct::Ordered] if directive.clause("depend").is_some() => return self.doacross(directive, span),
            [Construct::Ordered] => return wrap(OpenMp::Ordered(self.block(&directive.body))),
            [Construct::Atomic] => {
                let body = self.block(&directive.body);
                return Ok(self.atomic(body, directive.clause("read").is_some(), span));
            }
            [Construct::Critical] => {
                let name = directive.clause("").and_then(|clause| named(argument(clause, 0)?)).unwrap_or_default();
                return wrap(OpenMp::Exclusive(format!("critical.{name}"), self.block(&directive.body)));
            }
            _ => {}
        }
        let (is_parallel, is_task) = (has(Construct::Parallel), has(Construct::Task) || has(Construct::Taskloop));
        let threads = if is_parallel { self.team_size(directive, span)? } else { None };
        let binding = self.clause_word(directive, "proc_bind", &BINDINGS)?.unwrap_or(0);
        let schedule = self.clause_word(directive, "schedule", &SCHEDULES)?.unwrap_or(abi::STATIC);
        let chunk = directive.clause("schedule").and_then(|clause| argument(clause, 1));
        let chunk = chunk.map(|chunk| self.scalar_integer(chunk)).transpose()?;
        let task = if is_task { Some(self.task_clauses(directive, span)?) } else { None };
        let [collapsed, doacross_depth] =
            [self.loop_depth(directive, "collapse")?, self.loop_depth(directive, "ordered")?];
        let (collapsed, doacross_depth) = (collapsed.unwrap_or(1), doacross_depth.unwrap_or(0));
        let unnamed = match directive.constructs[..] {
            _ if is_task => Unnamed::InTask,
            [Construct::Target] if directive.clause("defaultmap").is_none() => Unnamed::InTarget,
            _ => Unnamed::Inherited,
        };
        let mut counters = loop_variables(&directive.body);
        if !is_parallel && !is_task {
            let depth = collapsed.max(doacross_depth);
            counters.truncate(if directive.constructs.iter().any(|it| it.takes_loop()) { depth } else { 0 });
        }
        if directive.constructs == [Construct::Simd] {
            // Its variable keeps its last value.
            counters.clear();
        }
        // Without a team to share the loop, a LINEAR variable takes its steps in the ordinary way.
        let clauses =
            Vec::from_iter(directive.clauses.iter().filter(|it| it.name.text != "linear" || has(Construct::Do)));
        let (mut environment, (mut body, copied)) =
            self.within_environment(&clauses, is_parallel, unnamed, &counters, |this| {
                let body = this.block(&directive.body);
                let items: Vec<_> = clauses
                    .iter()
                    .filter(|it| it.name.text.starts_with("copy"))
                    .flat_map(|it| it.items.clone())
                    .collect();
                let copied = this.listed_variables(&items)?;
                Ok((
                    body,
                    copied
                        .into_iter()
                        .filter_map(|(id, span)| this.use_variable(id, span).root_variable())
                        .collect::<Vec<_>>(),
                ))
            })?;

        let is_unobserved = self.flow.effect_count <= effects_before + 1 && !environment.needs_threads;
        let is_plain = is_parallel
            && is_unobserved
            && ["num_threads", "ordered", "linear"].iter().all(|name| directive.clause(name).is_none())
            && (has(Construct::Do) || has(Construct::Workshare));
        if is_plain && has(Construct::Do) {
            let depth = body.last().map_or(1, |work| rectangular_depth(work, collapsed).max(1));
            promise(&mut body, depth, &Promise::Independent, &environment.plain);
        } else if has(Construct::Simd) && is_unobserved && directive.clause("safelen").is_none() {
            promise(&mut body, 1, &Promise::Forward, &environment.plain);
        }
        if let Some(task) = task {
            return self.task(directive, task, environment, body, span);
        }
        if directive.clause("depend").is_some() {
            // A target region runs at once, so whatever it depends on must be done.
            environment.on_entry.insert(0, stmt(OpenMp::TaskWait, span));
        }
        let is_shared =
            [Construct::Do, Construct::Sections, Construct::Single, Construct::Workshare].into_iter().any(has);
        let last = std::mem::take(&mut environment.after_last_iteration);
        if is_plain || !is_shared && !is_parallel {
            return Ok(block(environment.variables, [environment.on_entry, body, last, environment.combine].concat()));
        }

        let mut stmts = environment.on_entry;
        let mut is_source = None;
        if is_parallel && !copied.is_empty() {
            stmts.push(stmt(OpenMp::Broadcast { variables: copied.clone(), is_source: None }, span));
        }
        if !last.is_empty() && directive.clause("firstprivate").or(directive.clause("linear")).is_some() {
            stmts.push(stmt(OpenMp::Barrier, span));
        }
        if has(Construct::Workshare) {
            body = vec![stmt(OpenMp::Workshare(body), span)];
        } else if is_shared {
            let is_ordered = directive.clause("ordered").is_some_and(|clause| clause.items.is_empty());
            let mut share = match has(Construct::Do) {
                true => Share {
                    nest: Nest { numbered: environment.numbered, ..self.nest(directive, body.pop(), last)? },
                    schedule,
                    chunk,
                    is_ordered,
                    doacross_depth,
                },
                false => {
                    let mut parts: Vec<_> = if has(Construct::Sections) {
                        body.drain(..).map(|it| vec![it]).collect()
                    } else {
                        vec![std::mem::take(&mut body)]
                    };
                    if !is_parallel && !copied.is_empty() {
                        let flag = self.own_variable(&mut environment.variables, Type::Logical(4), span);
                        let set = |value| {
                            assign(flag.clone(), fold::constant(Constant::Logical(value), flag.ty, Vec::new(), span))
                        };
                        stmts.push(set(false));
                        parts[0].push(set(true));
                        is_source = Some(flag);
                    }
                    let work = self.loop_over(parts, &mut environment.variables, span);
                    Share {
                        nest: Nest { work, collapsed: 1, numbered: None, last },
                        schedule: abi::DYNAMIC,
                        chunk: None,
                        is_ordered,
                        doacross_depth: 0,
                    }
                }
            };
            if rectangular_depth(&share.nest.work, doacross_depth) < doacross_depth {
                return self.fail(span, format!("ORDERED needs {doacross_depth} perfectly nested loops, whose bounds do not depend on each other"));
            } else if doacross_depth > 0 && directive.clause("schedule").is_none() {
                // With one block each, a thread could not start until the one before had nearly finished.
                share.chunk = Some(Expr::integer(1, 8, span));
            }
            body.push(stmt(OpenMp::Share(Box::new(share)), span));
        }
        stmts.append(&mut body);
        if !environment.combine.is_empty() {
            stmts.push(stmt(OpenMp::InTurn(environment.combine), span));
        }
        if is_parallel {
            let body = vec![Stmt { kind: block(environment.variables, stmts), span }];
            return wrap(OpenMp::Parallel { threads, binding, is_cancellable: environment.is_cancellable, body });
        } else if is_source.is_some() {
            stmts.push(stmt(OpenMp::Broadcast { variables: copied, is_source }, span));
        } else if directive.clause("nowait").is_none() {
            stmts.push(stmt(OpenMp::Barrier, span));
        }
        Ok(block(environment.variables, stmts))
    }

    /// The constructs of `directive`, with LOOP replaced by those that it acts like.
    fn bound_constructs(&self, directive: &ast::OpenMp) -> Vec<Construct> {
        let [outer @ .., Construct::Loop] = &directive.constructs[..] else { return directive.constructs.clone() };
        let around = self.directive_around().and_then(|around| around.constructs.last());
        match (directive.clause("bind").and_then(|clause| named(argument(clause, 0)?)), around) {
            _ if !outer.is_empty() => vec![Construct::Parallel, Construct::Do],
            (Some("parallel"), _) | (None, Some(Construct::Parallel)) => vec![Construct::Do],
            _ => vec![Construct::Distribute],
        }
    }

    /// The number in COLLAPSE or ORDERED.
    fn loop_depth(&mut self, directive: &ast::OpenMp, clause: &str) -> Checked<Option<usize>> {
        let Some(written) = directive.clause(clause).and_then(|clause| argument(clause, 0)) else { return Ok(None) };
        match self.constant_int(written)? {
            depth @ 1.. => Ok(Some(depth as usize)),
            _ => self.fail(written.span, "the number of loops must be positive"),
        }
    }

    /// `work` is the directive's loop, unless that had an error. Loops that cannot be collapsed stay inside the others.
    pub(super) fn nest(&mut self, directive: &ast::OpenMp, work: Option<Stmt>, last: Vec<Stmt>) -> Checked<Nest> {
        let work = work.filter(|work| matches!(work.kind, StmtKind::Do { .. })).ok_or(Reported)?;
        match rectangular_depth(&work, self.loop_depth(directive, "collapse")?.unwrap_or(1)) {
            0 => self.unsupported(work.span, "a REAL variable in an OpenMP loop"),
            collapsed => Ok(Nest { work, collapsed, numbered: None, last }),
        }
    }

    pub(super) fn own_variable(&mut self, variables: &mut Vec<VarId>, ty: Type, span: Span) -> Expr {
        variables.push(self.add_variable("part", span, Declaration::scalar(ty), Storage::Local));
        self.program.variable_expr(variables[variables.len() - 1], span)
    }

    /// A loop with one iteration for each part.
    fn loop_over(&mut self, parts: Vec<Vec<Stmt>>, variables: &mut Vec<VarId>, span: Span) -> Stmt {
        let selector = self.own_variable(variables, Type::Integer(4), span);
        let number = |value| Expr::integer(value, 4, span);
        let control = LoopControl {
            variable: variables[variables.len() - 1],
            start: number(1),
            end: number(parts.len() as i64),
            step: number(1),
        };
        let only =
            |value| vec![CaseRange { low: Some(Constant::Integer(value)), high: Some(Constant::Integer(value)) }];
        let choice =
            StmtKind::SelectCase { selector, cases: (1..).map(only).zip(parts).collect(), default: Vec::new() };
        let body = vec![Stmt { kind: choice, span }];
        Stmt {
            kind: StmtKind::Do { id: self.new_construct_id(), control: Box::new(control), promises: Vec::new(), body },
            span,
        }
    }

    fn team_size(&mut self, directive: &ast::OpenMp, span: Span) -> Checked<Option<Expr>> {
        let count = directive
            .clause("num_threads")
            .and_then(|clause| argument(clause, 0))
            .map(|it| self.scalar_integer(it))
            .transpose()?;
        let applies = |clause: &&ast::Clause| {
            clause.name.text == "if" && clause.modifier.as_ref().is_none_or(|it| it.text == "parallel")
        };
        let Some(condition) = directive.clauses.iter().find(applies).and_then(|clause| argument(clause, 0)) else {
            return Ok(count);
        };
        let (ty, condition) = (Type::Integer(8), self.condition(condition)?);
        let count = count.map_or(Expr::integer(0, 8, span), |count| self.cast(count, ty));
        Ok(Some(self.intrinsic_call(
            Intrinsic::Merge,
            [Some(count), Some(Expr::integer(1, 8, span)), Some(condition)],
            ty,
            span,
        )))
    }

    /// The meaning of the word that a clause starts with.
    fn clause_word(&mut self, directive: &ast::OpenMp, name: &str, words: &[(&str, i32)]) -> Checked<Option<i32>> {
        let Some(clause) = directive.clause(name) else { return Ok(None) };
        let written = argument(clause, 0).and_then(named);
        match words.iter().find(|(word, _)| Some(*word) == written) {
            Some(&(_, meaning)) => Ok(Some(meaning)),
            None => {
                let words = itertools::join(words.iter().map(|(word, _)| word.to_uppercase()), ", ");
                self.fail(clause.name.span, format!("{} takes one of {words}", name.to_uppercase()))
            }
        }
    }

    /// CANCEL or CANCELLATION POINT.
    fn cancel(&mut self, directive: &ast::OpenMp, span: Span) -> Checked<StmtKind> {
        let (kind, holders, holder): (_, &[_], _) = match directive.constructs[1..] {
            [Construct::Parallel] => (abi::CANCEL_PARALLEL, &[Construct::Parallel], "PARALLEL"),
            [Construct::Do] => (abi::CANCEL_SHARE, &[Construct::Do], "DO"),
            [Construct::Sections] => (abi::CANCEL_SHARE, &[Construct::Section], "SECTIONS"),
            [Construct::Taskgroup] => (abi::CANCEL_GROUP, &[Construct::Task, Construct::Taskloop], "TASK or TASKLOOP"),
            _ => return self.fail(span, "expected PARALLEL, DO, SECTIONS or TASKGROUP as the construct to cancel"),
        };
        let Some(around) =
            self.directive_around().filter(|it| it.constructs.last().is_some_and(|it| holders.contains(it)))
        else {
            return self.fail(span, format!("the innermost OpenMP construct around this must be {holder}"));
        };
        if around.clause("ordered").is_some() {
            return self.fail(span, "an ORDERED loop cannot be cancelled");
        }
        let is_cancel = directive.constructs[0] == Construct::Cancel;
        if let Some(region) = self.flow.environments.last_mut() {
            region.is_cancellable |= is_cancel && kind == abi::CANCEL_PARALLEL;
        }
        let always = fold::constant(Constant::Logical(is_cancel), self.default_logical(), Vec::new(), span);
        let is_requested = self.clause_value(directive, "if", Self::condition)?.unwrap_or(always);
        Ok(stmt(OpenMp::Cancel { kind, is_requested }, span).kind)
    }
}
