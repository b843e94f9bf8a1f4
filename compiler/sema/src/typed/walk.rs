//! Visits the operands of expressions and the expressions in declarations.

use super::*;

/// Defines a visitor of direct operands, once for shared and once for mutable references.
macro_rules! operand_visitors {
    ($name:ident, $iter:ident, $($mutable:tt)?) => {
        impl Expr {
            /// Calls `visit` on each direct operand, subscript and argument.
            pub fn $name(&$($mutable)? self, visit: &mut dyn FnMut(&$($mutable)? Expr)) {
                match &$($mutable)? self.kind {
                    ExprKind::Constant(_) | ExprKind::Variable(_) | ExprKind::Procedure(_) | ExprKind::Null => {}
                    ExprKind::Component(operand, _)
                    | ExprKind::ComplexPart { base: operand, .. }
                    | ExprKind::Parentheses(operand)
                    | ExprKind::Unary(_, operand)
                    | ExprKind::Convert(operand) => visit(operand),
                    ExprKind::Binary(_, left, right) | ExprKind::Compare(_, left, right) => {
                        visit(left);
                        visit(right);
                    }
                    ExprKind::Index(base, subscripts) => {
                        visit(base);
                        for subscript in subscripts {
                            match subscript {
                                Subscript::Element(index) | Subscript::Vector(index) => visit(index),
                                Subscript::Range { lower, upper, stride } => {
                                    [lower, upper, stride].into_iter().flatten().for_each(|bound| visit(bound));
                                }
                            }
                        }
                    }
                    ExprKind::Substring { base, start, end } => {
                        [base, start].into_iter().chain(end).for_each(|operand| visit(operand));
                    }
                    ExprKind::Call(call) => {
                        if let Callee::Indirect(object) | Callee::Bound { object, .. } = &$($mutable)? call.callee {
                            visit(object);
                        }
                        for argument in &$($mutable)? call.arguments {
                            if let Argument::Normal(it) | Argument::ByValue(it) | Argument::ByReference(it) = argument {
                                visit(it);
                            }
                        }
                        call.result_length.$iter().chain(&$($mutable)? call.result_extents).for_each(visit);
                    }
                    ExprKind::Intrinsic(_, operands) | ExprKind::Structure(operands) => {
                        operands.$iter().flatten().for_each(visit);
                    }
                    ExprKind::ArrayConstructor(spec, items) => {
                        if let Some(spec) = spec
                            && let Some(Length::Computed(length)) = &$($mutable)? spec.length
                        {
                            visit(length);
                        }
                        items.$iter().for_each(|item| item.$name(visit));
                    }
                    ExprKind::Let(bindings, result) => {
                        bindings.$iter().for_each(|(_, value)| visit(value));
                        visit(result);
                    }
                }
            }
        }

        impl ArrayItem {
            /// Calls `visit` on each value and loop bound, in nested loops too.
            pub fn $name(&$($mutable)? self, visit: &mut dyn FnMut(&$($mutable)? Expr)) {
                match self {
                    ArrayItem::Value(value) => visit(value),
                    ArrayItem::Loop(control, items) => {
                        let LoopControl { start, end, step, .. } = &$($mutable)? **control;
                        [start, end, step].into_iter().for_each(&mut *visit);
                        items.$iter().for_each(|item| item.$name(visit));
                    }
                }
            }
        }
    };
}

operand_visitors!(for_each_operand, iter,);
operand_visitors!(for_each_operand_mut, iter_mut, mut);

impl Expr {
    /// Whether `test` holds for this expression or any part of it.
    pub fn contains(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        let mut found = test(self);
        self.for_each_operand(&mut |operand| found = found || operand.contains(test));
        found
    }

    pub(crate) fn collect_variables(&self, variables: &mut Vec<VarId>) {
        if let ExprKind::Variable(id) = self.kind {
            variables.push(id);
        }
        self.for_each_operand(&mut |operand| operand.collect_variables(variables));
    }
}

impl Declaration {
    /// Calls `visit` on the length and each bound.
    pub(crate) fn for_each_expr_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        if let Some(Length::Computed(length)) = &mut self.length {
            visit(length);
        }
        match &mut self.dims {
            Dimensions::Explicit(bounds) => {
                bounds.iter_mut().flat_map(|it| std::iter::once(&mut it.lower).chain(&mut it.upper)).for_each(visit);
            }
            Dimensions::AssumedShape(lower) => lower.iter_mut().for_each(visit),
            _ => {}
        }
    }
}
