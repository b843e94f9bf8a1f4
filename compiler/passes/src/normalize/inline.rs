//! Replaces calls by the bodies of their callees.
//!
//! Small procedures are inlined everywhere. Larger ones are inlined inside loops, so that the loop's analysis sees all
//! that it does, unless they always do I/O or their own loops would no longer know that their arguments are apart.
//! So is one that is given a procedure, which can then be inlined in turn.

use super::by_value::is_handed_on;
use super::callees::{Callees, Finished, callee_of};
use super::counterparts::Counterparts;
use super::tree::{
    always_orders, any_stmt, assigned_vars, is_cycle, is_leaf, is_opaque, loop_depth, rewrite_upwards, size,
    walk_exprs, walk_exprs_mut, zero,
};
use farro_analysis::call_graph::{Usage, matches_signature};
use farro_analysis::effects::Effects;
use farro_analysis::liveness::Liveness;
use farro_analysis::summary::Interner;
use farro_ir::high::{Block, Call, Callee, Expr, Label, Proc, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Effect, ObjectId, Objects, Storage};
use farro_source::Span;
use std::collections::{BTreeMap, BTreeSet};

/// Sizes, as `size` measures them: of a callee that is inlined anywhere, and of one without loops in any loop.
const SMALL: usize = 40;
const MEDIUM: usize = 600;
/// The largest callee whose loops may test at run time what they knew, as those over two columns of one matrix must.
const VECTOR_ROUTINE: usize = 300;
/// The most that all copies of a larger callee may come to.
const ALL_COPIES: usize = 16000;
/// The same, where each copy brings loops to compile or I/O, and may well free no loop.
const DOUBTFUL_COPIES: usize = 4000;
/// The largest callee.
const LARGEST: usize = 8000;
/// The most that one caller may grow by, other than through small callees.
const GROWTH: usize = 24000;
/// The most stack that a callee may add to its caller's frame.
const FRAME_BYTES: u64 = 1 << 19;
/// The most that a recursive procedure may grow to through copies of itself, and how deep they may go.
const UNFOLDED: usize = 400;
const MOST_UNFOLDINGS: usize = 4;

/// What decides whether a procedure is inlined, and what its copies need.
pub(super) struct Profile {
    size: usize,
    can_be_inlined: bool,
    is_opaque: bool,
    always_orders: bool,
    /// It is small, and its loops only walk vectors, so a brief test can show them to be apart.
    is_vector_routine: bool,
    /// The objects that its loops touch, other than its own locals, with whether they are written.
    used_in_loops: BTreeMap<ObjectId, bool>,
    /// The variables that it may read before it assigns them.
    starts_at_zero: BTreeSet<Var>,
}

impl Profile {
    pub(super) fn of(proc: &Proc) -> Profile {
        let size = size(&proc.body);
        let frame: u64 = proc.objects.keys().filter_map(|id| sized_local(id, &proc.objects)).sum();
        let own = Callee::Direct(proc.name.clone());
        let recurses = any_stmt(&proc.body, &|stmt| matches!(&stmt.kind, StmtKind::Call(call) if call.callee == own));
        let is_volatile = proc.objects.values().any(|object| object.volatile);
        let can_be_inlined = size <= LARGEST && frame <= FRAME_BYTES && !recurses && !is_volatile;
        let (mut used_in_loops, mut starts_at_zero) = (BTreeMap::new(), BTreeSet::new());
        if can_be_inlined {
            note_loops(&proc.body, &proc.objects, &mut used_in_loops);
            starts_at_zero = read_before_assigned(proc);
        }
        let (is_opaque, always_orders) = (is_opaque(&proc.body), always_orders(&proc.body));
        let is_indirect = |node: &Expr| matches!(node, Expr::Load(_, place) if place.dims.iter().any(|dim| dim.index.any(|it| matches!(it, Expr::Load(..)))));
        let is_intricate = |stmt: &Stmt| {
            matches!(stmt.kind, StmtKind::Repeat(_) | StmtKind::Call(_))
                || stmt.exprs().iter().any(|it| it.any(is_indirect))
        };
        let is_vector_routine =
            size <= VECTOR_ROUTINE && loop_depth(&proc.body) == 1 && !any_stmt(&proc.body, &is_intricate);
        Profile { size, can_be_inlined, is_opaque, always_orders, is_vector_routine, used_in_loops, starts_at_zero }
    }
}

