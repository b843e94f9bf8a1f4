//! Gathers what steers the optimizer on one module, and checks afterwards that the user's demands were met.

mod feedback;
mod file;
pub mod tune;

use crate::options::Options;
use crate::{Reported, output};
use anyhow::{Context, Result};
use farro_director::plan::{Broken, Plan, site};
use farro_ir::high::Module;
use farro_source::{Diagnostic, Remark, SourceMap, Span};
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct PlanOptions {
    /// `--plan`
    pub file: Option<PathBuf>,
    /// `--save-plan`
    pub saved: Option<PathBuf>,
    /// `--feedback`
    pub heeds_profile: bool,
    pub tuner: Option<tune::Tuner>,
}

impl PlanOptions {
    pub fn are_given(&self) -> bool {
        self.file.is_some() || self.saved.is_some() || self.heeds_profile || self.tuner.is_some()
    }
}

/// Optimizes `module` as the plan in `file` says. `is_program` says whether the module is all that a link compiles.
pub fn optimize(
    module: &mut Module,
    mut settings: farro_director::Options,
    file: Option<&Path>,
    is_program: bool,
    options: &Options,
    sources: &SourceMap,
    watch: impl FnOnce(&Module),
) -> Result<Vec<Remark>> {
    let read = |path: &Path| file::read(path, module, sources).with_context(|| path.display().to_string());
    let mut plan = file.filter(|_| settings.optimize).map(read).transpose()?.unwrap_or_default();
    // Otherwise the link step compiles the module again.
    let is_final = is_program || !options.needs_whole_program();
    if let Some(profile) = options.reports.profile().filter(|_| options.plan.heeds_profile && is_final) {
        plan.observed = feedback::observed(profile, sources, settings.machine)?;
    }
    let tuning = is_program.then(|| tune::Program::of(module, &settings, &plan, options)).flatten();
    plan.hints = tuning.as_ref().map(|program| program.hints(options)).unwrap_or_default();
    settings.plan = Box::leak(Box::new(plan));

    let mut remarks = farro_director::optimize_watching(module, &settings, watch);
    enforce(settings.plan, &mut remarks, options, sources)?;
    if let Some(path) = options.plan.saved.as_ref().filter(|_| is_final) {
        output::check(path, sources.files().iter().map(|file| file.path.as_path()).chain(options.input_files()))?;
        output::write(path, file::text(path, settings.plan, &remarks, sources).as_bytes())?;
    }
    options.plan.tuner.iter().zip(tuning).for_each(|(tuner, program)| tuner.note(program, &remarks));
    Ok(remarks)
}

fn enforce(plan: &Plan, remarks: &mut Vec<Remark>, options: &Options, sources: &SourceMap) -> Result<()> {
    let broken = farro_director::plan::check(plan, remarks);
    let sites = plan.demands.keys().map(|(at, _)| *at).dedup();
    let astray = sites.filter(|&at| remarks.iter().all(|remark| site(remark.span) != at)).collect_vec();
    let point = |(file, start)| Span { file, start, end: start };
    let describe = |Broken { site, verdict, is_forced, reasons }: &Broken| {
        let reasons = farro_report::merge_remarks(reasons, sources).into_iter().map(|report| report.reason).join("; ");
        let reason = if reasons.is_empty() { "it does not have a form that allows that" } else { &reasons };
        let demand = if *is_forced { "cannot be" } else { "cannot avoid being" };
        Diagnostic::error(point(*site), format!("this loop {demand} {} as the plan demands: {reason}", verdict.name()))
    };
    let errors = astray.iter().map(|&at| Diagnostic::error(point(at), "the plan names a loop here, but there is none"));
    let errors = errors.chain(broken.iter().filter(|it| !astray.contains(&it.site)).map(describe));
    let text: String = errors.map(|error| farro_report::render_diagnostic(&error, sources, options.color)).collect();
    eprint!("{text}");
    if text.is_empty() { Ok(()) } else { Err(Reported.into()) }
}
