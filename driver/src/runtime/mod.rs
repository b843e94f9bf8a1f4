//! Puts the runtime library that a command needs where a linker can read it.
//!
//! It goes in the store, so that builds which link with another compiler can name it.

mod mpi;
mod on_demand;
mod recipe;

pub use recipe::run as run_tool;

use crate::options::Options;
use crate::{output, store};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// The library for this host, without MPI.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfarro_rt.a"));
const FILE_NAME: &str = "libfarro_rt.a";
/// The name for `-l`.
pub const NAME: &str = "farro_rt";

pub struct Runtime {
    pub library: PathBuf,
    /// The linker flags for the system libraries that it calls.
    pub needs: Vec<String>,
}

impl Runtime {
    /// Uses `scratch` where there is no store to write to.
    pub fn find(options: &Options, scratch: Option<&Path>) -> Result<Runtime> {
        let root = store::writable_folder().or_else(|error| scratch.map(Path::to_owned).ok_or(error))?;
        let mpi = options.cluster.then(mpi::link_flags).transpose()?;
        let library = match mpi.is_some() || options.is_cross() {
            true => on_demand::library(options, mpi.as_deref(), &root)?,
            false => install(&folder(&root, blake3::hash(EMBEDDED)), EMBEDDED)?,
        };
        library.parent().into_iter().for_each(store::mark_used);
        Ok(Runtime { library, needs: mpi.unwrap_or_default() })
    }
}

fn folder(root: &Path, key: blake3::Hash) -> PathBuf {
    root.join(format!("{}{}", store::RUNTIME_PREFIX, &key.to_hex()[..16]))
}

fn install(folder: &Path, archive: &[u8]) -> Result<PathBuf> {
    let path = folder.join(FILE_NAME);
    if !fs::read(&path).is_ok_and(|present| present == archive) {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        output::write(&path, archive)?;
        store::trim();
    }
    Ok(path)
}
