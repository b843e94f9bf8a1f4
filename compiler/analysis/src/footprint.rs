//! The addresses that each iteration of a loop touches, as expressions that code before the loop can compute.

use crate::bounds::Interval;
use crate::poly::Poly;
use crate::region::{Access, Place, Region, ScopeId};
use farro_ir::high::Expr;
use farro_ir::{Cond, ObjectId, Op};

/// Iteration `j` stays between `low + j * low_step` and `high + j * high_step`, both moved by `offset`.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// Where the array starts, and the distance between the rows that the loop steps through.
    pub origin: Poly,
    pub stride: Poly,
    pub low: Poly,
    pub low_step: Poly,
    pub high: Poly,
    pub high_step: Poly,
    /// Any function of the loop's index.
    pub offset: Poly,
    pub writes: bool,
}

impl Footprint {
    /// The expressions for all but `offset`, in the order of the fields.
    pub fn exprs(&self) -> [Expr; 6] {
        [&self.origin, &self.stride, &self.low, &self.low_step, &self.high, &self.high_step].map(without_traps)
    }
}

/// The program may have guarded a division that this evaluates anyway.
pub fn without_traps(poly: &Poly) -> Expr {
    let mut expr = poly.to_expr();
    expr.walk_mut(&mut |node| match node {
        Expr::Op(Op::Div | Op::Rem, ty, args) if ty.is_int() && args[1].as_int().is_none_or(|divisor| divisor == 0) => {
            let divisor = args[1].take();
            args[1] = divisor.clone().compare(Cond::Eq, Expr::int(*ty, 0)).select(Expr::int(*ty, 1), divisor);
        }
        _ => {}
    });
    expr
}

impl Place {
    /// The room that dimension `dim` has, where the stride of the next one shows that. A component's stride does not.
    pub fn bytes_of_dimension(&self, dim: usize) -> Option<Expr> {
        let (size, next) = (self.strides[dim].as_constant().filter(|&size| size > 0)?, self.strides.get(dim + 1)?);
        next.as_constant().is_none_or(|next| next.abs() > size).then(|| next.to_expr().unary(Op::Abs))
    }
}

impl Region<'_> {
    /// What each iteration of `lp`, or with 0 the whole region, touches of the objects that `matter`.
    pub fn footprints(&self, lp: ScopeId, matter: impl Fn(ObjectId) -> bool) -> Option<Vec<Footprint>> {
        let mut all: Vec<Footprint> = Vec::new();
        for access in self.accesses.iter().filter(|access| !self.is_temporary(access.object) && matter(access.object)) {
            let new = self.footprint(access, lp)?;
            let is_alike = |old: &&mut Footprint| {
                let is_near = |a: &Poly, b: &Poly| (a - b).as_constant().is_some_and(|gap| gap.abs() <= 64);
                (&old.low_step, &old.high_step, &old.offset) == (&new.low_step, &new.high_step, &new.offset)
                    && old.writes == new.writes
                    && is_near(&old.low, &new.low)
                    && is_near(&old.high, &new.high)
            };
            match all.iter_mut().find(is_alike) {
                Some(old) => {
                    old.low = std::cmp::min_by_key(old.low.clone(), new.low, Poly::constant);
                    old.high = std::cmp::max_by_key(old.high.clone(), new.high, Poly::constant);
                }
                None => all.push(new),
            }
        }
        Some(all)
    }

    fn footprint(&self, access: &Access, lp: ScopeId) -> Option<Footprint> {
        let place = access.place.as_ref().filter(|_| self.is_within(access.scope, lp))?;
        let index = self.scopes[lp].counted().map(|(index, _)| index);
        let has_formula =
            |atom: &Expr| self.unknown(atom).is_none_or(|unknown| unknown.formula.is_some() && unknown.home <= lp);
        let sweep = |poly: &Poly| {
            let swept = self.sweep(&Interval::point(poly), access.scope, lp)?;
            swept.least.atoms().chain(swept.most.atoms()).all(|atom| has_formula(atom)).then(|| swept.clone())
        };
        let mut total = sweep(&(&place.base + place.offset))?;
        total.most = total.most + sweep(&place.bytes)?.most - 1;
        for (dim, (subscript, stride)) in place.indices.iter().zip(&place.strides).enumerate() {
            // A subscript stays inside its dimension, even where its bounds are unknown or a condition narrows them.
            let whole = || {
                let most = Poly::of(&place.bytes_of_dimension(dim)?) - stride;
                self.is_invariant(&most).then(|| Interval { least: 0.into(), most })
            };
            let is_guarded = self.loop_of(access.scope) != access.scope;
            let is_rough = |part: &Interval| {
                let width = &part.most - &part.least;
                is_guarded && !width.is_zero() || width.atoms().any(|atom| self.unknown(atom).is_some())
            };
            let part = sweep(&(subscript * stride));
            let part = part.clone().filter(|part| !is_rough(part)).or_else(whole).or(part)?;
            total = Interval { least: total.least + part.least, most: total.most + part.most };
        }
        let split = |poly: &Poly| {
            let mut affine = poly.clone();
            let mut formulas = poly.clone();
            for atom in poly.atoms().filter(|atom| self.unknown(atom).is_some()) {
                affine = affine.substitute(atom, &0.into());
                formulas = formulas.substitute(atom, &Poly::atom(self.unknown(atom)?.formula.clone()?));
            }
            let (step, start) = index.map_or(Some((0.into(), affine.clone())), |index| affine.linear_in(index))?;
            Some((start, step, formulas - affine))
        };
        let ((low, low_step, offset), (high, high_step, high_offset)) = (split(&total.least)?, split(&total.most)?);
        let moving = index.and_then(|index| place.indices.iter().position(|subscript| subscript.mentions(index)));
        let (base_step, origin) = split(&sweep(&place.base)?.least).map(|(start, step, _)| (step, start))?;
        let stride = match moving.or(place.strides.len().checked_sub(1).filter(|&last| last > 0)) {
            _ if !base_step.is_zero() => base_step,
            Some(dim) => place.strides[dim].clone(),
            // One row holds it all.
            None => (1 << 40).into(),
        };
        let footprint = Footprint { origin, stride, low, low_step, high, high_step, offset, writes: access.writes };
        let is_unsafe_load =
            |node: &Expr| matches!(node, Expr::Load(..)) && !crate::region::cannot_trap(node, self.objects);
        let loads_safely = access.scope == 0 || !footprint.exprs().iter().any(|expr| expr.any(is_unsafe_load));
        (footprint.offset == high_offset && self.is_invariant(&footprint.stride) && loads_safely).then_some(footprint)
    }
}
