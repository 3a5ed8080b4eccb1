//! Passes Ctrl-C, SIGTERM and changes of the window's size on to a command.

use std::io;
use std::time::Duration;

use belljar::ChildControl;
use tokio::signal::unix::{SignalKind, signal};

use super::terminal;

/// Beyond the command's own grace period.
const PATIENCE: Duration = Duration::from_secs(3);

/// It works on a thread of its own, because the main one blocks while nobody reads stdout.
pub fn forward(child: ChildControl, has_terminal: bool, grace: Option<Duration>) {
    std::thread::spawn(move || -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            if has_terminal {
                tokio::spawn(follow_window(child.clone()));
            }
            let status = cancel_on_signal(&child, grace.unwrap_or_default() + PATIENCE).await?;
            terminal::restore();
            std::process::exit(status)
        })
    });
}

/// Returns only if the command has not ended in time, or at a second signal.
async fn cancel_on_signal(child: &ChildControl, patience: Duration) -> io::Result<i32> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
    let (mut interrupts, mut terminations) = (signal(kinds[0])?, signal(kinds[1])?);
    let mut next = async || {
        tokio::select! {
            _ = interrupts.recv() => kinds[0].as_raw_value(),
            _ = terminations.recv() => kinds[1].as_raw_value(),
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
    Ok(128 + number)
}

async fn follow_window(child: ChildControl) -> io::Result<()> {
    let mut changes = signal(SignalKind::window_change())?;
    loop {
        // First too, for a change that came before the handler.
        let (rows, columns) = terminal::size();
        let _ = child.resize(rows, columns).await;
        changes.recv().await;
    }
}
