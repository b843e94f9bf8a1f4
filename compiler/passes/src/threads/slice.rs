//! Cuts a loop's body down to what decides the addresses at which it touches some arrays.
//!
//! Each access becomes a call of `shadow_touch`, whose shadow and iteration are filled in later.

use crate::loops::{as_loop, reads};
use crate::normalize::places::{Access, for_each_access};
use crate::normalize::tree::{any_stmt, rewrite_upwards, when};
use farro_abi::threads::shadow_touch;
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Block, Call, Expr, Label, Loop, LoopKind, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, ObjectId, Objects, Op, Scalar};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// One run of accesses, as `shadow_touch` takes it.
#[derive(Clone, PartialEq)]
pub struct Touch {
    pub slot: usize,
    pub writes: bool,
    pub address: Expr,
    pub bytes: Expr,
    pub count: Expr,
    pub stride: Expr,
}

impl Touch {
    pub fn of(stmt: &Stmt) -> Option<Touch> {
        let StmtKind::Call(call) = &stmt.kind else { return None };
        let (_, _, kind, address, bytes, count, stride) =
            call.args.iter().map(|arg| arg.value.clone()).collect_tuple()?;
        let kind = kind.as_int()? as usize;
        Some(Touch { slot: kind / 2, writes: kind % 2 == 1, address, bytes, count, stride })
    }

    pub fn call(self, shadow: Expr, iteration: Expr) -> StmtKind {
        let kind = Expr::int(Scalar::I32, self.slot as i64 * 2 + i64::from(self.writes));
        let args = vec![shadow, iteration, kind, self.address, self.bytes, self.count, self.stride];
        StmtKind::Call(Call::runtime(shadow_touch::ENTRY, args, None))
    }

    fn unfinished(self) -> StmtKind {
        self.call(0.into(), 0.into())
    }
}

/// Visits each place that `stmt` itself reads or writes, with its bytes and whether it is written.
pub(super) fn for_each_place<'a>(stmt: &'a Stmt, visit: &mut impl FnMut(&'a Ref, Expr, bool)) {
    for_each_access(stmt, &mut |access| match (access, &stmt.kind) {
        (Access::Load(place, ty), _) => visit(place, ty.bytes().into(), false),
        (Access::Store(place, ty), _) => visit(place, ty.bytes().into(), true),
        (Access::Bulk { place, writes, .. }, StmtKind::Copy { bytes, .. } | StmtKind::Fill { bytes, .. }) => {
            visit(place, bytes.clone(), writes);
        }
        _ => {}
    });
}

pub struct Slice {
    pub body: Block,
    /// The watched groups come first, then each array that the slice itself reads.
    pub slots: usize,
}

struct Slicer<'a> {
    region: &'a Region<'a>,
    watched: FxHashMap<ObjectId, usize>,
    groups: usize,
    inputs: Vec<(ObjectId, Expr)>,
    needed: FxHashSet<Var>,
}

/// `None` where an address depends on memory that the loop writes, or on a call. `region` consists of `lp`.
pub fn slice(lp: &Loop, groups: &[&[ObjectId]], region: &Region) -> Option<Slice> {
    let watched = groups.iter().enumerate().flat_map(|(slot, group)| group.iter().map(move |&id| (id, slot))).collect();
    let mut slicer = Slicer { region, watched, groups: groups.len(), inputs: Vec::new(), needed: Default::default() };
    loop {
        let needed = slicer.needed.len();
        let end = lp.body.iter().rposition(|stmt| slicer.is_relevant(stmt))? + 1;
        let mut body = slicer.block(&lp.body[..end])?;
        body.extend(lp.body[end..].iter().filter(|stmt| matches!(stmt.kind, StmtKind::Label(_))).cloned());
        if slicer.needed.len() == needed {
            return Some(Slice { body, slots: groups.len() + slicer.inputs.len() });
        }
    }
}

