//! Computes each value once.
//!
//! One walk down the dominator tree simplifies operations, reuses equal ones, moves constants from addresses into
//! offsets, replaces loads by the values last loaded or stored, and drops the branches whose outcome is known.

use super::available::Available;
use super::editor::{Def, Editor};
use super::memory::{Aliases, Place};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::{EntitySet, SecondaryMap};
use farro_ir::low::{BlockId, Cfg, Function, Inst, InstKind, Substitution, Terminator, Value, Values};
use farro_ir::{Cond, Effect, Op, Symbol};
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub const PASS: Pass<Function> =
    Pass { name: "number", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &[], run };

/// How many operations deep a constant may lie in an address.
const ADDRESS_DEPTH: u32 = 8;

struct Walk<'a> {
    editor: Editor<'a>,
    cfg: &'a Cfg,
    substitution: Substitution,
    available: Available,
    /// For a condition, its outcome in the blocks that a given block dominates.
    outcomes: FxHashMap<Def, (bool, BlockId)>,
    pure_calls: FxHashMap<(Symbol, Values), Values>,
    changed: bool,
}

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let cfg = facts.cfg();
    let mut walk = Walk {
        available: Available::new(Aliases::new(function, cfg)),
        editor: Editor::new(function, Some(cfg)),
        cfg,
        substitution: Substitution::default(),
        outcomes: FxHashMap::default(),
        pure_calls: FxHashMap::default(),
        changed: false,
    };
    let mut dead = EntitySet::new();
    // The predecessors that still lead to each block, or that have not been visited.
    let mut entries = SecondaryMap::<BlockId, Vec<BlockId>>::new();
    let mut visited = EntitySet::new();
    for block in cfg.tree_order() {
        let mut entering = std::mem::take(&mut entries[block]);
        let unvisited = cfg.predecessors(block).iter().filter(|&&from| !visited.contains(from));
        let (latches, irreducible): (Vec<BlockId>, Vec<_>) = unvisited.partition(|&&from| cfg.dominates(block, from));
        visited.insert(block);
        let is_settled = latches.is_empty() && irreducible.is_empty();
        entering.extend(irreducible);
        if cfg.dominator(block).is_some_and(|dominator| entering.is_empty() || dead.contains(dominator)) {
            dead.insert(block);
            continue;
        }
        walk.editor.block = block;
        if is_settled {
            walk.learn_from_edges(&entering);
        }
        walk.available.enter(&walk.editor, facts.loops(), &entering);
        for inst in std::mem::take(&mut walk.editor.function.blocks[block].insts) {
            walk.inst(inst);
        }
        walk.terminator();
        walk.available.leave(block);
        for edge in walk.editor.function.blocks[block].terminator.edges() {
            if entries[edge.to].last() != Some(&block) {
                entries[edge.to].push(block);
            }
        }
    }
    let changed = walk.changed || !walk.substitution.is_empty();
    if changed {
        function.remove_unreachable(&Cfg::new(function));
    }
    changed
}

