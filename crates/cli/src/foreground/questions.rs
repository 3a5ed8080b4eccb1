//! Tells whoever waits for a command that one of its connections waits for them.

use belljar::Sandbox;
use belljar::events::{EventOptions, What};
use belljar::text::printable;
use tokio::task::JoinSet;

use crate::{report, terminal};

/// Until the result is dropped.
pub async fn announce(sandbox: &Sandbox) -> Option<JoinSet<()>> {
    if !sandbox.asks() {
        return None;
    }
    let mut events = sandbox.events(EventOptions::new().denied(true).from_now()).await.ok()?;
    let (name, mut task) = (sandbox.name().to_owned(), JoinSet::new());
    task.spawn(async move {
        while let Ok(Some(event)) = events.next().await {
            if let What::Asked { host, .. } = event.what {
                let (host, end) =
                    (printable(&host), if terminal::is_raw() { "\r\n" } else { "\n" });
                let line = format!("belljar: waiting for `belljar allow {name} {host}`{end}");
                let _ = report::write_stderr(line.as_bytes());
            }
        }
    });
    Some(task)
}
