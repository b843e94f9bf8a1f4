//! The sizes of the caches of the machine that runs the program, for choosing tiles. No result may depend on them.

use farro_abi::stages::cache_bytes;
use farro_ir::Scalar;
use farro_ir::high::{Call, Expr, Proc, StmtKind, Var};
use std::collections::BTreeMap;

/// The variable for each level that a pass has asked about.
#[derive(Default)]
pub(crate) struct Caches(BTreeMap<i64, Var>);

impl Caches {
    pub(crate) fn bytes(&mut self, level: i64, proc: &mut Proc) -> Expr {
        (*self.0.entry(level).or_insert_with(|| proc.new_var("cache", Scalar::I64))).into()
    }

    /// Sets the variables where the calls stand in no loop's way. Returns whether there are any.
    pub(crate) fn ask_on_entry(self, proc: &mut Proc) -> bool {
        let ask = |(&level, &var): (&i64, &Var)| Call::runtime(cache_bytes::ENTRY, vec![level.into()], Some(var));
        proc.body.splice(..0, self.0.iter().map(|it| StmtKind::Call(ask(it)).at(proc.span)));
        !self.0.is_empty()
    }
}
