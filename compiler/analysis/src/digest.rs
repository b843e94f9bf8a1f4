//! Sums up a procedure for its callers: how long it takes, and which parts of each array it touches.

use crate::bounds::Interval;
use crate::cost::{Pricer, typical_count};
use crate::coverage::Coverage;
use crate::effects::addressed;
use crate::jumps::IrregularLabels;
use crate::ownership::sources;
use crate::parallel::{self, Unconstrained};
use crate::poly::Poly;
use crate::region::{Access, FAR, Place, Region, cannot_trap};
use farro_ir::high::{Block, Loop, Stmt, walk_mut};
use farro_ir::high::{Callee, Digest, Expr, Origin, Proc, Reach, Ref, Section, StmtKind, Touch, Var, Way, walk};
use farro_ir::{Object, ObjectId, Op, Scalar, Storage};
use farro_targets::Costs;
use itertools::Itertools;

/// The cycles of a recursion, or of a callee whose work depends on data.
pub const ASSUMED_WORK: i64 = 20_000;
/// The most sections of one kind for one array, and in all.
const MOST_ALIKE: usize = 4;
const MOST_SECTIONS: usize = 64;

/// The digest of any call of `proc`, in terms of its own parameters and objects. `reaches` are those of its summary.
pub fn of(proc: &Proc, reaches: &[Reach], costs: &Costs) -> Digest {
    if !IrregularLabels::of(&proc.body).is_empty() {
        return Digest { work: ASSUMED_WORK.into(), is_serial: true, sections: Vec::new() };
    }
    let (body, handed_on) = without_handing_on(proc);
    let (region, pricer) = (Region::of(&body, &proc.objects), Pricer::scalar(costs));
    let mut recursion = 0;
    walk(&proc.body, &mut |stmt| {
        if matches!(&stmt.kind, StmtKind::Call(call) if call.callee == Callee::Direct(proc.name.clone())) {
            recursion = ASSUMED_WORK;
        }
    });
    let outside_loops = pricer.block(&proc.body, Var { index: u32::MAX, ty: Scalar::I64 }, &|_| Some(0.0)) as i64;
    let work = pricer.work(&region, &proc.body, &|_| 1.0) + region.work_of_calls() + outside_loops + recursion;
    let work = if is_known_to_callers(&work, &region, proc) { work.to_expr() } else { ASSUMED_WORK.into() };

    let objects = &proc.objects;
    let by_argument = (0..proc.params.len() as u32).map(|at| {
        let is_behind = |id: &ObjectId| objects[objects.root(*id)].storage == Storage::Param(at);
        (Way::Arg(at), objects.keys().filter(is_behind).collect_vec())
    });
    // Knowing parts of scalars, or of what is only read, would rarely free a loop.
    let is_of_interest =
        |reach: &Reach| reach.writable && !reach.deep && objects.size(reach.object).is_none_or(|bytes| bytes > 16);
    let by_reach = (0..).zip(reaches).filter(|(_, reach)| is_of_interest(reach));
    let mut sections = Vec::new();
    for (way, behind) in by_argument.chain(by_reach.map(|(at, reach)| (Way::Reach(at), vec![reach.object]))) {
        let own = behind.into_iter().map(|object| sections_of(object, way, &region, proc)).collect::<Option<Vec<_>>>();
        let is_fixed = |it: &Section| {
            let Expr::Address(start) = &it.start else { return false };
            let is_given = matches!(objects[start.object].storage, Storage::Param(_));
            is_given && it.bytes.as_int().is_some() && start.dims.iter().all(|dim| dim.index.as_int().is_some())
        };
        let own = own.filter(|own| !handed_on.contains(&way) || own.iter().flatten().all(is_fixed));
        sections.extend(
            own.map(|own| own.concat()).filter(|own| sections.len() + own.len() <= MOST_SECTIONS).into_iter().flatten(),
        );
    }
    sections.sort_by_key(|section: &Section| section.touch);
    let is_parallel = |stmt: &Stmt, lp: &Loop| {
        parallel::analyze_for_threads(&Region::of(std::slice::from_ref(stmt), objects), lp, &Unconstrained)
            .is_ok_and(|it| it.lockstep.is_none() && it.doubtful.is_empty())
    };
    Digest { work, is_serial: recursion > 0 || has_serial_part(&proc.body, &is_parallel), sections }
}

