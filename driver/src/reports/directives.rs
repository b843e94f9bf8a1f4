//! `--emit=openmp` and `--emit=hpf`: holds each source until all are lowered, so that calls between them can be followed.

use crate::backend::Backend;
use crate::options::Options;
use crate::output;
use anyhow::{Result, anyhow, ensure};
use farro_directives::Dialect;
use farro_director::link::DefinedTwice;
use farro_ir::high::Module;
use farro_source::SourceMap;
use itertools::Itertools;
use std::path::{Path, PathBuf};

pub struct Source {
    /// The source, and then the files that it includes.
    paths: Vec<PathBuf>,
    has_main: bool,
    source: farro_directives::Source,
}

pub fn hold(
    options: &Options,
    sources: &SourceMap,
    tree: &farro_syntax::ast::File,
    program: &farro_sema::typed::Program,
    module: Module,
) -> Result<()> {
    let (file, has_main) = (&sources.files()[0], module.procs.iter().any(|proc| proc.name.as_str() == "main"));
    let input = options.sources().find(|source| source.path == file.path).expect("only inputs are compiled");
    // The map's text has lost any bytes that are not UTF-8, but a pipe cannot be read twice.
    let bytes = if file.path.is_file() { std::fs::read(&file.path)? } else { file.text.clone().into_bytes() };
    let source = farro_directives::Source::new(
        bytes,
        options.syntax_for(input).form_of(&file.path),
        sources,
        tree,
        program,
        module,
    );
    if source.has_directives() && options.warnings && options.dialect() == Some(Dialect::OpenMp) {
        eprintln!(
            "farro: warning: {} has OpenMP lines of its own; they get a second `!` and stay comments",
            file.path.display()
        );
    }
    let paths = sources.files().iter().map(|file| file.path.clone()).collect();
    options.reports.sources.lock().expect("no holder panics").push(Source { paths, has_main, source });
    Ok(())
}

/// With `-o` and a folder, each source keeps its name there.
pub fn write(options: &Options, dialect: Dialect) -> Result<()> {
    let mut held = std::mem::take(&mut *options.reports.sources.lock().expect("no holder panics"));
    held.sort_by_key(|source| options.input_files().position(|path| path == source.paths[0]));
    let destination = |source: &Source| match options.output.as_deref().unwrap_or(Path::new("-")) {
        folder if folder.is_dir() => folder.join(source.paths[0].file_name().unwrap_or_default()),
        file => file.to_owned(),
    };
    let destinations = held.iter().map(destination).collect_vec();
    ensure!(
        destinations.iter().filter(|path| *path != "-").all_unique(),
        "several sources would go to one file; -o must name a folder that exists, and the sources' names must differ"
    );
    for path in &destinations {
        output::check(path, held.iter().flat_map(|source| &source.paths).map(PathBuf::as_path))?;
    }
    ensure!(
        dialect != Dialect::Hpf || held.iter().any(|held| held.has_main),
        "--emit=hpf needs all sources of a program"
    );
    let settings = Backend::new(options, &SourceMap::default()).settings;
    let texts = farro_directives::annotate(held.into_iter().map(|held| held.source).collect(), dialect, &settings)
        .map_err(|DefinedTwice(name)| anyhow!("`{name}` is defined in two sources"))?;
    destinations.iter().zip(texts).try_for_each(|(path, text)| output::write(path, &text))
}
