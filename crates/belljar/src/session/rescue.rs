//! Finds the work that only a session's sandbox has, and saves it as bundles.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};

use super::checkout::{self, Checkout, script};
use super::digest;
use super::record::SessionRecord;
use super::refs::{self, Refs};
use super::remote::Quarantine;
use crate::Sandbox;
use crate::store::make_private;

const MOST_REPOSITORIES: usize = 2000;
const LONGEST_PLACE_IN_NAME: usize = 60;

/// What one repository in the workspace has and its remote lacks.
struct Work {
    checkout: Checkout,
    refs: Refs,
}

/// Returns a bundle for the checkout and for each repository inside it, if it has such work.
pub(super) async fn save(sandbox: &Sandbox, record: &SessionRecord) -> Result<Vec<PathBuf>> {
    let mut bundles = Vec::new();
    for work in find(sandbox).await? {
        let path = work.bundle_path();
        if !path.exists() {
            work.write(&path, record).await?;
        }
        bundles.push(path);
    }
    Ok(bundles)
}

/// Refuses to let a session be removed while it has work that is neither pushed nor saved. The
/// answer holds for as long as the handle that is returned does.
pub(crate) async fn refuse_loss(sandbox: &Sandbox) -> Result<Option<Sandbox>> {
    let Some(folder) = sandbox.folder() else { return Ok(None) };
    if SessionRecord::find(folder).map_err(|error| unsure(sandbox, error))?.is_none() {
        return Ok(None);
    }
    if sandbox.is_running()? {
        // So that a refusal seldom costs the session its programs.
        require_saved(sandbox).await?;
    }
    let reserved = sandbox.reserve().await?;
    reserved.stop().await?;
    let verdict = require_saved(&reserved).await;
    if verdict.is_err() {
        reserved.stop().await?;
    }
    verdict.map(|()| Some(reserved))
}

async fn require_saved(sandbox: &Sandbox) -> Result<()> {
    let found = find(sandbox).await.map_err(|error| unsure(sandbox, error))?;
    if found.iter().all(|work| work.bundle_path().exists()) {
        return Ok(());
    }
    let message = format!("the session {} has uncommitted or unpushed work", sandbox.name());
    let hint = "push it, save it with `belljar session retire`, or lose it with --force";
    Err(Error::new(ErrorCode::Conflict, message).with_hint(hint))
}

fn unsure(sandbox: &Sandbox, error: Error) -> Error {
    let name = sandbox.name();
    let error = error.context(format_args!("cannot tell whether {name} has unpushed work"));
    error.with_code(ErrorCode::Conflict).with_hint("--force removes it anyway")
}

async fn find(sandbox: &Sandbox) -> Result<Vec<Work>> {
    let (mut pending, mut found) = (vec![Checkout::of(sandbox)], Vec::new());
    for _ in 0..MOST_REPOSITORIES {
        let Some(checkout) = pending.pop() else { return Ok(found) };
        let printed = checkout.run(checkout.command(script!("snapshot"), &[])).await;
        let printed = printed.map_err(|error| match checkout.path().parent() {
            Some(_) => error.context(checkout.path().display()),
            None => error,
        })?;
        let end = printed.iter().position(|byte| *byte == 0).unwrap_or(printed.len());
        let (listing, index) = printed.split_at(end);
        pending.extend(checkout::entries(index).filter_map(link).map(|path| checkout.inner(path)));
        if !listing.is_empty() {
            found.push(Work { checkout, refs: refs::parse(&String::from_utf8_lossy(listing)) });
        }
    }
    let message = "the workspace holds more than 2,000 repositories";
    Err(Error::new(ErrorCode::LimitExceeded, message))
}

/// The path of an index entry, "MODE ID STAGE\tPATH", that stands for a repository.
fn link(entry: &OsStr) -> Option<&Path> {
    let rest = entry.as_bytes().strip_prefix(b"160000 ")?;
    let tab = rest.iter().position(|byte| *byte == b'\t')?;
    Some(Path::new(OsStr::from_bytes(&rest[tab + 1..])))
}

impl Work {
    /// The same work has the same path, so a bundle that is there needs no writing.
    fn bundle_path(&self) -> PathBuf {
        let sandbox = self.checkout.sandbox();
        let place = self.checkout.path().to_string_lossy();
        let plain = |symbol: char| if symbol.is_ascii_alphanumeric() { symbol } else { '-' };
        let place: String = place.chars().map(plain).take(LONGEST_PLACE_IN_NAME).collect();
        let id = digest(self.refs.iter().flat_map(|(name, id)| [name, id]));
        let parts = [sandbox.name(), &place, &id[..12]];
        let name: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        sandbox.belljar().store.root().join("saved").join(name.join("-") + ".bundle")
    }

    /// The bundle has the whole history, so it stays usable whatever happens to the remote.
    async fn write(&self, path: &Path, record: &SessionRecord) -> Result<()> {
        let format = refs::object_format(self.refs.values().next());
        let mut header = match format {
            "sha1" => "# v2 git bundle\n".to_owned(),
            _ => format!("# v3 git bundle\n@object-format={format}\n"),
        };
        header.extend(self.refs.iter().map(|(name, id)| format!("{id} {name}\n")));
        header.push('\n');

        let quarantine = Quarantine::new(&self.checkout.sandbox().belljar().store).await?;
        let (staged, ids) = (quarantine.incoming(), refs::revisions(self.refs.values(), []));
        self.checkout.export(&ids, &header, &staged, record.transfer_limit()).await?;
        quarantine.check_bundle(format, ids).await?;
        let folder = path.parent().unwrap_or(path);
        make_private(folder)?;
        // The sandbox may be deleted next, so the bundle must survive a power cut.
        let sync = |path: &Path| File::open(path)?.sync_all();
        let kept = sync(&staged).and_then(|()| std::fs::rename(&staged, path));
        kept.and_then(|()| sync(folder)).map_err(|cause| Error::io("write", path, cause))
    }
}