fn read_before_assigned(proc: &Proc) -> BTreeSet<Var> {
    let (liveness, mut vars) = (Liveness::of(proc), BTreeSet::new());
    walk_exprs(&proc.body, &mut |expr| match expr {
        Expr::Var(var) if liveness.is_live_on_entry(*var) && !proc.params.contains(var) => _ = vars.insert(*var),
        _ => {}
    });
    vars
}

fn sized_local(id: ObjectId, objects: &Objects) -> Option<u64> {
    if let Storage::Local { bytes } = objects[id].storage { bytes } else { None }
}

fn note_loops(block: &[Stmt], objects: &Objects, used: &mut BTreeMap<ObjectId, bool>) {
    for stmt in block {
        if !is_cycle(stmt) {
            stmt.blocks().into_iter().for_each(|inner| note_loops(inner, objects, used));
            continue;
        }
        let effects = Effects::of_block(std::slice::from_ref(stmt), objects);
        for &id in effects.reads.iter().chain(&effects.writes) {
            if !matches!(objects[objects.root(id)].storage, Storage::Local { .. }) {
                *used.entry(id).or_default() |= effects.writes.contains(&id);
            }
        }
    }
}

/// Inlines what is worth it in `proc`, which is used as `usage` says. Returns whether there was anything.
pub fn inline_calls(proc: &mut Proc, usage: Usage, callees: &Callees) -> bool {
    let (mut body, mut objects) = (std::mem::take(&mut proc.body), std::mem::take(&mut proc.objects));
    let mut inliner = Inliner { proc, objects: Interner::new(&mut objects), callees, budget: GROWTH, changed: false };
    inliner.block(&mut body, if usage.in_loop { Site::InLoop } else { Site::Once });
    let changed = inliner.changed;
    (proc.body, proc.objects) = (body, objects);
    changed
}

/// Whether `call`, of `proc` by itself, passes no address but those that `proc` was given, each in its place.
fn keeps_memory(call: &Call, proc: &Proc) -> bool {
    matches_signature(call, proc)
        && call.args.iter().zip(&proc.params).all(|(arg, &it)| it.ty != farro_ir::Scalar::PTR || is_handed_on(arg, it))
}

/// Replaces the calls of a small procedure by itself with its body, a few levels deep. Returns whether it did.
pub(super) fn inline_into_itself(proc: &mut Proc) -> bool {
    let own = Callee::Direct(proc.name.clone());
    // Copies that are given other memory would lose what is known of it, and those with work space would swell the frame.
    let is_plain =
        |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call(call) if call.callee == own && keeps_memory(call, proc));
    let has_work_space = proc.objects.values().any(|it| it.volatile || matches!(it.storage, Storage::Local { .. }));
    if has_work_space || is_opaque(&proc.body) || !any_stmt(&proc.body, &is_plain) {
        return false;
    }
    let (source, starts_at_zero, callees) = (proc.clone(), read_before_assigned(proc), Callees::default());
    let (mut body, mut objects) = (std::mem::take(&mut proc.body), std::mem::take(&mut proc.objects));
    let objects_of_copies = Interner::new(&mut objects);
    let mut inliner = Inliner { proc, objects: objects_of_copies, callees: &callees, budget: UNFOLDED, changed: false };
    for _ in 0..MOST_UNFOLDINGS {
        rewrite_upwards(
            &mut body,
            &mut |stmt, out| match (&stmt.kind, inliner.budget.checked_sub(size(&source.body))) {
                (StmtKind::Call(call), Some(budget)) if call.callee == own && keeps_memory(call, &source) => {
                    (inliner.budget, inliner.changed) = (budget, true);
                    inliner.expand(call, &source, &starts_at_zero, stmt.span, out);
                }
                _ => out.push(stmt),
            },
        );
    }
    let changed = inliner.changed;
    (proc.body, proc.objects) = (body, objects);
    changed
}

