//! What a pass is: a function, with the analyses that it needs and those that it spoils.

use crate::plan::Plan;
use farro_analysis::liveness::Liveness;
use farro_ir::high::Proc;
use farro_source::Remark;
use farro_source::steps::Step;
use farro_targets::Machine;

/// The choices that hold for a whole compilation.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub machine: &'static Machine,
    pub plan: &'static Plan,
    /// False at `-O0`.
    pub optimize: bool,
    /// Whether loops may run on several threads.
    pub threads: bool,
    /// Every operation is rounded as written.
    pub strict_arithmetic: bool,
    /// `-ffpe-trap` may stop the program, so no float operation may run where the source would not run it.
    pub float_traps: bool,
    /// Nothing outside the module uses any of its symbols but `main`.
    pub whole_program: bool,
    /// `--cluster`: the module is all of a program that will run on several ranks.
    pub cluster: bool,
    /// Where set, the names of the only passes that run.
    pub only_passes: Option<&'static [&'static str]>,
    /// Check the IR after every pass.
    pub verify: bool,
}

impl Settings {
    /// What a command with no flags asks for.
    pub fn new(machine: &'static Machine) -> Settings {
        Settings {
            machine,
            plan: Plan::NONE,
            optimize: true,
            threads: true,
            strict_arithmetic: false,
            float_traps: false,
            whole_program: false,
            cluster: false,
            only_passes: None,
            verify: false,
        }
    }
}

pub struct Context<'a> {
    pub settings: &'a Settings,
    pub remarks: Vec<Remark>,
    /// Procedures that a pass split off from its unit.
    pub outlined: Vec<Proc>,
}

impl Context<'_> {
    pub fn new(settings: &Settings) -> Context<'_> {
        Context { settings, remarks: Vec::new(), outlined: Vec::new() }
    }
}

/// A procedure in either IR, with the analyses that can be made of it.
pub trait Unit: std::fmt::Display + 'static {
    type Analysis: Copy + 'static;
    type Facts: Default;

    /// Notes that `pass` starts on this unit.
    fn step(&self, pass: &'static str) -> Step;
    /// Computes `analysis`, unless `facts` still holds it.
    fn provide(&self, analysis: Self::Analysis, facts: &mut Self::Facts);
    fn forget(analysis: Self::Analysis, facts: &mut Self::Facts);
    fn verify(&self) -> Result<(), String>;
}

pub struct Pass<U: Unit> {
    pub name: &'static str,
    pub needs: &'static [U::Analysis],
    /// What no longer holds once the pass has changed something.
    pub invalidates: &'static [U::Analysis],
    /// Passes that must come earlier in the same table.
    pub after: &'static [&'static str],
    /// Returns whether it changed the unit.
    pub run: fn(&mut U, &U::Facts, &mut Context) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub enum HighAnalysis {
    Liveness,
}

#[derive(Default)]
pub struct HighFacts {
    liveness: Option<Liveness>,
}

impl HighFacts {
    pub fn liveness(&self) -> &Liveness {
        self.liveness.as_ref().expect("the pass declares that it needs liveness")
    }
}

impl Unit for Proc {
    type Analysis = HighAnalysis;
    type Facts = HighFacts;

    fn step(&self, pass: &'static str) -> Step {
        Step::begin("high", pass, &self.source_name, self.span)
    }

    fn provide(&self, HighAnalysis::Liveness: HighAnalysis, facts: &mut HighFacts) {
        facts.liveness.get_or_insert_with(|| Liveness::of(self));
    }

    fn forget(HighAnalysis::Liveness: HighAnalysis, facts: &mut HighFacts) {
        facts.liveness = None;
    }

    fn verify(&self) -> Result<(), String> {
        farro_ir::high::verify(self)
    }
}
