//! Intrinsic, defined and pointer assignment.

use crate::checker::{Checked, Checker, check_all};
use crate::constraints::has_vector_subscript;
use crate::expr::{Actual, common_type};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ArgumentValue, StmtKind as Syntax};

const ASSIGNMENT: &str = "assignment(=)";

impl Checker<'_> {
    pub(super) fn assignment(&mut self, target: &ast::Expr, value: &ast::Expr, span: Span) -> Checked<StmtKind> {
        let (target, value) = (self.variable_to_define(target), self.operand(value));
        let (target, value) = (target?, value?);
        let ranks_agree = value.rank() == 0 || value.rank() == target.rank();
        if common_type(target.ty, value.ty).is_none() || !ranks_agree {
            let actuals = self.assignment_arguments(&target, &value);
            if let Some(procedure) = self.resolve_operator(ASSIGNMENT, &actuals)? {
                return self.subroutine_call(procedure, actuals, span);
            }
        }

        if !ranks_agree || !self.is_assignable(target.ty, value.ty) {
            let (to, from) = (self.describe(target.ty, target.rank()), self.describe(value.ty, value.rank()));
            let error = Diagnostic::error(value.span, format!("cannot assign {from} to {to}"));
            return Err(self.report(error.with_label(target.span, format!("this is {to}"))));
        } else if target.ty.is_polymorphic() && !self.is_allocatable(&target) {
            return self.fail(target.span, "a polymorphic variable must be ALLOCATABLE to be assigned to");
        }
        let value = self.convert(value, target.ty)?;
        self.conform([&target, &value])?;
        let is_masked = self.flow.open.last().is_some_and(|open| matches!(open.stmt.kind, Syntax::Where { .. }));
        let reallocate = self.is_allocatable(&target) && !is_masked && !self.options.no_realloc_lhs;
        if self.has_assigned_components(target.ty) && !is_masked {
            return self.assignment_by_components(target, value, reallocate, span);
        }
        Ok(StmtKind::Assign { target, value, reallocate })
    }

    fn may_overlap(&self, target: &Expr, value: &Expr) -> bool {
        value.root_variable().is_some_and(|root| Some(root) == target.root_variable())
            || self.is_target(target) && self.is_target(value)
    }

    /// The right side is passed as a value, so that the subroutine may change the left side freely.
    fn assignment_arguments(&self, target: &Expr, value: &Expr) -> Vec<Actual> {
        let value = if self.may_overlap(target, value) { self.parenthesized(value.clone()) } else { value.clone() };
        vec![Actual::positional(target.clone()), Actual::positional(value)]
    }

    /// Whether a component that is neither pointer nor allocatable has a type-bound defined assignment, at any depth.
    fn has_assigned_components(&self, ty: Type) -> bool {
        let Type::Derived(id) = ty else { return false };
        self.program[id].components.iter().filter(|component| !component.decl.is_indirect()).any(|component| {
            let ty = component.decl.ty;
            ty.derived().is_some_and(|id| self.generic_slots(id, ASSIGNMENT).is_some())
                || self.has_assigned_components(ty)
        })
    }

    /// Intrinsic assignment, one component at a time, so that each can use its own defined assignment.
    fn assignment_by_components(
        &mut self,
        target: Expr,
        value: Expr,
        reallocate: bool,
        span: Span,
    ) -> Checked<StmtKind> {
        let stmt = |kind| Stmt { kind, span };
        self.within_construct(|this| {
            let mut name = |text: &str, selector: &Expr| {
                let id = this.associate_name(&ast::Name { text: text.into(), span }, selector, selector.ty);
                (id, this.program.variable_expr(id, span))
            };
            let ((to_id, to), (from_id, from)) = (name("target", &target), name("value", &value));
            let copies = this.component_assignments(to, from.clone(), span)?;
            let mut body = vec![stmt(StmtKind::Associate { names: vec![(to_id, target.clone())], body: copies })];
            if reallocate {
                body.insert(0, this.allocate_like(&target, &from, span));
            }
            let is_finalizable = target.ty.derived().is_some_and(|id| this.program[id].is_finalizable);
            if is_finalizable {
                body.insert(0, stmt(StmtKind::Intrinsic(Intrinsic::Finalize, vec![Some(target.clone())])));
            }
            let is_variable = value.root_variable().is_some() || this.is_pointer(&value);
            let value = if is_variable && (reallocate || value.rank() > 0 || this.may_overlap(&target, &value)) {
                this.parenthesized(value)
            } else {
                value
            };
            Ok(StmtKind::Associate { names: vec![(from_id, value)], body })
        })
    }

    /// Gives an allocatable the shape of `source`, unless it has it.
    fn allocate_like(&self, target: &Expr, source: &Expr, span: Span) -> Stmt {
        let logical = self.default_logical();
        let when = |condition, kind| Stmt {
            kind: StmtKind::If { arms: vec![(condition, vec![Stmt { kind, span }])], otherwise: Vec::new() },
            span,
        };
        let is_allocated = self.intrinsic_call(Intrinsic::Allocated, [Some(target.clone())], logical, span);
        let objects = vec![(target.clone(), Vec::new())];
        let allocate = Allocate {
            objects,
            type_spec: None,
            source: Some(source.clone()),
            is_mold: true,
            stat: None,
            errmsg: None,
        };
        let mut body = vec![when(
            self.build(ExprKind::Unary(UnaryOp::Not, Box::new(is_allocated.clone())), logical, span),
            StmtKind::Allocate(Box::new(allocate)),
        )];
        if source.rank() > 0 {
            let [have, want] = [target, source]
                .map(|it| Box::new(self.intrinsic_call(Intrinsic::Shape, [Some(it.clone())], Type::Integer(8), span)));
            let differences = self.build(ExprKind::Compare(Comparison::Ne, have, want), logical, span);
            let differs = self.intrinsic_call(Intrinsic::Any, [Some(differences), None], logical, span);
            let release =
                when(differs, StmtKind::Deallocate { objects: vec![target.clone()], stat: None, errmsg: None });
            body.insert(0, when(is_allocated, release.kind));
        } else if target.rank() > 0 {
            body.clear();
        }
        Stmt { kind: StmtKind::Block { variables: Vec::new(), body }, span }
    }

    fn component_assignments(&mut self, target: Expr, value: Expr, span: Span) -> Checked<Vec<Stmt>> {
        if target.rank() > 0 {
            return self.element_assignments(target, value, span);
        }
        let components = target.ty.derived().map_or(Vec::new(), |id| self.program[id].components.clone());
        let mut stmts = Vec::new();
        for (index, Component { decl, .. }) in components.into_iter().enumerate() {
            let [to, from] = [&target, &value]
                .map(|whole| self.build(ExprKind::Component(Box::new(whole.clone()), index), decl.ty, span));
            let actuals = vec![Actual::positional(to.clone()), Actual::positional(from.clone())];
            let kind = if decl.is_pointer {
                StmtKind::PointerAssign { pointer: to, bounds: Vec::new(), target: from }
            } else if decl.is_allocatable {
                let [has_value, had_value] = [&from, &to].map(|it| {
                    self.intrinsic_call(Intrinsic::Allocated, [Some(it.clone())], self.default_logical(), span)
                });
                let release = StmtKind::Deallocate { objects: vec![to.clone()], stat: None, errmsg: None };
                let copy = StmtKind::Assign { target: to, value: from, reallocate: true };
                StmtKind::If {
                    arms: vec![
                        (has_value, vec![Stmt { kind: copy, span }]),
                        (had_value, vec![Stmt { kind: release, span }]),
                    ],
                    otherwise: Vec::new(),
                }
            } else if let Some(procedure) = self.resolve_bound_operator(ASSIGNMENT, &actuals)? {
                self.subroutine_call(procedure, actuals, span)?
            } else if self.has_assigned_components(decl.ty) {
                stmts.append(&mut self.component_assignments(to, from, span)?);
                continue;
            } else {
                StmtKind::Assign { target: to, value: from, reallocate: false }
            };
            stmts.push(Stmt { kind, span });
        }
        Ok(stmts)
    }

    /// Loops over two whole arrays, of which `value` may be a scalar instead.
    fn element_assignments(&mut self, target: Expr, value: Expr, span: Span) -> Checked<Vec<Stmt>> {
        let count = Type::Integer(8);
        let counters: Vec<VarId> =
            (0..target.rank()).map(|_| self.add_temporary("element", span, Declaration::scalar(count))).collect();
        let inquire = |this: &Self, intrinsic, array: &Expr, dim: usize| {
            this.intrinsic_call(
                intrinsic,
                [Some(array.clone()), Some(Expr::integer(dim as i64 + 1, 4, span))],
                count,
                span,
            )
        };
        let [to, from] = [&target, &value].map(|array| {
            let subscript = |dim: usize| {
                let (lower, counter) =
                    (inquire(self, Intrinsic::Lbound, array, dim), self.program.variable_expr(counters[dim], span));
                Subscript::Element(self.build(
                    ExprKind::Binary(BinaryOp::Add, Box::new(lower), Box::new(counter)),
                    count,
                    span,
                ))
            };
            match array.rank() {
                0 => array.clone(),
                rank => self.build(
                    ExprKind::Index(Box::new(array.clone()), (0..rank).map(subscript).collect()),
                    array.ty,
                    span,
                ),
            }
        });
        let mut body = self.component_assignments(to, from, span)?;
        for (dim, &variable) in counters.iter().enumerate() {
            let step = Expr::integer(1, 8, span);
            let last = ExprKind::Binary(
                BinaryOp::Subtract,
                Box::new(inquire(self, Intrinsic::Size, &target, dim)),
                Box::new(step.clone()),
            );
            let control = Box::new(LoopControl {
                variable,
                start: Expr::integer(0, 8, span),
                end: self.build(last, count, span),
                step,
            });
            body = vec![Stmt {
                kind: StmtKind::Do { id: self.new_construct_id(), control, promises: Vec::new(), body },
                span,
            }];
        }
        Ok(body)
    }

    /// Splits `object(lower:upper, ...)`, as ALLOCATE and pointer assignment write it, into the object and its bounds.
    pub(super) fn object_with_bounds(&mut self, object: &ast::Expr) -> Checked<(Expr, Vec<Bounds>)> {
        let ast::ExprKind::Apply(base, arguments) = &object.kind else {
            return Ok((self.reference(object)?, Vec::new()));
        };
        let bounds = check_all(arguments, |argument| match &argument.value {
            ArgumentValue::Expr(upper) => {
                Ok(Bounds { lower: Expr::integer(1, 4, argument.span), upper: Some(self.scalar_integer(upper)?) })
            }
            ArgumentValue::Range(range) if let ast::Range { lower: Some(lower), upper, stride: None } = &**range => {
                Ok(Bounds {
                    lower: self.scalar_integer(lower)?,
                    upper: upper.as_ref().map(|upper| self.scalar_integer(upper)).transpose()?,
                })
            }
            _ => self.fail(argument.span, "expected bounds, as in `lower:upper`"),
        });
        let (array, bounds) = (self.reference(base)?, bounds?);
        if array.rank() != bounds.len() {
            return self
                .fail(object.span, format!("this has rank {}, but bounds for rank {}", array.rank(), bounds.len()));
        }
        Ok((array, bounds))
    }

    fn require_pointer(&self, pointer: &Expr) -> Checked<()> {
        if !self.is_pointer(pointer) {
            let declared = pointer.root_variable().map_or_else(Span::default, |id| self.program[id].span);
            return Err(self
                .report(Diagnostic::error(pointer.span, "expected a POINTER").with_label(declared, "declared here")));
        }
        self.require_definable(pointer, true)
    }

    pub(super) fn nullify(&mut self, pointer: &ast::Expr) -> Checked<StmtKind> {
        let pointer = self.reference(pointer)?;
        self.require_pointer(&pointer)?;
        let target = Expr { kind: ExprKind::Null, ..pointer.clone() };
        Ok(StmtKind::PointerAssign { pointer, bounds: Vec::new(), target })
    }

    pub(super) fn pointer_assignment(&mut self, pointer: &ast::Expr, target: &ast::Expr) -> Checked<StmtKind> {
        let (pointer, bounds) = self.object_with_bounds(pointer)?;
        self.require_pointer(&pointer)?;
        if let ast::ExprKind::Name(name) = &target.kind
            && pointer.ty.is_procedure()
            && crate::intrinsics::exists(&name.text)
            && self.declaring_scope(&name.text).is_none()
        {
            self.define(&name.text, Symbol::Intrinsic(name.text.clone()));
        }
        let target = self.reference(target)?;
        self.require_interface(pointer.ty, &target)?;
        if let Some((wanted, found)) =
            pointer.length.zip(target.length).filter(|(a, b)| a != b && target.kind != ExprKind::Null)
        {
            return self.fail(target.span, format!("this has length {found}, but the pointer has length {wanted}"));
        }
        let remapped = bounds.iter().filter(|bounds| bounds.upper.is_some()).count();
        if remapped != 0 && remapped != bounds.len() {
            return self.fail(pointer.span, "either all upper bounds are given, or none");
        }
        let rank = (remapped == 0 || target.kind == ExprKind::Null).then_some(pointer.rank());
        let target = self.pointer_target(pointer.ty, rank, target)?;
        Ok(StmtKind::PointerAssign { pointer, bounds, target })
    }

    /// Whether a pointer may point at `expr`.
    pub(super) fn is_target(&self, expr: &Expr) -> bool {
        std::iter::successors(Some(expr), |part| part.base()).any(|part| self.is_pointer(part))
            || expr.root_variable().is_some_and(|id| self.program[id].is_target)
    }

    /// Checks the target for a pointer of this type and, unless it is being remapped, rank.
    pub fn pointer_target(&self, ty: Type, rank: Option<usize>, target: Expr) -> Checked<Expr> {
        let is_sequence = |id: TypeId| self.program[id].is_sequence || self.program[id].is_bind_c;
        let type_fits = self.is_type_compatible(ty, target.ty)
            || target.ty == Type::ClassAny && ty.derived().is_some_and(is_sequence);
        if target.kind == ExprKind::Null {
            Ok(Expr { ty, shape: vec![None; rank.unwrap_or(0)], ..target })
        } else if !type_fits
            || rank.map_or(target.rank() == 0 && !self.is_assumed_rank(&target), |rank| rank != target.rank())
        {
            self.expected(self.describe(ty, rank.unwrap_or(1)), &target)
        } else if has_vector_subscript(&target) {
            self.fail(target.span, "a pointer cannot point at a section with a vector subscript")
        } else if ty.is_procedure() || self.is_target(&target) {
            Ok(target)
        } else {
            let declared = target.root_variable().map_or_else(Span::default, |id| self.program[id].span);
            let error =
                Diagnostic::error(target.span, "a pointer can only point at a TARGET or another pointer's target");
            Err(self.report(error.with_label(declared, "declared here")))
        }
    }
}
