//! Merges a variable into the one that it is copied to, so that `t = s; t = t + x; s = t` becomes `s = s + x`.

use super::jumps::{as_goto, as_label, count_jumps, jumps_out};
use super::tree::defined_labels;
use farro_ir::high::{Expr, Label, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Cond, Op};
use rustc_hash::{FxHashMap, FxHashSet};

pub const COALESCE: crate::Pass<Proc> = super::pass("coalesce", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    let mut changed = false;
    walk_mut(&mut proc.body, &mut |stmt| changed |= drop_change_test(stmt));
    let mut search = Search::new(proc);
    search.block(&proc.body);
    let merged = search.merged;
    if !merged.is_empty() {
        walk_mut(&mut proc.body, &mut |stmt| stmt.rename_vars(&mut |var| merged.get(&var).copied().unwrap_or(var)));
    }
    changed || !merged.is_empty()
}

/// Turns `if (bits of a != bits of b) b = a`, which promotion leaves, into `b = a`.
fn drop_change_test(stmt: &mut Stmt) -> bool {
    fn bits(expr: &Expr) -> Option<&Expr> {
        match expr {
            Expr::Op(Op::Bitcast, _, args) => args.first(),
            _ => expr.ty().is_int().then_some(expr),
        }
    }
    let StmtKind::If { condition: Expr::Op(Op::Cmp(Cond::Ne), _, sides), then, otherwise } = &mut stmt.kind else {
        return false;
    };
    let ([Stmt { kind: StmtKind::Assign(var, value), .. }], []) = (&then[..], &otherwise[..]) else { return false };
    let is_test = sides[0].ty().is_int() && bits(&sides[0]) == Some(value) && bits(&sides[1]) == Some(&Expr::Var(*var));
    if is_test {
        *stmt = then.remove(0);
    }
    is_test
}

/// A statement's number in the order of `walk`.
type Position = u32;

#[derive(Clone, Default)]
struct Mentions {
    all: Vec<Position>,
    assignments: Vec<Position>,
    /// Where the variable's part in an earlier merge ends.
    merged_until: Option<Position>,
}

fn any_between(positions: &[Position], after: Position, before: Position) -> bool {
    positions.get(positions.partition_point(|&at| at <= after)).is_some_and(|&at| at < before)
}

struct Search<'a> {
    params: &'a [Var],
    mentions: Vec<Mentions>,
    /// Where labels and jumps are.
    flow: Vec<Position>,
    jumps: FxHashMap<Label, usize>,
    next: Position,
    merged: FxHashMap<Var, Var>,
}

