//! Gives each iteration its own copy of scratch arrays, and tracks which iteration assigned a variable last.

use super::Writer;
use farro_analysis::coverage::Scratch;
use farro_analysis::effects::addressed;
use farro_ir::high::{Block, Expr, Loop, Pick, Proc, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Object, ObjectId, Scalar, Storage};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Appends the work on one element, given the way from an array's start to that element.
type ElementStep<'a> = dyn Fn(&mut Writer, &dyn Fn(Ref) -> Ref) + 'a;

/// Makes `lp` work on a fresh copy of `scratch` in each iteration. Where the array is read afterwards, the last
/// iteration starts from its contents and hands back what it changes. What must run before the loop goes to `before`.
pub fn privatize(lp: &mut Loop, scratch: &Scratch, before: &mut Writer) {
    let start = before.fix(scratch.extent.least.to_expr());
    let bytes = before.fix(scratch.extent.length().to_expr());
    let storage = Storage::Local { bytes: bytes.as_int().map(|bytes| bytes.max(0) as u64) };
    let name = before.proc.objects[scratch.object].name.clone();
    let copy = before.proc.objects.push(Object::new(name, storage.clone()));
    // The gaps of a section belong to other arrays, which may change meanwhile. A snapshot tells them from results.
    let snapshot = scratch.last_iteration_wins.as_ref().map(|_| before.proc.objects.push(Object::new("", storage)));
    let types = redirect(&mut lp.body, scratch.object, &start, copy, before.proc);
    // Element by element, which lanes can follow.
    let size = types.iter().map(|ty| ty.map(Scalar::bytes)).all_equal_value().ok().flatten();
    let ty = size.and_then(Scalar::int_of_bytes).unwrap_or(Scalar::I8);
    let for_each_element = |writer: &mut Writer, when: Expr, step: &ElementStep| {
        writer.when(when, |writer| {
            writer.repeat(bytes.clone() / ty.bytes(), |writer, at| {
                step(writer, &|whole| whole.at(at.clone(), ty.bytes().into()));
            });
        });
    };
    let is_last = Expr::from(lp.index).compare(Cond::Eq, lp.count.clone() - 1);
    let (original, body) = (Ref::new(scratch.object, start.clone()), std::mem::take(&mut lp.body));
    let fetch = |writer: &mut Writer, when: Expr, to: ObjectId, from: &Ref| match size {
        Some(_) => for_each_element(writer, when, &|writer, element| {
            writer.push(StmtKind::Store(element(Ref::start(to)), element(from.clone()).load(ty)));
        }),
        None => writer.when(when, |writer| {
            writer.push(StmtKind::Copy { to: Ref::start(to), from: from.clone(), bytes: bytes.clone() });
        }),
    };
    lp.body = before.nested(|writer| {
        writer.push(StmtKind::Reserve { object: copy, bytes: bytes.clone() });
        fetch(writer, is_last.clone() & snapshot.is_some() | scratch.is_copied_in, copy, &original);
        if let Some(snapshot) = snapshot {
            writer.push(StmtKind::Reserve { object: snapshot, bytes: bytes.clone() });
            fetch(writer, is_last.clone(), snapshot, &Ref::start(copy));
        }
        writer.block.extend(body);
        if let Some(snapshot) = snapshot {
            for_each_element(writer, is_last, &|writer, element| {
                let [new, old] = [copy, snapshot].map(|object| element(Ref::start(object)).load(ty));
                let differs = new.clone().compare(Cond::Ne, old);
                writer.when(differs, |writer| writer.push(StmtKind::Store(element(original.clone()), new)));
            });
            writer.push(StmtKind::Release(snapshot));
        }
        writer.push(StmtKind::Release(copy));
    });
}

/// Makes `block` use `copy` in place of the part of `object` from `start` on. Returns the type of each access.
pub fn redirect(
    block: &mut Block,
    object: ObjectId,
    start: &Expr,
    copy: ObjectId,
    proc: &mut Proc,
) -> Vec<Option<Scalar>> {
    let (mut types, mut lenders) = (Vec::new(), FxHashMap::default());
    let moved = |address: Expr| address - start.clone() + Expr::Base(copy);
    for_each_access(block, object, &mut |place, ty| {
        (place.object, place.base) = (copy, moved(place.base.take()));
        types.push(ty);
    });
    walk_mut(block, &mut |stmt| {
        let lends_it = |id: ObjectId| proc.objects[id].lends.filter(|&(lent, _)| lent == object);
        match &mut stmt.kind {
            StmtKind::Call(call) => {
                call.digest.iter_mut().for_each(|digest| digest.sections.clear());
                for arg in call.args.iter_mut().filter(|arg| addressed(&arg.value) == Some(object)) {
                    arg.value = Ref::new(copy, moved(arg.value.take())).address();
                    types.push(None);
                }
            }
            StmtKind::Store(to, value) if to.offset == 0 && lends_it(to.object).is_some() => {
                *value = Ref::new(copy, moved(value.take())).address();
                types.push(None);
            }
            // Other versions of the loop go on lending the original.
            StmtKind::Reserve { object: lender, .. } if let Some((_, offset)) = lends_it(*lender) => {
                let own = Object { lends: Some((copy, offset)), ..proc.objects[*lender].clone() };
                lenders.entry(*lender).or_insert_with(|| proc.objects.push(own));
            }
            _ => {}
        }
    });
    if !lenders.is_empty() {
        walk_mut(block, &mut |stmt| stmt.rename_objects(&mut |id| lenders.get(&id).copied().unwrap_or(id)));
    }
    types
}

/// Visits each reference through which `block` reads or writes `object`, with the type if it is a scalar access.
pub fn for_each_access(block: &mut [Stmt], object: ObjectId, visit: &mut impl FnMut(&mut Ref, Option<Scalar>)) {
    let mut visit = |place: &mut Ref, ty| {
        if place.object == object {
            visit(place, ty);
        }
    };
    walk_mut(block, &mut |stmt| {
        for expr in stmt.exprs_mut() {
            expr.walk_mut(&mut |expr| {
                if let Expr::Load(ty, place) = expr {
                    visit(place, Some(*ty));
                }
            });
        }
        match &mut stmt.kind {
            StmtKind::Store(to, value) => visit(to, Some(value.ty())),
            StmtKind::Fill { to, .. } => visit(to, None),
            StmtKind::Copy { to, from, .. } => [to, from].into_iter().for_each(|place| visit(place, None)),
            _ => {}
        }
    });
}

/// Makes `lp` record its index whenever it assigns `vars`, which it always assigns together.
pub fn stamp(lp: &mut Loop, order: Option<Cond>, vars: Vec<Var>, proc: &mut Proc) -> Pick {
    fn mark(block: &mut Block, var: Var, stamp: Var, index: Var) {
        for mut stmt in std::mem::take(block) {
            if let StmtKind::Loop(Loop { lanes: Some(lanes), .. }) = &mut stmt.kind {
                let with_var = lanes.partials.picks.iter_mut().filter(|pick| pick.vars.contains(&var));
                with_var.for_each(|pick| pick.vars.push(stamp));
            }
            stmt.blocks_mut().into_iter().for_each(|inner| mark(inner, var, stamp, index));
            let marker = stmt.assigned().contains(&var).then(|| StmtKind::Assign(stamp, index.into()).at(stmt.span));
            block.extend(std::iter::once(stmt).chain(marker));
        }
    }
    let stamp = proc.temp(Scalar::I64);
    mark(&mut lp.body, vars[0], stamp, lp.index);
    Pick { stamp, vars, order }
}
