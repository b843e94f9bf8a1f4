//! Describes the memory that statements use, as the runtime wants it: boxes of subscripts that move with the axes.

use super::classes::{Class, Classes};
use super::pieces::{Case, cases};
use farro_abi::dist::FAR;
use farro_analysis::bounds::Interval;
use farro_analysis::footprint::without_traps;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Agent, Place, Region, cannot_trap};
use farro_ir::high::{Expr, Var};
use farro_ir::{ObjectId, Op};

/// References whose subscripts differ by no more than this are described as one.
const NEAR: i64 = 8;

/// A loop that may be cut, or several that are cut alike.
#[derive(Clone)]
pub struct Axis {
    /// Stands for the iteration in descriptions.
    pub iteration: Var,
    pub count: Poly,
    /// The indices of the loops.
    pub loops: Vec<Var>,
    /// Iterations may depend on earlier ones, though never on later ones.
    pub is_ordered: bool,
}

/// `start + iteration * step`.
#[derive(Clone, Default, PartialEq)]
pub struct Bound {
    pub start: Poly,
    pub step: Poly,
}

/// As in `farro_abi::dist`.
#[derive(Clone, PartialEq)]
pub struct Subscript {
    pub stride: Poly,
    pub axis: usize,
    pub low: Bound,
    pub high: Bound,
    pub divisor: i64,
    pub room: Poly,
}

#[derive(Clone)]
pub struct Touch {
    pub object: ObjectId,
    pub class: Class,
    pub anchor: Poly,
    pub offset: Poly,
    pub writes: bool,
    /// It writes every byte that it describes.
    pub fills: bool,
    pub is_exact: bool,
    /// It happens only where none of these is negative. Each is linear in at most one axis.
    pub facts: Vec<Poly>,
    /// The first counts bytes.
    pub subscripts: Vec<Subscript>,
}

impl Subscript {
    pub fn fixed(stride: Poly, low: Poly, high: Poly) -> Subscript {
        let [low, high] = [low, high].map(|start| Bound { start, step: 0.into() });
        Subscript { stride, axis: 0, low, high, divisor: 1, room: 0.into() }
    }

    pub fn moves(&self) -> bool {
        !self.low.step.is_zero() || !self.high.step.is_zero()
    }

    fn joined(&self, other: &Subscript, near: i64) -> Option<Subscript> {
        let shape =
            |it: &Subscript| (it.stride.clone(), it.axis, it.low.step.clone(), it.high.step.clone(), it.divisor);
        let gap = |a: &Bound, b: &Bound| (&a.start - &b.start).as_constant().filter(|gap| gap.abs() <= near);
        (shape(self) == shape(other) && self.room == other.room).then_some(())?;
        let low = if gap(&self.low, &other.low)? <= 0 { &self.low } else { &other.low };
        let high = if gap(&self.high, &other.high)? >= 0 { &self.high } else { &other.high };
        Some(Subscript { low: low.clone(), high: high.clone(), ..self.clone() })
    }
}

impl Touch {
    /// `bytes` from `anchor` on.
    pub fn run(object: ObjectId, class: Class, anchor: Poly, bytes: Poly, writes: bool) -> Touch {
        let subscripts = vec![Subscript::fixed(1.into(), 0.into(), bytes - 1)];
        Touch {
            object,
            class,
            anchor,
            offset: 0.into(),
            writes,
            fills: false,
            is_exact: false,
            facts: Vec::new(),
            subscripts,
        }
    }

    fn joined(&self, other: &Touch) -> Option<Vec<Subscript>> {
        let is_alike = self.writes == other.writes
            && (&self.anchor, &self.offset, &self.facts) == (&other.anchor, &other.offset, &other.facts)
            && self.subscripts.len() == other.subscripts.len();
        let pairs = is_alike.then(|| self.subscripts.iter().zip(&other.subscripts).enumerate())?;
        pairs.map(|(at, (a, b))| a.joined(b, if at == 0 { FAR } else { NEAR })).collect()
    }

    pub fn add_to(self, touches: &mut Vec<Touch>) {
        match touches.iter_mut().find_map(|old| Some((old.joined(&self)?, old))) {
            Some((subscripts, old)) => {
                old.fills = old.fills && old.subscripts == subscripts || self.fills && self.subscripts == subscripts;
                old.subscripts = subscripts;
            }
            None => touches.push(self),
        }
    }
}

pub struct Describer<'a> {
    /// In which the iteration of each axis has taken the place of its loops' indices.
    pub region: &'a Region<'a>,
    pub axes: &'a [Axis],
    pub classes: &'a Classes,
    pub proc: usize,
}

/// A dimension, whose bounds are `None` where they are not known.
struct Swept {
    stride: Poly,
    room: Poly,
    is_rough: bool,
}

