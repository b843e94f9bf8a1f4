//! Takes high IR, of one source or of a whole program, through the optimizer and the code generator.

use crate::options::{Goal, Listing, Options};
use crate::plan::tune::Tuner;
use crate::reports::{self, Measure};
use crate::{plan, whole_program};
use anyhow::{Context, Result};
use farro_ir::high::Module;
use farro_source::{Remark, SourceMap};
use std::path::PathBuf;

pub struct Backend<'a> {
    pub options: &'a Options,
    pub sources: &'a SourceMap,
    pub settings: farro_director::Options,
    pub debug_info: bool,
    /// Whether `--explain` and `--report` are to hear of this compilation.
    pub is_reported: bool,
    pub measure: Option<Measure>,
    pub plan: Option<PathBuf>,
    /// Whether the module is all that a link compiles.
    pub is_program: bool,
}

impl<'a> Backend<'a> {
    pub fn new(options: &'a Options, sources: &'a SourceMap) -> Backend<'a> {
        let settings = farro_director::Options {
            machine: options.machine,
            plan: farro_director::plan::Plan::NONE,
            optimize: options.optimize,
            threads: options.optimize && options.threads,
            strict_arithmetic: options.strict_arithmetic || !options.optimize,
            float_traps: options.float_traps,
            whole_program: false,
            cluster: false,
            only_passes: None,
            verify: options.verify,
        };
        let is_reported = options.wants_findings() && !options.plan.tuner.as_ref().is_some_and(Tuner::is_searching);
        let measure = options.reports.measure.clone();
        let (debug_info, plan) = (options.debug_info, options.plan.file.clone());
        Backend { options, sources, settings, debug_info, is_reported, measure, plan, is_program: false }
    }

    /// Also notes what the reports need, and adds what a profile does.
    pub fn optimize(&self, module: &mut Module) -> Result<()> {
        reports::optimize(self, module)
    }

    /// `watch` sees the module in normal form.
    pub fn run_passes(&self, module: &mut Module, watch: impl FnOnce(&Module)) -> Result<Vec<Remark>> {
        plan::optimize(module, self.settings, self.plan.as_deref(), self.is_program, self.options, self.sources, watch)
    }

    /// The object or listing that the command asks for. An object carries `stored`.
    pub fn generate(&self, module: Module, stored: Option<&[u8]>) -> Result<Vec<u8>> {
        if self.options.goal == Goal::Emit(Listing::High) {
            return Ok(module.to_string().into_bytes());
        }
        let low = farro_director::to_low(module, &self.settings);
        let paths: Vec<_> = self.sources.files().iter().map(|file| file.path.clone()).collect();
        let codegen = farro_codegen::Options {
            machine: self.settings.machine,
            debug_info: self.debug_info,
            sources: &paths,
            attachment: stored.map(|bytes| (whole_program::SECTION, bytes)),
        };
        match self.options.goal {
            Goal::Emit(Listing::Low) => Ok(low.to_string().into_bytes()),
            Goal::Emit(Listing::Clif) => farro_codegen::emit_clif(&low, &codegen).map(String::into_bytes),
            Goal::Emit(_) | Goal::Assembly => farro_codegen::emit_asm(&low, &codegen).map(String::into_bytes),
            _ => farro_codegen::emit_object(&low, &codegen),
        }
        .with_context(|| format!("cannot generate code for {}", paths[0].display()))
    }
}
