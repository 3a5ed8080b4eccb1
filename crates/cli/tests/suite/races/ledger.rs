//! The model: each acknowledged write is a line of its own, which must still be somewhere.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::support::World;

/// Prints every file of the current folder but Git's.
const CONTENTS: &str = "find . -name .git -prune -o -type f -exec cat {} +";

/// Prints the files of each ref that a fetch has set.
const COMMITTED: &str =
    "for ref in $(git for-each-ref --format='%(refname)' refs/belljar refs/heads/belljar)
    do git grep -h '' $ref; done";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owed {
    /// It was written to the host folder, so it must be there.
    OnHost,
    /// On the host, in a sandbox, in a checkpoint, in a bundle, in a fetched commit or behind a redo.
    Anywhere,
}

#[derive(Default)]
pub struct Ledger(Mutex<BTreeMap<String, Owed>>);

impl Ledger {
    pub fn acknowledge(&self, line: &str, owed: Owed) {
        self.0.lock().unwrap().insert(line.to_owned(), owed);
    }

    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// The lines that are not where they must be. The worlds share their workspace.
    pub fn lost(self, worlds: &[World]) -> BTreeMap<String, Owed> {
        let mut missing = self.0.into_inner().unwrap();
        for line in worlds[0].host(CONTENTS).ok().lines() {
            missing.remove(line);
        }
        let mut search = |contents: &dyn Fn() -> String| {
            if missing.values().any(|owed| *owed == Owed::Anywhere) {
                let contents = contents();
                missing.retain(|line, owed| {
                    *owed == Owed::OnHost || !contents.lines().any(|it| it == line)
                });
            }
        };
        search(&|| worlds[0].host(COMMITTED).ok());
        for world in worlds {
            let inside = |name: &str| world.belljar(&["exec", name, "--", "sh", "-c", CONTENTS]);
            for name in names(world, &["ls"]) {
                // One that runs may still list files that have left the host folder.
                world.belljar(&["stop", &name]).ok();
                search(&|| inside(&name).ok());
            }
            search(&|| world.host(BUNDLES).ok());
            for checkpoint in names(world, &["checkpoint", "ls"]) {
                search(&|| {
                    world.belljar(&["create", "reader", "--from", &checkpoint]).ok();
                    let contents = inside("reader").ok();
                    world.belljar(&["rm", "--force", "reader"]).ok();
                    contents
                });
            }
        }
        // Last, since it changes the host folder.
        for (name, state, _) in super::operations::OVERLAYS {
            while worlds[state].belljar(&["undo", name, "--redo", "--force"]).status == 0 {
                search(&|| worlds[0].host(CONTENTS).ok());
            }
        }
        missing
    }
}

/// Recovers each bundle as the manual says, and prints its files.
const BUNDLES: &str = r#"cd; for bundle in $(find "$BELLJAR_HOME" -path '*/saved/*.bundle'); do
    git clone -q "$bundle" recovered; cat recovered/*; rm -rf recovered; done"#;

pub fn names(world: &World, command: &[&str]) -> Vec<String> {
    let listed = world.belljar(&[command, &["--json"]].concat());
    listed.ok();
    let name = |row: &serde_json::Value| row["name"].as_str().unwrap().to_owned();
    listed.json().as_array().unwrap().iter().map(name).collect()
}
