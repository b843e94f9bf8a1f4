//! Stands in for the `mpi` module, whose file belongs to the compiler that built the MPI library.
//!
//! The stand-in holds what the library's `mpif.h` declares. Its procedures are then ordinary externals.

use super::contents::Contents;
use super::file::{self, Fingerprint};
use crate::Options;
use farro_source::SourceMap;
use std::path::Path;

pub(crate) const NAME: &str = "mpi";
const SOURCE: &[u8] = b"module mpi\ninclude 'mpif.h'\nend module\n";

/// `None` unless a sound `mpif.h` is on the search path.
pub(super) fn from_header(options: &Options) -> Option<(Contents, Fingerprint)> {
    let syntax_options = farro_syntax::Options { include_dirs: options.module_dirs.clone(), ..Default::default() };
    let (tree, diagnostics) =
        farro_syntax::parse_text(Path::new("mpi.f90"), SOURCE, &syntax_options, &mut SourceMap::default());
    let program = crate::analyze(&tree, options).0.filter(|_| diagnostics.iter().all(|it| !it.is_error()))?;
    file::decode(&program.module_files.first()?.bytes).ok()
}
