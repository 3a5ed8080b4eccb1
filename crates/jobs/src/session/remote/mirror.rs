//! One bare copy of each repository, which all of its sessions share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belljar_git::{Git, config};
use belljar_sandbox::Sandbox;
use belljar_spec::SandboxSpec;
use belljar_storage::{Lock, Store, make_private};
use belljar_wire::{Error, ErrorCode, Result};
use tokio::process::Child;

use super::{Access, Quarantine, Repository};
use crate::session::refs::{self, Refs};

const GIT_FOLDER: &str = "mirror.git";

/// The folder of all mirrors.
pub struct Mirrors(PathBuf);

pub struct Mirror {
    store: Store,
    repository: Repository,
    folder: PathBuf,
    /// Keeps `prune` away.
    _in_use: Lock,
}

/// A mirror's refs, just after it has been compared with its remote.
pub struct Snapshot {
    /// What the remote has just listed. The mirror's branches that nobody wanted may be older.
    pub listed: Refs,
    pub default_branch: Option<String>,
    pub refs: Refs,
}

impl Mirrors {
    pub fn of(store: &Store) -> Self {
        Self(store.root().join("repositories"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn folder(&self, id: &str) -> PathBuf {
        self.0.join(id)
    }

    /// Git does not flush all that it fetches, so a power cut can leave empty refs and objects.
    /// Nobody may be using the mirror.
    pub async fn discard_if_damaged(&self, store: &Store, id: &str) -> Result<()> {
        let folder = self.folder(id).join(GIT_FOLDER);
        let check = Git::new(&folder).args(["fsck", "--connectivity-only", "--no-dangling"]);
        match check.run().await {
            Err(error) if error.exit_code().is_some() && folder.exists() => {
                store.discard(&folder).await
            }
            _ => Ok(()),
        }
    }

    /// Whoever uses the mirror holds this shared.
    pub fn lock_path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.lock"))
    }
}

impl Mirror {
    /// Refuses a local repository that a sandbox with these options could write, since the host
    /// would run its hooks.
    pub async fn open(store: &Store, repository: &Repository, spec: &SandboxSpec) -> Result<Self> {
        let mut exposed = spec.writable_host_paths();
        exposed.push(store.root());
        let is_exposed = |path: &Path| {
            let own = path.join(".git");
            let own = if own.exists() { &own } else { path };
            exposed.iter().any(|folder| own.starts_with(folder) || folder.starts_with(own))
        };
        if repository.local_path().is_some_and(is_exposed) {
            let message = format!("a sandbox can write {repository}, so Git must not run there");
            return Err(Error::new(ErrorCode::PermissionDenied, message));
        }
        let (mirrors, id) = (Mirrors::of(store), repository.mirror_id());
        make_private(mirrors.path())?;
        Ok(Self {
            store: store.clone(),
            repository: repository.clone(),
            folder: mirrors.folder(&id),
            _in_use: Lock::shared(&mirrors.lock_path(&id)).await?,
        })
    }

    pub async fn for_sandbox(sandbox: &Sandbox, repository: &Repository) -> Result<Self> {
        Self::open(&sandbox.host().store, repository, &sandbox.record().spec).await
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// It holds the repository's bases too.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn git_folder(&self) -> PathBuf {
        self.folder.join(GIT_FOLDER)
    }

    pub fn exists(&self) -> bool {
        self.git_folder().exists()
    }

    pub fn git(&self) -> Git {
        Git::new(&self.git_folder())
    }

    /// Fetches, unless `wanted`, the default branch and the tags are up to date. The remote is asked
    /// every time, so a mirror serves nobody whose credentials the remote refuses.
    pub async fn refresh(&self, access: &Access, wanted: &[String]) -> Result<Snapshot> {
        let url = self.repository.as_str();
        let mut arguments = vec!["ls-remote", "--symref", "--", url, "HEAD"];
        arguments.extend(["refs/heads/*", "refs/tags/*"]);
        arguments.extend(wanted.iter().map(String::as_str));
        let (listing, mut own) =
            tokio::try_join!(access.run(|| self.git(), &arguments), self.refs())?;
        let remote = refs::parse(&listing);
        let default_branch = default_branch(&listing, &remote);

        let mut names = wanted.to_vec();
        names.extend(default_branch.as_deref().map(refs::branch));
        let format = match remote.values().next() {
            None => self.announced_format(access).await?,
            some_id => refs::object_format(some_id),
        };
        let is_current = |own: &Refs| {
            let tags = remote.keys().chain(own.keys()).filter(|name| refs::is_tag(name));
            self.has_format(format)
                && names.iter().chain(tags).all(|name| remote.get(name) == own.get(name))
        };
        if !is_current(&own) {
            let lock = self.lock().await?;
            // Whoever held the lock has probably fetched the same.
            own = self.refs().await?;
            if !is_current(&own) {
                self.create(&lock, format).await?;
                let is_pull = |name: &&String| name.starts_with("refs/pull/");
                let pulls = names.iter().filter(is_pull).filter(|name| remote.contains_key(*name));
                let pulls: Vec<_> = pulls.map(|name| format!("+{name}:{name}")).collect();
                self.fetch(access, &lock, &pulls).await?;
                own = self.refs().await?;
            }
        }
        Ok(Snapshot { default_branch, refs: own, listed: remote })
    }

    /// The full id of a commit, which is fetched if the mirror lacks it.
    pub async fn obtain(&self, access: &Access, id: &str) -> Result<Option<String>> {
        if let Some(commit) = self.commit(id).await? {
            return Ok(Some(commit));
        }
        let lock = self.lock().await?;
        self.fetch(access, &lock, &[]).await?;
        if refs::is_id(id) && self.commit(id).await?.is_none() {
            // No branch leads to it, but most servers hand it out all the same.
            self.fetch(access, &lock, &[format!("+{id}:refs/commits/{id}")]).await?;
        }
        self.commit(id).await
    }

    /// The commit that a ref or an id leads to.
    pub async fn commit(&self, name: &str) -> Result<Option<String>> {
        Ok(self.among([&format!("{name}^{{commit}}")]).await?.pop_first())
    }

    /// The objects that it has, of those named.
    pub async fn among(
        &self,
        names: impl IntoIterator<Item = &String>,
    ) -> Result<BTreeSet<String>> {
        let input: String = names.into_iter().map(|name| format!("{name}\n")).collect();
        if input.is_empty() {
            return Ok(BTreeSet::new());
        }
        let check = self.git().args(["cat-file", "--batch-check=%(objectname)"]).input(input);
        let found = check.text().await?;
        Ok(found.lines().filter(|line| refs::is_id(line)).map(str::to_owned).collect())
    }

    /// The tags in the history of these commits.
    pub async fn tags_in(&self, commits: impl IntoIterator<Item = &String>) -> Result<Refs> {
        let filters = commits.into_iter().map(|commit| format!("--merged={commit}"));
        let list = self.git().args(["for-each-ref", refs::FORMAT]).args(filters);
        Ok(refs::parse(&list.args(["refs/tags"]).text().await?))
    }

    /// A process that prints a pack of these revisions.
    pub fn pack(&self, revisions: String) -> Result<Child> {
        let arguments = ["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"];
        self.git().args(arguments).input(revisions).spawn()
    }

    /// Where its history is cut off, if its remote is a shallow clone.
    pub fn shallow_commits(&self) -> Option<Vec<u8>> {
        std::fs::read(self.git_folder().join("shallow")).ok()
    }

    async fn refs(&self) -> Result<Refs> {
        if !self.exists() {
            return Ok(Refs::new());
        }
        Ok(refs::parse(&self.git().args(["for-each-ref", refs::FORMAT]).text().await?))
    }

    async fn lock(&self) -> Result<Lock> {
        make_private(&self.folder)?;
        Lock::exclusive(&self.folder.join("fetch.lock")).await
    }

    /// The hash that names its objects.
    pub fn object_format(&self) -> &'static str {
        let settings = config::read(&self.git_folder().join("config"));
        let named = config::last(&settings, "extensions.objectformat");
        if named.as_deref() == Some("sha256") { "sha256" } else { "sha1" }
    }

    fn has_format(&self, format: &str) -> bool {
        self.exists() && self.object_format() == format
    }

    /// An empty remote names its hash only among its capabilities, which no command prints.
    async fn announced_format(&self, access: &Access) -> Result<&'static str> {
        let scratch = Quarantine::new(&self.store).await?;
        let trace = scratch.path("packets");
        let traced = || self.git().env("GIT_TRACE_PACKET", &trace);
        access.run(traced, &["ls-remote", "--", self.repository.as_str(), "HEAD"]).await?;
        let packets = std::fs::read(&trace).map_err(|cause| Error::io("read", &trace, cause))?;
        let is_long = String::from_utf8_lossy(&packets).contains("object-format=sha256");
        Ok(if is_long { "sha256" } else { "sha1" })
    }

