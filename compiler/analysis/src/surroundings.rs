//! What a procedure needs from each of its loops.

use crate::jumps::IrregularLabels;
use crate::liveness::Liveness;
use crate::parallel::Surroundings;
use crate::poly::Poly;
use crate::readers::may_read_outside;
use farro_ir::high::{Expr, Loop, Proc, Var};
use farro_ir::{ObjectId, Storage};
use rustc_hash::FxHashMap;

pub struct Frame<'a> {
    proc: &'a Proc,
    pub liveness: &'a Liveness,
    pub irregular: IrregularLabels,
    allocations: FxHashMap<Expr, Poly>,
    allows_regrouping: bool,
}

pub struct Around<'a> {
    frame: &'a Frame<'a>,
    pub lp: &'a Loop,
    is_in_loop: bool,
}

impl<'a> Frame<'a> {
    pub fn of(proc: &'a Proc, liveness: &'a Liveness, allows_regrouping: bool) -> Frame<'a> {
        let irregular = IrregularLabels::of(&proc.body);
        let allocations = if irregular.is_empty() { crate::allocations::of(proc) } else { FxHashMap::default() };
        Frame { proc, liveness, irregular, allocations, allows_regrouping }
    }

    pub fn around(&'a self, lp: &'a Loop, is_in_loop: bool) -> Around<'a> {
        Around { frame: self, lp, is_in_loop }
    }
}

impl Surroundings for Around<'_> {
    fn reads_variable(&self, var: Var) -> bool {
        self.frame.liveness.is_live_after(self.lp.index, var)
    }

    fn may_read_object(&self, object: ObjectId) -> bool {
        may_read_outside(self.frame.proc, self.lp.index, object, &self.frame.irregular)
    }

    fn allows_regrouping(&self) -> bool {
        self.frame.allows_regrouping
    }

    fn may_rerun(&self, object: ObjectId) -> bool {
        let objects = &self.frame.proc.objects;
        self.is_in_loop
            || !self.frame.irregular.is_empty()
            || !matches!(objects[objects.root(object)].storage, Storage::Local { .. })
    }

    fn allocated_bytes(&self, start: &Expr) -> Option<Poly> {
        self.frame.allocations.get(start).cloned()
    }
}
