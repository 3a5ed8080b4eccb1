//! Lists the paths in a Git index, which a workload may have written.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use belljar_base::host_path::{open_untrusted, read_untrusted};

use crate::config;

/// An entry's times, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const LONGEST_PATH: usize = 1 << 16;
/// Bounds a file, and its paths together: version 4 can make those far longer than the file.
const MOST_BYTES: usize = 256 << 20;

/// Gives `found` each path that the checkout with this Git folder tracks.
pub fn list_tracked(git_folder: &Path, mut found: impl FnMut(&Path)) -> io::Result<()> {
    let common = read_untrusted(&git_folder.join("commondir")).unwrap_or_default();
    let settings = config::read(&git_folder.join(common.trim_end()).join("config"));
    let is_long =
        config::last(&settings, "extensions.objectformat").is_some_and(|it| it == "sha256");
    let mut total = 0;
    let mut part = |name: &str| {
        let file = open_untrusted(&git_folder.join(name))?.take(MOST_BYTES as u64);
        list(file, if is_long { 32 } else { 20 }, |path| {
            total += path.as_os_str().len();
            if total <= MOST_BYTES {
                found(path);
            }
        })
    };
    part("index")?.map(|shared| part(&shared)).transpose()?;
    if total <= MOST_BYTES { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
}

/// Gives `found` each path, and returns the name of the file that holds the rest of a split index.
/// `hash_bytes` is the length of the repository's object names.
pub fn list(
    index: impl Read,
    hash_bytes: usize,
    mut found: impl FnMut(&Path),
) -> io::Result<Option<String>> {
    let mut index = BufReader::with_capacity(64 << 10, index);
    let (signature, version) = (next(&mut index)?, u32::from_be_bytes(next(&mut index)?));
    if &signature != b"DIRC" || !(2..=4).contains(&version) {
        return Err(damaged());
    }
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(next(&mut index)?) {
        skip(&mut index, STAT_BYTES + hash_bytes)?;
        let flags = u16::from_be_bytes(next(&mut index)?);
        let more_flags = if flags & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
        skip(&mut index, more_flags)?;
        // Version 4 stores only how a path differs from the one before.
        let dropped = if version == 4 { offset(&mut index)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped).ok_or_else(damaged)?);
        let room = LONGEST_PATH - path.len();
        let read = index.by_ref().take(room as u64).read_until(0, &mut path)?;
        if read == 0 || path.pop() != Some(0) {
            return Err(damaged());
        }
        if version < 4 {
            let length = STAT_BYTES + hash_bytes + 2 + more_flags + read;
            skip(&mut index, length.next_multiple_of(8) - length)?;
        }
        found(OsStr::from_bytes(&path).as_ref());
    }
    shared_part(index, hash_bytes)
}

/// Git writes this extension first, or just after the table of offsets.
fn shared_part(mut index: impl Read, hash_bytes: usize) -> io::Result<Option<String>> {
    let mut signature = next(&mut index)?;
    if &signature == b"IEOT" {
        let length = u32::from_be_bytes(next(&mut index)?);
        skip(&mut index, length as usize)?;
        signature = next(&mut index)?;
    }
    if &signature != b"link" {
        return Ok(None);
    }
    let mut name = vec![0; hash_bytes];
    skip(&mut index, 4)?;
    index.read_exact(&mut name)?;
    let hex: String = name.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(name.iter().any(|byte| *byte != 0).then(|| format!("sharedindex.{hex}")))
}

/// Seven bits to a byte, where each further byte also adds one.
fn offset(index: &mut impl Read) -> io::Result<usize> {
    let mut value = 0;
    while value <= LONGEST_PATH {
        let [byte] = next(index)?;
        value = (value << 7) | usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Ok(value);
        }
        value += 1;
    }
    Err(damaged())
}

fn next<const N: usize>(index: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    index.read_exact(&mut bytes).map(|()| bytes)
}

/// If the file ends meanwhile, the next read fails.
fn skip(index: &mut impl Read, count: usize) -> io::Result<()> {
    io::copy(&mut index.take(count as u64), &mut io::sink()).map(drop)
}

fn damaged() -> io::Error {
    io::Error::other("it is not a Git index of version 2, 3 or 4")
}