impl Describer<'_> {
    /// Whether code before the region can compute `poly`, given the iterations.
    pub fn is_known(&self, poly: &Poly) -> bool {
        let is_unsafe = |node: &Expr| matches!(node, Expr::Load(..)) && !cannot_trap(node, self.region.objects);
        self.region.is_invariant(poly) && !poly.atoms().any(|atom| atom.any(is_unsafe))
    }

    fn is_fixed(&self, poly: &Poly) -> bool {
        self.is_known(poly) && !self.axes.iter().any(|axis| poly.mentions(axis.iteration))
    }

    /// The term of `address` that points into `class`.
    fn anchor(&self, address: &Poly, class: Class) -> Option<Poly> {
        let terms = address.terms().iter().filter(|(monomial, factor)| monomial.len() == 1 && *factor == 1);
        let pointers = terms
            .map(|(monomial, _)| &monomial[0])
            .filter(|atom| self.classes.of_value(self.proc, atom) == Some(class));
        let anchor = Poly::atom(Expr::clone(itertools::Itertools::exactly_one(pointers).ok()?));
        self.is_fixed(&anchor).then_some(anchor)
    }

    /// The addresses in `extent`, which is the same on every iteration.
    pub fn extent(&self, object: ObjectId, extent: &Interval, writes: bool) -> Option<Touch> {
        let class = self.classes.of_object(self.proc, object);
        let anchor = self.anchor(&extent.least, class)?;
        Some(Touch { offset: &extent.least - &anchor, ..Touch::run(object, class, anchor, extent.length(), writes) })
    }

    /// `None` where not even the array's address is known beforehand.
    pub fn access(&self, access: &Access) -> Option<Vec<Touch>> {
        let (place, class) = (access.place.as_ref()?, self.classes.of_object(self.proc, access.object));
        let anchor = self.anchor(&place.base, class)?;
        let (offset, dims, bounds) = self.sweep(access, place, &place.base - &anchor);
        let scopes = self.region.enclosing(access.scope).map(|scope| &self.region.scopes[scope]);
        let facts: Vec<Poly> = scopes.flat_map(|scope| scope.facts.iter().cloned()).collect();
        let iterations: Vec<Var> = self.axes.iter().map(|axis| axis.iteration).collect();
        let all = cases(Case { bounds, facts }, &iterations);
        let is_split = all.len() > 1;
        let fills = !is_split && self.fills(access, place, dims.len());
        let touch = |Case { bounds, mut facts }| {
            facts.retain(|fact| self.is_known(fact) && self.is_simple_fact(fact));
            let subscripts =
                dims.iter().zip(bounds.chunks(2)).map(|(dim, ends)| self.subscript(dim, ends, is_split)).collect();
            let (object, writes) = (access.object, access.writes);
            Touch {
                object,
                class,
                anchor: anchor.clone(),
                offset: offset.clone(),
                writes,
                fills,
                is_exact: false,
                facts,
                subscripts,
            }
        };
        Some(all.into_iter().map(touch).collect())
    }

    /// Whether `access` is a store that runs on every iteration, and steps through a box by ones.
    fn fills(&self, access: &Access, place: &Place, dims: usize) -> bool {
        let region = self.region;
        let scopes = region.enclosing(access.scope).map(|scope| &region.scopes[scope]);
        let loops: Option<Vec<_>> =
            scopes.map(|scope| scope.counted().filter(|(_, count)| !scope.has_exit && self.is_fixed(count))).collect();
        let Some(loops) =
            loops.filter(|_| access.writes && access.agent == Agent::Statement && dims == place.indices.len() + 1)
        else {
            return false;
        };
        let inner = loops.into_iter().filter(|(_, count)| **count != 1.into()).map(|(index, _)| index);
        let (mut rests, indices) =
            (place.indices.clone(), inner.chain(self.axes.iter().map(|axis| axis.iteration)).collect::<Vec<_>>());
        let mut is_taken = vec![false; rests.len()];
        let steps_alone = |&index: &Var| {
            let at = rests.iter().position(|rest| rest.mentions(index))?;
            let (step, rest) = rests[at].linear_in(index)?;
            rests[at] = rest;
            (step.as_constant()?.abs() == 1 && !std::mem::replace(&mut is_taken[at], true)).then_some(())
        };
        indices.iter().map(steps_alone).all(|it| it.is_some())
            && rests.iter().chain(&place.strides).chain([&place.bytes]).all(|it| self.is_fixed(it))
    }

    fn is_simple_fact(&self, fact: &Poly) -> bool {
        let mut moving = self.axes.iter().filter(|axis| fact.mentions(axis.iteration));
        let is_linear =
            |axis: &Axis| fact.linear_in(axis.iteration).is_some_and(|(step, _)| step.as_constant().is_some());
        moving.next().is_none_or(is_linear) && moving.next().is_none()
    }

    /// The fixed part of `offset`, each dimension, and the least and the most subscript of each.
    fn sweep(&self, access: &Access, place: &Place, mut offset: Poly) -> (Poly, Vec<Swept>, Vec<Option<Poly>>) {
        let region = self.region;
        let is_guarded = region
            .enclosing(access.scope)
            .any(|it| region.scopes[it].counted().is_none() || region.scopes[it].has_exit);
        let (mut dims, mut bounds) = (Vec::new(), Vec::new());
        let mut add = |stride: &Poly, least: &Poly, most: &Poly, room: Poly| {
            let ends = [region.least(least, access.scope, 0), region.most(most, access.scope, 0)];
            let is_usable = self.is_fixed(stride);
            bounds.extend(ends.map(|end| end.filter(|end| is_usable && self.is_known(end))));
            let is_rough = is_guarded || region.has_unknown(least);
            dims.push(match is_usable {
                true => Swept { stride: stride.clone(), room, is_rough },
                false => Swept { stride: 1.into(), room: 0.into(), is_rough },
            });
        };
        add(&1.into(), &place.offset.into(), &(&place.bytes + (place.offset - 1)), 0.into());
        for (at, (index, stride)) in place.indices.iter().zip(&place.strides).enumerate() {
            let room = place.strides.get(at + 1).filter(|next| self.is_fixed(next));
            add(stride, index, index, room.cloned().unwrap_or((-1).into()));
        }
        // The start of a view moves too, as in `call f(a(1,j))`.
        let is_varying = |atom: &&std::rc::Rc<Expr>| !self.is_fixed(&Poly::atom(Expr::clone(atom)));
        while let Some(atom) = { offset.atoms().find(is_varying).cloned() } {
            let (stride, rest) = offset.split(&atom);
            let index = Poly::atom(Expr::clone(&atom));
            add(&stride, &index, &index, 0.into());
            offset = rest;
        }
        (offset, dims, bounds)
    }

    fn subscript(&self, dim: &Swept, ends: &[Option<Poly>], is_split: bool) -> Subscript {
        let moving = |axis: &Axis| ends.iter().flatten().any(|end| end.mentions(axis.iteration));
        let axis = self.axes.iter().position(moving).unwrap_or(0);
        let divisor = ends.iter().flatten().find_map(|end| self.quotient(end)).map_or(1, |(_, divisor)| divisor);
        let bound = |end: &Option<Poly>, op: Op| {
            // Division rounds towards zero, and the runtime rounds down.
            let slack = if op == Op::Max { divisor - 1 } else { 0 };
            let scaled = match self.quotient(end.as_ref()?) {
                Some((numerator, own)) => (own == divisor).then(|| numerator + slack)?,
                None => end.as_ref()? * divisor,
            };
            self.bound(scaled, axis, op)
        };
        let (low, high) = (bound(&ends[0], Op::Min), bound(&ends[1], Op::Max));
        let is_rough = dim.is_rough || is_split || low.is_none() || high.is_none();
        let or_far = |bound: Option<Bound>, far: i64| bound.unwrap_or(Bound { start: far.into(), step: 0.into() });
        let room = if is_rough { dim.room.clone() } else { 0.into() };
        Subscript { stride: dim.stride.clone(), axis, low: or_far(low, -FAR), high: or_far(high, FAR), divisor, room }
    }

    /// `poly` as one fraction, if it is a quotient that moves with an axis plus other terms.
    fn quotient(&self, poly: &Poly) -> Option<(Poly, i64)> {
        poly.atoms().filter(|atom| !self.is_fixed(&Poly::atom(Expr::clone(atom)))).find_map(|atom| {
            let Expr::Op(Op::Div, _, args) = super::pieces::unwidened(atom) else { return None };
            let (divisor, (factor, rest)) =
                (args[1].as_int().filter(|it| (2..1 << 20).contains(it))?, poly.split(atom));
            (factor == 1.into()).then(|| (Poly::of(&args[0]) + rest * divisor, divisor))
        })
    }

    /// `poly` in terms of one axis. The others go to the end that `op` picks.
    fn bound(&self, mut poly: Poly, kept: usize, op: Op) -> Option<Bound> {
        let mut step = Poly::default();
        for (at, axis) in self.axes.iter().enumerate() {
            let (factor, rest) = poly.linear_in(axis.iteration).filter(|(factor, _)| self.is_fixed(factor))?;
            poly = match at == kept || factor.is_zero() {
                true => rest,
                false => rest + Poly::of(&without_traps(&(&factor * (&axis.count - 1))).binary(op, 0)),
            };
            step = if at == kept { factor } else { step };
        }
        Some(Bound { start: poly, step })
    }
}