impl Slicer<'_> {
    fn is_relevant(&self, stmt: &Stmt) -> bool {
        any_stmt(std::slice::from_ref(stmt), &|stmt| {
            let mut touches = false;
            for_each_place(stmt, &mut |place, _, _| touches |= self.watched.contains_key(&place.object));
            touches || stmt.assigned().iter().any(|var| self.needed.contains(var))
        })
    }

    fn block(&mut self, block: &[Stmt]) -> Option<Block> {
        let mut out = Block::new();
        for (position, stmt) in block.iter().enumerate() {
            let mut places = Vec::new();
            for_each_place(stmt, &mut |place, bytes, writes| {
                places.extend(self.watched.get(&place.object).map(|&slot| touch(slot, place, bytes, writes)));
            });
            for touch in places {
                self.need(&touch.address, stmt, &mut out)?;
                self.need(&touch.bytes, stmt, &mut out)?;
                out.push(touch.unfinished().at(stmt.span));
            }
            let is_needed = stmt.assigned().iter().any(|var| self.needed.contains(var));
            // A jump over nothing that matters decides nothing.
            let passed = || {
                block[position + 1..].iter().take_while(|later| {
                    !self.is_relevant(later) && escaping_labels(std::slice::from_ref(later)).is_empty()
                })
            };
            let lands_soon = |&label: &Label| passed().any(|later| later.kind == StmtKind::Label(label));
            let steers = !escaping_labels(std::slice::from_ref(stmt)).iter().all(lands_soon);
            let holds_work = stmt.blocks().into_iter().flatten().any(|inner| self.is_relevant(inner));
            if !(is_needed || steers || holds_work || matches!(stmt.kind, StmtKind::Label(_))) {
                continue;
            }
            let mut kept = match &stmt.kind {
                StmtKind::Call(_) => return None,
                StmtKind::Loop(lp) => {
                    StmtKind::Loop(Loop::new(LoopKind::Generated, lp.index, lp.count.clone(), Block::new()))
                        .at(stmt.span)
                }
                _ => stmt.clone(),
            };
            stmt.exprs().into_iter().try_for_each(|expr| self.need(expr, stmt, &mut out))?;
            for (to, from) in kept.blocks_mut().into_iter().zip(stmt.blocks()) {
                *to = self.block(from)?;
            }
            out.push(kept);
        }
        Some(out)
    }

    /// Notes what `expr` reads, and appends a touch for each load, since the verdict holds only while they agree.
    fn need(&mut self, expr: &Expr, stmt: &Stmt, out: &mut Block) -> Option<()> {
        let (region, mut loads) = (self.region, Vec::new());
        expr.walk(&mut |node| match node {
            Expr::Var(var) => _ = self.needed.insert(*var),
            Expr::Load(ty, place) => loads.push((*ty, place)),
            _ => {}
        });
        for (ty, place) in loads {
            let array = (place.object, outermost(place).base.clone());
            let varies = |node: &Expr| matches!(node, Expr::Var(var) if region.assigned.contains_key(var));
            let moves = array.1.any(|node| {
                varies(node) || matches!(node, Expr::Load(_, inner) if inner.operands().any(|it| it.any(varies)))
            });
            if moves || region.effects.may_write(place.object, region.objects) {
                return None;
            }
            let known = self.inputs.iter().position(|input| *input == array).unwrap_or(self.inputs.len());
            self.inputs.extend((known == self.inputs.len()).then_some(array));
            out.push(touch(self.groups + known, place, ty.bytes().into(), false).unfinished().at(stmt.span));
        }
        Some(())
    }
}

/// The reference to the array that `place` may be a view of.
fn outermost(place: &Ref) -> &Ref {
    if let Expr::Address(whole) = &place.base { outermost(whole) } else { place }
}

pub(super) fn touch(slot: usize, place: &Ref, bytes: Expr, writes: bool) -> Touch {
    Touch { slot, writes, address: place.clone().address(), bytes, count: 1.into(), stride: 0.into() }
}

/// Replaces each loop that only steps through memory by one touch for each of its runs. In a slot for which
/// `minds_order`, reads and writes must not change places.
pub(super) fn collapse(block: &mut Block, minds_order: impl Fn(usize) -> bool) {
    rewrite_upwards(block, &mut |stmt, out| {
        let StmtKind::Loop(lp) = &stmt.kind else { return out.push(stmt) };
        let Some(runs) = runs_of(lp) else { return out.push(stmt) };
        if runs
            .iter()
            .tuple_combinations()
            .any(|(a, b)| a.slot == b.slot && a.writes != b.writes && minds_order(a.slot))
        {
            return out.push(stmt);
        }
        let runs = runs.into_iter().map(|run| run.unfinished().at(stmt.span)).collect();
        out.push(when(lp.count.clone().compare(Cond::Gt, 0), runs, stmt.span));
    });
}

/// Cuts to one iteration each loop whose iterations all touch the same.
pub(super) fn skip_repeats(block: &mut Block, objects: &Objects) {
    walk_mut(block, &mut |stmt| {
        let repeats = as_loop(stmt).is_some_and(|lp| {
            !any_stmt(&lp.body, &|inner| inner.exprs().iter().any(|expr| reads(expr, lp.index)))
                && Region::of(std::slice::from_ref(stmt), objects).exposed.is_empty()
        });
        if repeats && let StmtKind::Loop(lp) = &mut stmt.kind {
            lp.count = lp.count.take().binary(Op::Min, 1);
        }
    });
}

fn runs_of(lp: &Loop) -> Option<Vec<Touch>> {
    let mut runs: Vec<(Touch, Poly, Poly)> = Vec::new();
    for stmt in &lp.body {
        let touch = Touch::of(stmt).filter(|it| it.count == 1.into() && !reads(&it.bytes, lp.index))?;
        let (step, start) = Poly::of(&touch.address).linear_in(lp.index)?;
        let mut alike =
            runs.iter_mut().filter(|(it, own, _)| (it.slot, it.writes) == (touch.slot, touch.writes) && *own == step);
        match alike.find(|(run, _, own)| own + Poly::of(&run.bytes) == start) {
            Some((run, ..)) => run.bytes = run.bytes.take() + touch.bytes,
            None => runs.push((touch, step, start)),
        }
    }
    let finish = |(run, step, start): (Touch, Poly, Poly)| Touch {
        address: start.to_expr(),
        count: lp.count.clone(),
        stride: step.to_expr(),
        ..run
    };
    Some(runs.into_iter().map(finish).collect())
}
