//! Makes the modules `mpi` and `omp_lib` from the headers that declare the same names.
//!
//! The MPI library's own module file belongs to the compiler that built it. Its procedures become ordinary externals.

use super::contents::Contents;
use super::file::{self, Fingerprint};
use crate::Options;
use farro_source::SourceMap;
use std::path::Path;

pub(crate) const MPI: &str = "mpi";

const HEADERS: [(&str, &str); 2] = [(MPI, "mpif.h"), ("omp_lib", "omp_lib.h")];

/// `None` unless `module` is one of the two, and a sound header is on the search path.
pub(super) fn from_header(module: &str, options: &Options) -> Option<(Contents, Fingerprint)> {
    let (_, header) = HEADERS.iter().find(|(name, _)| *name == module)?;
    let source = format!("module {module}\npublic\ninclude '{header}'\nend module\n");
    let syntax_options = farro_syntax::Options { include_dirs: options.module_dirs.clone(), ..Default::default() };
    let (tree, diagnostics) = farro_syntax::parse_text(
        Path::new("module.f90"),
        source.as_bytes(),
        &syntax_options,
        &mut SourceMap::default(),
    );
    let program = crate::analyze(&tree, options).0.filter(|_| diagnostics.iter().all(|it| !it.is_error()))?;
    file::decode(&program.module_files.first()?.bytes).ok()
}
