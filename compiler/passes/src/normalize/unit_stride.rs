//! Gives loops over arrays whose first stride is known only at run time a version for adjacent elements.
//!
//! One test covers a run of neighbouring nests, so that they can still be fused.

use super::jumps::as_label;
use super::places::{Access, for_each_access};
use super::tree::{assigned_vars, edit_body, is_cycle, is_opaque, is_steady, size};
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Expr, Proc, Stmt, StmtKind, walk, walk_mut};
use farro_ir::{Cond, Op};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

pub const UNIT_STRIDE: crate::Pass<Proc> = super::pass("unit_stride", |proc, _, _| run(proc));

/// The largest run that is copied, as `size` measures it.
const LARGEST: usize = 8000;

/// Each stride, with the size that its elements seem to have.
type Strides = IndexMap<Expr, i64, FxBuildHasher>;

fn run(proc: &mut Proc) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    edit_body(proc, |proc, body| version(body, &irregular, proc))
}

fn version(block: &mut Block, irregular: &IrregularLabels, proc: &mut Proc) -> bool {
    let (mut changed, mut at) = (false, 0);
    while at < block.len() {
        match longest_run(&block[at..], irregular) {
            Some((length, strides)) => {
                let general: Block = block.drain(at..at + length).collect();
                block.insert(at, versioned(general, &strides, proc));
                changed = true;
            }
            None => block[at].blocks_mut().into_iter().for_each(|inner| changed |= version(inner, irregular, proc)),
        }
        at += 1;
    }
    changed
}

/// How many statements at the start of `block` can share one test, and the strides to test.
fn longest_run(block: &[Stmt], irregular: &IrregularLabels) -> Option<(usize, Strides)> {
    let (mut strides, mut length, mut total, mut varying) = (Strides::default(), 0, 0, FxHashSet::default());
    for (at, stmt) in block.iter().enumerate() {
        let whole = std::slice::from_ref(stmt);
        let own = if is_cycle(stmt) { run_time_strides(whole) } else { Strides::default() };
        if at == 0 && own.is_empty() {
            return None;
        }
        total += size(whole);
        varying.extend(assigned_vars(whole));
        let is_testable = |stride| is_steady(stride, &varying) && !super::hoist::may_divide_badly(stride);
        let is_plain = as_label(stmt).is_none() && !irregular.any_in(whole) && !is_opaque(whole);
        if total > LARGEST || !is_plain || !own.keys().chain(strides.keys()).all(is_testable) {
            break;
        }
        length = if own.is_empty() { length } else { at + 1 };
        strides.extend(own);
    }
    (length > 0).then_some((length, strides))
}

fn run_time_strides(block: &[Stmt]) -> Strides {
    let mut strides = Strides::default();
    walk(block, &mut |stmt| {
        for_each_access(stmt, &mut |access| {
            if let Access::Load(place, ty) | Access::Store(place, ty) = access
                && let Some(dim) =
                    place.dims.first().filter(|dim| dim.stride.as_int().is_none() && dim.index.as_int().is_none())
                && ty.bytes() > 1
                // An extent is a factor only in the stride of a row.
                && !dim.stride.any(|node| matches!(node, Expr::Op(Op::Max, ..)))
            {
                // A constant factor is the size of an element; failing that, the last part accessed ends one.
                let bytes = match &dim.stride {
                    Expr::Op(Op::Mul, _, factors) if let Some(bytes) = factors[1].as_int() => bytes,
                    _ => place.offset + ty.bytes(),
                };
                let known = strides.entry(dim.stride.clone()).or_default();
                *known = bytes.max(*known);
            }
        });
    });
    strides
}

fn versioned(general: Block, strides: &Strides, proc: &mut Proc) -> Stmt {
    let (span, mut adjacent) = (general[0].span, proc.duplicate(&general));
    walk_mut(&mut adjacent, &mut |stmt| {
        stmt.for_each_ref_mut(&mut |place| {
            if let Some(dim) = place.dims.first_mut()
                && let Some(&bytes) = strides.get(&dim.stride)
            {
                dim.stride = bytes.into();
            }
        });
    });
    let tests = strides.iter().map(|(stride, &bytes)| stride.clone().compare(Cond::Eq, bytes));
    StmtKind::If { condition: tests.fold(true.into(), |all, test| all & test), then: adjacent, otherwise: general }
        .at(span)
}
