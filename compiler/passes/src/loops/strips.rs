//! Cuts a loop over a whole array into strips, where a time loop also sweeps that array row by row.
//!
//! The strips then count as rows, so that the loop can be tiled with those sweeps.

use super::fuse::is_plainly_parallel;
use super::{Writer, as_loop, divide_up, has_assertions, has_inner_loop, substitute};
use crate::normalize::tree::{edit_body, is_cycle, loop_depth};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
use farro_ir::high::{Block, Dim, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, walk_mut};
use farro_ir::{ObjectId, Op};

const STRIP: i64 = 2048;

pub const PASS: Pass<Proc> =
    Pass { name: "strips", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let (irregular, mut changed) = (IrregularLabels::of(&proc.body), false);
    edit_body(proc, |proc, body| {
        walk_mut(body, &mut |stmt| {
            if is_cycle(stmt) && loop_depth(stmt.blocks()[0]) >= 2 && !irregular.any_in(stmt.blocks()[0]) {
                changed |= cut_in(stmt.blocks_mut()[0], proc);
            }
        });
    });
    changed
}

fn cut_in(body: &mut Block, proc: &mut Proc) -> bool {
    let nests = body.iter().filter(|stmt| loop_depth(std::slice::from_ref(stmt)) >= 2);
    let swept: Vec<ObjectId> =
        nests.flat_map(|nest| Effects::of_block(std::slice::from_ref(nest), &proc.objects).writes).collect();
    let (mut writer, mut changed) = (Writer::new(proc, Default::default()), false);
    for stmt in std::mem::take(body) {
        writer.span = stmt.span;
        match as_loop(&stmt).filter(|lp| is_whole_array(lp, &swept) && is_plainly_parallel(&stmt, &writer.proc.objects))
        {
            Some(lp) => {
                cut(lp.clone(), &mut writer);
                changed = true;
            }
            None => writer.block.push(stmt),
        }
    }
    *body = writer.block;
    changed
}

/// Whether `lp` runs over a product of extents, along one of the `swept` arrays seen as a vector.
fn is_whole_array(lp: &Loop, swept: &[ObjectId]) -> bool {
    let is_long = || {
        lp.count
            .as_int()
            .map_or_else(|| lp.count.any(|it| matches!(it, Expr::Op(Op::Mul, ..))), |count| count > 16 * STRIP)
    };
    let mut is_found = false;
    if !has_inner_loop(lp) && !has_assertions(lp) && is_long() {
        walk_mut(&mut lp.body.clone(), &mut |stmt: &mut Stmt| {
            stmt.for_each_ref_mut(&mut |place| is_found |= swept.contains(&place.object) && is_vector(&place.dims, lp));
        });
    }
    is_found
}

fn is_vector(dims: &[Dim], lp: &Loop) -> bool {
    matches!(dims, [only] if Poly::of(&only.index) == lp.index.into() && only.stride.as_int().is_some())
}

fn cut(mut lp: Loop, writer: &mut Writer) {
    let count = writer.fix(lp.count.take());
    writer.repeat_as(LoopKind::Generated, divide_up(count.clone(), STRIP.into()), |writer, strip| {
        let (shape, index) = (Loop { body: Block::new(), ..lp.clone() }, writer.proc.var_like(lp.index));
        walk_mut(&mut lp.body, &mut |stmt| {
            stmt.for_each_ref_mut(&mut |place| {
                if is_vector(&place.dims, &shape) {
                    place.dims[0].index = index.into();
                    place.dims.push(Dim { index: strip.clone(), stride: place.dims[0].stride.clone() * STRIP });
                }
            });
        });
        substitute(&mut lp.body, lp.index, &(strip.clone() * STRIP + index));
        let count = (count - strip * STRIP).binary(Op::Min, STRIP);
        writer.push(StmtKind::Loop(Loop { index, count, ..lp }));
    });
}
