//! Takes high IR, of one source or of a whole program, through the optimizer and the code generator.

use crate::options::{Explain, Goal, Listing, Options};
use crate::plan::tune::Tuner;
use crate::{output, plan, whole_program};
use anyhow::{Context, Result};
use farro_ir::high::Module;
use farro_source::SourceMap;
use std::path::PathBuf;

pub struct Backend<'a> {
    options: &'a Options,
    sources: &'a SourceMap,
    pub settings: farro_director::Options,
    pub debug_info: bool,
    pub explain: Option<Explain>,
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
            verify: options.verify,
        };
        let explain = options.explain.filter(|_| !options.plan.tuner.as_ref().is_some_and(Tuner::is_searching));
        let (debug_info, plan) = (options.debug_info, options.plan.file.clone());
        Backend { options, sources, settings, debug_info, explain, plan, is_program: false }
    }

    /// Also prints the explanation, if one is wanted.
    pub fn optimize(&self, module: &mut Module) -> Result<()> {
        let remarks =
            plan::optimize(module, self.settings, self.plan.as_deref(), self.is_program, self.options, self.sources)?;
        let Some(format) = self.explain else { return Ok(()) };
        let lines = farro_report::merge_remarks(&remarks, self.sources).into_iter().map(|report| match format {
            Explain::Text => format!("{report}\n"),
            Explain::Json => report.to_json() + "\n",
        });
        output::print(lines.collect::<String>().as_bytes())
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
