//! One line about a slow step. The keeper, which has no terminal, leaves its line in a file.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use belljar_base::progress::Line;

/// In a sandbox's data, while its start waits for something.
pub(super) const WAIT_FILE: &str = "remote.waiting";
const GLANCE: Duration = Duration::from_millis(500);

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
