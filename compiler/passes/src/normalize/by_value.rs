//! Passes a scalar by value to a procedure that only loads it, on entry, and whose callers are all known.

use super::callees::{Callees, named};
use super::places::{fixed_offset, is_readable};
use super::tree::{walk_exprs, walk_exprs_mut};
use farro_analysis::call_graph::matches_signature;
use farro_analysis::effects::addressed;
use farro_ir::high::{Arg, Call, Callee, Expr, Proc, Ref, StmtKind, Var, walk, walk_mut};
use farro_ir::{Object, Scalar, Storage};

pub(super) struct ByValue {
    position: usize,
    ty: Scalar,
}

/// Changes the parameters of `proc`. Every other caller must then go through [`pass_by_value`].
pub(super) fn take_by_value(proc: &mut Proc) -> Vec<ByValue> {
    let (own, mut mentions) = (Callee::Direct(proc.name.clone()), vec![0; proc.var_names.len()]);
    walk_exprs(&proc.body, &mut |expr| {
        if let Expr::Var(var) = expr {
            mentions[var.index as usize] += 1;
        }
    });
    // An argument that a recursive call hands on in its own place is only loaded there, too.
    walk(&proc.body, &mut |stmt| match &stmt.kind {
        StmtKind::Call(call) if call.callee == own && matches_signature(call, proc) => {
            let is_private = |arg: &Arg| addressed(&arg.value).is_some_and(|it| !proc.objects.is_target(it));
            let handed_on =
                proc.params.iter().zip(&call.args).filter(|(param, arg)| is_handed_on(arg, **param) && is_private(arg));
            handed_on.for_each(|(param, _)| mentions[param.index as usize] -= 1);
        }
        _ => {}
    });
    let (mut taken, mut loads) = (Vec::new(), Vec::new());
    for at in 0..proc.body.len() {
        let StmtKind::Assign(var, value) = &proc.body[at].kind else { break };
        if let Expr::Load(ty, place) = value
            && let Storage::Param(position) = proc.objects[place.object].storage
            && fixed_offset(place, proc) == Some(0)
            && is_readable(place, *ty, proc)
            && proc.objects.readable_bytes(place.object) == ty.bytes() as u64
            && mentions[proc.params[position as usize].index as usize] == 1
            && !proc.objects.keys().any(|id| proc.objects.owner(id) == Some(place.object))
        {
            let (var, position, address) = (*var, position as usize, place.base.clone());
            proc.params[position] = proc.var_like(var);
            loads.push((address, proc.params[position]));
            proc.body[at].kind = StmtKind::Assign(var, proc.params[position].into());
            taken.push(ByValue { position, ty: var.ty });
        }
    }
    convert_calls(proc, |call| if call.callee == own { &taken } else { &[] });
    walk_exprs_mut(&mut proc.body, &mut |expr| {
        if let Expr::Load(_, place) = expr
            && let Some(&(_, param)) = loads.iter().find(|(base, _)| place.base == *base)
        {
            *expr = param.into();
        }
    });
    taken
}

/// Whether `arg` is just what the procedure was given as `param`.
pub(super) fn is_handed_on(arg: &Arg, param: Var) -> bool {
    match &arg.value {
        Expr::Address(place) => place.base == param.into() && place.dims.is_empty() && place.offset == 0,
        value => *value == param.into(),
    }
}

/// Makes the calls in `proc` agree with their callees. It must run once, before any inlining.
pub fn pass_by_value(proc: &mut Proc, callees: &Callees) {
    convert_calls(proc, |call| named(callees, call).map_or(&[], |callee| &callee.by_value));
}

fn convert_calls<'a>(proc: &mut Proc, taken_by: impl Fn(&Call) -> &'a [ByValue]) {
    walk_mut(&mut proc.body, &mut |stmt| {
        let StmtKind::Call(call) = &mut stmt.kind else { return };
        for by_value in taken_by(call) {
            let address = call.args[by_value.position].value.take();
            let object = addressed(&address).unwrap_or_else(|| proc.objects.push(Object::new("", Storage::Pointee)));
            let place = if let Expr::Address(place) = address { *place } else { Ref::new(object, address) };
            // Old code passes a null pointer for an argument that it knows to be unused.
            let value = if place.base.as_const().is_some() {
                farro_ir::Const::from_bits(by_value.ty, 0).into()
            } else {
                place.load(by_value.ty)
            };
            call.args[by_value.position] = Arg { value, writable: false };
        }
    });
}
