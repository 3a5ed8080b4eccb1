//! Git LFS. The host talks to the server, and objects cross into and out of a sandbox as files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use belljar_base::units::Size;
use belljar_git::Git;
use belljar_sandbox::{Files, WriteOptions};
use belljar_storage::make_private;
use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use super::checkout::{Checkout, script};
use super::remote::{Access, Mirror, Quarantine, Repository};

const REMOTE: &str = "origin";
const LONGEST_POINTER: u64 = 1024;
/// On one command line.
const MOST_PER_PUSH: usize = 500;

/// The path of each in a sandbox, by its id.
#[derive(Default)]
pub struct Objects(BTreeMap<String, PathBuf>);

/// Gives a checkout the contents of `commit`'s large files. Returns a warning if they stay pointers.
pub async fn bring(
    checkout: &Checkout,
    mirror: &Mirror,
    access: &Access,
    commit: &str,
) -> Result<Option<String>> {
    let search = ["grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"];
    if !mirror.git().args(search).output().await?.status.success() {
        return Ok(None);
    }
    let warning = |error: Error| {
        let origin = mirror.repository();
        Ok(Some(format!("the Git LFS files of {origin} are only pointers: {}", error.message())))
    };
    let held = match checkout.text(script!("lfs"), &["held"]).await {
        Err(error) if error.code() == ErrorCode::Conflict => return warning(error),
        listing => listing?,
    };
    let store = mirror.git_folder().join("lfs");
    let git = || aimed(mirror.git(), mirror.repository());
    let fetched = access.run(git, &["lfs", "fetch", REMOTE, commit]).await;
    let listing = git().args(["lfs", "ls-files", "--long", commit]).text().await;

    let mut known = String::new();
    let held: HashSet<_> = held.lines().filter_map(|it| it.rsplit('/').next()).collect();
    let ids = listing.iter().flat_map(|it| it.lines()).filter_map(|line| line.split(' ').next());
    for id in ids.filter(|id| is_id(id)).collect::<BTreeSet<_>>() {
        let Ok(object) = tokio::fs::File::open(place(&store, id)).await else { continue };
        if !held.contains(id) {
            let path = checkout.file(place(".git/lfs".as_ref(), id));
            Files::of(checkout.sandbox())?
                .write_from(path, object, WriteOptions::default())
                .await?;
        }
        known += &format!("{id}\n");
    }
    note_on_remote(checkout, known).await?;
    checkout.run_alone(checkout.command(script!("lfs"), &["check-out"])).await?;
    fetched.and(listing).map_or_else(warning, |_| Ok(None))
}

/// Uploads the objects to which the quarantine's commits point, as must happen before their push.
pub async fn push(
    checkout: &Checkout,
    mirror: &Mirror,
    access: &Access,
    quarantine: &Quarantine,
    commit: &str,
    limit: Size,
) -> Result<()> {
    let mut objects = Objects::parse(&checkout.text(script!("lfs"), &["new"]).await?)?;
    if objects.is_empty() {
        return Ok(());
    }
    let pointers = small_new_files(|| quarantine.git(mirror), commit).await?;
    let named: HashSet<_> =
        pointers.lines().filter_map(|it| it.strip_prefix("oid sha256:")).collect();
    objects.0.retain(|id, _| named.contains(id.as_str()));
    let folder = quarantine.path("lfs.git");
    Git::new(&folder).args(["init", "--bare", "--template="]).run().await?;
    objects.export(checkout, &folder.join("lfs"), limit).await?;
    let ids: Vec<_> = objects.0.keys().map(String::as_str).collect();
    for ids in ids.chunks(MOST_PER_PUSH) {
        let arguments = [&["lfs", "push", "--object-id", REMOTE], ids].concat();
        let pushed = access.run(|| aimed(Git::new(&folder), mirror.repository()), &arguments).await;
        pushed.map_err(|error| error.context("cannot upload its Git LFS files"))?;
        note_on_remote(checkout, ids.join("\n") + "\n").await?;
    }
    Ok(())
}

impl Objects {
    /// From their paths, one on each line.
    pub fn parse(listing: &str) -> Result<Self> {
        let object = |path: &str| match path.rsplit('/').next().filter(|name| is_id(name)) {
            Some(id) => Ok((id.to_owned(), path.into())),
            None => Err(Error::new(
                ErrorCode::Conflict,
                "its Git LFS folder has a file that is no object",
            )),
        };
        listing.lines().map(object).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_in(&self, store: &Path) -> bool {
        self.0.keys().all(|id| place(store, id).exists())
    }

    /// Copies those that a store on the host lacks into it. Each must be what its id says.
    pub async fn export(&self, checkout: &Checkout, store: &Path, limit: Size) -> Result<()> {
        let mut total = 0;
        for (id, source) in &self.0 {
            let path = place(store, id);
            if path.exists() {
                continue;
            }
            let failed = |cause| Error::io("write", &path, cause);
            make_private(path.parent().unwrap_or(store))?;
            let mut reader = Files::of(checkout.sandbox())?.open(checkout.file(source), 0).await?;
            let (mut copy, mut digest) =
                (AtomicFile::create(&path).map_err(failed)?, Sha256::new());
            while let Some(piece) = reader.next().await? {
                total += piece.len() as u64;
                if total > limit.0 {
                    let message = format!("the Git LFS files take more than {limit}");
                    return Err(Error::new(ErrorCode::LimitExceeded, message)
                        .with_hint("raise it with `belljar session start --transfer-limit`"));
                }
                digest.update(piece);
                copy.file().write_all(piece).map_err(failed)?;
            }
            if digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>() != *id
            {
                let message = format!("the Git LFS object {id} is damaged");
                return Err(Error::new(ErrorCode::IoError, message));
            }
            // The sandbox may be deleted next.
            copy.file().sync_all().and_then(|()| copy.commit()).map_err(failed)?;
        }
        Ok(())
    }
}

/// The contents of the files that `commit` adds to the mirror's, and that could be pointers.
async fn small_new_files(git: impl Fn() -> Git, commit: &str) -> Result<String> {
    let filter = format!("--filter=blob:limit={LONGEST_POINTER}");
    let walk = ["rev-list", "--objects", "--no-object-names", &filter, commit, "--not", "--all"];
    let ids = git().args(walk).run().await?;
    let check = git().args(["cat-file", "--batch-check=%(objecttype) %(objectname)"]);
    let kinds = check.input_bytes(ids).text().await?;
    let files = kinds.lines().filter_map(|line| line.strip_prefix("blob "));
    git()
        .args(["cat-file", "--batch"])
        .input(files.flat_map(|id| [id, "\n"]).collect())
        .text()
        .await
}

async fn note_on_remote(checkout: &Checkout, ids: String) -> Result<()> {
    checkout.run(checkout.command(script!("lfs"), &["known"]).input(ids)).await.map(drop)
}

/// It keeps objects in the Git folder, and talks to the repository's own server: a `.lfsconfig`
/// could send the host to any other.
fn aimed(git: Git, origin: &Repository) -> Git {
    let server = origin.lfs_url();
    let keys = [&format!("remote.{REMOTE}.url"), "lfs.url", "lfs.pushurl"];
    let settings = keys.map(|key| format!("{key}={server}")).into_iter();
    git.args(settings.chain(["lfs.storage=lfs".into()]).flat_map(|it| ["-c".to_owned(), it]))
}

fn place(store: &Path, id: &str) -> PathBuf {
    store.join("objects").join(&id[..2]).join(&id[2..4]).join(id)
}

fn is_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
