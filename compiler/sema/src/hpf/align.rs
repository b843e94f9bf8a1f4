//! ALIGN and REALIGN: reduces each way to write an alignment to a first position and a stride.

use crate::checker::{Checked, Checker, check_all};
use crate::fold::trip_count;
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast::{self, AlignSource, ArgumentValue, BinaryOp as Operator};

const INDEX: Type = Type::Integer(8);

/// The array being aligned.
struct Alignee {
    id: VarId,
    span: Span,
    extents: Vec<Option<i64>>,
    /// The dimensions with a `:` that no triplet has taken yet, last first.
    colons: Vec<usize>,
    /// Each align dummy with its dimension, and whether a subscript has used it.
    dummies: Vec<(VarId, usize, bool)>,
}

fn mentions(expr: &Expr, id: VarId) -> bool {
    expr.contains(&|part| part.kind == ExprKind::Variable(id))
}

/// Whether `dummy` appears once, under nothing but sums and products (H324).
fn is_linear(expr: &Expr, dummy: VarId) -> bool {
    match &expr.kind {
        ExprKind::Variable(id) => *id == dummy,
        ExprKind::Parentheses(inner) | ExprKind::Unary(_, inner) | ExprKind::Convert(inner) => {
            inner.ty.is_integer() && is_linear(inner, dummy)
        }
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, a, b) => {
            [(a, b), (b, a)].into_iter().any(|(one, other)| is_linear(one, dummy) && !mentions(other, dummy))
        }
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn alignment(&mut self, id: VarId, span: Span, written: &ast::Alignment) -> Checked<Placement> {
        let name = &written.target.name;
        let target = self.mappable(name)?;
        match (self.role(id), self.role(target)) {
            (Role::Template(_), _) => return self.fail(span, "a template can be distributed, but not aligned"),
            (_, Role::Processors(_)) => {
                return self.fail(name.span, "expected an array or a template, found processors");
            }
            _ if matches!(self.program[target].storage, Storage::Constant(_)) => {
                return self.fail(name.span, "expected an array or a template, found a constant");
            }
            _ => {}
        }
        let extents = self.program[id].decl.shape();
        let sources = written.sources.clone().unwrap_or_else(|| vec![AlignSource::Colon; extents.len()]);
        self.require_rank(id, sources.len(), "align sources", span)?;
        let whole = ast::Range { lower: None, upper: None, stride: None };
        let whole = ast::Argument { keyword: None, value: ArgumentValue::Range(Box::new(whole)), span: name.span };
        let subscripts =
            written.target.subscripts.clone().unwrap_or_else(|| vec![whole; self.mapped_bounds(target).len()]);
        self.require_rank(target, subscripts.len(), "subscripts", name.span)?;
        self.within_construct(|this| {
            let mut alignee = Alignee { id, span, extents, colons: Vec::new(), dummies: Vec::new() };
            for (dim, source) in sources.iter().enumerate().rev() {
                match source {
                    AlignSource::Star => {}
                    AlignSource::Colon => alignee.colons.push(dim),
                    AlignSource::Dummy(name) => {
                        let dummy =
                            this.add_variable(&name.text, name.span, Declaration::scalar(INDEX), Storage::Associate);
                        this.define_once(name, Symbol::Variable(dummy))?;
                        alignee.dummies.push((dummy, dim, false));
                    }
                }
            }
            let triplets = subscripts.iter().filter(|it| matches!(it.value, ArgumentValue::Range(_))).count();
            if triplets != alignee.colons.len() {
                let colons = alignee.colons.len();
                return this.fail(
                    span,
                    format!("each `:` needs a triplet in the target, but their numbers are {colons} and {triplets}"),
                );
            }
            let axes = check_all(subscripts.iter().enumerate(), |(dim, subscript)| {
                let axis = this.aligned_axis(&mut alignee, target, dim, subscript)?;
                this.require_inside(&alignee, &axis, target, dim, subscript.span)?;
                Ok(axis)
            })?;
            Ok(Placement::Aligned { target, axes })
        })
    }

    fn index_expr(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let value = self.scalar_integer(expr)?;
        Ok(self.cast(value, INDEX))
    }

    fn first_subscript(&self, id: VarId, dim: usize, span: Span) -> Expr {
        let declared = self.mapped_bounds(id).swap_remove(dim).map(|bounds| bounds.lower);
        let whole = self.program.variable_expr(id, span);
        match declared.filter(|lower| lower.as_int().is_some()) {
            Some(lower) => self.cast(lower, INDEX),
            None if matches!(self.role(id), Role::Template(_)) => {
                let subscript = Subscript::Element(Expr::integer(2 * dim as i64 + 1, 8, span));
                self.build(ExprKind::Index(Box::new(whole), vec![subscript]), INDEX, span)
            }
            None => {
                let arguments = [whole, Expr::integer(dim as i64 + 1, 4, span)];
                self.intrinsic_call(Intrinsic::Lbound, arguments.map(Some), INDEX, span)
            }
        }
    }

    fn aligned_axis(
        &mut self,
        alignee: &mut Alignee,
        target: VarId,
        dim: usize,
        subscript: &ast::Argument,
    ) -> Checked<AlignedAxis> {
        let span = subscript.span;
        let is_dummy = |part: &Expr| alignee.dummies.iter().any(|&(id, ..)| part.kind == ExprKind::Variable(id));
        match (&subscript.keyword, &subscript.value) {
            (None, ArgumentValue::Star) => Ok(AlignedAxis::Replicated),
            (None, ArgumentValue::Range(range)) => {
                let mut part = |part: &Option<ast::Expr>| part.as_ref().map(|part| self.index_expr(part)).transpose();
                let (first, last, stride) = (part(&range.lower)?, part(&range.upper)?, part(&range.stride)?);
                if [&first, &last, &stride].into_iter().flatten().any(|part| part.contains(&is_dummy)) {
                    return self.fail(span, "an align dummy cannot appear in a triplet");
                }
                let first = first.unwrap_or_else(|| self.first_subscript(target, dim, span));
                let last = last.or(self.mapped_bounds(target).swap_remove(dim).and_then(|bounds| bounds.upper));
                let stride = stride.unwrap_or(Expr::integer(1, 8, span));
                let own = alignee.colons.pop().expect("colons and triplets have been counted");
                let count = (|| trip_count(first.as_int()?, last?.as_int()?, stride.as_int()?))();
                if stride.as_int() == Some(0) {
                    return self.fail(span, "the stride of a triplet cannot be zero");
                }
                if let Some((extent, count)) = alignee.extents[own].zip(count).filter(|(extent, count)| extent != count)
                {
                    let name = &self.program[alignee.id].name;
                    let message = format!(
                        "dimension {} of `{name}` has {extent} elements, but the target has {count} here",
                        own + 1
                    );
                    // Old programs use one large template for arrays of several sizes.
                    if extent > count || range.upper.is_some() || !matches!(self.role(target), Role::Template(_)) {
                        return self.fail(span, message);
                    }
                    self.warn(span, message);
                }
                Ok(AlignedAxis::Along { dim: own, first, stride: Box::new(stride) })
            }
            (None, ArgumentValue::Expr(position)) => {
                let position = self.index_expr(position)?;
                let mut used = alignee.dummies.iter_mut().filter(|(id, ..)| mentions(&position, *id));
                let (dummy, own) = match (used.next(), used.next()) {
                    (None, _) => return Ok(AlignedAxis::At(position)),
                    (Some((_, _, true)), _) => {
                        return self.fail(span, "an align dummy can appear in only one subscript");
                    }
                    (Some((dummy, own, is_used)), None) if is_linear(&position, *dummy) => {
                        *is_used = true;
                        (*dummy, *own)
                    }
                    _ => {
                        return self.fail(span, "expected a subscript of the form `m*i + n`, with one align dummy `i`");
                    }
                };
                let start = self.first_subscript(alignee.id, own, alignee.span);
                let [zero, one] =
                    [0, 1].map(|value| self.substituted(&position, dummy, &Expr::integer(value, 8, span)));
                let stride = Box::new(self.binary(Operator::Subtract, one, zero, span)?);
                Ok(AlignedAxis::Along { dim: own, first: self.substituted(&position, dummy, &start), stride })
            }
            _ => self.fail(span, "expected a subscript, a triplet or `*`"),
        }
    }

    /// `expr` with `value` for `dummy`, folded.
    fn substituted(&self, expr: &Expr, dummy: VarId, value: &Expr) -> Expr {
        if expr.kind == ExprKind::Variable(dummy) {
            return value.clone();
        } else if !mentions(expr, dummy) {
            return expr.clone();
        }
        let mut copy = expr.clone();
        copy.for_each_operand_mut(&mut |operand| *operand = self.substituted(operand, dummy, value));
        self.build(copy.kind, copy.ty, copy.span)
    }

    fn require_inside(
        &self,
        alignee: &Alignee,
        axis: &AlignedAxis,
        target: VarId,
        dim: usize,
        span: Span,
    ) -> Checked<()> {
        let outside = || {
            let Bounds { lower, upper } = self.mapped_bounds(target).swap_remove(dim)?;
            let (lower, upper) = (lower.as_int()?, upper?.as_int()?);
            let ends = match axis {
                AlignedAxis::Replicated => return None,
                AlignedAxis::At(position) => [position.as_int()?; 2],
                AlignedAxis::Along { dim, first, stride } => {
                    let steps = alignee.extents[*dim].filter(|&extent| extent > 0)? - 1;
                    [first.as_int()?, first.as_int()?.saturating_add(stride.as_int()?.saturating_mul(steps))]
                }
            };
            let position = ends.into_iter().find(|end| !(lower..=upper).contains(end))?;
            let [own, target] = [alignee.id, target].map(|id| &self.program[id].name);
            Some(format!("this puts `{own}` at position {position} of `{target}`, outside {lower}:{upper}"))
        };
        outside().map_or(Ok(()), |message| self.fail(span, message))
    }
}
