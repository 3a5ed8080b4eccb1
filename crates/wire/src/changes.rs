//! Held changes and checkpoints.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangesCall {
    /// `()`, once no program runs. They go on when the caller hangs up.
    Pause,
}
