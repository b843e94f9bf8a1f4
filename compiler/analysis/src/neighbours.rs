//! Which accesses reach elements that lie side by side, as the components of a point do.

use crate::poly::Poly;
use farro_ir::Scalar;
use farro_ir::high::{Expr, Ref, Stmt, StmtKind, walk};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The bytes of the widest vector.
const REACH: i128 = 64;

/// The constant parts of the addresses, by the rest of the address and by whether they are written.
#[derive(Default)]
pub struct Neighbours(FxHashMap<(Poly, bool), BTreeSet<i128>>);

fn split(place: &Ref) -> (Poly, i128) {
    let address = Poly::of_address(place, &mut |leaf| Poly::atom(leaf.clone()));
    (address.clone() - address.constant() as i64, address.constant())
}

impl Neighbours {
    pub fn of(block: &[Stmt]) -> Neighbours {
        let mut all = Neighbours::default();
        let mut add = |place: &Ref, writes| {
            let (rest, offset) = split(place);
            all.0.entry((rest, writes)).or_default().insert(offset);
        };
        walk(block, &mut |stmt| {
            if let StmtKind::Store(place, _) = &stmt.kind {
                add(place, true);
            }
            for expr in stmt.exprs() {
                expr.walk(&mut |node| {
                    if let Expr::Load(_, place) = node {
                        add(place, false);
                    }
                });
            }
        });
        all
    }

    /// About how many accesses one vector can serve, with that of `place`.
    pub fn count(&self, place: &Ref, ty: Scalar, writes: bool) -> usize {
        let (rest, offset) = split(place);
        let near = self.0.get(&(rest, writes)).map_or(1, |all| all.range(offset + 1 - REACH..offset + REACH).count());
        near.min(REACH as usize / ty.bytes() as usize)
    }
}
