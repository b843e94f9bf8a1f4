//! The bytes of a module file: a header, a checksum, then the contents in postcard's encoding.

use super::contents::Contents;
use crate::typed::Program;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// A hash of a module file's contents.
pub(super) type Fingerprint = [u8; 16];

const MAGIC: &[u8] = b"farro module ";
/// Raise the number whenever a serialized type changes.
const VERSION: &[u8] = b"5\n";

fn fingerprint(payload: &[u8]) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    blake3::Hasher::new().update(payload).finalize_xof().fill(&mut fingerprint);
    fingerprint
}

pub(super) fn encode(contents: &Contents) -> (Vec<u8>, Fingerprint) {
    let payload = postcard::to_stdvec(contents).expect("plain data always encodes");
    let fingerprint = fingerprint(&payload);
    ([MAGIC, VERSION, &fingerprint, &payload].concat(), fingerprint)
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Contents, Fingerprint), String> {
    let bytes = bytes.strip_prefix(MAGIC).ok_or("another compiler wrote it")?;
    let bytes = bytes.strip_prefix(VERSION).ok_or("another version of farro wrote it")?;
    let (stored, payload) = bytes
        .split_first_chunk()
        .filter(|(stored, payload)| **stored == fingerprint(payload))
        .ok_or("it is damaged")?;
    let mut contents: Contents = postcard::from_bytes(payload).map_err(|_| "another version of farro wrote it")?;
    if contents.is_closed() { Ok((contents, *stored)) } else { Err("it is damaged".into()) }
}

/// Writes the program's module files into `dir`, each atomically. An unchanged file keeps its time stamp, so that
/// build tools need not recompile its users.
pub fn write_module_files(program: &Program, dir: &Path) -> io::Result<()> {
    for file in &program.module_files {
        let path = dir.join(&file.name);
        if std::fs::read(&path).is_ok_and(|old| old == file.bytes) {
            continue;
        }
        let mut temporary =
            tempfile::Builder::new().permissions(std::fs::Permissions::from_mode(0o666)).tempfile_in(dir)?;
        temporary.write_all(&file.bytes)?;
        temporary.persist(path)?;
    }
    Ok(())
}
