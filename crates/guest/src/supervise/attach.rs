//! Joins a caller to the terminal of a process that goes on without it.

use std::future::pending;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use belljar_wire::{
    Attached, Connection, Error, ErrorCode, Kind, Result, Stream, TerminalSize, Turn, Writer,
};
use rustix::process::Signal;

use super::calls::copy_to_stdin;
use crate::guest::Guest;
use crate::log::Log;
use crate::process::Process;

/// A program sets its terminal's modes when it starts, and what is on the screen came last.
const REPLAYED_START: u64 = 16 << 10;
const REPLAYED_END: u64 = 256 << 10;
/// Ends an escape sequence that was cut.
const CANCEL: u8 = 0x18;
/// Long enough for a program to see a size before it changes again.
const GLANCE: Duration = Duration::from_millis(100);

pub async fn attach(
    guest: &Guest,
    id: Option<String>,
    size: TerminalSize,
    caller: &mut Connection,
) -> Result<()> {
    let process = id.map_or_else(|| newest(guest), |id| guest.processes.find(&id))?;
    let (replay, offset) = with_log(&process, |log| Ok((replay(log)?, log.total())))?;
    if !process.has_ended() {
        process.resize(size).map_err(|error| error.with_hint("spawn it with --tty"))?;
    }
    if process.is_suspended.get() {
        let _ = process.signal(Signal::CONT.as_raw());
    }
    caller.send(&Attached { id: process.id(), replayed_bytes: replay.len() as u64 }).await?;
    let Connection { reader, writer } = caller;
    writer.data(Kind::Data, &replay).await?;
    if offset > REPLAYED_START + REPLAYED_END {
        // The replay is not the whole screen, and many programs draw anew only for another size.
        let _ = process.resize(TerminalSize { columns: size.columns.saturating_sub(1), ..size });
        tokio::time::sleep(GLANCE).await;
        let _ = process.resize(size);
    }
    let input = async {
        let _ = copy_to_stdin(&process, reader, false).await;
        pending().await
    };
    tokio::select! {
        biased;
        followed = follow(&process, offset, writer) => followed,
        never = input => never,
        () = writer.closed() => Ok(()),
    }
}

fn newest(guest: &Guest) -> Result<Rc<Process>> {
    let found = guest.processes.all().into_iter().rfind(|it| it.terminal.borrow().is_some());
    found.ok_or_else(|| {
        Error::new(ErrorCode::NotFound, "no running process has a terminal")
            .with_hint("start one with `belljar spawn --tty`")
    })
}

fn with_log<T>(process: &Process, read: impl FnOnce(&Log) -> std::io::Result<T>) -> Result<T> {
    let log = process.log(Stream::Stdout).ok_or_else(|| process.refusal("has no log"))?;
    read(&log).map_err(|cause| Error::os("read the log", cause))
}

fn replay(log: &Log) -> std::io::Result<Vec<u8>> {
    let read = |Range { mut start, end }: Range<u64>| {
        let mut bytes = Vec::new();
        while start < end {
            let piece = log.read(start)?;
            start = (piece.offset + piece.bytes.len() as u64).max(start + 1);
            bytes.extend(piece.bytes.iter().take(end.saturating_sub(piece.offset) as usize));
        }
        std::io::Result::Ok(bytes)
    };
    match log.total().saturating_sub(REPLAYED_END) {
        ..=REPLAYED_START => read(0..log.total()),
        start => Ok([read(0..REPLAYED_START)?, vec![CANCEL], read(start..log.total())?].concat()),
    }
}

async fn follow(process: &Process, mut offset: u64, caller: &Writer) -> Result<()> {
    loop {
        let (piece, more) = (with_log(process, |log| log.read(offset))?, process.next_output());
        if !piece.bytes.is_empty() {
            caller.data(Kind::Data, &piece.bytes).await?;
            offset = piece.offset + piece.bytes.len() as u64;
            continue;
        }
        if process.has_ended() {
            return caller.send(&Turn::Ended(process.outcome())).await;
        }
        if process.is_suspended.get() {
            caller.send(&Turn::Suspended).await?;
        }
        more.await;
    }
}
