//! Replaces a small innermost loop of a few iterations by copies of its body.

use super::tree::{any_stmt, edit_body, is_call, is_cycle, rewrite_upwards, size, walk_exprs_mut};
use crate::plan::Plan;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Dim, Expr, Loop, LoopKind, Proc, Ref, Stmt, StmtKind};
use farro_ir::{Objects, Scalar, Storage};
use farro_source::{Remark, Verdict};

pub const UNROLL: crate::Pass<Proc> =
    super::pass("unroll", |proc, _, context| run(proc, context.settings.plan, &mut context.remarks));

const MOST_ITERATIONS: i64 = 5;
/// Too few to fill a vector, so a brief loop is unrolled up to here.
const MOST_BRIEF_ITERATIONS: i64 = 7;
const BRIEF_BODY: usize = 40;
/// A loop that walks a local array of no more elements is unrolled, so that the array can live in variables.
const MOST_ELEMENTS: i64 = 12;
/// So is one that reads a constant table of up to so many, which then folds away.
const MOST_CONSTANTS: i64 = 27;
/// The largest result, as `size` measures it.
const LARGEST: usize = 2400;
/// A loop over so many components fills vectors by itself.
const WHOLE_VECTOR: i64 = 8;

fn run(proc: &mut Proc, plan: &Plan, remarks: &mut Vec<Remark>) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    let mut changed = false;
    edit_body(proc, |proc, body| {
        rewrite_upwards(body, &mut |stmt, out| {
            let StmtKind::Loop(inner) = &stmt.kind else { return out.push(stmt) };
            let Some(count) = tiny_count(inner, &proc.objects)
                .filter(|_| !irregular.any_in(&inner.body) && !plan.rules_out(stmt.span, &[Verdict::Unrolled]))
            else {
                return out.push(stmt);
            };
            for iteration in 0..count {
                let mut copy = proc.duplicate(&inner.body);
                walk_exprs_mut(&mut copy, &mut |expr| {
                    if matches!(expr, Expr::Var(var) if *var == inner.index) {
                        *expr = iteration.into();
                    }
                });
                out.extend(copy);
            }
            if inner.kind != LoopKind::Generated {
                let reason = if count == 1 { "it runs once".into() } else { format!("it runs only {count} times") };
                remarks.push(Remark::new(stmt.span, Verdict::Unrolled, reason));
            }
            changed = true;
        });
    });
    changed
}

fn tiny_count(inner: &Loop, objects: &Objects) -> Option<i64> {
    let count = inner.count.as_int().filter(|count| (1..=MOST_CONSTANTS).contains(count))?;
    let is_walked = |dim: &Dim| crate::loops::reads(&dim.index, inner.index);
    let gains = |place: &Ref, ty: Scalar| {
        let (object, fits) = (&objects[place.object], |most| objects.size(place.object) <= Some(most * ty.bytes()));
        let is_tiny = matches!(object.storage, Storage::Local { bytes: Some(_) }) && fits(MOST_ELEMENTS);
        let is_table = object.read_only && matches!(object.storage, Storage::Static { .. }) && fits(3 * MOST_CONSTANTS);
        // With the components of a point spelled out, lanes can go to the loop over points.
        let is_point = matches!(&place.dims[..], [along, across, ..]
            if is_walked(along) && across.stride.as_int() == Some(count * ty.bytes()) && count % WHOLE_VECTOR != 0);
        place.dims.iter().any(is_walked) && (is_table || (is_tiny || is_point) && count <= MOST_ELEMENTS)
    };
    let has_gain = |stmt: &Stmt| {
        matches!(&stmt.kind, StmtKind::Store(to, value) if gains(to, value.ty()))
            || stmt.exprs().iter().any(|it| it.any(|node| matches!(node, Expr::Load(ty, from) if gains(from, *ty))))
    };
    let is_short = count <= MOST_ITERATIONS
        || count <= MOST_BRIEF_ITERATIONS && size(&inner.body) <= BRIEF_BODY
        || any_stmt(&inner.body, &has_gain);
    is_short.then_some(())?;
    let is_small = || {
        !any_stmt(&inner.body, &|stmt| is_cycle(stmt) || is_call(stmt)) && size(&inner.body) * count as usize <= LARGEST
    };
    (count == 1 || is_small()).then_some(count)
}