    async fn create(&self, _lock: &Lock, format: &str) -> Result<()> {
        if self.has_format(format) {
            return Ok(());
        }
        if self.exists() {
            self.store.discard(&self.git_folder()).await?;
        }
        let (staged, _scratch) = self.store.scratch().await?;
        let format = format!("--object-format={format}");
        Git::new(&staged).args(["init", "--bare", "--template=", &format]).run().await?;
        std::fs::rename(&staged, self.git_folder())
            .map_err(|cause| Error::io("create", self.git_folder(), cause))
    }

    async fn fetch(&self, access: &Access, _lock: &Lock, more: &[String]) -> Result<()> {
        access.observer.step(format_args!("fetching {}", self.repository));
        // Only the first fetch cuts. A later cut could part new commits from those of a session.
        let cut = match self.repository.depth {
            Some(depth) if self.refs().await?.is_empty() => format!("--depth={depth}"),
            _ => "--update-shallow".to_owned(),
        };
        let mut arguments = vec!["fetch", "--prune", &cut, "--"];
        arguments.push(self.repository.as_str());
        arguments.extend(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
        arguments.extend(more.iter().map(String::as_str));
        let is_locked = |error: &Error| {
            error.code() == ErrorCode::IoError
                && error.output().is_some_and(|it| it.contains("lock"))
        };
        match access.run(|| self.git(), &arguments).await {
            // This process has the mirror's lock, so Git's own are those of a fetch that was killed.
            Err(error) if is_locked(&error) => {
                remove_lock_files(&self.git_folder());
                access.run(|| self.git(), &arguments).await.map(drop)
            }
            fetched => fetched.map(drop),
        }
    }
}

fn remove_lock_files(folder: &Path) {
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "lock") {
            // The next fetch reports one that stays.
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Where the remote's `HEAD` leads or, if that is nowhere, the obvious branch.
fn default_branch(listing: &str, remote: &Refs) -> Option<String> {
    let named = listing
        .lines()
        .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
    let branches = remote.keys().filter_map(|name| name.strip_prefix("refs/heads/"));
    let shared: Vec<_> = branches.filter(|name| !refs::is_sessions(name)).collect();
    let usual = ["main", "master"].into_iter().find(|name| shared.contains(name));
    let only = shared.first().copied().filter(|_| shared.len() == 1);
    named.or(usual).or(only).filter(|name| refs::is_name(name)).map(str::to_owned)
}
