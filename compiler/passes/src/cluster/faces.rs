//! Splits a loop that sets opposite faces of an array, so that the owner of each face sets it with no message.

use crate::loops::distribute::isolate;
use crate::loops::{Writer, reads, rewrite_loops};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_ir::high::{Expr, Loop, Proc, Stmt, StmtKind, Var, walk};
use itertools::Itertools;

/// Positions that lie closer are layers of one face, or components.
const THICKEST_FACE: i64 = 8;

pub const PASS: Pass<Proc> =
    Pass { name: "faces", needs: &[HighAnalysis::Liveness], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, facts: &HighFacts, _: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |lp, writer| {
        let index = lp.index;
        changed |= split(lp, &|var| facts.liveness().is_live_after(index, var), writer);
    });
    changed
}

fn split(lp: Loop, is_live: &dyn Fn(Var) -> bool, writer: &mut Writer) -> bool {
    let parts = second_face(&lp).and_then(|position| isolate(&lp, position, writer.span, is_live, writer.proc));
    let Some((before, face, after)) = parts else {
        writer.push(StmtKind::Loop(lp));
        return false;
    };
    writer.block.extend(before);
    writer.push(StmtKind::Loop(face));
    if let Some(Stmt { kind: StmtKind::Loop(rest), .. }) = after {
        split(rest, is_live, writer);
    }
    true
}

/// The first statement of `lp` that stores far from where the earlier ones do, if all store only into faces.
fn second_face(lp: &Loop) -> Option<usize> {
    let mut changing = vec![lp.index];
    walk(&lp.body, &mut |stmt| changing.extend(stmt.assigned()));
    let is_fixed = |index: &Expr| !changing.iter().any(|&var| reads(index, var));
    let mut faces = Vec::new();
    for (position, top) in lp.body.iter().enumerate() {
        walk(std::slice::from_ref(top), &mut |stmt| {
            if let StmtKind::Store(place, _) = &stmt.kind {
                let last = place.dims.last().filter(|last| place.dims.len() > 1 && is_fixed(&last.index));
                faces.push(last.map(|last| (position, Poly::of(&last.index))));
            }
        });
    }
    let faces: Vec<(usize, Poly)> = faces.into_iter().collect::<Option<_>>()?;
    let is_far = |a: &Poly, b: &Poly| (a.clone() - b).as_constant().is_none_or(|it| it.abs() > THICKEST_FACE);
    let mut pairs = faces.iter().tuple_windows();
    pairs.find(|(a, b)| a.0 < b.0 && is_far(&a.1, &b.1)).map(|(_, (position, _))| *position)
}
