//! The store: the folder where farro keeps what it can make again.
//!
//! It is bounded, safe to share between parallel builds, and harmless to delete or corrupt.

use crate::output;
use crate::seal::{seal, unseal};
use anyhow::{Context, Result};
use std::env::{home_dir, var_os};
use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub const LINKS: &str = "links";
pub const TUNING: &str = "tuning";
pub const BUILDS: &str = "builds";
pub const RUNTIME_PREFIX: &str = "runtime-";

/// The start of each kind of item's path, and its name for users.
const KINDS: [(&str, &str); 4] = [
    (RUNTIME_PREFIX, "runtime libraries"),
    (BUILDS, "runtime builds"),
    (LINKS, "whole-program objects"),
    (TUNING, "tuned plans"),
];
const MEBIBYTE: u64 = 1 << 20;
const DEFAULT_LIMIT: u64 = 1024 * MEBIBYTE;
/// For this long after farro has named a runtime library, a linker may still be about to open it.
const GRACE: Duration = Duration::from_secs(600);

/// farro's part of the folder that `variable` names, or else of `usual` in the home folder.
pub fn xdg_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let chosen = var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(home_dir()?.join(usual)))?.join("farro"))
}

fn folder() -> Result<PathBuf> {
    xdg_folder("XDG_CACHE_HOME", ".cache").context("neither XDG_CACHE_HOME nor HOME is set")
}

pub fn writable_folder() -> Result<PathBuf> {
    let folder = folder()?;
    let probe = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    probe.with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(folder)
}

/// The size bound, in bytes.
pub fn limit() -> Result<u64> {
    let Some(text) = var_os("FARRO_STORE_LIMIT").filter(|text| !text.is_empty()) else { return Ok(DEFAULT_LIMIT) };
    let number = text.to_str().and_then(|text| text.parse::<u64>().ok());
    let number = number.with_context(|| format!("FARRO_STORE_LIMIT={} is not a number of MiB", text.display()))?;
    Ok(number.saturating_mul(MEBIBYTE))
}

pub fn mark_used(path: &Path) {
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Waits until no other process works in `folder`. The system frees the lock of one that is killed.
pub fn lock(folder: &Path) -> std::io::Result<File> {
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create(folder.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

/// A checksummed file, named by a hash of all that went into it. Failing to use it is never an error.
pub struct Entry {
    key: String,
    path: PathBuf,
}

impl Entry {
    /// The entry for what this build of farro makes from `inputs`.
    pub fn new<'a>(kind: &str, inputs: impl Iterator<Item = &'a [u8]>) -> Option<Entry> {
        let compiler = std::env::current_exe().ok()?.metadata().ok()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{} {} {}", compiler.len(), compiler.mtime(), compiler.mtime_nsec()).as_bytes());
        inputs.for_each(|input| _ = hasher.update(&input.len().to_le_bytes()).update(input));
        let key = hasher.finalize().to_hex().to_string();
        Some(Entry { path: folder().ok()?.join(kind).join(&key), key })
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let contents = unseal(&self.key, &fs::read(&self.path).ok()?)?.to_vec();
        mark_used(&self.path);
        Some(contents)
    }

    pub fn write(&self, contents: &[u8]) {
        let folder = self.path.parent().expect("an entry lies in a folder");
        if fs::create_dir_all(folder).is_ok() && output::write(&self.path, &seal(&self.key, contents)).is_ok() {
            trim();
        }
    }
}

/// A file or folder that is deleted as a whole.
struct Item {
    kind: &'static str,
    path: PathBuf,
    bytes: u64,
    idle: Duration,
}

impl Item {
    /// Leaves a build that is under way.
    fn delete(&self) -> std::io::Result<()> {
        let lock = File::open(self.path.with_extension("lock")).ok();
        let result = match lock.as_ref().map(File::try_lock) {
            Some(Err(_)) => Ok(()),
            _ if self.path.is_dir() => fs::remove_dir_all(&self.path),
            _ => fs::remove_file(&self.path),
        };
        // Another process may have been quicker.
        result.or_else(|error| if self.path.exists() { Err(error) } else { Ok(()) })
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn bytes_in(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => children(path).map(|child| bytes_in(&child)).sum(),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    }
}

/// The most recently used come first.
fn items(root: &Path) -> Vec<Item> {
    let mut items = Vec::new();
    for path in children(root) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(&(kind, _)) = KINDS.iter().find(|(start, _)| name.starts_with(start)) else { continue };
        let paths = if kind == RUNTIME_PREFIX { vec![path] } else { children(&path).collect() };
        for path in paths.into_iter().filter(|path| path.extension().is_none()) {
            let idle = path.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            items.push(Item { kind, bytes: bytes_in(&path), path, idle: idle.unwrap_or_default() });
        }
    }
    items.sort_by_key(|item| item.idle);
    items
}

/// Deletes the items that were used longest ago, until the rest fit the bound.
pub fn trim() {
    let (Ok(root), Ok(limit)) = (folder(), limit()) else { return };
    let (kept, others): (Vec<_>, Vec<_>) =
        items(&root).into_iter().partition(|item| item.kind == RUNTIME_PREFIX && item.idle < GRACE);
    let mut total: u64 = kept.iter().map(|item| item.bytes).sum();
    for item in others {
        total += item.bytes;
        if total > limit {
            _ = item.delete();
        }
    }
}

pub fn has(kind: &str) -> bool {
    folder().is_ok_and(|root| children(&root.join(kind)).next().is_some())
}

/// Deletes the items of one kind, or all.
pub fn clear(kind: Option<&str>) -> Result<()> {
    let delete = |item: &Item| item.delete().with_context(|| format!("cannot delete {}", item.path.display()));
    items(&folder()?).iter().filter(|item| kind.is_none_or(|kind| item.kind == kind)).try_for_each(delete)
}

pub fn describe() -> Result<String> {
    let root = folder()?;
    let items = items(&root);
    let mut text = format!("{}\n", root.display());
    let mut row = |name: &str, items: Vec<&Item>| {
        let bytes: u64 = items.iter().map(|item| item.bytes).sum();
        _ = writeln!(text, "{name:<22} {:>6} {:>9.1} MiB", items.len(), bytes as f64 / MEBIBYTE as f64);
    };
    KINDS.iter().for_each(|(kind, name)| row(name, items.iter().filter(|item| item.kind == *kind).collect()));
    row("total", items.iter().collect());
    Ok(format!("{text}{:<29} {:>9} MiB\n", "limit", limit()? / MEBIBYTE))
}
