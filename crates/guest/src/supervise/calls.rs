//! The calls about processes.

use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use belljar_wire::{
    CommandSpec, Connection, Error, ErrorCode, Kind, LogEvent, LogQuery, ProcessInfo, Reader,
    Result, Stream,
};

use super::supervisor::Supervisor;
use crate::guest::Guest;
use crate::process::Process;
use crate::process::entry::Cancellation;

/// A process can read its last input and exit before its caller has said that it was the last.
const END_OF_INPUT_GRACE: Duration = Duration::from_secs(2);

pub async fn run(guest: &Rc<Guest>, command: CommandSpec, caller: &mut Connection) -> Result<()> {
    let supervisor = Supervisor::start(guest, command, true).await?;
    let process = supervisor.process.clone();
    // If the caller has gone, the hang-up below ends the program.
    let _ = caller.send(&process.id()).await;
    let Connection { reader, writer } = caller;
    let input = async {
        tokio::select! {
            _ = copy_to_stdin(&process, reader, true) => writer.closed().await,
            () = writer.closed() => {}
            _ = process.ended() => return pending().await,
        }
        process.cancel(Cancellation::TERMINATE);
        pending().await
    };
    let outcome = tokio::select! {
        outcome = pin!(supervisor.finish(Some(writer))) => outcome,
        never = input => never,
    };
    writer.send(&outcome).await
}

pub async fn spawn(guest: &Rc<Guest>, mut command: CommandSpec) -> Result<ProcessInfo> {
    command.logged = true;
    let must_start = command.must_start;
    let lasting = command.autostart.then(|| command.clone());
    let supervisor = Supervisor::start(guest, command, false).await?;
    let process = supervisor.process.clone();
    let autostarts = guest.processes.autostarts();
    let noted = lasting.map_or(Ok(()), |it| autostarts.add(&process.id(), process.sequence, it));
    if noted.is_err() {
        process.cancel(Cancellation::TERMINATE);
    }
    if supervisor.is_over() {
        let outcome = supervisor.finish(None).await;
        if must_start {
            let said = process.log(Stream::Stderr).and_then(|log| log.read(0).ok());
            let said = String::from_utf8_lossy(&said.map(|piece| piece.bytes).unwrap_or_default())
                .into_owned();
            guest.processes.remove(&process);
            let error = Error::invalid(said.trim_start_matches("belljar: ").trim_end());
            return Err(error.with_command("launch", outcome.exit_code, ""));
        }
    } else {
        tokio::task::spawn_local(supervisor.finish(None));
    }
    noted.map_err(|cause| Error::os("note the process for the next start", cause))?;
    Ok(process.snapshot())
}

/// Starts again what was marked to, and was running when the sandbox stopped.
pub async fn autostart(guest: &Rc<Guest>) {
    let autostarts = guest.processes.autostarts();
    for (last_id, command) in autostarts.all() {
        // One that cannot be started now stays for the next time.
        if spawn(guest, command).await.is_ok() {
            autostarts.remove(&last_id);
        }
    }
}

pub async fn list(guest: &Guest, caller: &Connection) -> Result<()> {
    caller.send(&()).await?;
    for process in guest.processes.all() {
        if process.is_foreground && process.has_ended() {
            continue;
        }
        caller.send(&process.snapshot()).await?;
    }
    caller.writer.end().await
}

pub fn status(guest: &Guest, id: Option<String>) -> Result<ProcessInfo> {
    let newest = || {
        let logged = guest.processes.all().into_iter().filter(|process| process.has_logs());
        let found = logged.max_by_key(|process| (!process.is_foreground, process.sequence));
        found.ok_or_else(|| Error::new(ErrorCode::NotFound, "no process has a log yet"))
    };
    Ok(id.map_or_else(newest, |id| guest.processes.find(&id))?.snapshot())
}

