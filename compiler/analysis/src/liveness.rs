//! Which variables hold a value that may still be read, with any jumps.

use farro_ir::high::{Expr, Proc, Stmt, StmtKind, Var};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default, PartialEq)]
struct VarSet(Vec<u64>);

impl VarSet {
    fn contains(&self, var: Var) -> bool {
        self.0.get(var.index as usize / 64).is_some_and(|word| word >> (var.index % 64) & 1 != 0)
    }

    fn insert(&mut self, var: Var) {
        let word = var.index as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (var.index % 64);
    }

    fn remove(&mut self, var: Var) {
        if let Some(word) = self.0.get_mut(var.index as usize / 64) {
            *word &= !(1 << (var.index % 64));
        }
    }

    /// Returns whether the set grew.
    fn merge(&mut self, other: &VarSet) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let mut added = 0;
        for (word, more) in self.0.iter_mut().zip(&other.0) {
            added |= more & !*word;
            *word |= more;
        }
        added != 0
    }

    fn read(&mut self, expr: &Expr) {
        expr.for_each_var(&mut |var| self.insert(var));
    }
}

/// Values that feed only themselves or other unread variables count as unread.
pub struct Liveness {
    /// By loop index.
    after_loop: FxHashMap<Var, VarSet>,
    /// By statement, in the order of `walk`.
    dead: Vec<bool>,
    on_entry: VarSet,
    variables: usize,
}

impl Liveness {
    pub fn of(proc: &Proc) -> Liveness {
        let mut solver = Solver::default();
        loop {
            (solver.changed, solver.next_head) = (false, 0);
            solver.dead.clear();
            solver.labels.values_mut().for_each(|label| label.consulted = false);
            let mut on_entry = VarSet::default();
            solver.block(&proc.body, &mut on_entry);
            if !solver.changed {
                solver.dead.reverse();
                return Liveness {
                    after_loop: solver.after_loop,
                    dead: solver.dead,
                    on_entry,
                    variables: proc.var_names.len(),
                };
            }
        }
    }

    /// Whether `var` may be read after the loop with this index runs to its end. Loops and variables that were made
    /// after the analysis get the safe answer.
    pub fn is_live_after(&self, loop_index: Var, var: Var) -> bool {
        var.index as usize >= self.variables || self.after_loop.get(&loop_index).is_none_or(|live| live.contains(var))
    }

    pub fn is_live_on_entry(&self, var: Var) -> bool {
        self.on_entry.contains(var)
    }

    /// For each statement in the order of `walk`, whether it is an `Assign` that nothing reads.
    pub fn dead_assignments(&self) -> &[bool] {
        &self.dead
    }
}

#[derive(Default)]
struct LiveAtLabel {
    live: VarSet,
    /// A jump has used `live` in this sweep, so growth calls for another.
    consulted: bool,
}

/// Sweeps backwards until the sets at labels and loop heads stop growing.
#[derive(Default)]
struct Solver {
    labels: FxHashMap<u32, LiveAtLabel>,
    heads: Vec<VarSet>,
    next_head: usize,
    after_loop: FxHashMap<Var, VarSet>,
    dead: Vec<bool>,
    changed: bool,
}

impl Solver {
    fn block(&mut self, block: &[Stmt], live: &mut VarSet) {
        block.iter().rev().for_each(|stmt| self.stmt(stmt, live));
    }

    fn stmt(&mut self, stmt: &Stmt, live: &mut VarSet) {
        match &stmt.kind {
            StmtKind::Assign(var, _) if !live.contains(*var) => return self.dead.push(true),
            StmtKind::If { .. } | StmtKind::Switch { .. } => {
                let after = std::mem::take(live);
                for block in stmt.blocks().into_iter().rev() {
                    let mut inside = after.clone();
                    self.block(block, &mut inside);
                    live.merge(&inside);
                }
            }
            StmtKind::Loop(inner) => {
                self.after_loop.insert(inner.index, live.clone());
                self.cycle(&inner.body, Some(inner.index), live);
            }
            StmtKind::Repeat(body) => {
                live.0.clear();
                self.cycle(body, None, live);
            }
            StmtKind::Label(label) => {
                let at = self.labels.entry(label.0).or_default();
                self.changed |= at.live.merge(live) && at.consulted;
            }
            StmtKind::Goto(label) => {
                let at = self.labels.entry(label.0).or_default();
                at.consulted = true;
                live.clone_from(&at.live);
            }
            StmtKind::Return(_) | StmtKind::Unreachable => live.0.clear(),
            _ => {}
        }
        stmt.assigned().iter().for_each(|&var| live.remove(var));
        stmt.exprs().into_iter().for_each(|expr| live.read(expr));
        self.dead.push(false);
    }

    /// Turns `live` from what is live on leaving a loop at its head to what is live at the head.
    fn cycle(&mut self, body: &[Stmt], index: Option<Var>, live: &mut VarSet) {
        let head = self.next_head;
        self.next_head += 1;
        self.heads.resize_with(self.heads.len().max(head + 1), VarSet::default);
        self.heads[head].merge(live);
        live.clone_from(&self.heads[head]);
        self.block(body, live);
        index.into_iter().for_each(|index| live.remove(index));
        self.changed |= self.heads[head].merge(live);
        live.clone_from(&self.heads[head]);
    }
}
