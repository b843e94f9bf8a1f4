//! Puts a checksum in front of stored bytes, so that damaged or foreign ones are recognised.

use blake3::{Hash, OUT_LEN};

fn checksum(format: &str, contents: &[u8]) -> Hash {
    blake3::Hasher::new_derive_key(format).update(contents).finalize()
}

pub fn seal(format: &str, contents: &[u8]) -> Vec<u8> {
    [checksum(format, contents).as_bytes(), contents].concat()
}

/// The contents, if they were sealed with this `format` and have not changed.
pub fn unseal<'a>(format: &str, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (expected, contents) = sealed.split_first_chunk::<OUT_LEN>()?;
    (checksum(format, contents) == *expected).then_some(contents)
}