pub async fn wait(guest: &Guest, id: &str, caller: &Connection) -> Result<()> {
    let process = guest.processes.find(id)?;
    caller.send(&()).await?;
    tokio::select! {
        outcome = process.ended() => caller.send(&outcome).await,
        () = caller.writer.closed() => Ok(()),
    }
}

pub async fn cancel(
    guest: &Guest,
    id: &str,
    signal: i32,
    grace: Option<Duration>,
    caller: &Connection,
) -> Result<()> {
    let process = guest.processes.find(id)?;
    let is_leftover = |other: &Rc<Process>| other.info.borrow().left_by.as_deref() == Some(id);
    process.cancel(Cancellation { signal, grace });
    let accepted = caller.send(&()).await;
    let outcome = process.ended().await;
    for leftover in guest.processes.all().into_iter().filter(is_leftover) {
        leftover.cancel(Cancellation { signal, grace });
        leftover.ended().await;
    }
    accepted?;
    caller.send(&outcome).await
}

pub async fn feed(guest: &Guest, id: &str, close: bool, caller: &mut Connection) -> Result<()> {
    let process = guest.processes.find(id)?;
    if process.has_ended() {
        return Err(process.refusal("has ended"));
    }
    caller.send(&()).await?;
    let Connection { reader, writer } = caller;
    let is_too_late = async {
        process.ended().await;
        tokio::time::sleep(END_OF_INPUT_GRACE).await;
    };
    tokio::select! {
        biased;
        copied = copy_to_stdin(&process, reader, close) => copied?,
        () = is_too_late => return Err(process.refusal("ended before it had read its input")),
        () = writer.closed() => return Ok(()),
    }
    writer.send(&()).await
}

/// Copies data frames up to their end. Several callers take turns frame by frame.
pub(super) async fn copy_to_stdin(
    process: &Process,
    caller: &mut Reader,
    close: bool,
) -> Result<()> {
    let closed = || process.refusal("has no open stdin").with_hint("spawn it with --stdin");
    while let Some(bytes) = caller.frame().await?.data()? {
        let mut stdin = process.stdin.lock().await;
        let written = stdin.as_mut().ok_or_else(closed)?.write(bytes).await;
        written.map_err(|_| process.refusal("has closed its stdin"))?;
    }
    if close && let Some(stdin) = process.stdin.lock().await.take() {
        stdin.close().await;
    }
    Ok(())
}

pub async fn send_log(guest: &Guest, query: &LogQuery, caller: &Connection) -> Result<()> {
    let process = guest.processes.find(&query.id)?;
    let log = || process.log(query.stream).ok_or_else(|| process.refusal("has no log"));
    let unreadable = |cause| Error::os("read the log", cause);
    let tail = query.tail_lines.map(|lines| log()?.start_of_last(lines).map_err(unreadable));
    let mut offset = query.offset.max(tail.transpose()?.unwrap_or(0));
    // Without a last offset, a fast writer could keep a reader that does not follow for ever.
    let (outcome_at_start, total_at_start) = (process.outcome(), log()?.total());
    caller.send(&()).await?;

    let mut is_placed = false;
    loop {
        let piece = log()?.read(offset).map_err(unreadable)?;
        let has_ended = process.has_ended();
        let more = process.next_output();
        if !is_placed || piece.offset != offset {
            caller
                .send(&LogEvent::At { offset: piece.offset, dropped: piece.offset - offset })
                .await?;
            is_placed = true;
        }
        caller.writer.data(Kind::Data, &piece.bytes).await?;
        offset = piece.offset + piece.bytes.len() as u64;
        if !query.follow && (offset >= total_at_start || piece.bytes.is_empty()) {
            return caller.send(&LogEvent::End(outcome_at_start)).await;
        }
        if piece.bytes.is_empty() && has_ended {
            return caller.send(&LogEvent::End(process.outcome())).await;
        }
        if piece.bytes.is_empty() {
            tokio::select! {
                () = more => {}
                () = caller.writer.closed() => return Ok(()),
            }
        }
    }
}
