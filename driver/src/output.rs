//! Writes results so that a failure loses nothing: a file is replaced whole or not at all, and never an input.

use crate::interrupt::Temporary;
use anyhow::{Context, Result, ensure};
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Fails if `path` is a folder, or is one of `inputs` under any name.
pub fn check<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let Ok(output) = path.metadata() else { return Ok(()) };
    ensure!(!output.is_dir(), "cannot write {}: it is a folder", path.display());
    for input in inputs {
        let same = input.metadata().is_ok_and(|input| (input.dev(), input.ino()) == (output.dev(), output.ino()));
        ensure!(
            !(same && output.is_file()),
            "the output {} would overwrite the input {}",
            path.display(),
            input.display()
        );
    }
    Ok(())
}

/// Has `produce` make a file beside `path`, and moves it into place if that succeeds.
pub fn replace(path: &Path, produce: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    // A device or a pipe, such as /dev/null or /dev/stdout, is to be written to and not replaced.
    if path.starts_with("/dev") && path.is_symlink() || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return produce(path);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new()
        .prefix(".farro-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .map_err(|error| std::io::Error::from(error.kind()))
        .with_context(|| cannot_write(path))?
        .into_temp_path();
    let _temporary = Temporary::new(&draft);
    produce(&draft)?;
    draft.persist(path).map_err(|failure| failure.error).with_context(|| cannot_write(path))
}

/// The path `-` stands for standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == "-" {
        return print(bytes);
    }
    replace(path, |draft| fs::write(draft, bytes).with_context(|| cannot_write(path)))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
