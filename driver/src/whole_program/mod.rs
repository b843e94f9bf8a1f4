//! Optimizes across source files when farro links a program.
//!
//! Each object carries its source's high IR. After an ordinary link has shown which objects the program needs, their IR
//! is merged and compiled as one module, which takes their place in a second link. When anything about that is in
//! doubt, the ordinary link stands. But `--cluster` and plans always merge all the IR that there is.

mod loaded;
mod stored;

pub use stored::SECTION;

use crate::backend::Backend;
use crate::options::{Goal, Input, Options, WholeProgram};
use crate::store;
use anyhow::{Context, Result, anyhow, ensure};
use farro_director::link::{DefinedTwice, Linker, definitions, may_free_a_loop};
use farro_ir::Linkage;
use farro_ir::high::Module;
use farro_source::SourceMap;
use loaded::{Loaded, Trace};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use stored::{Choices, Unit};

/// The most stored IR that a link recompiles unasked: ten to thirty thousand lines, and a few seconds on two cores.
const BUDGET_BYTES: usize = 1500 << 10;

/// So much takes about a second. No more is taken from general libraries, and more in objects that drive a library
/// must promise some gain.
const QUICK_BYTES: usize = 150 << 10;

/// Linker flags that have no bearing on which definition a name gets, and print nothing.
const PLAIN_FLAGS: &str = "-l -L -R -O -B -z -s -E -pthread -pie -no-pie -rdynamic -rpath -fuse-ld= -( -) --sysroot= \
    --as-needed --no-as-needed --start-group --end-group --gc-sections --export-dynamic --enable-new-dtags --build-id";

pub const LACKS_MAIN: &str = "--cluster needs a Fortran main program that this farro compiled with --cluster";

/// Whether this command links a program whose sources may be optimized together.
pub fn applies(options: &Options) -> bool {
    let is_plain = |word: &str| !word.starts_with('-') || PLAIN_FLAGS.split_whitespace().any(|it| word.starts_with(it));
    let allows = |input: &Input| match input {
        Input::LinkerFlag(flag) => flag.strip_prefix("-Wl,").unwrap_or(flag).split(',').all(is_plain),
        _ => true,
    };
    is_wanted(options)
        && options.goal == Goal::Link
        && !(options.shared || options.is_whole_program())
        && (options.needs_whole_program() || !options.verbose && options.inputs.iter().all(allows))
}

fn is_wanted(options: &Options) -> bool {
    options.needs_whole_program() || options.optimize && options.whole_program != WholeProgram::Never
}

/// Whether the command's sources are all of the program, so that they need no objects of their own.
pub fn has_all_sources(options: &Options) -> bool {
    applies(options) && options.foreign_inputs().next().is_none()
}

/// What the object of `module` should carry, if anything.
pub fn stored_form(options: &Options, module: &Module, sources: &SourceMap) -> Option<Vec<u8>> {
    (applies(options) || is_wanted(options) && options.goal == Goal::Object).then(|| {
        let Options { optimize, threads, float_traps, debug_info, .. } = *options;
        let strict_arithmetic = options.strict_arithmetic || !optimize;
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.clone()).into();
        let (machine, plan) = (options.machine.clone(), options.plan.file.as_ref().map(absolute));
        let measure = options.reports.measure.clone();
        let choices = Choices { machine, optimize, threads, strict_arithmetic, float_traps, debug_info, plan, measure };
        Unit { choices, sources: sources.files().iter().map(|file| absolute(&file.path)).collect(), module }.encode()
    })
}

/// The object of a whole program, from files that hold the stored forms of its sources.
pub fn compile_stored(options: &Options, files: &[PathBuf]) -> Result<Vec<u8>> {
    let read = |path: &PathBuf| Unit::decode(&std::fs::read(path)?).context("a temporary file is damaged");
    compile(options, files.par_iter().map(read).collect::<Result<_>>()?, &BTreeSet::new())
}

/// An object that stands in for several of a link's inputs.
pub struct Replacement {
    pub object: Vec<u8>,
    /// The files that it replaces. The members of archives that it replaces are simply no longer needed.
    pub files: Vec<PathBuf>,
}

