//! The host's repositories that a sandbox has written in, and which of their files are Git's alone.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use belljar_base::host_path::{normalize, read_untrusted};
use belljar_git::{Git, config};
use belljar_storage::Role;
use belljar_wire::{Error, Result};

use super::view::View;
use crate::changes::difference::Comparison;

/// Beside these, Git's own are the files named like `ORIG_HEAD`, locks and shared indexes.
const STATE: [&str; 21] = [
    "auto_merge",
    "commit_editmsg",
    "gc.log",
    "gc.pid",
    "index",
    "lfs",
    "logs",
    "merge_mode",
    "merge_msg",
    "merge_rr",
    "objects",
    "packed-refs",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "rr-cache",
    "sequencer",
    "shallow",
    "squash_msg",
    "worktrees",
];

#[derive(Clone)]
pub(super) struct Repository {
    /// As the user sees its Git folder.
    pub shown: PathBuf,
    /// The folder of its refs and objects, from the top of the views.
    pub common: PathBuf,
    /// The folder of the checkout's `HEAD` and index, likewise.
    pub own: PathBuf,
    /// The top of the checkout, from the top of the workspace.
    pub checkout: Option<PathBuf>,
    pub has_changed_reftable: bool,
    /// The host folder that the views stand for.
    pub root: PathBuf,
    pub sandbox: View,
    /// Only what the sandbox has written.
    pub held: View,
    pub base: View,
    pub host: View,
    workspace: PathBuf,
    settings: OnceLock<Vec<(String, String)>>,
}

/// For each difference, whether it is part of the refs, index or objects of a host's repository.
pub(in crate::changes) fn git_state(comparison: &Comparison) -> Vec<bool> {
    let mut marks = vec![false; comparison.differences.len()];
    for folder in git_folders(comparison) {
        state_in(comparison, &folder).for_each(|index| marks[index] = true);
    }
    marks
}

/// The host's Git folders that hold differences.
fn git_folders(comparison: &Comparison) -> Vec<PathBuf> {
    let is_git_folder = |path: &Path| {
        let path = comparison.host.join(path);
        ["objects", "refs", "HEAD"].iter().all(|name| path.join(name).symlink_metadata().is_ok())
    };
    let is_bare = is_git_folder("".as_ref());
    let named = named_git_folder(&comparison.host);
    let named = named.as_deref().and_then(|it| it.strip_prefix(&comparison.host).ok());
    let mut above = BTreeSet::new();
    for path in comparison.differences.iter().map(|it| &it.path) {
        let is_inside = |path: &&Path| {
            is_bare
                || path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
                || named.is_some_and(|named| named.starts_with(path) || path.starts_with(named))
        };
        for folder in path.ancestors().skip(1).take_while(is_inside) {
            if !above.insert(folder) {
                break;
            }
        }
    }
    above.into_iter().filter(|path| is_git_folder(path)).map(PathBuf::from).collect()
}

/// Where a checkout's `.git` leads, if it is a file or a link.
fn named_git_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let named = match read_untrusted(&dot_git) {
        Some(text) => text.strip_prefix("gitdir:")?.trim().into(),
        None => dot_git.read_link().ok()?,
    };
    top.join::<PathBuf>(named).canonicalize().ok()
}

fn state_in<'a>(comparison: &'a Comparison, folder: &'a Path) -> impl Iterator<Item = usize> {
    let start = comparison.differences.partition_point(|it| it.path.as_path() < folder);
    let paths = comparison.differences[start..].iter();
    let inside = paths.map_while(move |it| it.path.strip_prefix(folder).ok());
    (start..).zip(inside).filter(|(_, path)| is_state(path)).map(|(index, _)| index)
}

/// The host's filesystem may not tell cases apart.
fn is_state(path: &Path) -> bool {
    let path = path.to_string_lossy().to_ascii_lowercase();
    match path.split('/').collect::<Vec<_>>()[..] {
        ["objects", "info", "alternates"] | ["worktrees", _, "config.worktree"] => false,
        ["info", "refs"] => true,
        [first, ..] => {
            STATE.contains(&first)
                || ["head", "_editmsg", ".lock"].iter().any(|end| first.ends_with(end))
                || ["sharedindex.", "bisect_"].iter().any(|start| first.starts_with(start))
        }
        [] => false,
    }
}

impl Repository {
    /// The workspace is the first comparison.
    pub fn find(all: &[&Comparison]) -> Vec<Self> {
        let each = all.iter().flat_map(|it| git_folders(it).into_iter().map(move |at| (it, at)));
        each.map(|(comparison, common)| Self::new(comparison, common, &all[0].host)).collect()
    }

    /// Only the host's side of it.
    pub fn at(host: &Path, common: &Path, workspace: &Path) -> Self {
        let role = if host == workspace { Role::Overlay } else { Role::Repository };
        Self::new(&Comparison::of(role, host), common.to_owned(), workspace)
    }

    /// Whether the sandbox has a copy of the refs, rather than seeing the host's move.
    pub fn has_stable_base(&self) -> bool {
        let mut layers = self.base.0.iter().filter(|layer| **layer != self.root);
        layers.any(|layer| layer.join(&self.own).join("HEAD").is_file())
    }

    /// The folders of the objects that the sandbox had beside its own.
    pub fn earlier_objects(&self) -> impl Iterator<Item = PathBuf> {
        let layers = self.sandbox.0[self.held.0.len()..].iter().filter(|it| **it != self.root);
        layers.map(|layer| layer.join(&self.common).join("objects")).filter(|it| it.is_dir())
    }