impl<'a> Search<'a> {
    fn new(proc: &'a Proc) -> Search<'a> {
        let mut mentions = vec![Mentions::default(); proc.var_names.len()];
        let (mut flow, mut at) = (Vec::new(), 0);
        walk(&proc.body, &mut |stmt| {
            for expr in stmt.exprs() {
                expr.for_each_var(&mut |var| mentions[var.index as usize].all.push(at));
            }
            for var in stmt.assigned() {
                mentions[var.index as usize].all.push(at);
                mentions[var.index as usize].assignments.push(at);
            }
            flow.extend(as_label(stmt).or(as_goto(stmt)).map(|_| at));
            at += 1;
        });
        let jumps = count_jumps(&proc.body);
        Search { params: &proc.params, mentions, flow, jumps, next: 0, merged: FxHashMap::default() }
    }

    fn block(&mut self, block: &[Stmt]) {
        let mut starts = Vec::with_capacity(block.len() + 1);
        for stmt in block {
            starts.push(self.next);
            self.next += 1;
            stmt.blocks().into_iter().for_each(|inner| self.block(inner));
        }
        starts.push(self.next);
        for (at, stmt) in block.iter().enumerate() {
            let StmtKind::Assign(to, Expr::Var(from)) = stmt.kind else { continue };
            let after_update = self.merge_range_end(block, &starts, at, to, from).map(|end| (to, from, end));
            let as_stand_in = || Some((from, to, self.stand_in_end(&block[at..], &starts[at..], from, to)?));
            if let Some((kept, copied, end)) = after_update.or_else(as_stand_in) {
                self.merged.insert(copied, kept);
                self.mentions[kept.index as usize].merged_until = Some(end);
                self.mentions[copied.index as usize].merged_until = Some(Position::MAX);
            }
        }
    }

    /// Where the life of `copied` ends, if it lies within `block` and `kept` is free to hold it throughout.
    fn merge_range_end(
        &self,
        block: &[Stmt],
        starts: &[Position],
        at: usize,
        kept: Var,
        copied: Var,
    ) -> Option<Position> {
        let (of_kept, of_copied) = (&self.mentions[kept.index as usize], &self.mentions[copied.index as usize]);
        let (&birth, &death, copy) = (of_copied.all.first()?, of_copied.all.last()?, starts[at]);
        let first = starts[..at].binary_search(&birth).ok()?;
        let past = starts.partition_point(|&start| start <= death);
        let end = *starts.get(past)?;
        let is_born = matches!(block[first].kind, StmtKind::Assign(..) | StmtKind::Call(_))
            && block[first].assigned() == [copied]
            && of_copied.all.get(1) != Some(&birth);
        let is_free = self.may_merge(kept, copied, birth)
            && !any_between(&of_kept.all, birth, copy)
            && !any_between(&of_kept.assignments, copy, end)
            && !any_between(&of_copied.assignments, copy, end);
        // Otherwise the copy is no update of `kept`, and propagation does as well.
        let is_computed = of_copied.assignments.len() > 1 || of_kept.all.binary_search(&birth).is_ok();
        let is_straight = || {
            !any_between(&self.flow, birth, end)
                || !jumps_out(&block[first..at]) && !self.is_entered(&block[first..past])
        };
        (is_born && is_free && is_computed && is_straight()).then_some(end)
    }

    /// Where the life of `copied` ends, if it takes the place of `kept` from the start of `rest`, and every way out copies
    /// it back. So it is after promotion over a loop with several exits.
    fn stand_in_end(&self, rest: &[Stmt], starts: &[Position], kept: Var, copied: Var) -> Option<Position> {
        let (of_kept, of_copied) = (&self.mentions[kept.index as usize], &self.mentions[copied.index as usize]);
        let (&birth, &death) = (of_copied.all.first()?, of_copied.all.last()?);
        let past = starts.partition_point(|&start| start <= death);
        let end = *starts.get(past).filter(|_| birth == starts[0] && self.may_merge(kept, copied, birth))?;
        let inside = |positions: &'_ [Position]| positions.iter().filter(|&&at| birth < at && at < end).count();
        let (range, mut copies) = (&rest[1..past], 0);
        any_between(&of_kept.assignments, birth, end).then_some(())?;
        walk(range, &mut |stmt| copies += usize::from(stmt.kind == StmtKind::Assign(kept, copied.into())));
        let is_copied_back = || agree_on_leaving(range, [kept, copied], &defined_labels(range), true) == Some(true);
        (copies == inside(&of_kept.all) && !self.is_entered(range) && is_copied_back()).then_some(end)
    }

    fn may_merge(&self, kept: Var, copied: Var, birth: Position) -> bool {
        kept != copied
            && !self.params.contains(&copied)
            && self.mentions[copied.index as usize].merged_until.is_none()
            && self.mentions[kept.index as usize].merged_until.is_none_or(|until| until <= birth)
    }

    fn is_entered(&self, range: &[Stmt]) -> bool {
        let inside = count_jumps(range);
        defined_labels(range).iter().any(|label| inside.get(label) != self.jumps.get(label))
    }
}

/// Whether the two variables surely `agree` at the end of `block`. `None` if they may not at a jump that leaves the labels
/// `inside`.
fn agree_on_leaving(block: &[Stmt], [kept, copied]: [Var; 2], inside: &FxHashSet<Label>, agree: bool) -> Option<bool> {
    block.iter().try_fold(agree, |agree, stmt| {
        let within = |inner: &[Stmt], agree| agree_on_leaving(inner, [kept, copied], inside, agree);
        match &stmt.kind {
            kind if *kind == StmtKind::Assign(kept, copied.into()) => Some(true),
            StmtKind::Goto(label) => (agree || inside.contains(label)).then_some(true),
            StmtKind::Return(_) | StmtKind::Unreachable => Some(true),
            StmtKind::Label(_) => Some(false),
            StmtKind::Repeat(body) => within(body, false).map(|_| true),
            StmtKind::Loop(lp) => Some(within(&lp.body, false)? && agree),
            StmtKind::If { .. } | StmtKind::Switch { .. } => {
                stmt.blocks().into_iter().try_fold(true, |all, arm| Some(within(arm, agree)? && all))
            }
            _ => Some(agree && !stmt.assigned().contains(&copied)),
        }
    })
}
