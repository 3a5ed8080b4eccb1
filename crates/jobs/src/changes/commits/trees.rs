//! Has Git merge the trees of two commits, in quarantine.

use std::collections::BTreeSet;

use belljar_wire::{Error, Result};

use super::quarantine::Quarantine;

/// Git's exit code for an option that it does not know.
const USAGE: i32 = 129;

/// Whether it was clean; and the merged tree and the paths that conflict, each ended by a zero.
pub(super) fn merge(quarantine: &Quarantine, ours: &str, theirs: &str) -> Result<(bool, Vec<u8>)> {
    let git =
        quarantine.git_with_attributes()?.args(["merge-tree", "--write-tree", "-z", "--name-only"]);
    match git.args(["--no-messages", ours, theirs]).answer_blocking() {
        Err(error) if error.exit_code() == Some(USAGE) => in_a_folder(quarantine, ours, theirs),
        merged => merged,
    }
}

/// Before 2.38, Git merges only in a working tree, so it gets an empty one.
fn in_a_folder(quarantine: &Quarantine, ours: &str, theirs: &str) -> Result<(bool, Vec<u8>)> {
    let folder = tempfile::tempdir_in(quarantine.path(""));
    let folder = folder.map_err(|cause| Error::os("make a folder to merge in", cause))?;
    let index = folder.path().with_extension("index");
    let git = || {
        quarantine
            .git_on_index(&index)
            .env("GIT_WORK_TREE", folder.path())
            .args(["-C".as_ref(), folder.path()])
    };
    let bases = quarantine.git().args(["merge-base", "--all", ours, theirs]).text_blocking()?;
    git().args(["read-tree", ours]).run_blocking()?;
    let merge = git().args(["merge-recursive"]).args(bases.lines()).args(["--", ours, theirs]);
    let (is_clean, _) = merge.answer_blocking()?;

    let unmerged = git().args(["ls-files", "-z", "--unmerged"]).run_blocking()?;
    let rows = unmerged.split_inclusive(|byte| *byte == 0);
    let paths: BTreeSet<_> =
        rows.filter_map(|row| row.splitn(2, |it| *it == b'\t').nth(1)).collect();
    let paths = Vec::from_iter(paths).concat();
    let mark = git().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
    mark.input_bytes(paths.clone()).run_blocking()?;
    let tree = git().args(["write-tree"]).text_blocking()?;
    Ok((is_clean, [tree.as_bytes(), b"\0", &paths].concat()))
}
