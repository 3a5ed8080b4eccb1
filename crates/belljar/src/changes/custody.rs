//! Keeps held changes from being lost when a sandbox is started, changed or removed.

use std::path::Path;
use std::sync::Arc;

use belljar_wire::{Error, ErrorCode, Result};

use super::Baseline;
use super::difference::Comparison;
use super::scan::{Extent, scan};
use crate::keeper::KeeperCall;
use crate::provider::remote::{Scope, is_mirrored};
use crate::store::{Folder, Lock, Record, Store, blocking};
use crate::volume::{Role, Volumes};
use crate::{Sandbox, SandboxSpec, provider};

/// A start must not take longer the more the sandbox holds. Past this, the baseline stays old, which
/// can only make an apply more careful.
const AT_START: Extent = Extent::Conflicts { most_entries: 1000 };

impl Sandbox {
    /// Removes a temporary sandbox, unless it holds changes: then it is stopped, and lasts.
    /// Returns whether it was kept.
    #[doc(hidden)]
    pub async fn remove_unless_changed(&self) -> Result<bool> {
        if let Some(folder) = self.folder().filter(|_| self.record().spec.is_overlay()) {
            let lock = folder.lock().await?;
            self.stop_under(Some(&lock)).await?;
            if keep_if_changed(&self.belljar().store, folder).await? {
                // Otherwise it would stop the sandbox when this program ends, whoever uses it then.
                self.call_keeper::<()>(&KeeperCall::Exit, None).await?;
                return Lock::shared(&folder.keeper_lock()).await.map(|_| true);
            }
        }
        self.remove().await.map(|()| false)
    }

    /// Stops an overlay sandbox, unless it holds changes, which is an error.
    pub(crate) async fn stop_if_unchanged(&self, lock: Option<&Lock>) -> Result<()> {
        let record = self.reload()?;
        let Some(folder) = self.folder().filter(|_| record.spec.is_overlay()) else {
            return Ok(());
        };
        loop {
            let was_running = self.is_running()?;
            self.pull(Scope::Held)
                .await
                .map_err(|error| error.with_hint("`rm --force` does without"))?;
            if holds_changes(&self.belljar().store, folder, record.clone()).await {
                let name = self.name();
                let message = format!("the sandbox {name} holds changes that would be lost");
                let hint = format!(
                    "see `belljar diff {name}`, then apply or discard them, or use `rm --force`"
                );
                return Err(Error::new(ErrorCode::Conflict, message).with_hint(hint));
            }
            if !was_running {
                return Ok(());
            }
            self.stop_under(lock).await?;
        }
    }

    /// The volumes that it needs with other options.
    pub(crate) async fn volumes_for(
        &self,
        spec: &SandboxSpec,
        lock: Option<&Lock>,
    ) -> Result<Volumes> {
        let record = self.record();
        let held = |spec: &SandboxSpec| spec.workspace.clone().filter(|_| spec.is_overlay());
        if held(spec) == held(&record.spec) {
            return Ok(record.volumes.clone());
        }
        let mut volumes = provider::overlays(spec)?;
        volumes.check_apart_from(self.belljar().store.root())?;
        self.stop_if_unchanged(lock).await?;
        let private = record.volumes.by_role.iter().filter(|(_, it)| it.base.host.is_none());
        volumes.by_role.extend(private.map(|(role, volume)| (*role, volume.clone())));
        Ok(volumes)
    }

    /// Before a start: the sandbox is about to see the host as it is, so what the user has changed
    /// so far is a conflict only where changes are held already.
    pub(crate) async fn renew_baseline(&self) {
        let (record, state) = (self.record(), self.belljar().store.root().to_owned());
        let Some(data) = self.folder().map(Folder::data) else { return };
        // A remote guest may be running yet, on what it was sent before.
        if record.spec.is_remote() && !self.folder().is_some_and(is_mirrored) {
            return;
        }
        let overlay = record.volumes.by_role.get(&Role::Overlay);
        if overlay.is_none_or(|volume| volume.is_new(&data)) || record.volumes.baseline.is_applying
        {
            return;
        }
        let (mut renewed, mut baseline) = (Record::clone(&record), Baseline::now());
        if let Ok(compared) = blocking(move || scan(&record, &state, &data, AT_START)).await {
            for (_, comparison) in &compared {
                baseline.remember(comparison, comparison.differences.iter());
            }
            renewed.volumes.baseline = baseline;
            // On a full disk the old baseline serves, and the sandbox can start to make room.
            let _ = self.save(renewed);
        }
    }
}

/// Makes a stopped, temporary sandbox a lasting one if it holds changes, and says whether it does.
/// The caller holds its lock.
pub(crate) async fn keep_if_changed(store: &Store, folder: &Folder) -> Result<bool> {
    let record = Arc::new(folder.load()?);
    let is_unknown = record.spec.is_remote() && !is_mirrored(folder);
    let is_kept = record.spec.is_overlay()
        && (is_unknown || holds_changes(store, folder, record.clone()).await);
    if is_kept {
        folder.save(&Record { is_temporary: false, ..Record::clone(&record) })?;
    }
    Ok(is_kept)
}

/// In doubt, it does.
async fn holds_changes(store: &Store, folder: &Folder, record: Arc<Record>) -> bool {
    let (state, data) = (store.root().to_owned(), folder.data());
    let compared = blocking(move || scan(&record, &state, &data, Extent::Everything)).await;
    compared.map_or(true, |all| all.iter().any(|(_, comparison)| holds_work(comparison)))
}

/// Even `git status` writes the index anew.
fn holds_work(comparison: &Comparison) -> bool {
    let is_in_git = |path: &Path| comparison.prefix.is_absolute() || path.starts_with(".git");
    comparison.differences.iter().any(|it| !(is_in_git(&it.path) && it.path.ends_with("index")))
}
