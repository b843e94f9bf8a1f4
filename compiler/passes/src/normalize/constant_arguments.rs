//! Gives a procedure whose callers are all known the constants that they all pass it. Where they differ in constants that
//! steer its loops, each group of calls gets a clone.

use super::tree::{cycle_body, size};
use farro_analysis::effects::Effects;
use farro_ir::high::{Call, Callee, Expr, Proc, StmtKind, Var, walk, walk_mut};
use farro_ir::{Op, Storage, Symbol};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_CLONES: usize = 3;
/// The most that the clones of one procedure may come to, as `size` measures it.
const ALL_CLONES: usize = 6000;

/// The value of each argument that is a constant.
type Constants = Vec<Option<Expr>>;

/// For each procedure, the constants of each call seen.
#[derive(Default)]
pub struct ConstantArguments {
    calls: FxHashMap<Symbol, Vec<Constants>>,
    /// Each clone of a procedure, with the constants that a call must pass to use it.
    clones: FxHashMap<Symbol, Vec<(Symbol, Constants)>>,
}

fn constants_of(call: &Call) -> Constants {
    let values = call.args.iter().map(|arg| &arg.value);
    values.map(|value| matches!(value, Expr::Const(_) | Expr::Function(_)).then(|| value.clone())).collect()
}

fn has_all(call: &Constants, wanted: &Constants) -> bool {
    call.iter().zip(wanted).all(|(given, wanted)| wanted.is_none() || given == wanted)
}

fn is_pointer(proc: &Proc, position: u32) -> bool {
    proc.objects.values().any(|it| it.storage == Storage::Param(position))
}

impl ConstantArguments {
    pub fn note_calls(&mut self, caller: &Proc) {
        self.note(caller, |_| true);
    }

    pub fn note_recursion(&mut self, proc: &Proc) {
        self.note(proc, |callee| *callee == proc.name);
    }

    fn note(&mut self, caller: &Proc, is_wanted: impl Fn(&Symbol) -> bool) {
        walk(&caller.body, &mut |stmt| match &stmt.kind {
            StmtKind::Call(call @ Call { callee: Callee::Direct(symbol), .. }) if is_wanted(symbol) => {
                self.calls.entry(symbol.clone()).or_default().push(constants_of(call));
            }
            _ => {}
        });
    }

    /// All calls of `proc` must have been noted. It keeps those that the clones do not take.
    pub fn clones_of(&mut self, proc: &Proc) -> Vec<Proc> {
        let Some(calls) = self.calls.get(&proc.name).filter(|calls| !calls.iter().all_equal()) else {
            return Vec::new();
        };
        let (steering, objects) = (steering_variables(proc), &proc.objects);
        let steers = |(position, param): (u32, &Var)| steering.contains(param) && !is_pointer(proc, position);
        let steers = (0..).zip(&proc.params).map(steers).collect_vec();
        let key = |call: &Constants| {
            call.iter().zip(&steers).map(|(it, &steers)| it.clone().filter(|_| steers)).collect_vec()
        };
        // The most particular first, and the last stays with the original.
        let mut keys = calls
            .iter()
            .map(key)
            .unique()
            .sorted_by_key(|it: &Constants| it.iter().filter(|it| it.is_none()).count())
            .collect_vec();
        keys.pop();
        // Work arrays that two procedures share need last values.
        let effects = Effects::of_block(&proc.body, objects);
        let is_static = |id| matches!(objects[objects.root(id)].storage, Storage::Static { .. });
        let mut recurses = false;
        walk(&proc.body, &mut |it| {
            recurses |= matches!(&it.kind, StmtKind::Call(call) if call.callee == Callee::Direct(proc.name.clone()))
        });
        if recurses
            || keys.len() > MOST_CLONES
            || keys.len() * size(&proc.body) > ALL_CLONES
            || effects.writes.iter().any(|&id| is_static(id) && effects.reads.contains(&id))
        {
            return Vec::new();
        }
        let clone = |(number, key): (usize, Constants)| {
            let name = Symbol::new(format!("{}.clone{number}", proc.name));
            let calls = self.calls.get_mut(&proc.name).expect("it has calls");
            let taken = calls.extract_if(.., |call| has_all(call, &key)).collect();
            self.calls.insert(name.clone(), taken);
            self.clones.entry(proc.name.clone()).or_default().push((name.clone(), key));
            Proc { name, ..proc.clone() }
        };
        keys.into_iter().enumerate().map(clone).collect()
    }

    /// Makes the calls in `caller`, which has not changed since they were noted, go to their clones.
    pub fn use_clones(&self, caller: &mut Proc) {
        walk_mut(&mut caller.body, &mut |stmt| {
            if let StmtKind::Call(call) = &mut stmt.kind
                && let Callee::Direct(symbol) = &call.callee
                && let Some(clones) = self.clones.get(symbol)
                && let Some((name, _)) = clones.iter().find(|(_, key)| has_all(&constants_of(call), key))
            {
                call.callee = Callee::Direct(name.clone());
            }
        });
    }

    /// All calls of `proc` must have been noted. Returns whether it changed.
    pub fn apply(&self, proc: &mut Proc) -> bool {
        let calls = self.calls.get(&proc.name).map_or(&[][..], Vec::as_slice);
        let assignment = |(position, &param): (u32, &Var)| {
            let agreed = calls.iter().map(|call| &call[position as usize]).all_equal_value().ok()?.clone()?;
            (!is_pointer(proc, position)).then(|| StmtKind::Assign(param, agreed).at(proc.span))
        };
        let assignments = (0..).zip(&proc.params).filter_map(assignment).collect_vec();
        let changed = !assignments.is_empty();
        proc.body.splice(..0, assignments);
        changed
    }
}

/// The variables that choose a branch or a callee inside a loop, or that scale a loop's index, as a stride does.
fn steering_variables(proc: &Proc) -> FxHashSet<Var> {
    let mut steering = FxHashSet::default();
    walk(&proc.body, &mut |cycle| {
        let Some(body) = cycle_body(cycle) else { return };
        walk(body, &mut |stmt| match &stmt.kind {
            StmtKind::If { condition: value, .. }
            | StmtKind::Switch { value, .. }
            | StmtKind::Call(Call { callee: Callee::Indirect(value), .. })
                if let Ok(only) = variables_of(value).into_iter().exactly_one()
                    && !value.any(|node| matches!(node, Expr::Load(..))) =>
            {
                steering.insert(only);
            }
            _ => stmt.exprs().into_iter().for_each(|expr| {
                expr.walk(&mut |node| match node {
                    Expr::Op(Op::Mul, ty, _)
                        if ty.is_int() && cycle.assigned().iter().any(|it| variables_of(node).contains(it)) =>
                    {
                        steering.extend(variables_of(node));
                    }
                    _ => {}
                })
            }),
        });
    });
    // Lowering copies parameters, and hoisting names what is computed from them.
    for stmt in proc.body.iter().rev() {
        match &stmt.kind {
            StmtKind::Assign(var, value) if steering.contains(var) => {
                steering.extend(variables_of(value).into_iter().exactly_one())
            }
            _ => {}
        }
    }
    steering
}

fn variables_of(expr: &Expr) -> FxHashSet<Var> {
    let mut variables = FxHashSet::default();
    expr.for_each_var(&mut |var| _ = variables.insert(var));
    variables
}