#[derive(Clone, Copy, PartialEq)]
enum Site {
    Once,
    InLoop,
    /// In a loop of this very procedure that need not do any I/O.
    InQuietLoop,
}

struct Inliner<'a> {
    proc: &'a mut Proc,
    objects: Interner<'a>,
    callees: &'a Callees,
    budget: usize,
    changed: bool,
}

impl Inliner<'_> {
    fn block(&mut self, block: &mut Block, site: Site) {
        // Loops go first, since they have the better claim on the budget.
        for stmt in block.iter_mut() {
            let site = match &stmt.kind {
                StmtKind::Loop(lp) if !lp.body.iter().any(|inner| self.always_orders(inner)) => Site::InQuietLoop,
                _ if is_cycle(stmt) => Site::InLoop,
                _ => site,
            };
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, site));
        }
        for stmt in std::mem::replace(block, Vec::with_capacity(block.len())) {
            if let StmtKind::Call(call) = &stmt.kind
                && let Some(callee) = callee_of(self.callees, call)
                && self.is_worthwhile(call, callee, site)
                && self.keeps_alias_facts(call, callee, site)
            {
                self.budget -= if callee.profile.size > SMALL { callee.profile.size } else { 0 };
                self.changed = true;
                self.expand(call, &callee.proc, &callee.profile.starts_at_zero, stmt.span, block);
            } else {
                block.push(stmt);
            }
        }
    }

    fn always_orders(&self, stmt: &Stmt) -> bool {
        let StmtKind::Call(call) = &stmt.kind else { return false };
        callee_of(self.callees, call).map_or(call.effect >= Effect::Ordered, |callee| callee.profile.always_orders)
    }

    fn is_worthwhile(&self, call: &Call, callee: &Finished, site: Site) -> bool {
        let Profile { size, can_be_inlined, is_opaque, always_orders, .. } = callee.profile;
        let passes_procedure = call.args.iter().any(|arg| matches!(arg.value, Expr::Function(_)));
        let helps = passes_procedure || site != Site::Once && !is_opaque || site == Site::InQuietLoop && !always_orders;
        let (sites, has_loops) = (callee.usage.call_sites, !callee.profile.used_in_loops.is_empty());
        let fits = match (has_loops, is_opaque) {
            (false, false) => size <= MEDIUM || size * sites <= ALL_COPIES,
            (true, false) if site == Site::InQuietLoop => size * sites <= ALL_COPIES,
            _ => size * sites <= DOUBTFUL_COPIES,
        };
        let is_affordable = size <= self.budget && (fits || sites == 1);
        can_be_inlined && callee.proc.isa == self.proc.isa && (size <= SMALL || helps && is_affordable)
    }

    fn keeps_alias_facts(&mut self, call: &Call, callee: &Finished, site: Site) -> bool {
        let theirs = &callee.proc.objects;
        let mut counterparts = Counterparts::new(&mut self.objects, theirs, &call.args);
        let is_given = |id: &ObjectId| matches!(theirs[theirs.root(*id)].storage, Storage::Param(_));
        // Pointers to a dummy may be in use while the callee runs, even if its actual argument is no target.
        for id in theirs.keys().filter(is_given).filter(|&id| theirs.is_target(id)) {
            let ours = counterparts.of(id);
            if !counterparts.caller.objects.is_target(ours) {
                return false;
            }
        }
        if callee.profile.is_vector_routine && site == Site::InQuietLoop {
            return true;
        }
        let used: Vec<_> =
            callee.profile.used_in_loops.iter().map(|(&id, &writes)| (id, counterparts.of(id), writes)).collect();
        let ours = &counterparts.caller.objects;
        used.iter().filter(|(id, ..)| is_given(id)).all(|&(id, mapped, writes)| {
            let mut rivals =
                used.iter().filter(|&&(_, other, also)| (writes || also) && ours.may_overlap(mapped, other));
            rivals.all(|&(other, ..)| theirs.may_overlap(id, other))
        })
    }

    fn expand(&mut self, call: &Call, source: &Proc, starts_at_zero: &BTreeSet<Var>, span: Span, out: &mut Block) {
        let (first_var, first_label) = (self.proc.var_names.len() as u32, self.proc.label_count);
        self.proc.var_names.extend_from_slice(&source.var_names);
        self.proc.label_count += source.label_count;
        let renamed = |var: Var| Var { index: var.index + first_var, ..var };

        let mut body = source.body.clone();
        let mut counterparts = Counterparts::new(&mut self.objects, &source.objects, &call.args);
        walk_mut(&mut body, &mut |stmt| {
            stmt.rename_vars(&mut |var| renamed(var));
            stmt.rename_objects(&mut |id| counterparts.of(id));
            if let StmtKind::Label(label) | StmtKind::Goto(label) = &mut stmt.kind {
                label.0 += first_label;
            }
        });
        let mut locals: Vec<(ObjectId, u64)> = Vec::new();
        for id in source.objects.keys() {
            let is_reserved = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Reserve { object, .. } if object == id);
            let bytes = sized_local(id, &source.objects).filter(|_| !any_stmt(&source.body, &is_reserved));
            locals.extend(bytes.map(|bytes| (counterparts.of(id), bytes)));
        }

        self.bind(
            call.args.iter().zip(&source.params).map(|(arg, &it)| (renamed(it), arg.value.clone())),
            &mut body,
            span,
            out,
        );
        out.extend(starts_at_zero.iter().map(|&var| zero(renamed(var), span)));
        out.extend(
            locals.iter().map(|&(object, bytes)| StmtKind::Reserve { object, bytes: (bytes as i64).into() }.at(span)),
        );
        let (exit, results): (_, Vec<Var>) =
            (self.proc.new_label(), call.results.iter().map(|it| self.proc.temp(it.ty)).collect());
        redirect_returns(&mut body, &results, exit);
        out.extend(body);
        out.push(StmtKind::Label(exit).at(span));
        out.extend(locals.iter().rev().map(|&(object, _)| StmtKind::Release(object).at(span)));
        out.extend(
            call.results.iter().zip(results).map(|(&var, result)| StmtKind::Assign(var, result.into()).at(span)),
        );
    }

    /// Gives parameters their values. An address goes straight into the body, so that its object can be promoted.
    fn bind(&mut self, bindings: impl Iterator<Item = (Var, Expr)>, body: &mut Block, span: Span, out: &mut Block) {
        let assigned = assigned_vars(body);
        let mut addresses = BTreeMap::new();
        for (param, mut value) in bindings {
            if matches!(value, Expr::Address(_) | Expr::Base(_)) && !assigned.contains(&param) {
                self.pin(&mut value, span, out);
                addresses.insert(param, value);
            } else {
                out.push(StmtKind::Assign(param, value).at(span));
            }
        }
        walk_exprs_mut(body, &mut |expr| {
            if let Expr::Var(var) = expr
                && let Some(address) = addresses.get(var)
            {
                *expr = address.clone();
            }
        });
    }

    /// Evaluates the parts of an address that the callee could change.
    fn pin(&mut self, expr: &mut Expr, span: Span, out: &mut Block) {
        if matches!(expr, Expr::Address(_)) {
            expr.for_each_operand_mut(|operand| self.pin(operand, span, out));
        } else if !is_leaf(expr) {
            super::tree::name(expr, self.proc, span, out);
        }
    }
}

fn redirect_returns(body: &mut Block, results: &[Var], exit: Label) {
    rewrite_upwards(body, &mut |stmt, out| match stmt.kind {
        StmtKind::Return(values) => {
            out.extend(results.iter().zip(values).map(|(&var, value)| StmtKind::Assign(var, value).at(stmt.span)));
            out.push(StmtKind::Goto(exit).at(stmt.span));
        }
        _ => out.push(stmt),
    });
}
