//! Keeps the objects that whole-program links made, by a hash of all that went into them.
//!
//! The cache is bounded, safe to share between parallel builds, and harmless to delete or corrupt. Failing to use it is
//! never an error.

use super::seal::{seal, unseal};
use crate::{output, runtime};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MOST_BYTES: u64 = 256 << 20;

pub struct Entry {
    key: String,
    path: PathBuf,
}

impl Entry {
    /// The entry for what this build of farro makes from `inputs`.
    pub fn new<'a>(inputs: impl Iterator<Item = &'a [u8]>) -> Option<Entry> {
        let compiler = std::env::current_exe().ok()?.metadata().ok()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{} {} {}", compiler.len(), compiler.mtime(), compiler.mtime_nsec()).as_bytes());
        inputs.for_each(|input| _ = hasher.update(&input.len().to_le_bytes()).update(input));
        let key = hasher.finalize().to_hex().to_string();
        Some(Entry { path: runtime::cache_folder().ok()?.join("links").join(&key), key })
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let object = unseal(&self.key, &fs::read(&self.path).ok()?)?.to_vec();
        _ = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(object)
    }

    pub fn write(&self, object: &[u8]) {
        let folder = self.path.parent().expect("an entry lies in a folder");
        if fs::create_dir_all(folder).is_ok() && output::write(&self.path, &seal(&self.key, object)).is_ok() {
            _ = trim(folder);
        }
    }
}

/// Deletes the entries that were used longest ago.
fn trim(folder: &Path) -> std::io::Result<()> {
    let describe = |entry: fs::DirEntry| Some((entry.metadata().ok()?, entry.path()));
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut total = 0;
    for (metadata, path) in entries {
        total += metadata.len();
        if total > MOST_BYTES {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}