/// The body of `proc` without the addresses that its calls of itself pass on as they came, and the ways that those
/// are. Through one, such a call touches what the rest of the body does, if that is always the same bytes.
fn without_handing_on(proc: &Proc) -> (Block, Vec<Way>) {
    let (mut body, mut ways, mut assigned) = (proc.body.clone(), Vec::new(), Vec::<Var>::new());
    walk(&proc.body, &mut |stmt| assigned.extend(stmt.assigned().iter().filter(|var| proc.params.contains(var))));
    walk_mut(&mut body, &mut |stmt| match &mut stmt.kind {
        StmtKind::Call(call) if call.callee == Callee::Direct(proc.name.clone()) => {
            for ((at, arg), param) in (0..).zip(&mut call.args).zip(&proc.params) {
                let is_plain = |id: ObjectId| {
                    let Object { storage, lends, .. } = &proc.objects[id];
                    *storage == Storage::Param(at)
                        && lends.is_none()
                        && proc.objects.owned().iter().all(|&it| proc.objects.root(it) != id)
                };
                if addressed(&arg.value).is_some_and(is_plain)
                    && Poly::of(&arg.value) == (*param).into()
                    && !assigned.contains(param)
                {
                    arg.value = 0.into();
                    ways.push(Way::Arg(at));
                }
            }
        }
        _ => {}
    });
    (body, ways)
}

/// Whether `block` has a serial loop, or calls a procedure that has, outside all parallel loops.
pub fn has_serial_part(block: &[Stmt], is_parallel: &dyn Fn(&Stmt, &Loop) -> bool) -> bool {
    block.iter().any(|stmt| match &stmt.kind {
        StmtKind::Loop(lp) => !is_parallel(stmt, lp),
        StmtKind::Repeat(_) => true,
        StmtKind::Call(call) => call.digest.as_ref().is_some_and(|digest| digest.is_serial),
        _ => stmt.blocks().into_iter().any(|inner| has_serial_part(inner, is_parallel)),
    })
}

fn is_known_to_callers(poly: &Poly, region: &Region, proc: &Proc) -> bool {
    let is_hidden = |node: &Expr| match node {
        Expr::Var(var) => !proc.params.contains(var),
        Expr::Load(_, place) => place.dims.iter().any(|dim| dim.index.as_int().is_none()),
        Expr::Op(Op::Div | Op::Rem, ..) => !cannot_trap(node, &proc.objects),
        Expr::Base(object) => matches!(proc.objects[*object].storage, Storage::Local { .. }),
        _ => false,
    };
    // A caller evaluates a load that may trap only where it would make it anyway.
    region.is_invariant(poly) && !poly.atoms().any(|atom| atom.any(is_hidden))
}

