//! Stores a static grid of points, such as `u(5,nx,ny,nz)` in COMMON, as one plane for each component.
//!
//! A loop that uses only some components then moves only those. The whole program must see the grid in one shape, and
//! only element by element. Points keep their order, so old code that runs on from one row into the next still works.

use super::points::{MOST_COMPONENTS, Points};
use super::{as_loop, reads};
use crate::normalize::places::{Access, for_each_made_access};
use crate::normalize::tree::is_cycle;
use farro_analysis::call_graph::CallGraph;
use farro_analysis::effects::addressed;
use farro_ir::high::{Call, Dim, Expr, Loop, Module, Proc, Ref, Section, Stmt, StmtKind, Touch, Var, walk_mut};
use farro_ir::{Global, Linkage, Scalar, Storage, Symbol};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// Planes that lie a multiple of this apart fight for the same few lines of the first-level cache.
const CACHE_WAY_BYTES: i64 = 4096;
/// How many times a loop is taken to run.
const TURNS: f64 = 32.0;
/// Planes make more streams, so they must save this share of the data that loops move.
const LEAST_SAVING: f64 = 0.15;

/// How the program uses one part of a global.
#[derive(Default)]
struct Uses<'a> {
    elements: Vec<Element<'a>>,
    /// Some code has its address, and so may run on from it to the end of the global.
    is_exposed: bool,
}

type Parts<'a> = FxHashMap<&'a Storage, Uses<'a>>;

/// A procedure, and the innermost loop of it that a statement is in.
type Site<'a> = (&'a Symbol, Option<Var>);

struct Element<'a> {
    place: Ref,
    ty: Scalar,
    writes: bool,
    site: Site<'a>,
    /// How often it is taken to be touched.
    weight: f64,
    /// The indices of the loops around it.
    indices: Vec<Var>,
}

/// Grids that loops use together. They share a layout, since a loop over both layouts needs the most shuffles.
#[derive(Default)]
struct Family<'a> {
    grids: Vec<(Storage, Points)>,
    sites: FxHashSet<Site<'a>>,
    /// How many components the program moves, with points whole and with planes.
    traffic: [f64; 2],
}

/// Nothing may be inlined afterwards.
pub fn separate(module: &mut Module) {
    let grids = choose(module);
    if !grids.is_empty() {
        module.procs.iter_mut().for_each(|proc| redirect(proc, &grids));
    }
}

fn choose(module: &Module) -> FxHashMap<Storage, Points> {
    let mut parts = Parts::default();
    for (proc, usage) in module.procs.iter().zip(CallGraph::of(module).usage) {
        note_uses(&proc.body, proc, if usage.in_loop { TURNS } else { 1.0 }, &mut Vec::new(), &mut parts);
    }
    let mut families: Vec<Family> = Vec::new();
    for (&storage, uses) in &parts {
        let Some(points) = shape(storage, uses).filter(|_| is_unseen(storage, &parts, &module.globals)) else {
            continue;
        };
        let sites = uses.elements.iter().map(|it| it.site).filter(|site| site.1.is_some()).collect();
        let traffic = traffic(&uses.elements, &points);
        let mut family = Family { grids: vec![(storage.clone(), points)], sites, traffic };
        for other in families.extract_if(.., |other| !other.sites.is_disjoint(&family.sites)).collect_vec() {
            family.grids.extend(other.grids);
            family.sites.extend(other.sites);
            family.traffic = [0, 1].map(|layout| family.traffic[layout] + other.traffic[layout]);
        }
        families.push(family);
    }
    let gains = |it: &Family| it.traffic[1] < (1.0 - LEAST_SAVING) * it.traffic[0];
    families.into_iter().filter(gains).flat_map(|it| it.grids).collect()
}

