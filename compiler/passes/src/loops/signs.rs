//! Gives a nest that sweeps a grid in directions chosen at run time, as in `do i = first, last, way`, a version for each.

use super::{as_loop, has_assertions, tidy_subscripts};
use crate::normalize::tree::{assigned_vars, edit_body, is_steady, size, walk_exprs_mut};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Block, Expr, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Op};
use itertools::Itertools;

/// The most that all versions may come to, as `size` measures it.
const LARGEST: usize = 4000;

pub const PASS: Pass<Proc> =
    Pass { name: "signs", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

/// What decides a step, and its values for a step up and a step down.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Way {
    atom: Expr,
    values: [i64; 2],
}

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    edit_body(proc, |proc, body| version(body, &irregular, proc))
}

fn version(block: &mut Block, irregular: &IrregularLabels, proc: &mut Proc) -> bool {
    let mut changed = false;
    for stmt in block {
        let whole = std::slice::from_ref(stmt);
        match ways(stmt, proc).filter(|ways| size(whole) << ways.len() <= LARGEST && !irregular.any_in(whole)) {
            Some(ways) => {
                for values in ways.iter().map(|way| way.values).multi_cartesian_product().collect_vec().iter().rev() {
                    *stmt = with_version(stmt.clone(), &ways, values, proc);
                }
                changed = true;
            }
            None => stmt.blocks_mut().into_iter().for_each(|inner| changed |= version(inner, irregular, proc)),
        }
    }
    changed
}

/// `rest`, the versions so far with the general one last, behind one for these `values`.
fn with_version(rest: Stmt, ways: &[Way], values: &[i64], proc: &mut Proc) -> Stmt {
    let general = std::iter::successors(Some(&rest), |stmt| stmt.blocks().get(1).map(|otherwise| &otherwise[0])).last();
    let mut then = proc.duplicate(std::slice::from_ref(general.unwrap_or(&rest)));
    walk_exprs_mut(&mut then, &mut |node| {
        if let Some((_, &value)) = ways.iter().zip(values).find(|(way, _)| way.atom == *node) {
            *node = Expr::int(node.ty(), value);
        } else if let Expr::Op(Op::Div, _, args) = node
            && args[1].as_int() == Some(-1)
        {
            *node = -args[0].take();
        } else if let Expr::Op(op, ty, args) = node {
            *node = Expr::op(*op, *ty, std::mem::take(args));
        }
    });
    tidy_subscripts(&mut then);
    let tests =
        ways.iter().zip(values).map(|(way, &it)| way.atom.clone().compare(Cond::Eq, Expr::int(way.atom.ty(), it)));
    let span = rest.span;
    StmtKind::If { condition: tests.fold(true.into(), |all, test| all & test), then, otherwise: vec![rest] }.at(span)
}

/// The ways of an array that `stmt`, a loop, and the loops inside it store to with variable steps in several dimensions.
fn ways(stmt: &Stmt, proc: &Proc) -> Option<Vec<Way>> {
    let lp = as_loop(stmt).filter(|lp| !has_assertions(lp))?;
    let (mut indices, mut stores) = (Vec::new(), Vec::<&Ref>::new());
    walk(std::slice::from_ref(stmt), &mut |stmt| match &stmt.kind {
        StmtKind::Loop(inner) => indices.push(inner.index),
        StmtKind::Store(to, _) if to.dims.len() > 1 => stores.push(to),
        _ => {}
    });
    let along = |place: &Ref, index: Var| place.dims.iter().find_map(|dim| way(&Poly::of(&dim.index), index, &indices));
    let place = stores.into_iter().find(|place| indices.len() > 1 && along(place, lp.index).is_some())?;
    let ways = indices.iter().filter_map(|&index| along(place, index)).collect_vec();
    let changing = assigned_vars(std::slice::from_ref(stmt));
    let is_testable = |way: &Way| is_steady(&way.atom, &changing) && cannot_trap(&way.atom, &proc.objects);
    (ways.len() > 1 && ways.iter().all(is_testable)).then(|| ways.into_iter().unique().collect())
}

fn way(subscript: &Poly, index: Var, indices: &[Var]) -> Option<Way> {
    let (step, _) = subscript.linear_in(index).filter(|(_, start)| !indices.iter().any(|&it| start.mentions(it)))?;
    let atom = Expr::clone(step.atoms().exactly_one().ok()?);
    let (factor, rest) = step.split(&atom);
    let solve = |wanted: i64| (Poly::from(wanted) - &rest).divide_exactly(factor.as_constant()?)?.as_constant();
    Some(Way { values: [solve(1)?, solve(-1)?], atom })
}
