//! Gives a procedure whose callers are all known the constants that they all pass it.

use farro_ir::Symbol;
use farro_ir::high::{Call, Callee, Expr, Proc, StmtKind, walk};
use rustc_hash::FxHashMap;

/// For each procedure, the value of each argument while all the calls seen agree on it.
#[derive(Default)]
pub struct ConstantArguments(FxHashMap<Symbol, Vec<Option<Expr>>>);

impl ConstantArguments {
    pub fn note_calls(&mut self, caller: &Proc) {
        self.note(caller, |_| true);
    }

    pub fn note_recursion(&mut self, proc: &Proc) {
        self.note(proc, |callee| *callee == proc.name);
    }

    fn note(&mut self, caller: &Proc, is_wanted: impl Fn(&Symbol) -> bool) {
        walk(&caller.body, &mut |stmt| {
            let StmtKind::Call(Call { callee: Callee::Direct(symbol), args, .. }) = &stmt.kind else { return };
            if !is_wanted(symbol) {
                return;
            }
            let first = || {
                args.iter()
                    .map(|arg| matches!(arg.value, Expr::Const(_) | Expr::Function(_)).then(|| arg.value.clone()))
                    .collect()
            };
            for (agreed, arg) in self.0.entry(symbol.clone()).or_insert_with(first).iter_mut().zip(args) {
                agreed.take_if(|value| *value != arg.value);
            }
        });
    }

    /// All calls of `proc` must have been noted. Returns whether it changed.
    pub fn apply(&self, proc: &mut Proc) -> bool {
        let agreed = proc.params.iter().zip(self.0.get(&proc.name).into_iter().flatten());
        let is_pointer = |position| proc.objects.values().any(|it| it.storage == farro_ir::Storage::Param(position));
        let constants = agreed.zip(0..).filter(|&(_, position)| !is_pointer(position));
        let assignments: Vec<_> = constants
            .filter_map(|((&param, value), _)| Some(StmtKind::Assign(param, value.clone()?).at(proc.span)))
            .collect();
        let changed = !assignments.is_empty();
        proc.body.splice(..0, assignments);
        changed
    }
}
