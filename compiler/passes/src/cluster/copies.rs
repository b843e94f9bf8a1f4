//! Recognises a nest that only copies elements, which the runtime may then send straight to where they belong.

use farro_ir::high::{Expr, Ref, Stmt, StmtKind, Var, walk};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Whether each iteration does nothing but copy the parts of one element to the same places in another.
pub fn only_copies(nest: &[Stmt]) -> bool {
    let (mut loaded, mut pairs, mut is_plain) = (FxHashMap::<Var, Ref>::default(), Vec::new(), true);
    walk(nest, &mut |stmt| match &stmt.kind {
        StmtKind::Loop(_) => is_plain &= pairs.is_empty() && loaded.is_empty(),
        StmtKind::Assign(var, Expr::Load(_, from)) => is_plain &= loaded.insert(*var, (**from).clone()).is_none(),
        StmtKind::Store(to, Expr::Load(_, from)) => pairs.push((to.clone(), (**from).clone())),
        StmtKind::Store(to, Expr::Var(var)) if let Some(from) = loaded.get(var) => {
            pairs.push((to.clone(), from.clone()))
        }
        StmtKind::Copy { to, from, bytes } if bytes.as_int().is_some() => pairs.push((to.clone(), from.clone())),
        _ => is_plain = false,
    });
    let element = |place: &Ref| (place.object, place.base.clone(), place.dims.clone());
    is_plain && pairs.iter().map(|(to, from)| (element(to), element(from), to.offset - from.offset)).all_equal()
}
