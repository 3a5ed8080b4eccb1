//! Passes Ctrl-C, Ctrl-Z, SIGTERM and changes of the window's size on to a command.

use std::io;
use std::time::Duration;

use belljar::ChildControl;
use belljar_jail::process::suspend;
use rustix::process::Signal as Number;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::terminal;

/// Beyond the command's own grace period.
const PATIENCE: Duration = Duration::from_secs(3);
const ENDING: [SignalKind; 2] = [SignalKind::interrupt(), SignalKind::terminate()];

/// Catches signals from now on, and returns what starts passing them on. That happens on a thread of
/// its own, because the main one blocks while nobody reads stdout.
pub fn catch(
    child: ChildControl,
    has_terminal: bool,
    grace: Option<Duration>,
) -> io::Result<impl FnOnce()> {
    let ending = [signal(ENDING[0])?, signal(ENDING[1])?];
    let stops = signal(SignalKind::from_raw(Number::TSTP.as_raw()))?;
    let patience = grace.unwrap_or_default() + PATIENCE;
    let watch = move || -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            if has_terminal {
                tokio::spawn(follow_window(child.clone()));
            }
            tokio::spawn(pass_stops_on(child.clone(), stops, has_terminal));
            let status = cancel_on_signal(&child, ending, patience).await;
            terminal::restore();
            std::process::exit(status)
        })
    };
    Ok(|| drop(std::thread::spawn(watch)))
}

/// Returns only if the command has not ended in time, or at a second signal.
async fn cancel_on_signal(child: &ChildControl, ending: [Signal; 2], patience: Duration) -> i32 {
    let [mut interrupts, mut terminations] = ending;
    let mut next = async || {
        tokio::select! {
            _ = interrupts.recv() => ENDING[0].as_raw_value(),
            _ = terminations.recv() => ENDING[1].as_raw_value(),
        }
    };
    let number = next().await;
    let give_time = async {
        let _ = child.cancel(number).await;
        std::future::pending::<()>().await
    };
    tokio::select! {
        _ = tokio::time::timeout(patience, give_time) => {}
        _ = next() => {}
    }
    128 + number
}

/// The command has stopped itself or met Ctrl-Z in its own terminal, so this job stops with it.
pub async fn suspend_with(child: ChildControl) {
    if terminal::is_raw() {
        terminal::while_restored(|| drop(suspend(true)));
        let (rows, columns) = terminal::size();
        let _ = child.resize(rows, columns).await;
    }
    let _ = child.resume().await;
}

/// For a Ctrl-Z that reaches this process, as it does when the command has pipes.
async fn pass_stops_on(child: ChildControl, mut stops: Signal, has_terminal: bool) {
    while stops.recv().await.is_some() {
        // A job on a terminal would report its stop, and so suspend this a second time.
        if !has_terminal {
            let _ = tokio::time::timeout(PATIENCE, child.signal(Number::STOP.as_raw())).await;
        }
        terminal::while_restored(|| drop(suspend(false)));
        let _ = child.resume().await;
    }
}

pub async fn follow_window(child: ChildControl) -> io::Result<()> {
    let mut changes = signal(SignalKind::window_change())?;
    let mut continuations = signal(SignalKind::from_raw(Number::CONT.as_raw()))?;
    loop {
        // First too, for a change that came before the handler.
        let (rows, columns) = terminal::size();
        let _ = child.resize(rows, columns).await;
        tokio::select! {
            _ = changes.recv() => {}
            // After `bg`, it is only `fg` that gives the terminal back.
            _ = continuations.recv() => terminal::renew(),
        }
    }
}
