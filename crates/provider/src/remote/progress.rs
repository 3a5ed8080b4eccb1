//! One line about a slow step. The keeper, which has no terminal, leaves its line in a file.

use std::convert::Infallible;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use belljar_base::text::printable;

/// In a sandbox's data, while its start waits for something.
pub(super) const WAIT_FILE: &str = "remote.waiting";
const GLANCE: Duration = Duration::from_millis(500);

static SHOW: OnceLock<fn(Option<&str>)> = OnceLock::new();

/// Takes the line away when it is dropped.
pub(super) struct Line;

/// Names what shows a line about a slow step, and takes it away again when it is given nothing.
pub fn report_progress_with(show: fn(Option<&str>)) {
    let _ = SHOW.set(show);
}

impl Line {
    pub fn show(&self, text: &str) {
        SHOW.get().inspect(|show| show(Some(&printable(text))));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        SHOW.get().inspect(|show| show(None));
    }
}

/// Shows what the keeper's start waits for, until it is dropped.
pub async fn show_waits(data: &Path) -> Infallible {
    let line = Line;
    loop {
        tokio::time::sleep(GLANCE).await;
        if let Ok(what) = std::fs::read_to_string(data.join(WAIT_FILE)) {
            line.show(&what);
        }
    }
}
