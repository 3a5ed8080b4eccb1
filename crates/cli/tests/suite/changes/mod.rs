//! Overlays, diff, apply, discard, checkpoints and forks.

mod apply;
mod attributes;
mod base;
mod checkpoints;
mod clutter;
mod commits;
mod custody;
mod diff;
mod failures;
mod forks;
mod git;
mod history;
mod hunks;
mod lfs;
mod markers;
mod marks;
mod meanwhile;
mod merging;
mod model;
mod parts;
mod reading;
mod renames;
mod resuming;
mod since;
mod sync;
mod tools;
mod undo;
mod undone;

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

    /// What `diff` lists for `dev`, as "change path".
    #[track_caller]
    fn changes(&self, options: &[&str]) -> Vec<String> {
        rows(&self.belljar(&[&["diff", "dev", "--json"], options].concat()).json())
    }

    /// Applies the changes of `dev`, and returns those that are left.
    #[track_caller]
    fn apply(&self, options: &[&str]) -> Vec<String> {
        let applied = self.belljar(&[&["apply", "dev", "--json"], options].concat());
        applied.ok();
        rows(&applied.json()["left"])
    }

    #[track_caller]
    fn refused(&self, words: &[&str], code: &str) -> String {
        self.belljar(&[words, &["--json"]].concat()).error(code).to_string()
    }

    /// Makes the workspace a repository, with all that it has committed.
    fn commit_all(&self) {
        self.write(self.home.join(".gitconfig"), "[user]\nname = T\nemail = t@example.com\n");
        self.host("git init -q -b main; git add .; git commit -q --allow-empty -m first").ok();
    }

    fn count_in_state(&self, folder: &str) -> usize {
        std::fs::read_dir(self.state.join(folder)).map_or(0, Iterator::count)
    }
}

#[track_caller]
fn rows(changes: &serde_json::Value) -> Vec<String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let changes = changes.as_array().unwrap_or_else(|| panic!("{changes}")).iter();
    changes.map(|row| format!("{} {}", text(&row["change"]), text(&row["path"]))).collect()
}

/// Shell text that lists the current folder's paths, types, modes, link targets and contents.
const TREE: &str =
    "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f -exec cksum {} + | sort";
/// As [`TREE`], for only what Git keeps.
const GIT_TREE: &str = "find . -type l -printf '%p %l\\n' -o -type f -perm -100 -print | sort
    find . -type f -exec cksum {} + | sort";