fn note_uses<'a>(block: &'a [Stmt], proc: &'a Proc, weight: f64, loops: &mut Vec<&'a Loop>, parts: &mut Parts<'a>) {
    for stmt in block {
        let mut note = |id, element: Option<(&Ref, Scalar, bool)>| {
            let object = &proc.objects[id];
            if !matches!(object.storage, Storage::Static { .. }) {
                return;
            }
            let uses = parts.entry(&object.storage).or_default();
            let is_plain = |place: &Ref| place.base == Expr::Base(id) && !object.target && !object.volatile;
            let Some((place, ty, writes)) = element.filter(|it| is_plain(it.0)) else { return uses.is_exposed = true };
            let indices = loops.iter().map(|lp| lp.index).collect_vec();
            let site = (&proc.name, indices.last().copied());
            let element = |place| Element { place, ty, writes, site, weight, indices: indices.clone() };
            uses.elements.extend(with_fixed_components(place, ty, loops).into_iter().map(element));
        };
        for_each_made_access(stmt, &mut |access| match access {
            Access::Load(place, ty) => note(place.object, Some((place, ty, false))),
            Access::Store(place, ty) => note(place.object, Some((place, ty, true))),
            Access::Bulk { place: &Ref { object, .. }, .. } | Access::Passed(object) | Access::Escapes(object) => {
                note(object, None)
            }
        });
        // These ranges of bytes may be what frees a loop, and planes would spoil them.
        let follows_a_loop = |expr: &Expr| loops.iter().any(|lp| reads(expr, lp.index));
        let may_free_a_loop = |it: &&Section| {
            it.touch == Touch::Fills && !loops.is_empty() || follows_a_loop(&it.start) || follows_a_loop(&it.bytes)
        };
        if let StmtKind::Call(Call { digest: Some(digest), .. }) = &stmt.kind {
            let starts = digest.sections.iter().filter(may_free_a_loop).filter_map(|it| addressed(&it.start));
            starts.for_each(|id| note(id, None));
        }
        let (depth, weight) = (loops.len(), if is_cycle(stmt) { weight * TURNS } else { weight });
        loops.extend(as_loop(stmt));
        stmt.blocks().into_iter().for_each(|inner| note_uses(inner, proc, weight, loops, parts));
        loops.truncate(depth);
    }
}

/// `place`, once for each turn of a short outer loop over its first subscript.
fn with_fixed_components(place: &Ref, ty: Scalar, loops: &[&Loop]) -> Vec<Ref> {
    let first = place.dims.first().filter(|dim| dim.stride == ty.bytes().into());
    let count =
        first.and_then(|dim| loops.iter().dropping_back(1).find(|lp| dim.index == lp.index.into())?.count.as_int());
    let Some(count @ 1..=MOST_COMPONENTS) = count else { return vec![place.clone()] };
    let fixed = |turn: i64| {
        let mut place = place.clone();
        place.dims[0].index = turn.into();
        place
    };
    (0..count).map(fixed).collect()
}

fn bytes_of(storage: &Storage) -> i64 {
    let Storage::Static { bytes, .. } = storage else { unreachable!("only static storage is noted") };
    *bytes as i64
}

fn shape(storage: &Storage, uses: &Uses) -> Option<Points> {
    // Other elements may be addresses, and what those own is known by its place in the point.
    let model = uses.elements.first().filter(|_| uses.elements.iter().all(|it| it.ty.is_float()))?;
    let points = Points::of(&uses.elements.iter().map(|it| (&it.place, it.ty)).collect_vec())?;
    let is_whole = |bytes: i64| bytes % (points.components * points.component_bytes) == 0;
    let is_fit = is_whole(bytes_of(storage))
        && model.place.dims[points.along..].iter().all(|dim| dim.stride.as_int().is_some_and(is_whole))
        && bytes_of(storage) / points.components % CACHE_WAY_BYTES != 0;
    is_fit.then_some(points)
}

/// Whether only loads and stores of `storage` itself can tell how it is laid out.
fn is_unseen(storage: &Storage, parts: &Parts, globals: &[Global]) -> bool {
    let Storage::Static { symbol, offset, bytes } = storage else { return false };
    let is_harmless = |(&other, uses): (&&Storage, &Uses)| match other {
        Storage::Static { symbol: name, offset: start, bytes: length } if name == symbol && *start < offset + bytes => {
            !uses.is_exposed && (other == storage || start + length <= *offset)
        }
        _ => true,
    };
    let starts_blank = |global: &Global| {
        let mut contents = global.image.bytes.iter().skip(*offset as usize).take(*bytes as usize);
        global.linkage == Linkage::Internal && global.image.addresses.is_empty() && contents.all(|&byte| byte == 0)
    };
    parts.iter().all(is_harmless)
        && globals.iter().any(|global| global.name == *symbol && starts_blank(global))
        && globals.iter().flat_map(|global| &global.image.addresses).all(|(_, target, _)| target != symbol)
}

