//! Inquiry functions, whose results may be constant although their arguments are not.

use super::real::{MODELS, Model};
use crate::checker::Checker;
use crate::typed::{Constant, Dimensions, Expr, ExprKind, Intrinsic};

/// Each integer kind with its decimal range.
pub(crate) const INTEGER_RANGES: [(i64, i64); 5] = [(1, 2), (2, 4), (4, 9), (8, 18), (16, 38)];

fn integer(value: i64) -> Constant {
    Constant::Integer(value.into())
}

impl Checker<'_> {
    pub(super) fn inquiry(&self, intrinsic: Intrinsic, arguments: &[Option<&Expr>]) -> Option<Constant> {
        let optional_int =
            |index: usize, default| arguments.get(index).copied().flatten().map_or(Some(default), Expr::as_int);
        if intrinsic == Intrinsic::SelectedRealKind {
            return Some(integer(selected_real_kind(optional_int(0, 0)?, optional_int(1, 0)?, optional_int(2, 2)?)));
        }
        let subject = (*arguments.first()?)?;
        let has_rank = (!self.is_assumed_rank(subject)).then_some(());
        let size = || has_rank.and(subject.constant_extents())?.into_iter().try_fold(1i64, i64::checked_mul);
        let in_dimension = |dim: usize| match intrinsic {
            Intrinsic::Lbound => self.lower_bound(subject, dim),
            Intrinsic::Ubound => Some(self.lower_bound(subject, dim)? + ((*subject.shape.get(dim)?)? - 1)),
            _ => *subject.shape.get(dim)?,
        };
        let value = match (intrinsic, arguments.get(1).copied().flatten()) {
            (Intrinsic::Size | Intrinsic::Lbound | Intrinsic::Ubound, Some(dim)) => {
                in_dimension(usize::try_from(dim.as_int()? - 1).ok()?)?
            }
            (Intrinsic::Shape | Intrinsic::Lbound | Intrinsic::Ubound, None) => {
                return has_rank
                    .and((0..subject.rank()).map(|dim| in_dimension(dim).map(integer)).collect::<Option<_>>())
                    .map(Constant::Array);
            }
            (Intrinsic::Size, None) => size()?,
            (Intrinsic::Rank, _) => has_rank.map(|()| subject.rank() as i64)?,
            (Intrinsic::Len, _) => subject.length?,
            (Intrinsic::StorageSize, _) => 8 * self.element_bytes(subject)?,
            (Intrinsic::Sizeof, _) => size()?.checked_mul(self.element_bytes(subject)?)?,
            (Intrinsic::SelectedIntKind, _) => {
                let wanted = subject.as_int()?;
                INTEGER_RANGES.iter().find(|(_, range)| *range >= wanted).map_or(-1, |(kind, _)| *kind)
            }
            (Intrinsic::SelectedCharKind, _) if let Some(Constant::Character(name)) = subject.as_constant() => {
                match &name.trim_ascii_end().to_ascii_lowercase()[..] {
                    b"ascii" | b"default" => 1,
                    b"iso_10646" => 4,
                    _ => -1,
                }
            }
            _ => return None,
        };
        Some(integer(value))
    }

    /// What LBOUND gives: 1 for a dimension without elements, and for anything but a whole array.
    fn lower_bound(&self, array: &Expr, dim: usize) -> Option<i64> {
        let extent = *array.shape.get(dim)?;
        let is_whole = matches!(&array.kind, ExprKind::Variable(_))
            || matches!(&array.kind, ExprKind::Component(base, _) if base.rank() == 0);
        let (lower, is_assumed_size) = match self.program.declaration_of(array).map(|decl| &decl.dims) {
            Some(Dimensions::Deferred(_)) if self.is_pointer(array) || is_whole => return None,
            Some(Dimensions::Explicit(bounds)) if is_whole => {
                (bounds[dim].lower.as_int()?, bounds[dim].upper.is_none())
            }
            Some(Dimensions::AssumedShape(lower)) => (lower[dim].as_int()?, false),
            _ => return Some(1),
        };
        if lower == 1 || is_assumed_size {
            Some(lower)
        } else {
            extent.map(|extent| if extent == 0 { 1 } else { lower })
        }
    }
}

fn selected_real_kind(precision: i64, range: i64, radix: i64) -> i64 {
    let is_precise = |model: &Model| i64::from(model.precision) >= precision;
    let is_wide = |model: &Model| i64::from(model.range) >= range;
    match MODELS.iter().find(|model| is_precise(model) && is_wide(model)) {
        _ if radix != 2 => -5,
        Some(model) => model.kind.into(),
        None => -i64::from(!MODELS.iter().any(is_precise)) - 2 * i64::from(!MODELS.iter().any(is_wide)),
    }
}
