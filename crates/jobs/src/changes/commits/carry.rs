//! Gives a sandbox that is being synced the host's refs and index, with its own commits on top.

use std::fs;
use std::path::{Path, PathBuf};

use belljar_storage::Kind;
use belljar_wire::{Error, ErrorCode, Result};

use super::merge::Merge;
use super::quarantine::Quarantine;
use super::tips::Refs;
use super::view::View;
use super::{Incoming, Step};
use crate::changes::difference::{Comparison, Difference, Standing, Version};
use crate::changes::scratch::Scratch;

/// Files for the sandbox's Git folder, by their paths from the top of the comparison.
struct Written<'a> {
    files: Vec<(PathBuf, PathBuf)>,
    scratch: &'a Scratch,
}

pub(super) fn carry_over(step: &Step, wanted: &mut Comparison, scratch: &Scratch) -> Result<()> {
    let Step { repository, tips, incoming, .. } = step;
    let (common, own) = (&repository.common, &repository.own);
    if !tips.has_repository {
        wanted.keep(wanted.differences.iter().map(|it| !it.path.starts_with(common)).collect());
        return Ok(());
    }
    let mut is_kept = vec![true; wanted.differences.len()];
    for index in repository.state_in(wanted).collect::<Vec<_>>() {
        let it = &mut wanted.differences[index];
        is_kept[index] = it.new.is_some() && stays_the_sandboxs(&it.path, common, own);
        it.standing = if it.is_conflict() { Standing::Untouched } else { it.standing };
    }
    wanted.keep(is_kept);

    let (mut written, mut refs) = (Written { files: Vec::new(), scratch }, tips.moved.clone());
    if let Some(Incoming { quarantine, merge, .. }) = incoming {
        check_snapshot(quarantine, wanted)?;
        written.pack(quarantine, tips.ids().chain(merge.as_ref().map(|it| &it.result)), common)?;
        if let Some(merge) = merge {
            let is_open = !merge.conflicts.is_empty();
            let commit = if is_open { &merge.theirs } else { &merge.result };
            refs.extend(tips.branch.clone().map(|branch| (branch, commit.clone())));
            let head = tips.branch.as_ref().map_or(commit.clone(), |it| format!("ref: {it}"));
            written.text(own.join("HEAD"), &head)?;
            written.index(quarantine, merge)?;
            if let Some(ours) = merge.ours.as_ref().filter(|_| is_open) {
                written.text(own.join("MERGE_HEAD"), ours)?;
                written.text(own.join("MERGE_MSG"), "Merge the host's work")?;
            }
        }
    }
    refs.iter().try_for_each(|(name, value)| written.text(common.join(name), value))?;

    let new = Some(Version { kind: Kind::File, mode: 0o644, size: 0 });
    for (path, file) in
        written.files.into_iter().filter(|it| wanted.find(&it.0).is_none()).collect::<Vec<_>>()
    {
        wanted.differences.push(Difference {
            path,
            new,
            merged: Some(file),
            ..Difference::default()
        });
    }
    wanted.differences.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(())
}

/// Its objects, reflogs and other worktrees do, but nothing that describes the objects.
fn stays_the_sandboxs(path: &Path, common: &Path, own: &Path) -> bool {
    let inside = path.strip_prefix(common).unwrap_or(path);
    let is_index =
        |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b"multi-pack-index");
    inside.starts_with("objects")
        && !inside.starts_with("objects/info")
        && !inside.iter().any(is_index)
        || inside.starts_with("lfs")
        || inside.starts_with("logs")
        || path.starts_with(own.join("logs"))
        || inside.starts_with("worktrees") && (own == common || !path.starts_with(own))
}

/// The merge was worked out with the host's repository, and must find the same in its snapshot.
fn check_snapshot(quarantine: &Quarantine, wanted: &Comparison) -> Result<()> {
    let (repository, view) = (&quarantine.repository, View(wanted.ours.clone()));
    let is_same = || {
        let refs = Refs::read(repository, &view)?;
        for (name, id) in &quarantine.host_refs {
            if refs.follow(name)?.1.as_ref() != Some(id) {
                return Ok(false);
            }
        }
        std::io::Result::Ok(true)
    };
    match is_same().map_err(|cause| Error::io("read the refs of", &repository.shown, cause))? {
        true => Ok(()),
        false => {
            let message = "nothing was synced, since your repository changed meanwhile";
            Err(Error::new(ErrorCode::Conflict, message).with_hint("sync again"))
        }
    }
}

impl Written<'_> {
    fn text(&mut self, path: PathBuf, line: &str) -> Result<()> {
        let file = self.scratch.unused();
        fs::write(&file, format!("{line}\n")).map_err(|cause| Error::io("write", &file, cause))?;
        self.files.push((path, file));
        Ok(())
    }

    /// All that `wanted` needs beyond the host's refs, which its `git gc` may have dropped.
    fn pack<'a>(
        &mut self,
        quarantine: &Quarantine,
        wanted: impl Iterator<Item = &'a String>,
        common: &Path,
    ) -> Result<()> {
        let folder = self.scratch.folder()?;
        quarantine.pack(wanted, &folder.join("pack"))?;
        for file in belljar_storage::list(&folder)? {
            let path = common.join("objects/pack").join(file.file_name().unwrap_or_default());
            self.files.push((path, file));
        }
        Ok(())
    }

    /// The host's own if that can be merged into, since it knows of a sparse checkout.
    fn index(&mut self, quarantine: &Quarantine, merge: &Merge) -> Result<()> {
        if merge.ours.as_ref() == Some(&merge.result) {
            return Ok(());
        }
        let (repository, file) = (&quarantine.repository, self.scratch.unused());
        let git = || quarantine.git_on_index(&file).args(["read-tree"]);
        let hosts = repository.root.join(&repository.own).join("index");
        let is_merged = merge.ours.as_ref().is_some_and(|ours| {
            hosts.is_file()
                && fs::copy(&hosts, &file).is_ok()
                && git().args(["-mi", ours, &merge.result]).run_blocking().is_ok()
        });
        if !is_merged {
            belljar_storage::remove_tree(&file)?;
            git().args([&merge.result]).run_blocking()?;
        }
        if !merge.stages.is_empty() {
            let unmerge =
                quarantine.git_on_index(&file).args(["update-index", "-z", "--index-info"]);
            unmerge.input_bytes(merge.stages.clone()).run_blocking()?;
        }
        self.files.push((repository.own.join("index"), file));
        Ok(())
    }
}