fn sections_of(object: ObjectId, way: Way, region: &Region, proc: &Proc) -> Option<Vec<Section>> {
    let accesses = region.accesses.iter().filter(|access| access.object == object);
    let places: Vec<(&Access, &Place)> = accesses.map(|it| Some((it, it.place.as_ref()?))).collect::<Option<_>>()?;
    let Some((_, first)) = places.first() else { return Some(Vec::new()) };
    let is_reallocated =
        proc.objects.owner(object).is_some_and(|owner| region.effects.may_write(owner, region.objects));
    if is_reallocated && let Some([source]) = sources(&proc.body, object, region).as_deref() {
        let anchor = Ref::clone(source).load(Scalar::PTR);
        let start =
            Ref { origin: Origin(places[0].0.span), ..Ref::new(object, anchor.clone()) }.at((-FAR).into(), 1.into());
        let touches = [Touch::Reads].into_iter().chain(places.iter().any(|it| it.0.writes).then_some(Touch::Changes));
        let section = |touch| Section { way, touch, start: start.clone().address(), bytes: (2 * FAR).into() };
        return is_known_to_callers(&Poly::atom(anchor), region, proc).then(|| touches.map(section).collect());
    }
    let anchor = match proc.objects[object].storage {
        Storage::Param(at) => proc.params[at as usize].into(),
        Storage::Static { .. } => Poly::atom(Expr::Base(object)),
        _ => first.base.clone(),
    };
    // That it keeps to what one element owns is worth knowing, even if no more is.
    let anywhere = proc.objects.owner(object).map(|_| Interval { least: &anchor - FAR, most: &anchor + FAR });
    let hulls = |writes: bool| {
        let mut hulls: Vec<Interval> = Vec::new();
        for (access, place) in
            places.iter().filter(|(access, _)| access.writes == writes).unique_by(|it| (it.0.scope, it.1))
        {
            let own = region.sweep(&place.bytes_touched(), access.scope, 0);
            let own = own.filter(|it| {
                is_known_to_callers(&it.least, region, proc) && is_known_to_callers(&it.most, region, proc)
            });
            let own =
                own.or_else(|| anywhere.clone().filter(|_| place.address.split(&anchor.to_expr()).0 == 1.into()))?;
            if !hulls.iter_mut().any(|hull| absorb(hull, &own)) {
                hulls.push(own);
            }
        }
        (hulls.len() <= MOST_ALIKE).then_some(hulls)
    };
    let reads_only_its_own = first_is_write(&places)
        && Coverage::of(region, &places)?.covers_reads(0).is_some_and(|condition| condition.is_true());
    let reads = if reads_only_its_own { Vec::new() } else { hulls(false)? };
    let mut changes = hulls(true)?;
    let fills = Coverage::by_address(region, &places).sure_boxes(0).concat();
    let fills = fills.into_iter().take(MOST_ALIKE).collect_vec();
    changes.retain(|hull| !fills.contains(hull));

    let section = |touch, Interval { least, most }: Interval| {
        let (offset, bytes) = (&least - &anchor, most - least + 1);
        let example = places.iter().find(|(access, _)| access.writes == (touch != Touch::Reads))?.0;
        let start = Ref { origin: Origin(example.span), ..Ref::new(object, anchor.to_expr()) };
        let start = if offset.is_zero() { start } else { start.at(offset.to_expr(), 1.into()) };
        [&anchor, &offset, &bytes].iter().all(|poly| is_known_to_callers(poly, region, proc)).then(|| Section {
            way,
            touch,
            start: start.address(),
            bytes: bytes.to_expr(),
        })
    };
    let kinds = [(Touch::Reads, reads), (Touch::Changes, changes), (Touch::Fills, fills)];
    kinds
        .into_iter()
        .flat_map(|(touch, all)| all.into_iter().map(move |it| (touch, it)))
        .map(|(touch, it)| section(touch, it))
        .collect()
}

fn first_is_write(places: &[(&Access, &Place)]) -> bool {
    places.first().is_some_and(|(access, _)| access.writes)
}

/// Widens `hull` to hold `other`, if their ends differ only by constants.
fn absorb(hull: &mut Interval, other: &Interval) -> bool {
    let gaps = (&other.least - &hull.least).as_constant().zip((&other.most - &hull.most).as_constant());
    let Some((below, above)) = gaps else { return false };
    *hull = Interval { least: &hull.least + below.min(0), most: &hull.most + above.max(0) };
    true
}

impl Region<'_> {
    /// About how many cycles its calls take, which code before the region can compute.
    pub fn work_of_calls(&self) -> Poly {
        let of_call = |(scope, work): &(usize, Poly)| {
            let each = self.most(work, *scope, 0).filter(|most| self.is_known_at_entry(most));
            let counts = self.enclosing(*scope).filter_map(|level| typical_count(self, level));
            counts.fold(each.unwrap_or(ASSUMED_WORK.into()), |work, count| work * count).to_expr()
        };
        // One atom, so that the estimates of callers stay small.
        let total = self.calls.iter().map(of_call).fold(Expr::from(0), |sum, work| sum + work);
        Poly::of(&total.binary(Op::Max, 0))
    }
}