fn traffic(elements: &[Element], points: &Points) -> [f64; 2] {
    let visits = elements.iter().into_group_map_by(|it| (it.site, &it.place.dims[points.along..], it.writes));
    let moved = |((_, point, _), visit): ((_, &[Dim], _), Vec<&Element>)| {
        let (position, weight) = (&point[0].index, visit[0].weight);
        let used = visit.iter().map(|it| &it.place).unique_by(|it| (&it.dims, it.offset)).count();
        // A point that no loop walks up to takes a cache line from each plane.
        let is_in_row = visit[0].indices.iter().any(|&index| reads(position, index))
            && !position.any(|node| matches!(node, Expr::Load(..)));
        [if is_in_row { weight * points.components as f64 } else { 0.0 }, weight * used as f64]
    };
    visits.into_iter().sorted_by_key(|it| it.0).map(moved).fold([0.0; 2], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
}

fn redirect(proc: &mut Proc, grids: &FxHashMap<Storage, Points>) {
    let grid = |id| grids.get_key_value(&proc.objects[id].storage);
    walk_mut(&mut proc.body, &mut |stmt| {
        if let StmtKind::Call(call) = &mut stmt.kind {
            call.digest.take_if(|digest| {
                digest.sections.retain(|it| addressed(&it.start).and_then(grid).is_none());
                let mut exprs = digest.sections.iter().flat_map(|it| [&it.start, &it.bytes]).chain([&digest.work]);
                exprs.any(|expr| expr.any(|node| matches!(node, Expr::Load(_, it) if grid(it.object).is_some())))
            });
        }
        stmt.for_each_ref_mut(&mut |place| {
            let Some((storage, points)) = grid(place.object) else { return };
            let component = points.take_component(place).expect("each access names a component");
            for dim in &mut place.dims {
                dim.stride = (dim.stride.as_int().expect("the strides are constant") / points.components).into();
            }
            place.dims.push(Dim { index: component, stride: (bytes_of(storage) / points.components).into() });
        });
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    const SWEEP: &str = "loop j%0 < (10) { loop i%1 < (10) {
        store u#0[0 : 8, i%1 : 24, j%0 : 240] = u#0[2 : 8, i%1 : 24, j%0 : 240].f64 } }";

    fn separated(linkage: &str, other: &str) -> String {
        let text = format!(
            "global {linkage} @c bytes 2408 align 8
            proc export @f() {{ object u#0 = static @c + 8 bytes 2400\n{SWEEP} }}
            proc export @g(n%0: i64) {{
              object u#0 = static @c + 8 bytes 2400
              object before#1 = static @c + 0 bytes 8
              object inside#2 = static @c + 16 bytes 8
              {other} }}"
        );
        let mut module: Module = text.parse().unwrap();
        separate(&mut module);
        module.to_string()
    }

    #[test]
    fn a_grid_that_is_used_in_part_gets_planes() {
        let text = separated("internal", "store u#0[1 : 8, n%0 : 24, 3 : 240] = before#1.f64");
        assert!(text.contains("u#0[i%1 : 8, j%0 : 80, 0 : 800] = u#0[i%1 : 8, j%0 : 80, 2 : 800]"), "{text}");
        assert!(text.contains("store u#0[n%0 : 8, 3 : 80, 1 : 800]"), "{text}");
    }

    #[test]
    fn a_grid_whose_layout_shows_is_kept() {
        let is_kept = |linkage, other| separated(linkage, other).contains("u#0[2 : 8, i%1 : 24, j%0 : 240]");
        assert!(is_kept("common", ""));
        for other in [
            "call anything @h(&u#0)",
            "call anything @h(&before#1)",
            "store inside#2 = 1.0f64",
            "store u#0[n%0 : 8, 0 : 24, 0 : 240] = 1.0f64",
            "store u#0[0 : 8, n%0 : 24, 0 : 120] = 1.0f64",
            "store u#0[3 : 8, n%0 : 24, 0 : 240] = 1.0f64",
        ] {
            assert!(is_kept("internal", other), "{other}");
        }
    }
}
