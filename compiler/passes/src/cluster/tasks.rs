//! Rewrites macrotasks that can run together as the iterations of one loop, which the ranks then share like any other.
//!
//! Each task sits at the iteration where the middle of its work lies, so equal blocks of iterations balance the ranks.

use super::emit::call;
use crate::Settings;
use crate::loops::{Writer, as_loop};
use crate::normalize::tree::{any_stmt, edit_body};
use crate::outline::Reads;
use crate::threads::tasks::{self, Finder, Level};
use farro_abi::mapping::rank_count;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, Unconstrained};
use farro_analysis::region::Region;
use farro_ir::Objects;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var};
use farro_ir::{Cond, Op, Scalar};
use farro_source::Span;
use rustc_hash::FxHashMap;

/// How finely the work is divided.
const STEPS: i64 = 64;

pub struct Tasks {
    /// In cycles.
    pub work: Expr,
    pub spans: Vec<Span>,
}

/// Returns the loops that it makes, by their indices.
pub fn as_loops(proc: &mut Proc, settings: &Settings) -> FxHashMap<Var, Tasks> {
    let (reads, irregular, mut made) = (Reads::of(&proc.body), IrregularLabels::of(&proc.body), FxHashMap::default());
    edit_body(proc, |proc, body| visit(body, proc, (&reads, &irregular, settings), &mut made));
    made
}

fn is_parallel(stmt: &Stmt, lp: &Loop, objects: &Objects) -> bool {
    parallel::analyze(&Region::of(std::slice::from_ref(stmt), objects), lp, &Unconstrained).is_ok()
}

fn visit(
    block: &mut Block,
    proc: &mut Proc,
    known @ (reads, irregular, settings): (&Reads, &IrregularLabels, &Settings),
    made: &mut FxHashMap<Var, Tasks>,
) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| visit(inner, proc, known, made));
    let objects = &proc.objects;
    let finder =
        Finder { reads, irregular, objects, settings, is_parallel: &|stmt, lp| is_parallel(stmt, lp, objects) };
    let mut graphs = finder.graphs(block);
    let (mut stmts, mut writer) = (std::mem::take(block).into_iter().enumerate(), Writer::new(proc, Span::default()));
    while let Some((at, stmt)) = stmts.next() {
        let Some(graph) = graphs.remove(&at) else {
            writer.block.push(stmt);
            continue;
        };
        let window = [stmt].into_iter().chain(stmts.by_ref().take(graph.length - 1).map(|(_, stmt)| stmt)).collect();
        tasks::write_by_level(graph, window, &mut writer, |level, writer| write(level, writer, made));
    }
    *block = writer.block;
}

fn write(level: Level, writer: &mut Writer, made: &mut FxHashMap<Var, Tasks>) {
    let (count, in_order) = (level.len() as i64, level.iter().flat_map(|(body, ..)| body.clone()).collect::<Block>());
    let objects = &writer.proc.objects;
    if count < 2 || Region::of(&in_order, objects).ordered.is_some() {
        return writer.block.extend(in_order);
    }
    // Ranks that get no task would do better to share the loops inside.
    let may_be_shared = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Call(call) => call.digest.is_some(),
        _ => as_loop(stmt)
            .is_some_and(|lp| lp.count.as_int().is_none_or(|it| it > STEPS) && is_parallel(stmt, lp, objects)),
    };
    let has_loops = any_stmt(&in_order, &may_be_shared);
    writer.span = level[0].2;
    let as_tasks = writer.nested(|writer| {
        let works: Vec<Expr> = level.iter().map(|(_, work, _)| writer.fix(work.clone().binary(Op::Max, 1))).collect();
        let (work, mut before) =
            (writer.fix(works.iter().cloned().fold(0.into(), |sum: Expr, it| sum + it)), Expr::from(0));
        let (step, mut places) = (writer.fix(work.clone() / STEPS + 1), Vec::new());
        for (at, own) in (0_i64..).zip(works) {
            places.push(writer.fix((before.clone() + own.clone() / 2) / step.clone() + at));
            before = before + own;
        }
        let spans = level.iter().map(|(.., span)| *span).collect();
        writer.repeat_as(LoopKind::Independent, (STEPS + count).into(), |writer, index| {
            for ((body, ..), place) in level.into_iter().zip(places) {
                let body = writer.proc.duplicate(&body);
                writer.when(index.clone().compare(Cond::Eq, place), |writer| writer.block.extend(body));
            }
            if let Expr::Var(index) = index {
                made.insert(index, Tasks { work, spans });
            }
        });
    });
    let is_best = match has_loops {
        true => call(writer, rank_count::ENTRY, Vec::new(), &[]).compare(Cond::Le, Expr::int(Scalar::I32, count)),
        false => true.into(),
    };
    writer.branch(is_best, as_tasks, in_order);
}