/// Recompiles what is worth it of `program`, whose link printed `trace`.
pub fn recompile(options: &Options, trace: &str, program: &Path) -> Result<Option<Replacement>> {
    let trace = Trace::parse(trace);
    let Some(mut loaded) = trace.objects() else { return Ok(None) };
    let named = loaded.len();
    let fits = |loaded: &[Loaded]| {
        options.needs_whole_program()
            || options.whole_program == WholeProgram::Always
            || stored_bytes(loaded) <= BUDGET_BYTES
                && stored_bytes(loaded.iter().filter(|object| object.is_from_library)) <= QUICK_BYTES
    };
    let surroundings = fits(&loaded).then(|| trace.members().zip(loaded::dynamic_exports(program))).flatten();
    let (mut units, mut outside) = (Vec::new(), BTreeSet::new());
    if let Some((members, exports)) = surroundings {
        loaded.extend(members);
        outside.extend(exports);
        units = loaded[..if fits(&loaded) { loaded.len() } else { named }].par_iter().map(unit_of).collect();
    }
    if !options.needs_whole_program() {
        let choices = units.iter().flatten().next().map(|unit| unit.choices.clone());
        units.iter_mut().for_each(|slot| _ = slot.take_if(|unit| Some(&unit.choices) != choices.as_ref()));
        let uses_a_library = loaded[named..].iter().any(|member| !member.section.is_empty());
        let is_a_driver = (uses_a_library || !fits(&loaded)) && stored_bytes(&loaded[..named]) > QUICK_BYTES;
        let modules: Vec<&Module> = units.iter().flatten().map(|unit| &unit.module).collect();
        if modules.len() < 2 || is_a_driver && !may_free_a_loop(&modules) {
            units.clear();
        }
    }
    units.resize_with(loaded.len(), || None);

    let mut merged = Vec::new();
    for (object, unit) in loaded.into_iter().zip(&units) {
        if unit.is_some() {
            merged.push(object);
            continue;
        }
        if options.wants_findings() && object.path.is_some() {
            unit_of(&object).map(|unit| explain_alone(options, unit)).transpose()?;
        }
        outside.extend(object.defined.into_iter().chain(object.undefined));
    }
    if merged.is_empty() {
        return Ok(None);
    }
    outside.retain(|name| merged.iter().any(|object| object.defined.contains(name)));
    let inputs = merged.iter().map(|object| &object.section[..]).chain(outside.iter().map(String::as_bytes));
    let folder = std::env::current_dir().unwrap_or_default();
    let entry = store::Entry::new(
        store::LINKS,
        inputs.chain([folder.as_os_str().as_encoded_bytes(), &[options.threads.into(), options.cluster.into()]]),
    );
    let has_plan = options.plan.are_given() || units.iter().flatten().any(|unit| unit.choices.plan.is_some());
    let entry = entry.filter(|_| !has_plan && options.reports.measure.is_none());
    let object = match entry.as_ref().filter(|_| !options.wants_findings()).and_then(store::Entry::read) {
        Some(object) => object,
        None => compile(options, units.into_iter().flatten().collect(), &outside)
            .inspect(|object| entry.iter().for_each(|entry| entry.write(object)))?,
    };
    Ok(Some(Replacement { object, files: merged.into_iter().filter_map(|object| object.path).collect() }))
}

fn stored_bytes<'a>(objects: impl IntoIterator<Item = &'a Loaded>) -> usize {
    objects.into_iter().map(|object| object.section.len()).sum()
}

/// The object's IR, unless a tool such as `ld -r` or `objcopy` has made the two differ.
fn unit_of(object: &Loaded) -> Option<Unit> {
    let unit = Unit::decode(&object.section)?;
    let exported = definitions(&unit.module).filter(|(_, linkage)| *linkage != Linkage::Internal);
    let names: BTreeSet<&str> = exported.map(|(name, _)| name.as_str()).collect();
    names.into_iter().eq(&object.defined).then_some(unit)
}

fn explain_alone(options: &Options, mut unit: Unit) -> Result<()> {
    let mut sources = SourceMap::default();
    add_sources(options, &unit, &mut sources);
    backend(options, &unit.choices, &sources).optimize(&mut unit.module)
}

/// Symbols that are not used `outside` become private.
fn compile(options: &Options, units: Vec<Unit>, outside: &BTreeSet<String>) -> Result<Vec<u8>> {
    let choices = units.iter().map(|unit| unit.choices.clone()).reduce(Choices::joined).context("no Fortran source")?;
    let (mut linker, mut sources) = (Linker::default(), SourceMap::default());
    for unit in units {
        let first_file = sources.files().len();
        add_sources(options, &unit, &mut sources);
        linker.add(unit.module, first_file as u32).map_err(|DefinedTwice(name)| {
            anyhow!("{}: `{name}` is already defined in another source", sources.files()[first_file].path.display())
        })?;
    }
    let mut module = linker.finish(|symbol| outside.contains(symbol.as_str()));
    ensure!(!options.cluster || module.procs.iter().any(|proc| proc.name.as_str() == "main"), LACKS_MAIN);
    let mut backend = backend(options, &choices, &sources);
    (backend.settings.cluster, backend.is_program) = (options.cluster, true);
    backend.optimize(&mut module)?;
    backend.generate(module, None)
}

/// Only explanations and plans quote the sources, and they do without any that have gone.
fn add_sources(options: &Options, unit: &Unit, sources: &mut SourceMap) {
    let here = std::env::current_dir().unwrap_or_default();
    for path in unit.sources.iter().map(Path::new) {
        let is_quoted = options.wants_findings() || options.plan.are_given();
        let bytes = is_quoted.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
        sources.add(path.strip_prefix(&here).unwrap_or(path).into(), String::from_utf8_lossy(&bytes).into_owned());
    }
}

fn backend<'a>(options: &'a Options, choices: &Choices, sources: &'a SourceMap) -> Backend<'a> {
    let mut backend = Backend::new(options, sources);
    backend.plan = backend.plan.or(choices.plan.clone().map(PathBuf::from));
    backend.measure = backend.measure.or(choices.measure.clone());
    backend.debug_info = choices.debug_info;
    backend.settings.machine = Box::leak(Box::new(choices.machine.clone()));
    backend.settings.optimize = choices.optimize;
    backend.settings.threads = choices.optimize && choices.threads && options.threads;
    backend.settings.strict_arithmetic = choices.strict_arithmetic;
    backend.settings.float_traps = choices.float_traps;
    backend
}
