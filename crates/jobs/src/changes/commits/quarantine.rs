//! A scratch repository with Belljar's own configuration, the host's objects, and those of the
//! sandbox that have been checked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_git::Git;
use belljar_storage::copy_contents;
use belljar_wire::{Error, Result};
use tempfile::TempDir;

use super::Commit;
use super::repository::Repository;
use super::tips::{Tips, is_hex};

/// A pack's header and its longest checksum.
const LONGEST_EMPTY_PACK: u64 = 44;

pub(super) struct Quarantine {
    folder: TempDir,
    pub repository: Repository,
    /// The host's refs by their full names, and its `HEAD`.
    pub host_refs: BTreeMap<String, String>,
}

impl Quarantine {
    pub fn admit(scratch: &Path, repository: &Repository, tips: &Tips) -> Result<Self> {
        let folder = tempfile::tempdir_in(scratch);
        let folder = folder.map_err(|cause| Error::io("make a folder in", scratch, cause))?;
        let listed = repository.git()?.args(["show-ref", "--head"]).answer_blocking()?.1;
        let listed = String::from_utf8_lossy(&listed);
        let rows = listed.lines().filter_map(|line| line.split_once(' '));
        let host_refs = rows.map(|(id, name)| (name.to_owned(), id.to_owned())).collect();
        let quarantine = Self { folder, repository: repository.clone(), host_refs };
        quarantine.fill(tips).map_err(|error| {
            let shown = repository.shown.display();
            error.context(format!("cannot read the sandbox's commits in {shown}")).with_hint(
                format!("repair them in the sandbox, or give them up by discarding {shown}"),
            )
        })?;
        Ok(quarantine)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn git(&self) -> Git {
        let git = Git::new(self.folder.path()).offline();
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// It obeys the host's attributes, and has no filter or merge driver to run for them. Only for
    /// commands that write nothing in a checkout.
    pub fn git_with_attributes(&self) -> Result<Git> {
        let mut git = self.git().in_checkout(&self.repository.top());
        for key in ["core.autocrlf", "core.eol", "core.attributesfile"] {
            if let Some(value) = self.repository.setting(key)? {
                git = git.args(["-c", &format!("{key}={value}")]);
            }
        }
        Ok(git)
    }

    pub fn git_on_index(&self, index: &Path) -> Git {
        self.git().env("GIT_INDEX_FILE", index).env("GIT_WORK_TREE", self.path("refs"))
    }

    /// Writes a pack of what `wanted` needs beyond the host's refs, under names that begin so.
    pub fn pack<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a String>,
        stem: &Path,
    ) -> Result<()> {
        let git =
            self.git().args(["pack-objects", "--revs", "--quiet", "--non-empty"]).args([stem]);
        git.input(self.range(wanted, |_| true)).run_blocking().map(drop)
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.git().args(["merge-base", "--is-ancestor", older, newer]).answer_blocking()?.0)
    }

    /// What has only been fetched is still listed. A stash is not.
    pub fn log(&self, tips: &Tips) -> Result<Vec<Commit>> {
        let refs = tips.refs.iter().filter(|(name, _)| !name.starts_with("stash/"));
        let wanted: Vec<_> = tips.head.iter().chain(refs.map(|(_, id)| id)).collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let is_own = |name: &str| {
            !name.starts_with("refs/belljar/") && !name.starts_with("refs/heads/belljar/")
        };
        let git = self.git().args(["log", "-z", "--topo-order", "--format=%H %s", "--stdin"]);
        let listed = git.input(self.range(wanted, is_own)).run_blocking()?;
        let commit = |(id, subject): (&str, &str)| Commit {
            repository: self.repository.shown.clone(),
            id: id.to_owned(),
            subject: subject.to_owned(),
        };
        let listed = String::from_utf8_lossy(&listed);
        Ok(listed.split('\0').filter_map(|row| row.split_once(' ')).map(commit).collect())
    }

