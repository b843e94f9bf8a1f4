//! Fortran source text to syntax tree.
//!
//! `preprocess` expands macros; `prescan` settles source form, continuation and INCLUDE; `grammar` parses one
//! statement at a time; `nest` builds constructs and program units from the statements. Bad input gives
//! diagnostics and an empty tree.

mod alternatives;
pub mod ast;
mod files;
mod grammar;
mod nest;
mod options;
mod preprocess;
mod prescan;

pub use options::{DLines, Form, MacroOption, Options};

use farro_source::{Diagnostic, SourceMap};
use files::Files;
use std::path::Path;

/// Each operator or ELSE IF makes a tree deeper, and later phases recurse over it.
const MAX_CHAIN: usize = 50_000;

/// What `include 'omp_lib.h'` reads.
pub const OPENMP_HEADER: &str = include_str!("omp_lib.h");

/// Parses the file at `path`. It and every file that it includes are added to `sources`.
pub fn parse_file(path: &Path, options: &Options, sources: &mut SourceMap) -> (ast::File, Vec<Diagnostic>) {
    match files::read(path, Default::default()) {
        Ok(bytes) => parse_text(path, &bytes, options, sources),
        Err(error) => (ast::File::default(), vec![error]),
    }
}

/// Parses `text` as if it were the file at `path`.
pub fn parse_text(
    path: &Path,
    text: &[u8],
    options: &Options,
    sources: &mut SourceMap,
) -> (ast::File, Vec<Diagnostic>) {
    let mut files = Files::new(path, options, sources);
    let file = files.add(path, text);
    let form = options.form_of(path);
    let lines =
        if options.preprocesses(path) { preprocess::run(file, text, &mut files) } else { files.lines(file, text) };
    let mut scanned = prescan::run(&lines, form, &mut files);
    let mut diagnostics = files.diagnostics;
    let mut directives = std::mem::take(&mut scanned.directives);

    // Each stage would only repeat the errors of the one before in other words.
    let failed = |diagnostics: &[Diagnostic]| diagnostics.iter().any(Diagnostic::is_error);
    if !failed(&diagnostics) {
        let statements = grammar::parse(&scanned, form, options, &mut diagnostics);
        if let Some(clauses) = &scanned.clauses {
            grammar::parse_clauses(clauses, &mut directives, &mut diagnostics);
        }
        if !failed(&diagnostics) {
            grammar::check_places(&directives, &statements, &mut diagnostics);
            let mut units = nest::units(statements, &mut diagnostics);
            if !failed(&diagnostics) {
                alternatives::expand(&mut units, &mut directives, options, &mut diagnostics);
            }
            return (ast::File { units, directives }, diagnostics);
        }
    }
    (ast::File::default(), diagnostics)
}

/// The text of the file at `path` after the C preprocessor, as `-E` prints it.
pub fn preprocess(path: &Path, options: &Options, sources: &mut SourceMap) -> (Vec<u8>, Vec<Diagnostic>) {
    let text = match files::read(path, Default::default()) {
        Ok(text) => text,
        Err(error) => return (Vec::new(), vec![error]),
    };
    let mut files = Files::new(path, options, sources);
    let file = files.add(path, &text);
    let lines = preprocess::run(file, &text, &mut files);
    (preprocess::print(file, &lines, &files), files.diagnostics)
}