    fn new(comparison: &Comparison, common: PathBuf, workspace: &Path) -> Self {
        let folder = normalize(&comparison.host.join(&common));
        let linked = named_git_folder(workspace).and_then(|own| {
            let inside = own.strip_prefix(&folder).ok()?;
            (inside.parent().is_none_or(|it| it == Path::new("worktrees")))
                .then(|| common.iter().chain(inside).collect::<PathBuf>())
        });
        let top = match config::last(&config::read(&folder.join("config")), "core.worktree") {
            _ if linked.is_some() => Some(workspace.to_owned()),
            Some(named) => Some(normalize(&folder.join(named))),
            None => folder.parent().filter(|_| folder.ends_with(".git")).map(PathBuf::from),
        };
        let own = linked.unwrap_or_else(|| common.clone());
        let tables = [common.join("reftable"), own.join("reftable")];
        let is_in_table = |path: &Path| tables.iter().any(|table| path.starts_with(table));
        Self {
            shown: comparison.prefix.iter().chain(&common).collect(),
            checkout: top.and_then(|top| Some(top.strip_prefix(workspace).ok()?.to_owned())),
            has_changed_reftable: comparison.differences.iter().any(|it| is_in_table(&it.path)),
            root: comparison.host.clone(),
            sandbox: View(comparison.view()),
            held: View(comparison.held.clone()),
            base: View(comparison.base.clone()),
            host: View(vec![comparison.host.clone()]),
            workspace: workspace.to_owned(),
            settings: OnceLock::new(),
            common,
            own,
        }
    }

    /// The top of its checkout on the host.
    pub fn top(&self) -> PathBuf {
        self.workspace.join(self.checkout.as_deref().unwrap_or("".as_ref()))
    }

    /// The option by which Git finds the attributes of a path in the workspace.
    pub fn path_option(&self, path: &Path) -> OsString {
        let inside = self.checkout.as_deref().and_then(|top| path.strip_prefix(top).ok());
        OsString::from_iter(["--path=".as_ref(), inside.unwrap_or(path).as_os_str()])
    }

    pub fn on_host(&self, name: &str) -> PathBuf {
        self.root.join(&self.common).join(name)
    }

    /// The places among the differences of its refs, index and objects.
    pub fn state_in<'a>(&'a self, comparison: &'a Comparison) -> impl Iterator<Item = usize> {
        let is_own = comparison.host == self.root;
        is_own.then(|| state_in(comparison, &self.common)).into_iter().flatten()
    }

    /// The full name of the host's branch, or `HEAD` if it is detached.
    pub fn checked_out(&self) -> Result<String> {
        Ok(match self.git()?.args(["symbolic-ref", "--quiet", "HEAD"]).answer_blocking()? {
            (true, name) => String::from_utf8_lossy(name.trim_ascii()).into_owned(),
            _ => "HEAD".to_owned(),
        })
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(config::last(self.settings()?, key))
    }

    /// Git in the host's repository. That may have been a workload's, or a server's client's, so no
    /// program that its configuration names is run.
    pub fn git(&self) -> Result<Git> {
        let mut overrides = BTreeSet::new();
        for (section, _) in self.settings()?.iter().filter_map(|(key, _)| key.rsplit_once('.')) {
            let keys: &[_] = match section.split_once('.') {
                Some(("filter", _)) => &["clean", "smudge", "process", "required"],
                Some(("hook", _)) => &["enabled"],
                _ => &[],
            };
            overrides.extend(keys.iter().map(|key| format!("{section}.{key}")));
        }
        let mut git = self.owners_git()?.env("GIT_CONFIG_COUNT", overrides.len().to_string());
        for (index, key) in overrides.iter().enumerate() {
            git = git.env(&format!("GIT_CONFIG_KEY_{index}"), key);
            git = git.env(&format!("GIT_CONFIG_VALUE_{index}"), "");
        }
        Ok(git)
    }

    fn settings(&self) -> Result<&[(String, String)]> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let listed = self.owners_git()?.args(["config", "--list", "-z"]).run_blocking()?;
        // A filter whose name was misread could not be turned off.
        let entry = |entry: &[u8]| {
            let mut parts = entry.splitn(2, |byte| *byte == b'\n');
            let key = String::from_utf8(parts.next().unwrap_or_default().to_vec());
            let key = key.map_err(|_| Error::invalid("a key of Git's configuration is not UTF-8"));
            Ok((key?, String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned()))
        };
        let settings = listed.split(|byte| *byte == 0).map(entry).collect::<Result<_>>()?;
        Ok(self.settings.get_or_init(|| settings))
    }

    /// Root acts as the repository's owner, who then owns what Git writes.
    fn owners_git(&self) -> Result<Git> {
        let folder = self.root.join(&self.own);
        let owner = folder.metadata().map_err(|cause| Error::io("find", &folder, cause))?;
        let git = Git::new(&folder).offline().env("GIT_WORK_TREE", self.top());
        let git = git.args(["-c", "core.fsmonitor=", "-c", "core.fsync=all"]);
        Ok(match rustix::process::geteuid().is_root() && owner.uid() != 0 {
            true => git.user(owner.uid(), owner.gid()).env("GIT_CONFIG_GLOBAL", "/dev/null"),
            false => git,
        })
    }
}
