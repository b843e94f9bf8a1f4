//! OpenMP constructs.
//!
//! A PARALLEL DO in which nothing could tell one thread from another stays an ordinary loop, with a promise that its
//! iterations are independent, so that the optimizer may restructure it. A task runs at once, on the thread that
//! meets it, and a target region runs on the host.

use super::privates::{Environment, Unnamed, assign, loop_variables};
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

fn stmt(construct: OpenMp, span: Span) -> Stmt {
    Stmt { kind: StmtKind::OpenMp(Box::new(construct)), span }
}

fn block(variables: Vec<VarId>, body: Vec<Stmt>) -> StmtKind {
    StmtKind::Block { variables, body }
}

fn argument(clause: &ast::Clause, position: usize) -> Option<&ast::Expr> {
    match clause.items.get(position)? {
        ClauseItem::Expr(expr) => Some(expr),
        ClauseItem::Common(_) => None,
    }
}

fn named(expr: &ast::Expr) -> Option<&str> {
    if let ast::ExprKind::Name(name) = &expr.kind { Some(&name.text) } else { None }
}

/// Tells the optimizer that the last statement, a DO loop, has independent iterations, in the way given.
fn promise(body: &mut [Stmt], independence: Promise, environment: &Environment) {
    if let Some(Stmt { kind: StmtKind::Do { control, promises, .. }, .. }) = body.last_mut() {
        let private = environment.plain.iter().filter(|copy| copy.kind != ExprKind::Variable(control.variable));
        promises.extend(private.cloned().map(Promise::Private).chain([independence]));
    }
}

impl<'a> Checker<'a> {
    pub(super) fn innermost_directive(&self) -> Option<&'a ast::Stmt> {
        self.flow.open.iter().map(|open| open.stmt).rfind(|stmt| matches!(stmt.kind, ast::StmtKind::OpenMp(_)))
    }

    pub(super) fn leaves_directive(&self, span: Span, directive: &ast::Stmt) -> Reported {
        self.report(
            Diagnostic::error(span, "this would leave an OpenMP construct").with_label(directive.span, "the construct"),
        )
    }

    pub(super) fn openmp(&mut self, directive: &'a ast::OpenMp, span: Span) -> Checked<StmtKind> {
        let has = |construct| directive.constructs.contains(&construct);
        let wrap = |construct| Ok(stmt(construct, span).kind);
        let effects_before = self.flow.effect_count;
        self.flow.effect_count += u32::from(directive.constructs != [Construct::Simd]);
        match directive.constructs[..] {
            [Construct::Barrier] => return wrap(OpenMp::Barrier),
            [Construct::Flush] => return wrap(OpenMp::Flush),
            [Construct::Master] => return wrap(OpenMp::Master(self.block(&directive.body))),
            [Construct::Ordered] => return wrap(OpenMp::Ordered(self.block(&directive.body))),
            [Construct::Atomic] => return wrap(OpenMp::Exclusive("atomic".into(), self.block(&directive.body))),
            [Construct::Critical] => {
                let name = directive.clause("").and_then(|clause| named(argument(clause, 0)?)).unwrap_or_default();
                return wrap(OpenMp::Exclusive(format!("critical.{name}"), self.block(&directive.body)));
            }
            [Construct::Master, _, ..] | [_, Construct::Master, ..] => {
                return self.unsupported(span, "a combined MASTER construct");
            }
            _ => {}
        }
        let (is_parallel, is_task) = (has(Construct::Parallel), has(Construct::Task) || has(Construct::Taskloop));
        let threads = if is_parallel { self.team_size(directive, span)? } else { None };
        let (schedule, chunk) = self.schedule(directive, span)?;
        let unnamed = match directive.constructs[..] {
            _ if is_task => Unnamed::InTask,
            [Construct::Target] if directive.clause("defaultmap").is_none() => Unnamed::InTarget,
            _ => Unnamed::Inherited,
        };
        let mut counters = loop_variables(&directive.body);
        if !is_parallel && !is_task {
            let depth = directive
                .clause("collapse")
                .and_then(|clause| argument(clause, 0))
                .map_or(Ok(1), |it| self.constant_int(it))?;
            counters.truncate(if directive.constructs.iter().any(|it| it.takes_loop()) { depth as usize } else { 0 });
        }
        if directive.constructs == [Construct::Simd] {
            // Its variable keeps its last value.
            counters.clear();
        }
        let clauses: Vec<_> = directive.clauses.iter().collect();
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
            promise(&mut body, Promise::Independent, &environment);
        } else if has(Construct::Simd) && is_unobserved && directive.clause("safelen").is_none() {
            promise(&mut body, Promise::Forward, &environment);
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
        if !last.is_empty() && directive.clause("firstprivate").is_some() {
            stmts.push(stmt(OpenMp::Barrier, span));
        }
        if is_shared {
            let is_ordered = directive.clause("ordered").is_some_and(|clause| clause.items.is_empty());
            let mut share = match body.pop_if(|_| has(Construct::Do)) {
                Some(work) => Share { work, schedule, chunk, is_ordered, last },
                None => {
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
                    Share { work, schedule: abi::DYNAMIC, chunk: None, is_ordered, last }
                }
            };
            if !matches!(share.work.kind, StmtKind::Do { .. }) {
                return Err(Reported);
            }
            // Iterations that wait for each other, or count on each other's steps, all go to one thread.
            if directive.clause("linear").is_some() || directive.clause("ordered").is_some() && !is_ordered {
                (share.schedule, share.chunk) = (abi::STATIC, Some(Expr::integer(i64::MAX, 8, span)));
            }
            body.push(stmt(OpenMp::Share(Box::new(share)), span));
        }
        stmts.append(&mut body);
        if !environment.combine.is_empty() {
            stmts.push(stmt(OpenMp::InTurn(environment.combine), span));
        }
        if is_parallel {
            let body = vec![Stmt { kind: block(environment.variables, stmts), span }];
            return wrap(OpenMp::Parallel { threads, body });
        } else if is_source.is_some() {
            stmts.push(stmt(OpenMp::Broadcast { variables: copied, is_source }, span));
        } else if directive.clause("nowait").is_none() {
            stmts.push(stmt(OpenMp::Barrier, span));
        }
        Ok(block(environment.variables, stmts))
    }

    fn own_variable(&mut self, variables: &mut Vec<VarId>, ty: Type, span: Span) -> Expr {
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

    fn schedule(&mut self, directive: &ast::OpenMp, span: Span) -> Checked<(i32, Option<Expr>)> {
        let Some(clause) = directive.clause("schedule") else { return Ok((abi::STATIC, None)) };
        let kind = argument(clause, 0).and_then(named);
        let Some(&(_, schedule)) = SCHEDULES.iter().find(|(name, _)| Some(*name) == kind) else {
            return self.fail(span, "SCHEDULE takes STATIC, DYNAMIC, GUIDED, AUTO or RUNTIME");
        };
        Ok((schedule, argument(clause, 1).map(|chunk| self.scalar_integer(chunk)).transpose()?))
    }
}
