//! A file's contents on a link: stretches, each an offset and its data, and an end. What lies
//! between them is a hole.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};

use belljar_wire::blocking::Connection;
use belljar_wire::{Error, Result};
use rustix::fs::{SeekFrom, seek};

use super::allowance::Allowance;

/// What even one byte takes on a disk.
const LEAST_BLOCK: usize = 4096;

pub(super) fn send(
    peer: &mut Connection,
    mut file: &File,
    failed: impl Fn(io::Error) -> Error,
) -> Result<()> {
    let found = file.metadata().map_err(&failed)?;
    let (size, may_have_holes) = (found.len(), found.blocks() * 512 < found.len());
    let mut end = 0;
    while end < size {
        let start;
        (start, end) = if may_have_holes { stretch_after(file, end, size) } else { (0, size) };
        file.seek(io::SeekFrom::Start(start)).map_err(&failed)?;
        peer.queue(&start)?;
        peer.queue_all(file.take(end - start), &mut |_| {}, &failed)?;
    }
    peer.queue_end();
    Ok(())
}

/// A hole at the end gives an empty stretch after it.
fn stretch_after(file: &File, offset: u64, size: u64) -> (u64, u64) {
    let start = match seek(file, SeekFrom::Data(offset)) {
        Err(rustix::io::Errno::NXIO) => size,
        found => found.unwrap_or(offset).min(size),
    };
    let end = seek(file, SeekFrom::Hole(start)).ok().filter(|end| *end > start);
    (start, end.unwrap_or(size).min(size))
}

/// Without a file, the contents are dropped.
pub(super) fn receive(
    peer: &mut Connection,
    file: Option<&File>,
    allowance: &mut Allowance,
    failed: impl Fn(io::Error) -> Error,
) -> Result<()> {
    let mut written = 0;
    while let Some(mut offset) = peer.frame()?.item::<u64>()? {
        if let Some(file) = file.filter(|_| offset > written) {
            file.set_len(offset).map_err(&failed)?;
        }
        while let Some(bytes) = peer.frame()?.data()? {
            allowance.take_data(bytes.len().max(LEAST_BLOCK))?;
            file.map_or(Ok(()), |file| file.write_all_at(bytes, offset)).map_err(&failed)?;
            offset = offset.saturating_add(bytes.len() as u64);
        }
        written = offset;
    }
    Ok(())
}
