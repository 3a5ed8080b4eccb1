//! Lends this terminal to a background process, which goes on when the user leaves.

use belljar::{Child, ChildStdin, Command, Error, Event, Outcome, Result, Sandbox, Stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use super::screen::Screen;
use super::{questions, read_stdin, signals};
use crate::{report, terminal};

/// Ctrl-\ as terminals send it: plainly, in kitty's protocol, and with xterm's `modifyOtherKeys`.
const DETACH_KEYS: [&[u8]; 3] = [b"\x1c", b"\x1b[92;5u", b"\x1b[27;5;92~"];

/// Starts a command on a terminal. There is no outcome if the user has left it running.
pub async fn start(sandbox: &Sandbox, command: Command) -> Result<Option<Outcome>> {
    let ((rows, columns), processes) = (terminal::size(), sandbox.processes()?);
    let command = command.terminal(rows, columns).open_stdin().job_control();
    let id = processes.spawn(command).await?.id;
    let child = processes.attach(Some(&id), rows, columns).await?;
    attend(sandbox, child, Screen::default()).await
}

/// As [`start`], for a process that has been running.
pub async fn resume(sandbox: &Sandbox, id: Option<&str>) -> Result<Option<Outcome>> {
    let (rows, columns) = terminal::size();
    let child = sandbox.processes()?.attach(id, rows, columns).await?;
    let screen = Screen::redrawn_from(child.replayed_bytes(), rows, columns);
    attend(sandbox, child, screen).await
}

async fn attend(
    sandbox: &Sandbox,
    mut child: Child,
    mut screen: Screen,
) -> Result<Option<Outcome>> {
    let catch = |kind| signal(kind).map_err(|cause| Error::os("watch for signals", cause));
    let mut interrupts = catch(SignalKind::interrupt())?;
    let mut terminations = catch(SignalKind::terminate())?;
    let (_questions, mut window) = (questions::announce(sandbox).await, JoinSet::new());
    window.spawn(signals::follow_window(child.control()));
    let (id, stdin) = (child.id().to_owned(), child.take_stdin());
    terminal::make_raw();
    let shown = tokio::select! {
        biased;
        () = type_into(stdin) => Ok(None),
        _ = interrupts.recv() => Ok(None),
        _ = terminations.recv() => Ok(None),
        shown = show(&mut child, &mut screen) => shown,
    };
    if !shown.as_ref().is_ok_and(|outcome| outcome.as_ref().is_some_and(Outcome::success)) {
        let _ = report::offer(Stream::Stdout, &screen.farewell());
    }
    terminal::restore();
    if shown == Ok(None) {
        let name = sandbox.name();
        report::note(format!("{id} goes on; `belljar attach {name} {id}` reconnects"));
    }
    shown
}

async fn show(child: &mut Child, screen: &mut Screen) -> Result<Option<Outcome>> {
    loop {
        match child.next().await? {
            Event::Stdout(bytes) if !report::offer(Stream::Stdout, &screen.pass(bytes))? => {
                return Ok(None);
            }
            Event::Suspended => signals::suspend_with(child.control()).await,
            Event::Ended(outcome) => return Ok(Some(outcome)),
            _ => {}
        }
    }
}

/// Completes at the detach key, or when the window has gone. The process's input stays open.
async fn type_into(mut stdin: Option<ChildStdin>) {
    let (sender, mut typed) = tokio::sync::mpsc::channel(16);
    // Stdin is shared with the caller's shell, so it cannot be made non-blocking.
    std::thread::spawn(move || {
        while let Some(mut keys) = read_stdin() {
            let is_key =
                |start: &usize| DETACH_KEYS.iter().any(|it| keys[*start..].starts_with(it));
            let detach = (0..keys.len()).find(is_key);
            keys.truncate(detach.unwrap_or(keys.len()));
            if sender.blocking_send(keys).is_err() || detach.is_some() {
                break;
            }
        }
    });
    while let Some(keys) = typed.recv().await {
        if let Some(stdin) = &mut stdin {
            // If it has ended, its outcome is on the way.
            let _ = stdin.write(&keys).await;
        }
    }
}