    /// Packs what `wanted` needs beyond the host's refs with one Git, and gives it to another.
    pub fn transfer<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a String>,
        from: Git,
        to: Git,
    ) -> Result<()> {
        let path = self.path("outgoing");
        let failed = |cause| Error::io("write", &path, cause);
        let from = from.args(["pack-objects", "--revs", "--stdout", "--quiet"]);
        let from = from.input(self.range(wanted, |_| true));
        from.output_file(File::create(&path).map_err(failed)?).run_blocking()?;
        let pack = File::open(&path).map_err(failed)?;
        if pack.metadata().map_err(failed)?.len() > LONGEST_EMPTY_PACK {
            to.args(["index-pack", "--stdin", "--fsck-objects"]).input_file(pack).run_blocking()?;
        }
        Ok(())
    }

    /// A file's name may lie about its contents, so objects are hashed on their way out of `raw`.
    fn fill(&self, tips: &Tips) -> Result<()> {
        let raw = || self.git().env("GIT_OBJECT_DIRECTORY", self.path("raw"));
        let format = self.repository.setting("extensions.objectformat")?;
        let failed = |cause| Error::io("copy objects to", self.folder.path(), cause);
        self.initialise(format.as_deref() == Some("sha256")).map_err(failed)?;
        for pack in self.copy_objects().map_err(failed)? {
            let pack = File::open(pack).map_err(failed)?;
            raw().args(["index-pack", "--stdin"]).input_file(pack).run_blocking()?;
        }
        self.transfer(tips.ids(), raw(), self.git())?;
        let walk = self.git().args(["rev-list", "--objects", "--quiet", "--stdin"]);
        walk.input(self.range(tips.ids(), |_| true)).run_blocking().map(drop)
    }

    fn initialise(&self, is_sha256: bool) -> io::Result<()> {
        for objects in ["objects", "raw"] {
            let info = self.path(objects).join("info");
            fs::create_dir_all(&info)?;
            // The host's `git gc` may have dropped what the sandbox has built on.
            let earlier = self.repository.earlier_objects().filter(|_| objects == "raw");
            let shared = [self.repository.on_host("objects")].into_iter().chain(earlier);
            let lines: Vec<_> = shared.map(|path| path.as_os_str().as_bytes().to_vec()).collect();
            fs::write(info.join("alternates"), lines.join(&b'\n'))?;
        }
        fs::create_dir(self.path("refs"))?;
        fs::write(self.path("HEAD"), "ref: refs/heads/none\n")?;
        fs::create_dir(self.path("info"))?;
        for name in ["shallow", "info/attributes"] {
            if let Some(text) = self.repository.host.text(&self.repository.common.join(name))? {
                fs::write(self.path(name), text)?;
            }
        }
        let format = if is_sha256 { "[extensions]\nobjectformat = sha256\n" } else { "" };
        let core = "[core]\nrepositoryformatversion = 1\nbare = true\nfsync = none\n";
        fs::write(self.path("config"), format!("{core}{format}"))
    }

    /// Copies loose objects and packs, and nothing that describes them. Returns the packs.
    fn copy_objects(&self) -> io::Result<Vec<PathBuf>> {
        let Repository { held, common, .. } = &self.repository;
        let mut packs = Vec::new();
        held.each_file(&common.join("objects"), &mut |path, dir, name| {
            let (folder, file) = path.split_once('/').unwrap_or_default();
            let is_pack = folder == "pack" && file.ends_with(".pack") && !file.starts_with('.');
            let is_loose = folder.len() == 2 && is_hex(folder) && is_hex(file);
            if !(is_pack || is_loose) || self.repository.on_host("objects").join(path).exists() {
                return Ok(());
            }
            let copy = self.path(if is_pack { "packs" } else { "raw" }).join(path);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            dir.with_file(name, |from| copy_contents(&from, &File::create(&copy)?))?;
            packs.extend(is_pack.then_some(copy));
            Ok(())
        })?;
        Ok(packs)
    }

    /// For `--stdin`: `wanted`, without the history of the host's refs that count.
    fn range<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a String>,
        counts: impl Fn(&str) -> bool,
    ) -> String {
        let known = self.host_refs.iter().filter(|(name, _)| counts(name));
        let wanted = wanted.into_iter().map(|id| format!("{id}\n"));
        wanted.chain(known.map(|(_, id)| format!("^{id}\n"))).collect()
    }
}
