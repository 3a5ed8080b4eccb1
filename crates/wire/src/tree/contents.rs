//! A file's contents on a connection: stretches, each an offset and its data, and an end. What lies
//! between them is a hole.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::fs::{SeekFrom, seek};

use crate::blocking::Connection;
use crate::{Error, Result};

/// Queues a file that has just been opened. `progress` hears its bytes, those of holes too. The end
/// makes it appear, so that is left to the caller, who may have something to check first.
pub fn queue_stretches(
    peer: &mut Connection,
    file: &File,
    progress: &mut dyn FnMut(u64),
    failed: impl Fn(io::Error) -> Error,
) -> Result<()> {
    let found = file.metadata().map_err(&failed)?;
    let may_have_holes = found.blocks() * 512 < found.len();
    // The files of /proc claim to be empty.
    let (size, mut done) = (if found.len() == 0 { u64::MAX } else { found.len() }, 0);
    while done < size {
        let (start, end) = match may_have_holes {
            true => seek_stretch(file, done, size).map_err(&failed)?,
            false => (0, size),
        };
        if start > done {
            progress(start - done);
        }
        peer.queue(&start)?;
        peer.queue_all(file.take(end - start), progress, &failed)?;
        done = end;
    }
    Ok(())
}

/// Goes from `offset` to the next data, and says where that starts and ends. A hole at the end
/// gives an empty stretch after it.
pub fn seek_stretch(file: &File, offset: u64, size: u64) -> io::Result<(u64, u64)> {
    let start = match seek(file, SeekFrom::Data(offset)) {
        Ok(start) => start.min(size),
        Err(rustix::io::Errno::NXIO) => size,
        Err(_) => return Ok((offset, size)),
    };
    let end = seek(file, SeekFrom::Hole(start)).ok().filter(|end| *end > start);
    seek(file, SeekFrom::Start(start))?;
    Ok((start, end.unwrap_or(size).min(size)))
}

/// Without a file, the contents are dropped. `admit` hears each count of bytes and whether they are
/// a hole, and can refuse data before it is written.
pub fn receive(
    peer: &mut Connection,
    file: Option<&File>,
    mut admit: impl FnMut(u64, bool) -> Result<()>,
    failed: impl Fn(io::Error) -> Error,
) -> Result<()> {
    let mut written = 0;
    while let Some(mut offset) = peer.frame()?.item::<u64>()? {
        if let Some(file) = file.filter(|_| offset > written) {
            file.set_len(offset).map_err(&failed)?;
            admit(offset - written, true)?;
        }
        while let Some(bytes) = peer.frame()?.data()? {
            admit(bytes.len() as u64, false)?;
            file.map_or(Ok(()), |file| file.write_all_at(bytes, offset)).map_err(&failed)?;
            offset = offset.saturating_add(bytes.len() as u64);
        }
        written = offset;
    }
    Ok(())
}
