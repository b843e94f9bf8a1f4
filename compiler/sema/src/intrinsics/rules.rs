//! What intrinsic procedures demand of their arguments beyond type and rank.

use crate::checker::{Checked, Checker};
use crate::typed::{Expr, ExprKind, Intrinsic, Intrinsic::*, Type};
use farro_source::Span;

impl Checker<'_> {
    pub(super) fn apply_rules(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &mut [Option<Expr>],
        span: Span,
    ) -> Checked<()> {
        let [Some(first), rest @ ..] = &*arguments else { return Ok(()) };
        let other = |index: usize| rest.get(index - 1).and_then(Option::as_ref);
        let require = |holds: bool, culprit: &Expr, what: &str| {
            if holds { Ok(()) } else { self.fail(culprit.span, format!("{intrinsic} needs {what}")) }
        };
        let (dim, mask) = match intrinsic {
            Size | Lbound | Ubound | All | Any | Count | Parity | Norm2 => (other(1), None),
            Sum | Product | Maxval | Minval | Iall | Iany | Iparity | Maxloc | Minloc | Reduce => (other(1), other(2)),
            Findloc => (other(2), other(3)),
            Cshift => (other(2), None),
            Eoshift => (other(3), None),
            Spread => (other(1), None),
            Pack => (None, other(1)),
            _ => (None, None),
        };
        self.conform([first].into_iter().chain(mask))?;
        let rank = first.rank() as i64 + i64::from(intrinsic == Spread);
        if let Some(dim) = dim.filter(|_| !self.is_assumed_rank(first)) {
            self.require_dimension(dim, rank)?;
        }
        match (intrinsic, other(1)) {
            (Size | Ubound | Shape | Sizeof, dim) if self.is_whole_assumed_size(first) => require(
                dim.is_some_and(|dim| dim.as_int() != Some(rank)),
                first,
                "the last upper bound, which an assumed-size array lacks",
            ),
            (Allocated, _) => require(self.is_allocatable(first), first, "an allocatable variable"),
            (Associated, _) => require(self.is_pointer(first) || first.kind == ExprKind::Null, first, "a pointer"),
            (Present, _) => require(
                matches!(first.kind, ExprKind::Variable(id) if self.program[id].is_optional),
                first,
                "an optional dummy argument",
            ),
            (Ichar, _) => require(first.length.is_none_or(|length| length == 1), first, "a string of length 1"),
            (CFPointer | CFProcpointer, Some(pointer)) => {
                require(self.is_pointer(pointer), pointer, "a pointer")?;
                require(
                    other(2).is_some() == (pointer.rank() > 0),
                    pointer,
                    "SHAPE exactly when the pointer is an array",
                )
            }
            (MoveAlloc, Some(to)) => {
                require(self.is_allocatable(first), first, "an allocatable variable")?;
                require(self.is_allocatable(to), to, "an allocatable variable")?;
                require(
                    self.is_type_compatible(to.ty, first.ty) && to.rank() == first.rank(),
                    to,
                    "arguments of one type and rank",
                )
            }
            (DotProduct, Some(second)) => self.conform([first, second]),
            (Unpack, Some(mask)) => self.conform([mask].into_iter().chain(other(2))),
            (Matmul, Some(second)) => {
                require(first.rank().max(second.rank()) == 2, second, "two matrices, or a matrix and a vector")?;
                let inner = first.shape[first.rank() - 1].zip(second.shape[0]);
                require(
                    inner.is_none_or(|(a, b)| a == b),
                    second,
                    "as many rows here as the first argument has columns",
                )
            }
            (Reshape, Some(shape)) => {
                require(matches!(shape.shape[0], Some(1..=15)), shape, "a SHAPE of constant size, from 1 to 15")?;
                let extents = crate::fold::integers(shape).unwrap_or_default();
                require(extents.iter().all(|&extent| extent >= 0), shape, "extents that are not negative")?;
                let product = |extents: Vec<i64>| extents.into_iter().fold(1, i64::saturating_mul);
                let is_short = !extents.is_empty()
                    && first.constant_extents().is_some_and(|source| product(source) < product(extents));
                require(!is_short || other(2).is_some(), first, "more elements than this, or a PAD argument")
            }
            (Cshift | Eoshift, Some(shift)) => require(
                shift.rank() == 0 || shift.rank() + 1 == first.rank(),
                shift,
                "a scalar SHIFT, or one of one rank less",
            ),
            (Bge | Bgt | Ble | Blt, Some(second)) if first.ty != second.ty => {
                let wide = Type::Integer(first.ty.kind().max(second.ty.kind()).unwrap_or(16));
                arguments
                    .iter_mut()
                    .flatten()
                    .for_each(|operand| *operand = self.zero_extended(operand.clone(), wide, span));
                Ok(())
            }
            (Loc, _) => {
                require(
                    first.root_variable().is_some() || first.ty.is_procedure() || self.is_pointer(first),
                    first,
                    "a variable or a procedure",
                )?;
                first.root_variable().into_iter().for_each(|id| self.program[id].is_target = true);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn require_dimension(&self, dim: &Expr, rank: i64) -> Checked<()> {
        match dim.as_int() {
            Some(value) if !(1..=rank).contains(&value) => {
                self.fail(dim.span, format!("DIM must be between 1 and {rank}"))
            }
            _ => Ok(()),
        }
    }

    fn zero_extended(&self, operand: Expr, wide: Type, span: Span) -> Expr {
        let bits = Expr::integer(8 * i64::from(crate::fold::kind_of(operand.ty)), 4, span);
        let mask = self.intrinsic_call(Maskr, [Some(bits)], wide, span);
        self.intrinsic_call(Iand, [Some(self.cast(operand, wide)), Some(mask)], wide, span)
    }
}
