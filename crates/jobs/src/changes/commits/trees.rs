//! Has Git merge the trees of two commits, in quarantine.

use belljar_wire::{Error, Result};

use super::quarantine::Quarantine;

/// Git's exit code for an option that it does not know.
const USAGE: i32 = 129;

/// Whether it was clean; and the merged tree and the index's entries for what conflicts, each ended
/// by a zero.
pub(super) fn merge(quarantine: &Quarantine, ours: &str, theirs: &str) -> Result<(bool, Vec<u8>)> {
    let git = quarantine.git_with_attributes()?.args(["merge-tree", "--write-tree", "-z"]);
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
    let mut paths: Vec<_> =
        unmerged.split_inclusive(|byte| *byte == 0).filter_map(path_in).collect();
    paths.dedup();
    let mark = git().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
    mark.input_bytes(paths.concat()).run_blocking()?;
    let tree = git().args(["write-tree"]).text_blocking()?;
    Ok((is_clean, [tree.as_bytes(), b"\0", &unmerged].concat()))
}

/// The path in a row of the index.
pub(super) fn path_in(row: &[u8]) -> Option<&[u8]> {
    row.splitn(2, |byte| *byte == b'\t').nth(1)
}

/// What `update-index -z --index-info` needs to leave `paths` unmerged where "ours" is the sandbox.
pub(super) fn stages_for_sandbox<'a>(
    paths: &[&[u8]],
    rows: impl Iterator<Item = &'a [u8]>,
    hash_length: usize,
) -> Vec<u8> {
    // A mode of zero takes the merged entry out.
    let removal = format!("0 {}\t", "0".repeat(hash_length));
    let removals = paths.iter().map(|path| [removal.as_bytes(), path, b"\0"].concat());
    let swapped = rows.filter_map(|row| {
        let (stage, mut row) = (row.iter().position(|byte| *byte == b'\t')? - 1, row.to_vec());
        row[stage] = match row[stage] {
            b'2' => b'3',
            b'3' => b'2',
            base => base,
        };
        Some([&row[..], b"\0"].concat())
    });
    removals.chain(swapped).flatten().collect()
}
