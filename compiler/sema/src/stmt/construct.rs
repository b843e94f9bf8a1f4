//! IF, DO, WHERE, FORALL, BLOCK and ASSOCIATE.

use crate::checker::{Checked, Checker, check_all};
use crate::scope::{ScopeKind, Symbol};
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast::{self, DoKind, StmtKind as Syntax};

/// A construct whose body is being checked.
pub(super) struct Open<'a> {
    pub stmt: &'a ast::Stmt,
    /// The variable of a counted DO.
    pub variable: Option<VarId>,
    id: ConstructId,
    is_exited: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn new_construct_id(&mut self) -> ConstructId {
        self.flow.construct_count += 1;
        ConstructId(self.flow.construct_count)
    }

    pub(super) fn construct(&mut self, stmt: &'a ast::Stmt) -> Checked<StmtKind> {
        let id = self.new_construct_id();
        self.flow.open.push(Open { stmt, variable: None, id, is_exited: false });
        let kind = self.construct_kind(stmt, id);
        let is_exited = self.flow.open.pop().is_some_and(|open| open.is_exited);
        if is_exited && !matches!(stmt.kind, Syntax::Do(_)) {
            return Ok(StmtKind::Named { id, body: vec![Stmt { kind: kind?, span: stmt.span }] });
        }
        kind
    }

    fn construct_kind(&mut self, stmt: &'a ast::Stmt, id: ConstructId) -> Checked<StmtKind> {
        match &stmt.kind {
            Syntax::If { arms, otherwise } => {
                let arms = check_all(arms, |arm| {
                    let (condition, body) = (self.condition(&arm.condition), self.block(&arm.body));
                    Ok((condition?, body))
                });
                let otherwise = self.block(otherwise.as_deref().unwrap_or_default());
                Ok(StmtKind::If { arms: arms?, otherwise })
            }
            Syntax::Do(construct) => self.do_loop(construct, id, stmt.span),
            Syntax::OpenMp(directive) => self.openmp(directive, stmt.span),
            Syntax::SelectCase { selector, cases } => self.select_case(selector, cases),
            Syntax::SelectType { selector, guards } => self.select_type(selector, guards),
            Syntax::SelectRank { selector, cases } => self.select_rank(selector, cases),
            Syntax::Where { arms, otherwise } => self.where_construct(arms, otherwise.as_deref()),
            Syntax::Forall { header, body } => self.within_construct(|this| {
                let (header, body) = (this.concurrent_header(header)?, this.block(body));
                this.require_assignments(&body, None)?;
                Ok(StmtKind::Forall { header, body })
            }),
            Syntax::Associate { associations, body } => {
                let selectors = check_all(associations, |association| self.expr(&association.selector))?;
                self.within_construct(|this| {
                    let names = associations.iter().zip(selectors);
                    let names = names
                        .map(|(it, selector)| (this.associate_name(&it.name, &selector, selector.ty), selector))
                        .collect();
                    Ok(StmtKind::Associate { names, body: this.block(body) })
                })
            }
            Syntax::Block { decls, body } => {
                let scope = self.new_scope(ScopeKind::Block, "");
                self.within(scope, |this| {
                    this.specification_part(decls, &[]);
                    let body = this.block(body);
                    Ok(StmtKind::Block { variables: this.current().variables.clone(), body })
                })
            }
            _ => self.fail(stmt.span, "this statement cannot stand here"),
        }
    }

    /// The loop for CYCLE, or the construct for EXIT.
    pub(super) fn construct_to_leave(
        &mut self,
        name: Option<&ast::Name>,
        is_cycle: bool,
        span: Span,
    ) -> Checked<ConstructId> {
        let is_loop = |open: &Open| matches!(open.stmt.kind, Syntax::Do(_));
        let is_meant = |open: &Open| {
            name.map_or(is_loop(open), |name| open.stmt.name.as_ref().is_some_and(|it| it.text == name.text))
        };
        match (self.flow.open.iter().rposition(is_meant), name) {
            (Some(at), _) if is_cycle && !is_loop(&self.flow.open[at]) => self.fail(span, "CYCLE must name a DO loop"),
            (Some(at), _) => {
                // The loop of a directive cannot be left either.
                let crossed = &self.flow.open[if is_cycle { at } else { at.saturating_sub(1) }..];
                let is_crossed = |(position, open): &(usize, &Open)| match &open.stmt.kind {
                    Syntax::OpenMp(directive) => *position > 0 || directive.constructs.iter().any(|it| it.takes_loop()),
                    _ => false,
                };
                if let Some((_, open)) = crossed.iter().enumerate().find(is_crossed) {
                    return Err(self.leaves_directive(span, open.stmt));
                }
                self.flow.open[at].is_exited = true;
                Ok(self.flow.open[at].id)
            }
            (None, Some(name)) => {
                self.fail(name.span, format!("no construct around this statement is called `{}`", name.text))
            }
            (None, None) => {
                self.fail(span, format!("{} is outside any DO loop", if is_cycle { "CYCLE" } else { "EXIT" }))
            }
        }
    }

    fn do_loop(&mut self, construct: &'a ast::Do, id: ConstructId, span: Span) -> Checked<StmtKind> {
        match &construct.kind {
            DoKind::Forever => Ok(StmtKind::While { id, condition: None, body: self.block(&construct.body) }),
            DoKind::While(condition) => {
                let (condition, body) = (self.condition(condition), self.block(&construct.body));
                Ok(StmtKind::While { id, condition: Some(condition?), body })
            }
            DoKind::Counted(control) => {
                let control = self.counted_control(control);
                if let (Some(open), Ok(control)) = (self.flow.open.last_mut(), &control) {
                    open.variable = Some(control.variable);
                }
                let body = self.block(&construct.body);
                // After the body, which may be what declares a name.
                Ok(StmtKind::Do { id, control: Box::new(control?), promises: self.promises(span), body })
            }
            DoKind::Concurrent { header, locality } => self.within_construct(|this| {
                let promises = this.promises(span);
                let header = this.concurrent_header(header)?;
                let (variables, mut body) = this.local_variables(locality)?;
                body.append(&mut this.block(&construct.body));
                if !variables.is_empty() {
                    body = vec![Stmt { kind: StmtKind::Block { variables, body }, span: construct.end }];
                }
                Ok(StmtKind::DoConcurrent { id, header, promises, body })
            }),
        }
    }

    /// The control of a loop that counts in an ordinary variable.
    pub(super) fn counted_control(&mut self, control: &ast::LoopControl) -> Checked<LoopControl> {
        let name = &control.variable;
        let variable =
            self.variable_to_define(&ast::Expr { kind: ast::ExprKind::Name(name.clone()), span: name.span })?;
        match variable.kind {
            ExprKind::Variable(id) if variable.rank() == 0 && (variable.ty.is_integer() || variable.ty.is_real()) => {
                self.loop_control(control, id)
            }
            _ => self.expected("a scalar INTEGER variable", &variable),
        }
    }

    /// Declares the index variables in the current scope.
    fn concurrent_header(&mut self, header: &ast::ConcurrentHeader) -> Checked<Concurrent> {
        let ty = header.type_spec.as_ref().map(|spec| self.type_spec(spec)).transpose()?.map(|spec| spec.ty);
        let controls = check_all(&header.controls, |control| {
            let variable = self.index_variable(&control.variable, ty)?;
            self.loop_control(control, variable)
        })?;
        for (written, control) in header.controls.iter().zip(&controls) {
            self.define(&written.variable.text, Symbol::Variable(control.variable));
        }
        Ok(Concurrent { controls, mask: header.mask.as_ref().map(|mask| self.condition(mask)).transpose()? })
    }

    /// The variables that LOCAL and LOCAL_INIT make, and the statements that initialize them.
    fn local_variables(&mut self, locality: &[ast::Locality]) -> Checked<(Vec<VarId>, Vec<Stmt>)> {
        let (mut variables, mut stmts) = (Vec::new(), Vec::new());
        for clause in locality {
            if let ast::Locality::Shared(names) | ast::Locality::Reduce(names) = clause {
                check_all(names, |name| self.variable_named(name))?;
            }
            let (ast::Locality::Local(names) | ast::Locality::LocalInit(names)) = clause else { continue };
            for name @ &ast::Name { span, .. } in names {
                let outer = self.variable_named(name)?;
                let value = self.use_variable(outer, span);
                if self.is_allocatable(&value) {
                    return self.fail(span, "an allocatable variable cannot be LOCAL");
                }
                let decl = self.declaration_like(&value)?;
                let is_pointer = decl.is_pointer;
                let inner = self.add_variable(&name.text, span, decl, Storage::Local);
                self.define(&name.text, Symbol::Variable(inner));
                variables.push(inner);
                let target = self.program.variable_expr(inner, span);
                let kind = match clause {
                    ast::Locality::Local(_) => continue,
                    _ if is_pointer => StmtKind::PointerAssign { pointer: target, bounds: Vec::new(), target: value },
                    _ => StmtKind::Assign { target, value, reallocate: false },
                };
                stmts.push(Stmt { kind, span });
            }
        }
        Ok((variables, stmts))
    }

    /// The declaration of a new variable with the type, length and bounds that `variable` has now.
    pub(super) fn declaration_like(&self, variable: &Expr) -> Checked<Declaration> {
        let span = variable.span;
        let mut decl = self.program.declaration_of(variable).cloned().unwrap_or(Declaration::scalar(variable.ty));
        if decl.is_indirect() {
            return Ok(decl);
        } else if decl.is_assumed_size() || decl.ty.is_polymorphic() || self.is_assumed_rank(variable) {
            return self
                .fail(span, "a variable of assumed size or rank, or a polymorphic one, cannot have a private copy");
        }
        let ask = |inquiry, dim: Option<usize>| {
            let dim = dim.map(|dim| Expr::integer(dim as i64 + 1, 4, span));
            self.intrinsic_call(inquiry, [Some(variable.clone()), dim], Type::Integer(8), span)
        };
        if decl.rank() > 0 {
            let bounds = |dim| Bounds {
                lower: ask(Intrinsic::Lbound, Some(dim)),
                upper: Some(ask(Intrinsic::Ubound, Some(dim))),
            };
            decl.dims = Dimensions::Explicit((0..decl.rank()).map(bounds).collect());
        }
        decl.is_contiguous = false;
        if decl.ty.is_character() && variable.length.is_none() {
            decl.length = Some(Length::Computed(Box::new(ask(Intrinsic::Len, None))));
        }
        Ok(decl)
    }

    fn where_construct(&mut self, arms: &'a [ast::Arm], otherwise: Option<&'a [ast::Stmt]>) -> Checked<StmtKind> {
        let mut checked = check_all(arms, |arm| {
            let (mask, body) = (self.expr(&arm.condition), self.block(&arm.body));
            match mask? {
                mask if mask.ty.is_logical() && mask.rank() > 0 => Ok((Some(mask), body)),
                mask => self.expected("an array of LOGICAL", &mask),
            }
        })?;
        checked.extend(otherwise.map(|body| (None, self.block(body))));
        self.conform(checked.iter().flat_map(|(mask, _)| mask))?;
        check_all(&checked, |(_, body)| self.require_assignments(body, checked[0].0.as_ref()))?;
        Ok(StmtKind::Where(checked))
    }

    /// Checks the body of FORALL or, given its mask, of WHERE.
    fn require_assignments(&self, body: &[Stmt], mask: Option<&Expr>) -> Checked<Vec<()>> {
        check_all(body, |stmt| match (&stmt.kind, mask) {
            (StmtKind::Assign { target, .. }, Some(_)) if target.rank() == 0 => {
                self.expected("an array, as this is within WHERE", target)
            }
            (StmtKind::Assign { target, .. }, Some(mask)) => self.conform([mask, target]),
            (StmtKind::Assign { .. } | StmtKind::Call { .. } | StmtKind::Where(_), _) => Ok(()),
            (StmtKind::PointerAssign { .. } | StmtKind::Forall { .. }, None) => Ok(()),
            _ => self.fail(stmt.span, "only assignments can stand within WHERE and FORALL"),
        })
    }

    /// Declares a name for `selector` in the current scope.
    pub(super) fn associate_name(&mut self, name: &ast::Name, selector: &Expr, ty: Type) -> VarId {
        let length = ty.is_character().then(|| selector.length.map_or(Length::Assumed, Length::Constant));
        let dims = match selector.rank() {
            0 if self.is_assumed_rank(selector) => Dimensions::AssumedRank,
            0 => Dimensions::Scalar,
            rank => Dimensions::Deferred(rank),
        };
        let id = self.add_variable(
            &name.text,
            name.span,
            Declaration { length, dims, ..Declaration::scalar(ty) },
            Storage::Associate,
        );
        self.program[id].is_target = self.is_target(selector);
        self.program[id].is_volatile = selector.root_variable().is_some_and(|root| self.program[root].is_volatile);
        self.define(&name.text, Symbol::Variable(id));
        id
    }
}
