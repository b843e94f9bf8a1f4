//! Puts the embedded runtime library where a linker can read it.
//!
//! It goes in the user's cache, so that builds which link with another compiler can name it. The cache is safe to
//! delete or corrupt, and to share between parallel builds.

use crate::output;
use anyhow::{Context, Result};
use std::env::{home_dir, var_os};
use std::fs;
use std::path::{Path, PathBuf};

const ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfarro_rt.a"));
const FILE_NAME: &str = "libfarro_rt.a";
/// The name for `-l`.
pub const NAME: &str = "farro_rt";

/// The library in the cache, or in `scratch` where there is no cache to write to.
pub fn library(scratch: &Path) -> Result<PathBuf> {
    cached().or_else(|_| install(scratch))
}

/// Where farro keeps what it can make again.
pub fn cache_folder() -> Result<PathBuf> {
    let chosen = var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache =
        chosen.or_else(|| Some(home_dir()?.join(".cache"))).context("neither XDG_CACHE_HOME nor HOME is set")?;
    Ok(cache.join("farro"))
}

pub fn cached() -> Result<PathBuf> {
    let folder = cache_folder()?.join(format!("runtime-{}", &blake3::hash(ARCHIVE).to_hex()[..16]));
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    install(&folder)
}

fn install(folder: &Path) -> Result<PathBuf> {
    let path = folder.join(FILE_NAME);
    if !fs::read(&path).is_ok_and(|present| present == ARCHIVE) {
        output::write(&path, ARCHIVE)?;
    }
    Ok(path)
}
