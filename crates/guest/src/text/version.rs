//! Tells whether a file has changed since it was read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use belljar_wire::text::Version;
use belljar_wire::{Error, Result};

use crate::files;

/// Beyond this, the size and the time of the last change stand for the rest.
const MOST_HASHED: u64 = 64 << 20;

/// Of a file that was just given these bytes. Reading it could find somebody's later save.
pub fn of_written(path: &Path, bytes: &[u8]) -> Result<Version> {
    if bytes.len() as u64 > MOST_HASHED {
        return of(path);
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    Ok(Version { path: path.into(), fingerprint: hasher.finish() })
}

pub fn of(path: &Path) -> Result<Version> {
    let (file, metadata) = files::open(path)?;
    let mut hasher = DefaultHasher::new();
    if metadata.len() > MOST_HASHED {
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    }
    let mut reader = BufReader::new(file.take(MOST_HASHED));
    loop {
        let piece = reader.fill_buf().map_err(|cause| Error::io("read", path, cause))?;
        if piece.is_empty() {
            return Ok(Version { path: path.into(), fingerprint: hasher.finish() });
        }
        hasher.write(piece);
        let length = piece.len();
        reader.consume(length);
    }
}
