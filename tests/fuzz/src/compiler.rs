//! Gives the compiler sources and module files.

use farro_source::{Diagnostic, SourceMap};
use farro_syntax::{DLines, Form, Options, ast};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Where the inputs that must be files go.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder").keep());

/// An INCLUDE must not lead out of the folder.
fn may_name_a_path(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_lowercase();
    text.contains("include") && text.contains('/')
}

/// The last byte chooses the options. A line feed, which ends each seed, gives free form with all directives.
fn options(bytes: &[u8]) -> Options {
    let is_set = |bit: u8| (bytes.last().unwrap_or(&0) ^ b'\n') >> bit & 1 == 1;
    Options {
        form: Some(if is_set(0) { Form::Fixed } else { Form::Free }),
        preprocess: Some(is_set(1)),
        fixed_line_length: (!is_set(2)).then_some(72),
        backslash: is_set(3),
        d_lines: if is_set(4) { DLines::Code } else { DLines::Comment },
        openmp: !is_set(5),
        cluster: !is_set(6),
        ..Options::default()
    }
}

/// Whether there are no errors. Each message must point at text that can be shown.
fn passes(diagnostics: &[Diagnostic], sources: &SourceMap) -> bool {
    let spans = diagnostics.iter().flat_map(|it| it.labels.iter().map(|label| label.span).chain([it.span]));
    spans.filter(|span| !span.is_generated()).for_each(|span| _ = sources.text(span));
    !diagnostics.iter().any(Diagnostic::is_error)
}

fn parse(bytes: &[u8], options: &Options) -> Option<(ast::File, SourceMap)> {
    (!may_name_a_path(bytes)).then_some(())?;
    let mut sources = SourceMap::default();
    let (tree, diagnostics) = farro_syntax::parse_text(&FOLDER.join("a.f90"), bytes, options, &mut sources);
    passes(&diagnostics, &sources).then_some((tree, sources))
}

/// Source forms, continuation and the parser.
pub fn source(bytes: &[u8]) {
    parse(bytes, &options(bytes));
}

pub fn preprocessor(bytes: &[u8]) {
    if !may_name_a_path(bytes) {
        let mut sources = SourceMap::default();
        let (_, diagnostics) = farro_syntax::preprocess(&write("a.F90", bytes), &options(bytes), &mut sources);
        passes(&diagnostics, &sources);
    }
}

/// The parser, the checker and lowering. What they accept must be valid IR.
pub fn front_end(bytes: &[u8]) {
    let options = Options { cluster: false, ..options(bytes) };
    let Some((tree, sources)) = parse(bytes, &options) else { return };
    let openmp = options.openmp;
    let (program, diagnostics) = farro_sema::analyze(&tree, &farro_sema::Options { openmp, ..Default::default() });
    let Some(program) = program.filter(|_| passes(&diagnostics, &sources)) else { return };
    for proc in farro_lower::lower(&program, &sources, &Default::default()).iter().flat_map(|module| &module.procs) {
        farro_ir::high::verify(proc).unwrap_or_else(|broken_rule| panic!("invalid IR: {broken_rule}"));
    }
}

/// Mends the checksum first, or nearly every input would stop there.
pub fn module_file(bytes: &[u8]) {
    const CHECKSUM_BYTES: usize = 16;
    let mut file = bytes.to_vec();
    let header = file.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    if let Some((checksum, contents)) = file[header..].split_at_mut_checked(CHECKSUM_BYTES) {
        checksum.copy_from_slice(&blake3::hash(contents).as_bytes()[..CHECKSUM_BYTES]);
    }
    use_module(&file);
}

/// Compresses the text first, as gfortran does.
pub fn gfortran_module(bytes: &[u8]) {
    let mut file = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    use_module(&file.write_all(bytes).and_then(|()| file.finish()).expect("it is all in memory"));
}

fn use_module(file: &[u8]) {
    static USER: LazyLock<ast::File> =
        LazyLock::new(|| parse(b"use m, only:\nend\n", &Options::default()).expect("it is valid").0);
    write("m.mod", file);
    farro_sema::analyze(&USER, &farro_sema::Options { module_dirs: vec![FOLDER.clone()], ..Default::default() });
}

fn write(name: impl AsRef<Path>, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.join(name);
    // Overwriting would make some file systems wait for the disk.
    _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).expect("the folder is writable");
    path
}
