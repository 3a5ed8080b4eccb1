//! Sandboxes whose maker may name a workspace, but has no right to what lies around it.

use crate::SandboxSpec;

const LABEL: &str = "belljar.confined";

impl SandboxSpec {
    /// Where the workspace is a subfolder of a Git checkout, shows none of the rest.
    pub fn confined(self) -> Self {
        self.label(LABEL, "true")
    }

    /// Whether it is [`confined`](Self::confined).
    pub fn is_confined(&self) -> bool {
        self.label.iter().any(|label| label.name == LABEL)
    }
}
