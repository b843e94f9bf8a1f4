//! The accesses that a call makes, as exactly as its digest and its arguments show them.

use super::scan::Scanner;
use super::{Access, Agent, FAR, Place, ScopeKind};
use crate::effects::{Effects, addressed};
use crate::poly::Poly;
use farro_abi::descriptor::{self, DIMENSION_BYTES, DIMENSIONS, ELEMENT_BYTES, RANK, SPAN, VERSION};
use farro_ir::high::{Arg, Call, Expr, Ref, Section, Touch, Var, Way};
use farro_ir::{Effect, ObjectId, Scalar, Storage};
use itertools::Itertools;

/// The indices of the loops that stand for a section's dimensions count from here, far from real variables and unknowns.
const FIRST_SECTION_INDEX: u32 = u32::MAX / 2;

impl Scanner<'_> {
    pub fn note_field(&mut self, to: &Ref, value: &Expr) {
        if self.is_lender(to.object) && to.dims.is_empty() && value.ty().is_int() {
            let stored = match value {
                Expr::Address(place) => self.place(place, 0.into()),
                _ => Place::span(self.poly(value), 0.into()),
            };
            self.fields.insert((to.object, to.offset), stored);
        }
    }

    fn is_lender(&self, object: ObjectId) -> bool {
        self.region.objects[object].lends.is_some() && self.region.reserved.contains_key(&object)
    }

    /// The objects whose addresses the region itself works out for this argument.
    fn passed(&self, argument: &Expr) -> impl Iterator<Item = ObjectId> + use<> {
        let own = addressed(argument);
        let lent = own.filter(|&own| self.is_lender(own)).and_then(|own| self.region.objects[own].lends);
        own.into_iter().chain(lent.map(|(lent, _)| lent))
    }

    pub fn call(&mut self, call: &Call) {
        let (objects, first) = (self.region.objects, self.region.accesses.len());
        let sections = call.digest.iter().flat_map(|digest| &digest.sections);
        let mut rest = Call { digest: None, ..call.clone() };
        let is_described = |way| sections.clone().any(|section| section.way == way);
        let mut replaced = Vec::new();
        for (position, arg) in (0..).zip(&mut rest.args) {
            let (way, writes) = (Way::Arg(position), arg.writable && call.effect > Effect::ReadsArguments);
            // Subscripts keep rows apart, where the callee's ranges of addresses would not.
            let wants_subscripts = call.effect > Effect::None && (!is_described(way) || self.lends_a_row(&arg.value));
            replaced.extend(wants_subscripts.then(|| self.lent_section(&arg.value, writes)).flatten().map(|()| way));
            if is_described(way) || replaced.contains(&way) {
                arg.value = 0.into();
            }
        }
        for section in sections.clone().filter(|section| !replaced.contains(&section.way)) {
            self.section(section, call);
        }
        let mut positions = 0..;
        rest.reaches.retain(|_| !positions.next().is_some_and(|position| is_described(Way::Reach(position))));

        let effects = Effects::of_call(&rest, objects);
        let by_itself = Effects::of_call(&Call { args: Vec::new(), ..rest.clone() }, objects);
        let passed = rest.args.iter().flat_map(|arg| self.passed(&arg.value)).collect_vec();
        // What input and output do to targets that the region never names, they do in their turn.
        let is_named = |id| self.region.effects.reads.contains(&id) || self.region.effects.writes.contains(&id);
        let is_reachable = |&id: &ObjectId| match objects[id].storage {
            Storage::Local { .. } => objects[id].target,
            _ => !objects[id].read_only,
        };
        let reachable = self.reachable.get_or_insert_with(|| objects.keys().filter(is_reachable).collect());
        let touched = (effects.reads.iter().copied().sorted().merge(reachable.iter().copied()).dedup())
            .filter(|&id| (call.effect == Effect::Anything || is_named(id)) && effects.may_touch(id, objects));
        for object in touched.collect_vec() {
            let is_given = passed.contains(&object) && !by_itself.may_touch(object, objects);
            let bytes = objects.size(object).filter(|_| is_given);
            let place = bytes.map(|bytes| Place::span(Poly::atom(Expr::Base(object)), bytes.into()));
            let agent = if is_given { Agent::Argument } else { Agent::Callee };
            if let Some(starts) = (is_given && place.is_none()).then(|| self.varying_starts(&rest, object)).flatten() {
                for start in starts {
                    let place = Some(Place::span(start, FAR.into()));
                    self.may_touch(self.here(object, effects.may_write(object, objects), place, Agent::Callee));
                }
                continue;
            }
            self.may_touch(self.here(object, effects.may_write(object, objects), place, agent));
        }
        // The callee reads one argument before it fills another, for all that is known.
        self.region.accesses[first..].sort_by_key(|access| access.writes);

        if !call.may_wait() || effects.unknown && call.effect < Effect::Ordered {
            self.forbid(self.span);
        } else if effects.ordered {
            self.region.ordered.get_or_insert(self.span);
        }
        if let Some(digest) = &call.digest {
            let work = self.poly(&digest.work);
            self.region.calls.push((self.scope, work));
        }
    }

    /// Where each argument that leads into `object` points, if all are plain addresses in blocks that vary.
    fn varying_starts(&mut self, call: &Call, object: ObjectId) -> Option<Vec<Poly>> {
        let objects = self.region.objects;
        objects.owner(object)?;
        let may_lead =
            |id: ObjectId| objects[id].lends.is_some() || objects.chain(object).any(|it| objects.may_overlap(it, id));
        let leading = call.args.iter().filter(|arg| addressed(&arg.value).is_some_and(may_lead));
        let start = |arg: &Arg| {
            let address = (addressed(&arg.value) == Some(object)).then(|| self.poly(&arg.value));
            address.filter(|address| self.region.has_unknown(address))
        };
        leading.map(start).collect()
    }

    /// Records a read of all of `access`, and any write as one that need not happen.
    fn may_touch(&mut self, access: Access) {
        if access.writes && access.place.is_some() {
            self.record(Access { writes: false, ..access.clone() });
            let scope = self.open(access.scope, ScopeKind::Conditional);
            self.record(Access { scope, ..access });
        } else {
            self.record(access);
        }
    }

    fn section(&mut self, section: &Section, call: &Call) {
        let object = addressed(&section.start).expect("a section starts at an address");
        let is_given =
            matches!(section.way, Way::Arg(at) if self.passed(&call.args[at as usize].value).contains(&object));
        let place = Place::span(self.poly(&section.start), self.poly(&section.bytes));
        let agent = if is_given { Agent::Argument } else { Agent::Callee };
        let mut access = self.here(object, section.touch != Touch::Reads, Some(place), agent);
        if let Expr::Address(start) = &section.start
            && !start.origin.0.is_generated()
        {
            access.span = start.origin.0;
        }
        if section.touch == Touch::Changes {
            access.scope = self.open(self.scope, ScopeKind::Conditional);
        }
        self.record(access);
    }

    /// Whether `argument` is a descriptor of a section that moves with some loop, and is not contiguous.
    fn lends_a_row(&self, argument: &Expr) -> bool {
        let field = |offset| addressed(argument).and_then(|descriptor| self.fields.get(&(descriptor, offset)));
        field(0).is_some_and(|first| !self.region.is_invariant(&first.address))
            && field(DIMENSIONS).is_some_and(|stride| stride.address != 1.into())
    }

    /// If `argument` is a descriptor that the region has just filled, records the elements that it describes.
    fn lent_section(&mut self, argument: &Expr, writes: bool) -> Option<()> {
        let objects = self.region.objects;
        let (descriptor, lent) = self.passed(argument).collect_tuple()?;
        let field = |offset| self.fields.get(&(descriptor, offset)).map(|stored| &stored.address);
        let rank = field(VERSION)?.as_constant()? >> (8 * (RANK - VERSION)) & 0xff;
        let owns = objects[lent].lends.is_some() || objects.keys().any(|id| objects.owner(id) == Some(lent));
        if owns || objects.size(descriptor) != Some(descriptor::size(rank)) {
            return None;
        }
        let mut place = Place { bytes: field(ELEMENT_BYTES)?.clone(), ..self.fields.get(&(descriptor, 0))?.clone() };
        let dimensions = (0..rank).map(|dimension| {
            let part = |at: i64| field(DIMENSIONS + dimension * DIMENSION_BYTES + at * 8);
            Some((part(0)? * field(SPAN)?, part(2)? - part(1)? + 1))
        });
        let mut scope = self.scope;
        for (stride, count) in dimensions.collect::<Option<Vec<_>>>()?.into_iter().rev() {
            let index = Var { index: FIRST_SECTION_INDEX + self.region.scopes.len() as u32, ty: Scalar::I64 };
            scope = self.open(scope, ScopeKind::Counted { index, count });
            place.address = &place.address + &stride * Poly::from(index);
            match place.strides.iter().positions(|own| *own == stride).exactly_one().ok() {
                Some(along) => place.indices[along] = &place.indices[along] + Poly::from(index),
                None => place = Place::span(place.address, place.bytes),
            }
        }
        self.may_touch(Access { scope, ..self.here(lent, writes, Some(place), Agent::Argument) });
        Some(())
    }
}
