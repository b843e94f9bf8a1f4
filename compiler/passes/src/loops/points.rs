//! Recognises a grid of points, such as `q(4,nx,ny)` or a matrix of complex numbers, from the way that it is subscripted.

use farro_analysis::poly::Poly;
use farro_ir::Scalar;
use farro_ir::high::{Dim, Expr, Ref};
use itertools::Itertools;

pub(super) const MOST_COMPONENTS: i64 = 27;

/// How an array is made of points.
pub(super) struct Points {
    /// The dimension that runs along a row. Those before it choose a component.
    pub along: usize,
    pub components: i64,
    pub component_bytes: i64,
    pub row_bytes: Poly,
}

impl Points {
    /// `None` unless all `accesses` see one shape, and each names a fixed component.
    pub fn of(accesses: &[(&Ref, Scalar)]) -> Option<Points> {
        let (model, ty) = accesses[0];
        let moves =
            |at: usize| accesses.iter().any(|(it, _)| it.dims.get(at).is_some_and(|dim| dim.index.as_int().is_none()));
        let along = (0..model.dims.len()).find(|&at| moves(at))?;
        let (point_bytes, row_bytes) = (model.dims[along].stride.as_int()?, &model.dims.get(along + 1)?.stride);
        let components = point_bytes / ty.bytes();
        (2..=MOST_COMPONENTS).contains(&components).then_some(())?;
        // The subscript of an array component, as in `p(i,j)%v(k)`, comes last and yet stays within the point.
        let leaves_point = |dim: &Dim| dim.stride.as_int().is_none_or(|stride| stride.abs() >= point_bytes);
        model.dims[along..].iter().all(leaves_point).then_some(())?;
        let strides = |place: &Ref| place.dims.iter().map(|dim| Poly::of(&dim.stride)).collect_vec();
        let is_alike = |&(place, own): &(&Ref, Scalar)| {
            let is_component = |at: i64| (0..point_bytes).contains(&at) && at % ty.bytes() == 0;
            (own.bytes(), strides(place)) == (ty.bytes(), strides(model))
                && position_in_point(place, along).as_constant().is_some_and(is_component)
        };
        (point_bytes % ty.bytes() == 0 && accesses.iter().all(is_alike)).then_some(())?;
        let row_bytes = Poly::of(row_bytes);
        row_bytes.divide_exactly(point_bytes)?;
        Some(Points { along, components, component_bytes: ty.bytes(), row_bytes })
    }

    /// Leaves `place` with only the subscripts that choose the point, and returns which component it named. An address
    /// with no subscripts names none.
    pub fn take_component(&self, place: &mut Ref) -> Option<Expr> {
        place.dims.get(self.along)?;
        let component = position_in_point(place, self.along).divide_exactly(self.component_bytes)?;
        place.dims.drain(..self.along);
        place.offset = 0;
        Some(component.to_expr())
    }
}

fn position_in_point(place: &Ref, along: usize) -> Poly {
    place.dims[..along].iter().fold(place.offset.into(), |sum, dim| sum + Poly::of(&dim.index) * &Poly::of(&dim.stride))
}
