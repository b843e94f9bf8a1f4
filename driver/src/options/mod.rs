//! The command line, read as gfortran reads it.
//!
//! A flag that only tunes or warns is accepted. A flag that would change the program's meaning is obeyed or refused.

mod flags;
mod processor;

pub use flags::help;
pub use processor::list_machines;

use crate::plan::PlanOptions;
use anyhow::{Context, Result, bail, ensure};
use farro_report::Color;
use farro_syntax::Form;
use farro_targets::{Arch, Machine};
use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

/// Response files may name others, but a chain this long is a cycle.
const DEEPEST_RESPONSE_FILE: u32 = 32;

/// Where compilation stops. When several are asked for, the first of these wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Dependencies,
    Preprocess,
    Check,
    Emit(Listing),
    /// `-S`: like `Emit(Asm)`, but to a file.
    Assembly,
    Object,
    Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    High,
    Low,
    Clif,
    Asm,
    /// The source itself, with directives.
    Source(farro_directives::Dialect),
}

/// A question about farro itself, answered instead of compiling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    Help,
    Version,
    VersionNumber,
    Runtime,
    Machines,
    Machine,
    Measure,
    ShowStore,
    ClearStore,
    /// One that the C compiler answers, since it knows the system's libraries.
    ForCc(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Explain {
    Text,
    Json,
}

/// When a link optimizes its sources together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WholeProgram {
    Never,
    WhenSmall,
    Always,
}

/// What `-x` says about the files after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language {
    pub form: Option<Form>,
    pub preprocess: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    pub language: Option<Language>,
}

/// Something that the link step takes in command-line order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Fortran(Source),
    /// C or assembly, which the C compiler compiles. As in gfortran, so is standard input without `-x`.
    Foreign(PathBuf),
    /// An object, an archive or a shared library.
    Binary(PathBuf),
    LinkerFlag(String),
}

#[derive(Debug, Default)]
pub struct DependencyOptions {
    /// `-MD`: write the rule while compiling.
    pub while_compiling: bool,
    pub file: Option<PathBuf>,
    /// Already quoted for make.
    pub targets: Vec<String>,
    pub phony: bool,
}

pub struct Options {
    pub query: Option<Query>,
    pub goal: Goal,
    pub inputs: Vec<Input>,
    pub output: Option<PathBuf>,
    pub module_output: Option<PathBuf>,
    pub dependencies: DependencyOptions,
    pub run: bool,
    pub run_arguments: Vec<OsString>,
    pub explain: Option<Explain>,
    pub reports: crate::reports::Reports,
    pub color: Color,
    pub warnings: bool,
    pub warnings_are_errors: bool,
    /// Zero shows all.
    pub most_errors: usize,
    pub verbose: bool,
    pub syntax: farro_syntax::Options,
    pub sema: farro_sema::Options,
    pub lower: farro_lower::Options,
    pub machine: &'static Machine,
    processor: processor::Request,
    pub optimize: bool,
    pub threads: bool,
    pub cluster: bool,
    pub plan: PlanOptions,
    pub strict_arithmetic: bool,
    pub float_traps: bool,
    pub whole_program: WholeProgram,
    pub verify: bool,
    pub time_report: bool,
    pub debug_info: bool,
    pub shared: bool,
    /// Flags that also apply to C sources.
    pub c_flags: Vec<String>,
    language: Option<Language>,
}