impl Walk<'_> {
    /// Replaces the parameters on which all edges agree, and notes the outcome of a branch that alone leads here.
    fn learn_from_edges(&mut self, entering: &[BlockId]) {
        let (block, blocks) = (self.editor.block, &self.editor.function.blocks);
        if !blocks[block].params.is_empty() {
            let edges = entering.iter().flat_map(|&from| blocks[from].terminator.edges());
            let edges = edges.filter(|edge| edge.to == block).collect_vec();
            for (position, &param) in blocks[block].params.iter().enumerate() {
                if let Ok(value) = edges.iter().map(|edge| edge.args[position]).all_equal_value() {
                    self.substitution.insert(param, value);
                }
            }
        }
        if let [from] = *entering
            && let Terminator::Branch { condition, then, otherwise } = &blocks[from].terminator
            && then.to != otherwise.to
        {
            self.learn(*condition, then.to == block, 3);
        }
    }

    fn learn(&mut self, condition: Value, outcome: bool, depth: u32) {
        match self.editor.def(condition) {
            Def::Binary(op @ (Op::And | Op::Or), a, b) if outcome == (op == Op::And) && depth > 0 => {
                self.learn(a, outcome, depth - 1);
                self.learn(b, outcome, depth - 1);
            }
            _ => {}
        }
        let (test, polarity) = self.test_of(condition);
        self.outcomes.insert(test, (outcome == polarity, self.editor.block));
    }

    /// A name that `condition` shares with its opposite, and whether it stands for `condition` itself.
    fn test_of(&self, condition: Value) -> (Def, bool) {
        match self.editor.def(condition) {
            Def::Binary(Op::Cmp(cond @ (Cond::Ne | Cond::Ge | Cond::Le | Cond::Uge | Cond::Ule)), a, b)
                if !self.editor.ty(a).scalar.is_float() =>
            {
                (Def::Binary(Op::Cmp(cond.negated()), a, b), false)
            }
            def @ Def::Binary(..) => (def, true),
            _ => (Def::Unary(Op::Not, condition), false),
        }
    }

    fn outcome(&self, condition: Value) -> Option<bool> {
        if let Some(constant) = self.editor.as_const(condition) {
            return constant.as_bool();
        }
        let (test, polarity) = self.test_of(condition);
        let &(outcome, since) = self.outcomes.get(&test)?;
        self.cfg.dominates(since, self.editor.block).then_some(outcome == polarity)
    }

    fn inst(&mut self, mut inst: Inst) {
        inst.args.iter_mut().for_each(|arg| *arg = self.substitution.resolve(*arg));
        self.editor.span = inst.span;
        let replacement = match &inst.kind {
            InstKind::Op(Op::Select) if let Some(outcome) = self.outcome(inst.args[0]) => {
                inst.args[if outcome { 1 } else { 2 }]
            }
            InstKind::Const(_) | InstKind::Op(_) | InstKind::Base(_) => {
                self.editor.compute(Def::of(&inst), self.editor.ty(inst.results[0]), Some(inst.results[0]))
            }
            InstKind::Call { callee: Some(callee), effect: Effect::None, .. } if !inst.results.is_empty() => {
                return self.pure_call((callee.clone(), inst.args.clone()), inst);
            }
            _ => return self.memory_inst(inst),
        };
        self.substitution.insert(inst.results[0], replacement);
    }

    fn pure_call(&mut self, key: (Symbol, Values), inst: Inst) {
        let types = |values: &Values| values.iter().map(|&value| self.editor.ty(value)).collect_vec();
        match self.pure_calls.get(&key) {
            Some(earlier)
                if self.cfg.dominates(self.editor.home(earlier[0]), self.editor.block)
                    && types(earlier) == types(&inst.results) =>
            {
                inst.results.iter().zip(earlier).for_each(|(&old, &new)| self.substitution.insert(old, new));
            }
            _ => {
                self.pure_calls.insert(key, inst.results.clone());
                self.editor.push(inst);
            }
        }
    }

    fn memory_inst(&mut self, mut inst: Inst) {
        if let InstKind::Load(access) | InstKind::Store(access) = &mut inst.kind {
            let addend = addend_in(&self.editor, inst.args[0], ADDRESS_DEPTH);
            // Half the range is left for those who add a lane's position.
            let offset = addend.checked_add(access.offset.into()).filter(|offset| offset.unsigned_abs() < 1 << 30);
            if let Some(offset) = offset.filter(|_| addend != 0) {
                let rest = without_addend(&mut self.editor, inst.args[0], ADDRESS_DEPTH);
                (inst.args[0], access.offset, self.changed) = (rest, offset as i32, true);
            }
        }
        if let Some(place) = Place::under_mask(self.editor.function, &inst) {
            if matches!(inst.kind, InstKind::Store(_)) {
                if self.available.holds(place, inst.args[inst.args.len() - 1]) {
                    self.changed = true;
                    return;
                }
            } else if let Some(value) = self.available.load(&mut self.editor, place) {
                return self.substitution.insert(inst.results[0], value);
            }
        } else if let Some(value) = self.available.spread_load(&mut self.editor, &inst) {
            return self.substitution.insert(inst.results[0], value);
        }
        self.available.record(&mut self.editor, &inst);
        self.editor.push(inst);
    }

    fn terminator(&mut self) {
        let block = self.editor.block;
        let mut terminator = std::mem::take(&mut self.editor.function.blocks[block].terminator);
        terminator.map_uses(|value| self.substitution.resolve(value));
        if let Terminator::Branch { condition, then, otherwise } = &mut terminator
            && let Def::Unary(Op::Not, opposite) = self.editor.def(*condition)
        {
            (*condition, self.changed) = (opposite, true);
            std::mem::swap(then, otherwise);
        }
        let taken = match &terminator {
            Terminator::Branch { condition, then, otherwise } => {
                self.outcome(*condition).map(|outcome| if outcome { then } else { otherwise })
            }
            Terminator::Table { index, cases, default } => {
                self.editor.as_const(*index).map(|index| cases.get(index.bits() as usize).unwrap_or(default))
            }
            _ => None,
        };
        self.changed |= taken.is_some();
        self.editor.function.blocks[block].terminator = taken.cloned().map_or(terminator, Terminator::Jump);
    }
}

/// The constant part of the sum `value`.
fn addend_in(editor: &Editor, value: Value, depth: u32) -> i64 {
    let inner = |value| addend_in(editor, value, depth - 1);
    match editor.def(value) {
        Def::Binary(..) if depth == 0 => 0,
        Def::Binary(Op::Add, a, b) => inner(a).wrapping_add(editor.as_int(b).unwrap_or_else(|| inner(b))),
        Def::Binary(Op::Sub, a, b) => inner(a).wrapping_sub(inner(b)),
        Def::Binary(Op::Mul, a, b) if let Some(factor) = editor.as_int(b) => inner(a).wrapping_mul(factor),
        Def::Binary(Op::Shl, a, b) if let Some(count @ 0..64) = editor.as_int(b) => inner(a) << count,
        _ => 0,
    }
}

/// `value` less what `addend_in` finds in it.
fn without_addend(editor: &mut Editor, value: Value, depth: u32) -> Value {
    let Def::Binary(op, a, b) = editor.def(value) else { return value };
    if addend_in(editor, value, depth) == 0 {
        return value;
    }
    let a = without_addend(editor, a, depth - 1);
    if op == Op::Add && editor.as_const(b).is_some() {
        return a;
    }
    let b = without_addend(editor, b, depth - 1);
    editor.binary(op, a, b)
}
