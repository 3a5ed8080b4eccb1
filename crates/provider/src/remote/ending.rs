//! Why a container ended under its guest, as its engine tells it.

use std::time::Duration;

use belljar_base::text::printable;
use belljar_storage::json;
use belljar_wire::{Error, Result};

use super::engine::{Life, Need};
use super::{Remote, unavailable};

/// In a sandbox's data, until its next start.
pub(super) const CAUSE_FILE: &str = "remote.cause";
/// An engine tells of a container's end some time after the link has dropped.
const LONGEST_DELAY: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(250);
const LONGEST_CAUSE: usize = 1000;

impl Remote {
    /// What the calls that were open on a dropped link are told.
    pub(super) async fn explain_drop(&self) -> Error {
        let ended = async {
            // The engine may be behind the times, so only a new link shows that it still runs.
            while self.note_cause().await == Ok(Life::Running)
                && !matches!(self.engine.connect(Need::IfUp).await, Ok(Some(_)))
            {
                tokio::time::sleep(PAUSE).await;
            }
        };
        if self.engine.is_container() {
            let _ = tokio::time::timeout(LONGEST_DELAY, ended).await;
        }
        match cause_of_stop(&self.folder) {
            Some(cause) => unavailable(format!("the sandbox has stopped: {cause}")),
            None => unavailable("the connection to the sandbox was lost"),
        }
    }

    /// The first cause is kept, because the engine soon forgets it. The caller holds the lock that
    /// says that the sandbox runs, so that this is never a stop of Belljar's own.
    pub(super) async fn note_cause(&self) -> Result<Life> {
        let (life, path) = (self.engine.life().await?, self.folder.data().join(CAUSE_FILE));
        if let Life::Ended(Some(cause)) = &life
            && !path.exists()
        {
            let cause = printable(&format!("{cause:.LONGEST_CAUSE$}"));
            let saved = json::stage(&path, cause.as_bytes()).and_then(|file| file.commit());
            saved.map_err(|cause| Error::io("write", &path, cause))?;
        }
        Ok(life)
    }
}

/// Why a sandbox stopped, if that was its engine's doing.
pub fn cause_of_stop(folder: &belljar_storage::Folder) -> Option<String> {
    std::fs::read_to_string(folder.data().join(CAUSE_FILE)).ok()
}
