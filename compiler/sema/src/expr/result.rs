//! Restates the declared length and extents of a function's result in terms of one call's actual arguments.

use crate::checker::Checker;
use crate::typed::*;
use farro_source::Span;

/// Each dummy of a call, with its actual argument if present.
type Association = [(VarId, Option<Expr>)];

const COUNT: Type = Type::Integer(8);

impl Checker<'_> {
    /// The expression for `call`, whose callee has this result variable.
    pub(super) fn with_result(&mut self, mut call: Call, result: VarId, span: Span) -> Expr {
        let mut decl = self.program[result].decl.clone();
        let mut mentioned = Vec::new();
        decl.for_each_expr_mut(&mut |expr| expr.collect_variables(&mut mentioned));
        let saved = self.save_side_effects(&mut call, &mentioned);
        let dummies = self.program[call.interface].dummies.iter().flatten().copied();
        let relevant = dummies.zip(&call.arguments).filter(|_| !mentioned.is_empty());
        let association: Vec<_> = relevant.map(|(dummy, argument)| (dummy, argument.expr().cloned())).collect();
        call.result_length = self.declared_length(&decl, &association, span);
        if let Dimensions::Explicit(bounds) = &decl.dims {
            call.result_extents = bounds.iter().filter_map(|bounds| self.extent(bounds, &association)).collect();
        }
        mentioned.into_iter().for_each(|id| self.note_variable(id));
        let expr = self.build(ExprKind::Call(Box::new(call)), decl.ty, span);
        if saved.is_empty() { expr } else { self.build(ExprKind::Let(saved, Box::new(expr)), decl.ty, span) }
    }

    /// Moves each number that the result's size depends on into a temporary, if it calls an impure function.
    fn save_side_effects(&mut self, call: &mut Call, mentioned: &[VarId]) -> Vec<(VarId, Expr)> {
        let dummies: Vec<VarId> = self.program[call.interface].dummies.iter().flatten().copied().collect();
        let mut saved = Vec::new();
        for (dummy, argument) in dummies.iter().zip(&mut call.arguments) {
            let is_impure =
                |expr: &Expr| matches!(&expr.kind, ExprKind::Call(it) if !self.program[it.interface].is_pure);
            if let Argument::Normal(actual) = argument
                && mentioned.contains(dummy)
                && actual.rank() == 0
                && actual.ty.is_numeric()
                && actual.root_variable().is_none()
                && actual.contains(&is_impure)
            {
                let temporary = self.add_temporary("argument", actual.span, Declaration::scalar(actual.ty));
                saved.push((temporary, std::mem::replace(actual, self.program.variable_expr(temporary, actual.span))));
            }
        }
        saved
    }

    fn declared_length(&self, decl: &Declaration, association: &Association, span: Span) -> Option<Expr> {
        match decl.length.as_ref()? {
            Length::Constant(length) => Some(Expr::integer(*length, 8, span)),
            Length::Computed(length) => Some(self.restate(length, association)),
            Length::Assumed | Length::Deferred => None,
        }
    }

    fn restate(&self, expr: &Expr, association: &Association) -> Expr {
        self.substitute(expr, &|part| self.restated_part(part, association))
    }

    fn arithmetic(&self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let span = left.span;
        self.build(
            ExprKind::Binary(op, Box::new(self.cast(left, COUNT)), Box::new(self.cast(right, COUNT))),
            COUNT,
            span,
        )
    }

    pub fn intrinsic_call<const N: usize>(
        &self,
        intrinsic: Intrinsic,
        arguments: [Option<Expr>; N],
        ty: Type,
        span: Span,
    ) -> Expr {
        self.build(ExprKind::Intrinsic(intrinsic, arguments.into()), ty, span)
    }

    fn at_least_zero(&self, count: Expr) -> Expr {
        let span = count.span;
        self.intrinsic_call(
            Intrinsic::Max,
            [Some(self.cast(count, COUNT)), Some(Expr::integer(0, 8, span))],
            COUNT,
            span,
        )
    }

    /// May be negative.
    fn extent(&self, bounds: &Bounds, association: &Association) -> Option<Expr> {
        let upper = self.restate(bounds.upper.as_ref()?, association);
        let below = self.arithmetic(
            BinaryOp::Subtract,
            self.restate(&bounds.lower, association),
            Expr::integer(1, 8, upper.span),
        );
        Some(if below.as_int() == Some(0) { upper } else { self.arithmetic(BinaryOp::Subtract, upper, below) })
    }

    /// The lower bound and extent that an array dummy has in one dimension.
    fn dummy_dimension(
        &self,
        dummy: VarId,
        actual: &Expr,
        dim: usize,
        association: &Association,
    ) -> Option<(Expr, Expr)> {
        let span = actual.span;
        match &self.program[dummy].decl.dims {
            Dimensions::Explicit(bounds) => {
                let bounds = bounds.get(dim)?;
                let extent = self.extent(bounds, association).unwrap_or_else(|| Expr::integer(0, 8, span));
                Some((self.restate(&bounds.lower, association), self.at_least_zero(extent)))
            }
            Dimensions::AssumedShape(lower) => {
                let arguments = [Some(actual.clone()), Some(Expr::integer(dim as i64 + 1, 4, span))];
                Some((
                    self.restate(lower.get(dim)?, association),
                    self.intrinsic_call(Intrinsic::Size, arguments, COUNT, span),
                ))
            }
            _ => None,
        }
    }

    /// What replaces `part`: a dummy, or something about a dummy that the actual argument would answer differently.
    fn restated_part(&self, part: &Expr, association: &Association) -> Option<Expr> {
        let associated = |expr: &Expr| association.iter().find(|(dummy, _)| expr.kind == ExprKind::Variable(*dummy));
        match &part.kind {
            ExprKind::Variable(_) => {
                associated(part)?.1.clone().or_else(|| self.zero(part.ty, part.span).filter(|_| part.rank() == 0))
            }
            ExprKind::Index(base, subscripts) => {
                let (dummy, actual) = associated(base)?;
                let actual = actual.as_ref()?;
                let decl = &self.program[*dummy].decl;
                if part.rank() == 0 || actual.rank() != decl.rank() || decl.constant_lower_bounds().is_none() {
                    return self.restated_element(*dummy, actual, subscripts, association);
                }
                let mut section = part.clone();
                let mut is_base = true;
                section.for_each_operand_mut(&mut |operand| {
                    if !std::mem::take(&mut is_base) {
                        *operand = self.restate(operand, association)
                    }
                });
                Some(self.build(ExprKind::Let(vec![(*dummy, actual.clone())], Box::new(section)), part.ty, part.span))
            }
            ExprKind::Intrinsic(intrinsic, arguments) => {
                let subject = arguments.first()?.as_ref()?;
                let own = self.variable_of_callee(subject).map(|id| (id, Some(subject.clone())));
                let (dummy, actual) = associated(subject).or(own.as_ref())?;
                let dim = arguments.get(1).and_then(Option::as_ref).map(|dim| self.restate(dim, association));
                let answer = self.restated_inquiry(*intrinsic, *dummy, actual.as_ref(), dim, association, part.span)?;
                Some(self.cast(answer, part.ty))
            }
            _ => None,
        }
    }

    /// A local variable that the caller cannot see, and so can ask about only through its declaration.
    fn variable_of_callee(&self, expr: &Expr) -> Option<VarId> {
        let ExprKind::Variable(id) = expr.kind else { return None };
        let is_visible = || self.enclosing().any(|scope| self.scopes[scope].variables.contains(&id));
        (matches!(self.program[id].storage, Storage::Local) && !is_visible()).then_some(id)
    }

    fn restated_inquiry(
        &self,
        intrinsic: Intrinsic,
        dummy: VarId,
        actual: Option<&Expr>,
        dim: Option<Expr>,
        association: &Association,
        span: Span,
    ) -> Option<Expr> {
        let decl = &self.program[dummy].decl;
        let in_dimension = |dim: usize| {
            let (lower, extent) = self.dummy_dimension(dummy, actual?, dim, association)?;
            let last = self.arithmetic(BinaryOp::Subtract, extent.clone(), Expr::integer(1, 8, span));
            Some(match intrinsic {
                Intrinsic::Lbound => self.cast(lower, COUNT),
                Intrinsic::Ubound => self.arithmetic(BinaryOp::Add, lower, last),
                _ => extent,
            })
        };
        match (intrinsic, dim) {
            (Intrinsic::Present, _)
                if actual.and_then(Expr::root_variable).is_some_and(|id| self.program[id].is_optional) =>
            {
                None
            }
            (Intrinsic::Present, _) => {
                Some(Expr::scalar(ExprKind::Constant(Constant::Logical(actual.is_some())), Type::Logical(4), span))
            }
            (Intrinsic::Len, _) => {
                self.declared_length(decl, association, span).map(|length| self.at_least_zero(length))
            }
            (Intrinsic::Size | Intrinsic::Lbound | Intrinsic::Ubound, Some(dim)) => {
                in_dimension(usize::try_from(dim.as_int()? - 1).ok()?)
            }
            (Intrinsic::Size, None) if matches!(decl.dims, Dimensions::Explicit(_)) => {
                (0..decl.rank()).map(in_dimension).reduce(|a, b| Some(self.arithmetic(BinaryOp::Multiply, a?, b?)))?
            }
            (Intrinsic::Shape | Intrinsic::Lbound | Intrinsic::Ubound, None) if decl.rank() > 0 => {
                let items =
                    (0..decl.rank()).map(|dim| in_dimension(dim).map(ArrayItem::Value)).collect::<Option<_>>()?;
                Some(self.build(ExprKind::ArrayConstructor(None, items), COUNT, span))
            }
            _ => None,
        }
    }

    /// An element of an array dummy: the actual argument's element at the same place in array element order.
    fn restated_element(
        &self,
        dummy: VarId,
        actual: &Expr,
        subscripts: &[Subscript],
        association: &Association,
    ) -> Option<Expr> {
        let (ty, span) = (actual.ty, actual.span);
        let mut offset = Expr::integer(0, 8, span);
        for (dim, subscript) in subscripts.iter().enumerate().rev() {
            let Subscript::Element(index) = subscript else { return None };
            let (lower, extent) = self.dummy_dimension(dummy, actual, dim, association)?;
            let within = self.arithmetic(BinaryOp::Subtract, self.restate(index, association), lower);
            let outer =
                if dim + 1 == subscripts.len() { offset } else { self.arithmetic(BinaryOp::Multiply, offset, extent) };
            offset = self.arithmetic(BinaryOp::Add, outer, within);
        }
        let (array, first) = match &actual.kind {
            ExprKind::Variable(_) if actual.rank() == 1 => {
                let arguments = [Some(actual.clone()), Some(Expr::integer(1, 4, span))];
                (actual.clone(), self.intrinsic_call(Intrinsic::Lbound, arguments, COUNT, span))
            }
            ExprKind::Index(base, start) if let [Subscript::Element(first)] = &start[..] => {
                ((**base).clone(), first.clone())
            }
            _ => {
                // The actual argument cannot be subscripted: bring the element to the front and take that.
                let flat =
                    self.build(ExprKind::ArrayConstructor(None, vec![ArrayItem::Value(actual.clone())]), ty, span);
                let turned = self.intrinsic_call(Intrinsic::Cshift, [Some(flat), Some(offset), None], ty, span);
                let mold = self.zero(ty, span).filter(|_| !ty.is_character())?;
                return Some(self.intrinsic_call(Intrinsic::Transfer, [Some(turned), Some(mold), None], ty, span));
            }
        };
        let index = Subscript::Element(self.arithmetic(BinaryOp::Add, first, offset));
        Some(self.build(ExprKind::Index(Box::new(array), vec![index]), ty, span))
    }
}
