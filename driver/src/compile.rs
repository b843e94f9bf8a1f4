//! Takes one Fortran source through the phases: parse, check, translate.

use crate::backend::Backend;
use crate::options::{Goal, Options, Source};
use crate::{Reported, dependencies, module_order, output, reports, whole_program};
use anyhow::{Context, Result};
use farro_source::steps::Step;
use farro_source::{Diagnostic, Severity, SourceMap, Span};
use farro_syntax::ast;
use std::path::{Path, PathBuf};

/// What the phases share about one source.
struct Job {
    sources: SourceMap,
    /// The object or listing to write.
    destination: PathBuf,
}

pub struct Parsed {
    job: Job,
    pub tree: ast::File,
}

pub struct Checked {
    job: Job,
    program: farro_sema::typed::Program,
    has_main: bool,
    /// Kept for adding directives.
    tree: Option<ast::File>,
}

pub fn preprocess(options: &Options, source: &Source) -> Result<()> {
    let mut sources = SourceMap::default();
    let (text, diagnostics) = farro_syntax::preprocess(&source.path, &options.syntax_for(source), &mut sources);
    let job = Job { sources, destination: options.output_for(&source.path, "o") };
    job.show(options, diagnostics)?;
    job.print_or_write(options, &text)?;
    if options.dependencies.while_compiling { job.write_rule(options, &source.path, &[], &[]) } else { Ok(()) }
}

pub fn parse(options: &Options, source: &Source, destination: PathBuf) -> Result<Parsed> {
    let mut sources = SourceMap::default();
    let _step = Step::begin("file", "parse", source.path.display(), Span::default());
    let (tree, diagnostics) = farro_syntax::parse_file(&source.path, &options.syntax_for(source), &mut sources);
    let job = Job { sources, destination };
    job.show(options, diagnostics)?;
    Ok(Parsed { job, tree })
}

impl Parsed {
    /// Also writes the module files, which other sources are waiting for.
    pub fn check(self, options: &Options) -> Result<Checked> {
        let Parsed { job, tree } = self;
        let source = job.sources.files()[0].path.clone();
        let _step = job.step("check");
        let mut sema = options.sema.clone();
        sema.module_dirs.insert(1, source.parent().unwrap_or(Path::new(".")).to_owned());
        let (program, diagnostics) = farro_sema::analyze(&tree, &sema);
        job.show(options, diagnostics)?;
        let program = program.expect("a program without errors is complete");

        let folder = options.module_output.as_deref().unwrap_or(Path::new(""));
        farro_sema::write_module_files(&program, &Path::new(".").join(folder))
            .with_context(|| format!("cannot write module files to {}", Path::new(".").join(folder).display()))?;
        if options.goal == Goal::Dependencies || options.dependencies.while_compiling {
            let written: Vec<_> = module_order::modules(&tree).map(|name| folder.join(format!("{name}.mod"))).collect();
            job.write_rule(options, &source, &written, &program.modules_read)?;
        }
        let has_main = tree.units.iter().any(|unit| matches!(unit.kind, ast::UnitKind::Program(_)));
        Ok(Checked { job, program, has_main, tree: options.dialect().map(|_| tree) })
    }
}

impl Checked {
    pub fn translate(self, options: &Options) -> Result<()> {
        let Checked { job, program, has_main, tree } = self;
        if matches!(options.goal, Goal::Dependencies | Goal::Check) {
            return Ok(());
        }
        let _step = job.step("translate");
        let mut high = match farro_lower::lower(&program, &job.sources, &options.lower) {
            Ok(module) => module,
            Err(diagnostics) => return job.show(options, diagnostics).and(Err(Reported.into())),
        };
        if let Some(tree) = tree {
            return reports::directives::hold(options, &job.sources, &tree, &program, high);
        }
        drop(program);

        let stored = whole_program::stored_form(options, &high, &job.sources);
        if let Some(stored) = stored.as_ref().filter(|_| whole_program::has_all_sources(options)) {
            return job.write(options, &job.destination, stored);
        }
        let mut backend = Backend::new(options, &job.sources);
        backend.settings.whole_program = has_main && options.is_whole_program();
        backend.settings.cluster = backend.settings.whole_program && options.cluster;
        backend.is_program = backend.settings.whole_program;
        // The link step has the last word.
        backend.is_reported &= !whole_program::applies(options);
        backend.plan.take_if(|_| whole_program::applies(options));
        backend.optimize(&mut high)?;
        let bytes = backend.generate(high, stored.as_deref())?;
        match options.goal {
            Goal::Emit(_) => job.print_or_write(options, &bytes),
            _ => job.write(options, &job.destination, &bytes),
        }
    }
}

impl Job {
    fn step(&self, name: &'static str) -> Step {
        Step::begin("file", name, self.sources.files()[0].path.display(), Span::default())
    }

    fn files_read(&self) -> impl Iterator<Item = &Path> {
        self.sources.files().iter().map(|file| file.path.as_path())
    }

    fn write(&self, options: &Options, path: &Path, bytes: &[u8]) -> Result<()> {
        // Each command-line input has been checked against `-o` already; included files are known only now.
        for path in options.output.iter().map(PathBuf::as_path).chain([path]) {
            output::check(path, self.files_read())?;
        }
        output::write(path, bytes)
    }

    /// For text that goes to standard output unless `-o` is given.
    fn print_or_write(&self, options: &Options, bytes: &[u8]) -> Result<()> {
        match &options.output {
            Some(path) => self.write(options, path, bytes),
            None => output::print(bytes),
        }
    }

    fn write_rule(&self, options: &Options, source: &Path, written: &[PathBuf], read: &[PathBuf]) -> Result<()> {
        let object = match (&options.output, options.goal) {
            (Some(path), Goal::Object | Goal::Assembly | Goal::Link) => path.clone(),
            _ => Path::new(source.file_name().unwrap_or_default()).with_extension("o"),
        };
        let prerequisites = self.files_read().chain(read.iter().map(PathBuf::as_path));
        let rule = dependencies::rule(&options.dependencies, &object, written, prerequisites);
        match &options.dependencies.file {
            Some(path) => {
                output::check(path, options.input_files())?;
                self.write(options, path, rule.as_bytes())
            }
            None if options.goal == Goal::Dependencies => self.print_or_write(options, rule.as_bytes()),
            None => self.write(options, &object.with_extension("d"), rule.as_bytes()),
        }
    }

    /// Prints the diagnostics in one piece, so that those of parallel jobs do not mix. Fails if any is an error.
    fn show(&self, options: &Options, mut diagnostics: Vec<Diagnostic>) -> Result<()> {
        diagnostics.retain(|diagnostic| options.warnings || diagnostic.is_error());
        let (mut text, mut errors) = (String::new(), 0);
        for mut diagnostic in diagnostics {
            if options.warnings_are_errors {
                diagnostic.severity = Severity::Error;
            }
            if options.most_errors == 0 || errors < options.most_errors {
                text += &farro_report::render_diagnostic(&diagnostic, &self.sources, options.color);
            }
            errors += usize::from(diagnostic.is_error());
        }
        if (1..errors).contains(&options.most_errors) {
            text += &format!("farro: {} more errors; -fmax-errors=0 shows all\n", errors - options.most_errors);
        }
        eprint!("{text}");
        if errors > 0 { Err(Reported.into()) } else { Ok(()) }
    }
}
