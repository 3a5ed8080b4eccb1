//! Saves the work that only a session's sandbox has, as bundles.

use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_sandbox::Sandbox;
use belljar_storage::make_private;
use belljar_wire::{Error, ErrorCode, Result};

use super::checkout::Checkout;
use super::record::SessionRecord;
use super::remote::{Quarantine, bundle};
use super::unsaved::{self, Work};
use super::{digest, refs};

const LONGEST_PLACE_IN_NAME: usize = 60;
/// Beside the bundles, which cannot hold the contents of Git LFS files.
const LFS_FOLDER: &str = "lfs";

/// Adds a bundle for each repository and worktree that has such work, unless `bundles` has it.
pub(super) async fn save(
    sandbox: &Sandbox,
    record: &SessionRecord,
    bundles: &mut Vec<PathBuf>,
) -> Result<()> {
    for work in unsaved::find(sandbox).await? {
        let path = work.bundle_path();
        if !bundles.contains(&path) {
            if !work.is_saved().await {
                work.write(&path, record).await?;
            }
            bundles.push(path);
        }
    }
    Ok(())
}

/// Refuses to let a session be removed while it has work that is neither pushed nor saved. The
/// answer holds for as long as the handle that is returned does.
pub async fn refuse_loss(sandbox: &Sandbox) -> Result<Option<Sandbox>> {
    let Some(folder) = sandbox.folder() else { return Ok(None) };
    let record = SessionRecord::find(folder).map_err(|error| unsure(sandbox, error))?;
    let Some(record) = record else { return Ok(None) };
    if sandbox.is_running()? {
        // So that a refusal seldom costs the session its programs.
        require_saved(sandbox, &record).await?;
    }
    let reserved = sandbox.reserve().await?;
    reserved.stop().await?;
    let verdict = require_saved(&reserved, &record).await;
    if verdict.is_err() {
        reserved.stop().await?;
    }
    verdict.map(|()| Some(reserved))
}

async fn require_saved(sandbox: &Sandbox, record: &SessionRecord) -> Result<()> {
    for work in unsaved::find(sandbox).await.map_err(|error| unsure(sandbox, error))? {
        if !work.is_saved().await {
            let name = sandbox.name();
            let mut message = format!("the session {name} has uncommitted or unpushed work");
            if let Some(branch) = deleted_branch(sandbox, record).await {
                message += &format!(
                    ": the remote has deleted {branch}, so commits that the base lacks count as \
                     unpushed, even after a squash merge"
                );
            }
            let hint = "push it, save it with `belljar session retire`, or lose it with --force";
            return Err(Error::new(ErrorCode::Conflict, message).with_hint(hint));
        }
    }
    Ok(())
}

/// A branch that the session pushed, and that a fetch has found gone.
async fn deleted_branch<'a>(sandbox: &Sandbox, record: &'a SessionRecord) -> Option<&'a String> {
    let known = Checkout::of(sandbox).remote_refs().await.ok()?;
    record.pushes.keys().find(|branch| !known.contains_key(&refs::tracking(branch)))
}

fn unsure(sandbox: &Sandbox, error: Error) -> Error {
    let name = sandbox.name();
    let error = error.context(format_args!("cannot tell whether {name} has unpushed work"));
    error.with_code(ErrorCode::Conflict).with_hint("--force removes it anyway")
}

impl Work {
    /// The same work has the same path.
    fn bundle_path(&self) -> PathBuf {
        let sandbox = self.checkout.sandbox();
        let place = self.checkout.path().to_string_lossy();
        let plain = |symbol: char| if symbol.is_ascii_alphanumeric() { symbol } else { '-' };
        let place: String = place.chars().map(plain).take(LONGEST_PLACE_IN_NAME).collect();
        let id = digest(self.refs.iter().flat_map(|(name, id)| [name, id]));
        let parts = [sandbox.name(), place.trim_matches('-'), &id[..12]];
        let name: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        sandbox.host().store.root().join("saved").join(name.join("-") + ".bundle")
    }

    async fn is_saved(&self) -> bool {
        let path = self.bundle_path();
        path.exists()
            && self.large_files.are_in(&path.with_file_name(LFS_FOLDER))
            && self.prove(&path).await.is_ok()
    }

    async fn prove(&self, path: &Path) -> Result<()> {
        bundle::prove(&self.scratch().await?, path, &self.refs).await
    }

    async fn scratch(&self) -> Result<Quarantine> {
        Quarantine::new(&self.checkout.sandbox().host().store).await
    }

    /// The bundle has the whole history, so it stays usable whatever happens to the remote.
    async fn write(&self, path: &Path, record: &SessionRecord) -> Result<()> {
        let (scratch, header) = (self.scratch().await?, bundle::header(&self.refs));
        let (staged, ids) = (scratch.incoming(), refs::revisions(self.refs.values(), []));
        self.checkout.export(&ids, &header, &staged, record.transfer_limit()).await?;
        match (self.prove(&staged).await, &self.shallow) {
            (Err(_), Some(shallow)) => {
                bundle::make_whole(&scratch, &self.refs, shallow).await?;
                self.prove(&staged).await?;
            }
            (proved, _) => proved?,
        }
        let folder = path.parent().unwrap_or(path);
        make_private(folder)?;
        self.large_files
            .export(&self.checkout, &folder.join(LFS_FOLDER), record.transfer_limit())
            .await?;
        // The sandbox may be deleted next, so the bundle must survive a power cut.
        let sync = |path: &Path| File::open(path)?.sync_all();
        let kept = sync(&staged).and_then(|()| std::fs::rename(&staged, path));
        kept.and_then(|()| sync(folder)).map_err(|cause| Error::io("write", path, cause))
    }
}
