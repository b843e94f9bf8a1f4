//! What idle lanes would meet past the end of a row. It decides where and when the masked iterations of a loop run.

use crate::loops::{has_inner_loop, reads};
use crate::normalize::places::{Access, for_each_access};
use farro_analysis::shapes::Shapes;
use farro_ir::Objects;
use farro_ir::high::{Loop, Ref, walk};

const PAGE: i64 = 4096;

/// Whether `lp` reads an array that it writes, and its groups may run in any order.
pub(super) fn updates_in_place(lp: &Loop, objects: &Objects) -> bool {
    let (mut stores, mut loads) = (Vec::new(), Vec::new());
    walk(&lp.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| match access {
            Access::Store(place, _) => stores.push(place),
            Access::Load(place, _) => loads.push(place),
            _ => {}
        });
    });
    let along = |place: &Ref| place.dims.first().filter(|dim| reads(&dim.index, lp.index)).cloned();
    let keeps_abreast = |store: &&Ref| {
        let mut rivals = stores.iter().chain(&loads).filter(|it| objects.may_overlap(it.object, store.object));
        along(store).is_some()
            && rivals.all(|it| (&it.base, it.offset, along(it)) == (&store.base, store.offset, along(store)))
    };
    let has_rows = |store: &&Ref| store.dims.len() > 1 && loads.contains(store);
    lp.assertions.is_empty() && !has_inner_loop(lp) && stores.iter().all(keeps_abreast) && stores.iter().any(has_rows)
}

/// Whether `lp` walks a row that is declared so much longer that a whole page after the part in use may never be touched.
/// An idle lane that reaches such a page costs hundreds of cycles each time.
pub(super) fn may_end_before_unused_page(lp: &Loop, shapes: &Shapes) -> bool {
    let mut found = false;
    walk(&lp.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| {
            if let Access::Load(place, ty) | Access::Store(place, ty) = access
                && shapes.of_address(place).step().map(i64::abs) == Some(ty.bytes())
            {
                let used = lp.count.as_int().unwrap_or(0).saturating_mul(ty.bytes());
                let row = place.dims.get(1).and_then(|dim| dim.stride.as_int());
                found |= row.is_some_and(|row| row.saturating_sub(used) > PAGE);
            }
        });
    });
    found
}
