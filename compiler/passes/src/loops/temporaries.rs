//! Array contraction: a work array whose elements are read only where they were just written becomes a variable.

use super::{as_loop, has_inner_loop};
use crate::normalize::places::{Access, for_each_access};
use crate::normalize::tree::{
    any_stmt, assigned_vars, edit_body, is_call, is_steady, rewrite_upwards, walk_exprs, walk_exprs_mut,
};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::readers::may_read_outside;
use farro_ir::high::{Expr, Loop, Proc, Ref, StmtKind, Var, walk, walk_mut};
use farro_ir::{ObjectId, Objects, Scalar};
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;
use std::collections::BTreeMap;

pub const PASS: Pass<Proc> =
    Pass { name: "temporaries", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

/// The one element of an array that each iteration of a loop writes and then reads.
struct Element {
    index: Var,
    place: Ref,
    ty: Scalar,
}

/// An object, the element of it if the access is to one, and whether it is a store that every iteration makes.
type Use<'a> = (ObjectId, Option<(&'a Ref, Scalar)>, bool);

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let (irregular, mut arrays) = (IrregularLabels::of(&proc.body), BTreeMap::<ObjectId, Vec<Element>>::new());
    walk(&proc.body, &mut |stmt| {
        let Some(lp) = as_loop(stmt).filter(|lp| !has_inner_loop(lp) && !irregular.any_in(&lp.body)) else { return };
        elements(lp, &proc.objects).into_iter().for_each(|it| arrays.entry(it.place.object).or_default().push(it));
    });
    let remarks = context.remarks.len();
    for (object, elements) in arrays {
        let (mut inside, mut all) = (0, 0);
        let count = |total: &mut usize, node: &Expr| {
            *total += usize::from(matches!(node, Expr::Load(_, it) if it.object == object))
        };
        walk_exprs(&proc.body, &mut |node| count(&mut all, node));
        walk(&proc.body, &mut |stmt| {
            let lp = as_loop(stmt).filter(|lp| elements.iter().any(|it| it.index == lp.index));
            lp.into_iter().for_each(|lp| walk_exprs(&lp.body, &mut |node| count(&mut inside, node)));
        });
        if inside != all || all == 0 {
            continue;
        }
        let mut contracted = proc.clone();
        let spans = contract(&mut contracted, &elements);
        if !may_read_outside(&contracted, elements[0].index, object, &irregular) {
            let name = proc.objects.chain(object).map(|id| &proc.objects[id].name).find(|name| !name.is_empty());
            let reason = format!("{} stays in registers", name.map_or("a temporary", String::as_str));
            context.remarks.extend(spans.into_iter().map(|span| Remark::new(span, Verdict::Fused, &reason)));
            *proc = contracted;
        }
    }
    context.remarks.len() > remarks
}

/// The arrays of which each iteration of `lp` uses one element, and surely writes that first.
fn elements(lp: &Loop, objects: &Objects) -> Vec<Element> {
    let (changing, mut accesses) = (assigned_vars(&lp.body), Vec::new());
    let mut ahead = Vec::new();
    for top in &lp.body {
        let is_sure = matches!(top.kind, StmtKind::Store(..)) && ahead.is_empty();
        walk(std::slice::from_ref(top), &mut |stmt| {
            match stmt.kind {
                StmtKind::Goto(label) => ahead.push(label),
                StmtKind::Label(label) => ahead.retain(|&other| other != label),
                _ => {}
            }
            for_each_access(stmt, &mut |access| {
                accesses.push(match access {
                    Access::Load(place, ty) => (place.object, Some((place, ty)), false),
                    Access::Store(place, ty) => (place.object, Some((place, ty)), is_sure),
                    Access::Bulk { place: &Ref { object, .. }, .. }
                    | Access::Passed(object)
                    | Access::Escapes(object) => (object, None, false),
                })
            });
        });
    }
    let element = |(at, &(object, first, is_sure)): (usize, &Use)| {
        let (place, ty) = first.filter(|(place, _)| is_sure && !place.dims.is_empty() && !objects[object].volatile)?;
        let mut others = accesses.iter().enumerate().filter(|(_, other)| objects.may_overlap(other.0, object));
        let reads_itself = lp.body.iter().any(|stmt| {
            matches!(&stmt.kind, StmtKind::Store(to, value) if std::ptr::eq(to, place)
                && value.any(|node| matches!(node, Expr::Load(_, it) if it.object == object)))
        });
        (!reads_itself
            && others.all(|(position, other)| position >= at && other.1 == first)
            && place.operands().all(|operand| is_steady(operand, &changing)))
        .then(|| Element { index: lp.index, place: place.clone(), ty })
    };
    let has_calls = any_stmt(&lp.body, &is_call);
    let firsts = accesses.iter().enumerate().unique_by(|(_, access)| access.0);
    firsts.filter(|_| !has_calls).filter_map(element).collect()
}

/// Returns the spans of the loops.
fn contract(proc: &mut Proc, elements: &[Element]) -> Vec<Span> {
    let mut spans = Vec::new();
    edit_body(proc, |proc, body| {
        walk_mut(body, &mut |stmt| {
            let StmtKind::Loop(lp) = &mut stmt.kind else { return };
            let Some(Element { place, ty, .. }) = elements.iter().find(|it| it.index == lp.index) else { return };
            let (var, load) = (proc.new_var(proc.objects[place.object].name.clone(), *ty), place.clone().load(*ty));
            walk_exprs_mut(&mut lp.body, &mut |node| {
                if *node == load {
                    *node = var.into();
                }
            });
            rewrite_upwards(&mut lp.body, &mut |stmt, out| match stmt.kind {
                StmtKind::Store(to, value) if to == *place => out.push(StmtKind::Assign(var, value).at(stmt.span)),
                _ => out.push(stmt),
            });
            spans.push(stmt.span);
        });
    });
    spans
}
