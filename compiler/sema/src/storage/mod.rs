//! Static storage: where variables lie, and what they hold when the program starts.

mod blocks;
mod data;
mod image;
mod targets;

pub(crate) use image::element_count;

use crate::checker::Checker;
use crate::typed::{Expr, ExprKind};

impl Checker<'_> {
    /// The byte offset within its variable of each element that a designator selects, in order. `None` unless its
    /// subscripts are constant and in bounds, and it passes through no pointer.
    fn element_offsets(&self, expr: &Expr) -> Option<Vec<u64>> {
        let whole = |expr: &Expr| match &expr.kind {
            ExprKind::Variable(_) => Some(vec![0]),
            ExprKind::Component(base, index) => {
                let offset = self.program[base.ty.derived()?].components[*index].offset;
                let is_direct = self.program.declaration_of(base).is_none_or(|decl| !decl.is_indirect());
                Some(self.element_offsets(base).filter(|_| is_direct)?.into_iter().map(|at| at + offset).collect())
            }
            _ => None,
        };
        let shifted = |base, by: u64| Some(self.element_offsets(base)?.into_iter().map(|at| at + by).collect());
        let (array, positions) = match &expr.kind {
            ExprKind::Variable(_) | ExprKind::Component(..) => {
                let decl = self.program.declaration_of(expr)?;
                if decl.is_indirect() {
                    return whole(expr);
                }
                (expr, (0..element_count(decl) as usize).collect())
            }
            ExprKind::Index(base, subscripts) => {
                (&**base, crate::fold::selected_positions(self.program.declaration_of(base)?, subscripts)?)
            }
            ExprKind::Substring { base, start, .. } => {
                if expr.length == Some(0) {
                    return shifted(base, 0);
                }
                let skipped = u64::try_from(start.as_int()? - 1).ok()?;
                let fits = skipped as i64 + expr.length? <= base.length?;
                return shifted(base, skipped * self.program.size_of(base.ty)).filter(|_| fits);
            }
            ExprKind::ComplexPart { base, imaginary } => {
                return shifted(base, u64::from(*imaginary) * self.program.size_of(expr.ty));
            }
            _ => return None,
        };
        let size = self.program.element_size(self.program.declaration_of(array)?)?;
        Some(whole(array)?.into_iter().flat_map(|at| positions.iter().map(move |&n| at + n as u64 * size)).collect())
    }

    /// The offset of a designator's first element.
    fn first_offset(&self, expr: &Expr) -> Option<u64> {
        match expr.kind {
            ExprKind::Variable(_) => Some(0),
            _ => self.element_offsets(expr)?.first().copied(),
        }
    }
}
