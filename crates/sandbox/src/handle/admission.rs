//! Whether a sandbox may start. Its keeper has no guard to ask, so it goes by a marker.

use belljar_storage::events::StartCause;
use belljar_storage::remove_tree;
use belljar_wire::{Error, ErrorCode, Result};

use super::Sandbox;
use crate::Admission;

const MARKER: &str = "kept-stopped";

impl Sandbox {
    /// While this is on, neither work nor a connection starts it. `start` turns it off.
    pub fn keep_stopped(&self, is_on: bool) -> Result<()> {
        let Some(marker) = self.folder().map(|it| it.path().join(MARKER)) else { return Ok(()) };
        match (is_on, marker.exists()) {
            (true, false) => {
                std::fs::write(&marker, "").map_err(|cause| Error::io("write", &marker, cause))
            }
            (false, true) => remove_tree(&marker),
            _ => Ok(()),
        }
    }

    /// For a start that is about to happen or, with `Port`, for whatever lets one happen later.
    pub(crate) fn admit_start(&self, cause: StartCause) -> Result<Option<Admission>> {
        let Some(folder) = self.folder() else { return Ok(None) };
        if cause == StartCause::Requested {
            self.keep_stopped(false)?;
        } else if cause != StartCause::Maintenance && folder.path().join(MARKER).exists() {
            let name = self.name();
            let message = format!("{name} is kept stopped, since its server's policy refuses it");
            let hint = format!("to start it all the same, run `belljar start {name}`");
            return Err(Error::new(ErrorCode::PermissionDenied, message).with_hint(hint));
        }
        self.host().guard.as_ref().map(|guard| guard.admit_start(self.name(), cause)).transpose()
    }
}
