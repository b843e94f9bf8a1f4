//! SELECT CASE, SELECT TYPE and SELECT RANK.

use crate::checker::{Checked, Checker, check_all};
use crate::fold::order;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, CaseValue};
use std::cmp::{Ordering, Reverse};

impl<'a> Checker<'a> {
    pub(super) fn select_case(&mut self, selector: &ast::Expr, cases: &'a [ast::Case]) -> Checked<StmtKind> {
        let is_discrete = |ty: Type| ty.is_integer() || ty.is_logical() || ty.is_character();
        let selector = self.scalar(selector, is_discrete, "INTEGER, LOGICAL or CHARACTER");
        let bodies: Vec<_> = cases.iter().map(|case| self.block(&case.body)).collect();
        let selector = selector?;
        let (mut checked, mut default, mut all) = (Vec::new(), None, Vec::new());
        for (case, body) in cases.iter().zip(bodies) {
            let ranges = check_all(&case.values, |value| self.case_range(value, selector.ty))?;
            let ranges: Vec<CaseRange> = ranges.into_iter().flatten().collect();
            all.extend(ranges.iter().map(|range| (range.clone(), case.span)));
            if !case.values.is_empty() {
                checked.push((ranges, body));
            } else if default.replace(body).is_some() {
                return self.fail(case.span, "a second CASE DEFAULT");
            }
        }
        self.require_disjoint(all, selector.ty)?;
        Ok(StmtKind::SelectCase { selector, cases: checked, default: default.unwrap_or_default() })
    }

    /// `None` when no value of the selector's type lies in the range.
    fn case_range(&mut self, value: &CaseValue, ty: Type) -> Checked<Option<CaseRange>> {
        let mut bound = |bound: &ast::Expr| {
            let bound = self.constant_operand(bound)?;
            let bound = if bound.ty == Type::Typeless { self.cast(bound, ty) } else { bound };
            match bound.as_constant() {
                Some(value)
                    if bound.rank() == 0
                        && std::mem::discriminant(&bound.ty) == std::mem::discriminant(&ty)
                        && (!ty.is_character() || bound.ty == ty) =>
                {
                    Ok(value.clone())
                }
                _ => self.expected(format!("{}, like the selector", self.type_name(ty)), &bound),
            }
        };
        let (mut low, mut high) = match value {
            CaseValue::Single(value) => bound(value).map(|value| (Some(value.clone()), Some(value)))?,
            CaseValue::Range(low, high) => {
                (low.as_ref().map(&mut bound).transpose()?, high.as_ref().map(bound).transpose()?)
            }
        };
        if let Type::Integer(kind) = ty {
            let largest = i128::MAX >> (128 - 8 * u32::from(kind));
            if let Some(Constant::Integer(low)) = &mut low {
                *low = (*low).max(-largest - 1);
            }
            if let Some(Constant::Integer(high)) = &mut high {
                *high = (*high).min(largest);
            }
        }
        let is_empty =
            low.as_ref().zip(high.as_ref()).is_some_and(|(low, high)| order(low, high, ty) == Some(Ordering::Greater));
        Ok((!is_empty).then_some(CaseRange { low, high }))
    }

    fn require_disjoint(&self, mut ranges: Vec<(CaseRange, Span)>, ty: Type) -> Checked<()> {
        ranges.sort_by(|(a, _), (b, _)| match (&a.low, &b.low) {
            (Some(a), Some(b)) => order(a, b, ty).unwrap_or(Ordering::Equal),
            (a, b) => a.is_some().cmp(&b.is_some()),
        });
        for [(before, first), (after, second)] in ranges.array_windows() {
            if before
                .high
                .as_ref()
                .zip(after.low.as_ref())
                .is_none_or(|(high, low)| order(high, low, ty) != Some(Ordering::Less))
            {
                let error = Diagnostic::error(*first.max(second), "this case overlaps another");
                return Err(self.report(error.with_label(*first.min(second), "the other case")));
            }
        }
        Ok(())
    }

    pub(super) fn select_type(
        &mut self,
        association: &ast::Association,
        guards: &'a [ast::TypeGuard],
    ) -> Checked<StmtKind> {
        let selector = self.reference(&association.selector)?;
        if !selector.ty.is_polymorphic() {
            return self.expected("a polymorphic selector", &selector);
        }
        let mut guards = check_all(guards, |guard| {
            let (test, ty) = match &guard.test {
                ast::TypeTest::TypeIs(spec) => self.type_spec(spec).map(|spec| (TypeTest::Is(spec.ty), spec.ty))?,
                ast::TypeTest::ClassIs(name) => {
                    self.type_named(name).map(|id| (TypeTest::Extends(id), Type::Class(id)))?
                }
                ast::TypeTest::Default => (TypeTest::Default, selector.ty),
            };
            if !self.is_type_compatible(selector.ty, ty) {
                return self.fail(
                    guard.span,
                    format!("a {} can never be {}", self.type_name(selector.ty), self.type_name(ty)),
                );
            }
            self.within_construct(|this| {
                let variable = this.associate_name(&association.name, &selector, ty);
                Ok(Guard { test, variable, body: this.block(&guard.body) })
            })
        })?;
        guards.sort_by_key(|guard| match guard.test {
            TypeTest::Is(_) => Reverse(usize::MAX),
            TypeTest::Extends(id) => Reverse(std::iter::successors(Some(id), |&id| self.program[id].parent).count()),
            TypeTest::Default => Reverse(0),
        });
        Ok(StmtKind::SelectType { selector, guards })
    }

    pub(super) fn select_rank(
        &mut self,
        association: &ast::Association,
        cases: &'a [ast::RankCase],
    ) -> Checked<StmtKind> {
        let selector = self.reference(&association.selector)?;
        let Some(outer) = self.program.declaration_of(&selector).filter(|_| self.is_assumed_rank(&selector)).cloned()
        else {
            return self.expected("an assumed-rank selector", &selector);
        };
        let mut guards = check_all(cases, |case| {
            let (test, dims) = match &case.test {
                ast::RankTest::Rank(rank) => match self.constant_int(rank)? {
                    0 => (RankTest::Is(0), Dimensions::Scalar),
                    rank @ 1..=15 => (RankTest::Is(rank as usize), Dimensions::Deferred(rank as usize)),
                    _ => return self.fail(rank.span, "a rank is between 0 and 15"),
                },
                ast::RankTest::AssumedSize => (
                    RankTest::AssumedSize,
                    Dimensions::Explicit(vec![Bounds { lower: Expr::integer(1, 4, case.span), upper: None }]),
                ),
                ast::RankTest::Default => (RankTest::Default, Dimensions::AssumedRank),
            };
            self.within_construct(|this| {
                let variable = this.associate_name(&association.name, &selector, selector.ty);
                let decl = &mut this.program[variable].decl;
                (decl.dims, decl.is_pointer, decl.is_allocatable) = (dims, outer.is_pointer, outer.is_allocatable);
                Ok(Guard { test, variable, body: this.block(&case.body) })
            })
        })?;
        guards.sort_by_key(|guard| guard.test == RankTest::Default);
        Ok(StmtKind::SelectRank { selector, guards })
    }
}
