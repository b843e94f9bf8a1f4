//! Keeps loops on lanes from loading the same elements again on each trip, where later passes could not see that.
//!
//! A gather under a condition cannot simply move out of an inner loop. So each lane does it when it first gets there.

use crate::loops::{Writer, rewrite_all_loops};
use crate::normalize::tree::{assigned_vars, is_cycle, is_steady, rewrite_upwards};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::effects::Effects;
use farro_analysis::shapes::{Shapes, escaping_labels};
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind, Var, stops};
use farro_ir::{Cond, Objects, Scalar};
use indexmap::IndexMap;

pub const PASS: Pass<Proc> =
    Pass { name: "invariants", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    // Each load that is kept takes a new variable.
    let variables = proc.var_names.len();
    rewrite_all_loops(proc, |mut lp, writer| {
        let Some(lanes) = &lp.lanes else { return writer.push(StmtKind::Loop(lp)) };
        let shapes = Shapes::of(&lp, lanes.partials.vars(), std::iter::empty());
        rewrite_upwards(&mut lp.body, &mut |mut stmt, out| {
            if is_cycle(&stmt) {
                let alone = std::slice::from_ref(&stmt);
                let (changing, effects) = (assigned_vars(alone), Effects::of_block(alone, &writer.proc.objects));
                let is_repeated = |expr: &Expr, objects: &Objects| match expr {
                    Expr::Load(ty, place) => {
                        shapes.is_scattered(place, *ty)
                            && !effects.may_write(place.object, objects)
                            && place.operands().all(|operand| is_steady(operand, &changing))
                    }
                    _ => false,
                };
                let (span, mut flags) = (stmt.span, Vec::new());
                keep_loads(stmt.blocks_mut()[0], false, &is_repeated, &mut flags, writer.proc);
                out.extend(flags.into_iter().map(|flag| StmtKind::Assign(flag, false.into()).at(span)));
            }
            out.push(stmt);
        });
        hoist_uniform_loads(&mut lp, &shapes, writer);
        writer.push(StmtKind::Loop(lp));
    });
    proc.var_names.len() > variables
}

/// The iterations are independent, so none changes a fixed element that another reads, even of an array that they write.
fn hoist_uniform_loads(lp: &mut Loop, shapes: &Shapes, writer: &mut Writer) {
    let (mut changing, effects) = (assigned_vars(&lp.body), Effects::of_block(&lp.body, &writer.proc.objects));
    changing.insert(lp.index);
    let mut loads = Block::new();
    for stmt in &mut lp.body {
        let (span, is_last) = (stmt.span, !matches!(stmt.kind, StmtKind::Assign(..)));
        if matches!(&stmt.kind, StmtKind::Store(to, value) if shapes.is_shared_update(to, value)) {
            break;
        }
        for expr in stmt.exprs_mut() {
            expr.walk_mut(&mut |node| {
                if let Expr::Load(ty, place) = node
                    && !shapes.is_private(place.object)
                    && effects.may_write(place.object, &writer.proc.objects)
                    && place.operands().all(|operand| is_steady(operand, &changing))
                {
                    let var = writer.proc.temp(*ty);
                    loads.push(StmtKind::Assign(var, std::mem::replace(node, var.into())).at(span));
                }
            });
        }
        if is_last {
            break;
        }
    }
    if !loads.is_empty() {
        lp.count = writer.fix(lp.count.take());
        writer.branch(lp.count.clone().compare(Cond::Gt, 0), loads, Block::new());
    }
}

/// Each run of statements that lanes go through together gets a flag, which is set once it has its loads.
fn keep_loads(
    block: &mut Block,
    mut is_conditional: bool,
    is_repeated: &dyn Fn(&Expr, &Objects) -> bool,
    flags: &mut Vec<Var>,
    proc: &mut Proc,
) {
    let goes_on = |stmt: &Stmt, _: &Stmt| {
        !matches!(stmt.kind, StmtKind::Label(_)) && escaping_labels(std::slice::from_ref(stmt)).is_empty()
    };
    for run in std::mem::take(block).chunk_by_mut(goes_on) {
        let mut kept = IndexMap::<Expr, Var>::new();
        for stmt in run.iter_mut() {
            for expr in stmt.exprs_mut().into_iter().filter(|_| is_conditional) {
                expr.walk_mut(&mut |node| {
                    if is_repeated(node, &proc.objects) {
                        *node = (*kept.entry(node.clone()).or_insert_with(|| proc.temp(node.ty()))).into();
                    }
                });
            }
            if let StmtKind::If { then, otherwise, .. } = &mut stmt.kind {
                [then, otherwise]
                    .into_iter()
                    .filter(|arm| !stops(arm))
                    .for_each(|arm| keep_loads(arm, true, is_repeated, flags, proc));
            }
        }
        if !kept.is_empty() {
            let (flag, mut writer) = (proc.temp(Scalar::Bool), Writer::new(proc, run[0].span));
            writer.when(!Expr::from(flag), |writer| {
                kept.into_iter().for_each(|(load, var)| writer.assign(var, load));
                writer.assign(flag, true.into());
            });
            block.append(&mut writer.block);
            flags.push(flag);
        }
        block.extend_from_slice(run);
        is_conditional = true;
    }
}
