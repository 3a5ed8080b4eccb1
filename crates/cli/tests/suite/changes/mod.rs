//! Overlays, diff, apply, discard, checkpoints and forks.

mod checkpoints;

use crate::support::World;

impl World {
    #[track_caller]
    fn checkpoint(&self, verb: &str, sandbox: &str, checkpoint: &str) {
        self.belljar(&["checkpoint", verb, sandbox, checkpoint]).ok();
    }

    /// Shell text that must succeed, in any sandbox.
    #[track_caller]
    fn sh_in(&self, sandbox: &str, script: &str) -> String {
        self.belljar(&["exec", sandbox, "--", "sh", "-ec", script]).ok()
    }

    fn count_in_state(&self, folder: &str) -> usize {
        std::fs::read_dir(self.state.join(folder)).map_or(0, Iterator::count)
    }
}