impl Options {
    fn new() -> Options {
        let wants_color = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Options {
            query: None,
            goal: Goal::Link,
            inputs: Vec::new(),
            output: None,
            module_output: None,
            dependencies: DependencyOptions::default(),
            run: false,
            run_arguments: Vec::new(),
            explain: None,
            reports: Default::default(),
            color: if wants_color { Color::Ansi } else { Color::Plain },
            warnings: true,
            warnings_are_errors: false,
            most_errors: 50,
            verbose: false,
            syntax: farro_syntax::Options::default(),
            sema: farro_sema::Options::default(),
            lower: farro_lower::Options::default(),
            machine: processor::default_machine(Arch::HOST),
            processor: processor::Request::default(),
            optimize: true,
            threads: true,
            cluster: false,
            plan: PlanOptions::default(),
            strict_arithmetic: false,
            float_traps: false,
            whole_program: WholeProgram::WhenSmall,
            verify: false,
            time_report: false,
            debug_info: false,
            shared: false,
            c_flags: Vec::new(),
            language: None,
        }
    }

    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Options> {
        let mut options = Options::new();
        let mut arguments = arguments.into_iter();
        let mut words = Vec::new();
        for argument in arguments.by_ref().take_while(|argument| argument != "--") {
            expand(argument, 0, &mut words)?;
        }
        options.run_arguments = arguments.collect();

        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if word.as_encoded_bytes().starts_with(b"-") && word != "-" {
                flags::apply(&mut options, &text(word)?, || words.next().map(text).transpose())?;
            } else if crate::reports::is_profile(Path::new(&word)) {
                options.reports.profiles.push(word.into());
            } else {
                let input = options.classify(word.into());
                options.inputs.push(input);
            }
        }
        options.finish()?;
        Ok(options)
    }

    fn classify(&self, path: PathBuf) -> Input {
        if path == *"-" && self.language.is_some() {
            self.classify("/dev/stdin".into())
        } else if self.language.is_some() || is_fortran(&path) {
            Input::Fortran(Source { path, language: self.language })
        } else if is_foreign(&path) || path == *"-" {
            Input::Foreign(path)
        } else {
            Input::Binary(path)
        }
    }

    fn finish(&mut self) -> Result<()> {
        // gfortran's order: the current folder, then each -I, then -J.
        let mut module_dirs = vec![PathBuf::from(".")];
        module_dirs.extend(self.syntax.include_dirs.iter().chain(&self.module_output).cloned());
        self.sema.module_dirs = module_dirs;
        self.syntax.include_dirs.extend(self.module_output.clone());
        self.machine = self.processor.machine()?;
        let names = [self.machine.arch.name().into(), self.machine.name.clone()];
        self.syntax.target_names = names.into_iter().chain(self.machine.aliases.clone()).collect();
        self.sema.aarch64 = self.machine.arch == Arch::Aarch64;
        self.lower.processor_level = (self.machine.arch == Arch::X86_64).then_some(self.machine.level.into());
        (self.syntax.cluster, self.sema.cluster, self.lower.cluster) = (self.cluster, self.cluster, self.cluster);
        self.lower.describe_variables =
            self.debug_info && !self.optimize && !(self.cluster && self.goal == Goal::Object);

        let lists_macros = self.c_flags.iter().any(|flag| flag == "-dM");
        ensure!(!lists_macros || self.sources().next().is_none(), "not supported yet: -dM for Fortran sources");
        let compiled = self.inputs.iter().filter(|input| matches!(input, Input::Fortran(_) | Input::Foreign(_)));
        if self.output.is_some()
            && !matches!(self.goal, Goal::Link | Goal::Check | Goal::Emit(Listing::Source(_)))
            && compiled.count() > 1
        {
            bail!("-o names one file, but this command writes one for each source");
        }
        ensure!(!self.run || (self.goal == Goal::Link && !self.shared), "--run needs a command that links a program");
        ensure!(
            !(self.cluster && self.shared),
            "--cluster needs the whole program, so it cannot link a shared library"
        );
        let tunes = self.plan.tuner.is_some();
        ensure!(
            self.run || tunes || self.query == Some(Query::Measure) || self.run_arguments.is_empty(),
            "arguments after -- are for the program, and need --run"
        );
        let has_trace = self.reports.profiles.iter().any(|path| extension(path) == "trace");
        ensure!(
            has_trace || !self.plan.heeds_profile,
            "--feedback needs the farro.trace of a program built with --trace"
        );
        let runs_here = self.goal == Goal::Link && !(self.shared || self.cluster || self.is_cross());
        ensure!(!tunes || runs_here, "--tune needs a command that links a program for this machine, without --cluster");
        let is_one_module = self.goal == Goal::Link && !self.shared || self.sources().count() == 1;
        ensure!(
            self.plan.saved.is_none() || is_one_module,
            "--save-plan needs one source, or a command that links a program"
        );
        Ok(())
    }

    /// Whether a link must compile all the IR that it finds, and fail if it cannot.
    pub fn needs_whole_program(&self) -> bool {
        self.cluster || self.plan.are_given() && self.optimize && self.goal == Goal::Link && !self.shared
    }

    pub fn is_cross(&self) -> bool {
        self.machine.arch != Arch::HOST
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.inputs.iter().filter_map(|input| if let Input::Fortran(source) = input { Some(source) } else { None })
    }

    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Fortran(Source { path, .. }) | Input::Foreign(path) | Input::Binary(path) => Some(path.as_path()),
            Input::LinkerFlag(_) => None,
        })
    }

    /// Whether one source is the whole program, so that nothing else can call its procedures or see its data.
    pub fn is_whole_program(&self) -> bool {
        matches!(self.goal, Goal::Link | Goal::Emit(_))
            && !self.shared
            && self.sources().count() == 1
            && self.foreign_inputs().next().is_none()
    }

    /// The inputs that are not Fortran sources, and may use or define symbols.
    pub fn foreign_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| match input {
            Input::Fortran(_) => false,
            Input::LinkerFlag(flag) => !["-lm", "-static", "-s"].contains(&flag.as_str()),
            Input::Foreign(_) | Input::Binary(_) => true,
        })
    }

    pub fn syntax_for(&self, source: &Source) -> farro_syntax::Options {
        let mut syntax = self.syntax.clone();
        if let Some(language) = source.language {
            syntax.form = syntax.form.or(language.form);
            syntax.preprocess = syntax.preprocess.or(Some(language.preprocess));
        }
        syntax
    }

    /// The file that `-c` or `-S` writes for `source`.
    pub fn output_for(&self, source: &Path, extension: &str) -> PathBuf {
        let chosen = self.output.clone().filter(|_| self.goal != Goal::Link);
        chosen.unwrap_or_else(|| Path::new(source.file_name().unwrap_or_default()).with_extension(extension))
    }
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(OsStr::to_str).unwrap_or_default()
}

pub fn is_fortran(path: &Path) -> bool {
    ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "f18"].contains(&&*extension(path).to_lowercase())
}

fn is_foreign(path: &Path) -> bool {
    ["c", "cc", "cpp", "cxx", "s", "S"].contains(&extension(path))
}

fn text(word: OsString) -> Result<String> {
    word.into_string().or_else(|word| bail!("`{}` is not valid UTF-8", word.display()))
}

/// Appends `argument`, or for `@FILE` the words in that file.
fn expand(argument: OsString, depth: u32, words: &mut Vec<OsString>) -> Result<()> {
    let Some(path) = argument.to_str().and_then(|word| word.strip_prefix('@')) else {
        words.push(argument);
        return Ok(());
    };
    ensure!(depth < DEEPEST_RESPONSE_FILE, "response file {path} includes itself");
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read response file {path}"))?;
    let split = shlex::split(&text.replace("\r\n", "\n")).with_context(|| format!("unclosed quote in {path}"))?;
    split.into_iter().try_for_each(|word| expand(word.into(), depth + 1, words))
}
