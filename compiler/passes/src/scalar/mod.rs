//! Optimization of low IR, for scalar and vector code alike. No pass here changes the bits of a float.

pub mod bundles;
pub mod carry;
pub mod cheapen;
pub mod clean;
pub mod cold;
pub mod conditions;
pub mod constants;
pub mod copies;
pub mod dead_code;
pub mod dead_stores;
pub mod division;
pub mod exit_test;
pub mod hoist;
pub mod if_convert;
pub mod increments;
pub mod layout;
pub mod locals;
pub mod loop_form;
pub mod number;
pub mod promote;
pub mod rebase;
pub mod recurrence;
pub mod rotate;
pub mod sink;
pub mod strength;
pub mod tail_calls;
pub mod thread;
pub mod unroll;

pub(crate) mod editor;

mod address;
mod available;
mod duplicate;
mod induction;
pub(crate) mod memory;
mod range;
mod simplify;
mod spread;

use crate::Unit;
use farro_analysis::natural_loops::Loops;
use farro_ir::low::{Cfg, Function};
use farro_source::steps::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LowAnalysis {
    Cfg,
    /// Brings `Cfg` with it.
    Loops,
}

const CFG: &[LowAnalysis] = &[LowAnalysis::Cfg];
pub(crate) const CFG_AND_LOOPS: &[LowAnalysis] = &[LowAnalysis::Cfg, LowAnalysis::Loops];

#[derive(Default)]
pub struct LowFacts {
    cfg: Option<Cfg>,
    loops: Option<Loops>,
}

impl LowFacts {
    fn cfg(&self) -> &Cfg {
        self.cfg.as_ref().expect("the pass declares that it needs the control-flow graph")
    }

    fn loops(&self) -> &Loops {
        self.loops.as_ref().expect("the pass declares that it needs loops")
    }
}

impl Unit for Function {
    type Analysis = LowAnalysis;
    type Facts = LowFacts;

    fn step(&self, pass: &'static str) -> Step {
        Step::begin("low", pass, &self.source_name, self.span)
    }

    fn provide(&self, analysis: LowAnalysis, facts: &mut LowFacts) {
        let cfg = facts.cfg.get_or_insert_with(|| Cfg::new(self));
        if analysis == LowAnalysis::Loops {
            facts.loops.get_or_insert_with(|| Loops::new(self, cfg));
        }
    }

    fn forget(analysis: LowAnalysis, facts: &mut LowFacts) {
        match analysis {
            LowAnalysis::Cfg => facts.cfg = None,
            LowAnalysis::Loops => facts.loops = None,
        }
    }

    fn verify(&self) -> Result<(), String> {
        farro_ir::low::verify(self)
    }
}
