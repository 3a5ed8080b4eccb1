//! Keeps held changes from being lost when a sandbox is started, changed or removed.

use belljar_provider::remote::Scope;
use belljar_spec::SandboxSpec;
use belljar_storage::{Lock, Volumes};
use belljar_wire::{Error, ErrorCode, Result};

use crate::{KeeperCall, Sandbox};

impl Sandbox {
    /// Removes a temporary sandbox, unless it holds changes: then it is stopped, and lasts.
    /// Returns whether it was kept.
    pub async fn remove_unless_changed(&self) -> Result<bool> {
        if let Some(folder) = self.folder().filter(|_| self.record().spec.is_overlay()) {
            let lock = folder.lock().await?;
            self.stop_under(Some(&lock)).await?;
            if self.host().keep_if_changed(folder).await? {
                // Otherwise it would stop the sandbox when this program ends, whoever uses it then.
                self.call_keeper::<()>(&KeeperCall::Exit, None).await?;
                return Lock::shared(&folder.keeper_lock()).await.map(|_| true);
            }
        }
        self.remove().await.map(|()| false)
    }

    /// Stops an overlay sandbox, unless it holds changes, which is an error.
    pub async fn stop_if_unchanged(&self, lock: Option<&Lock>) -> Result<()> {
        let record = self.reload()?;
        let Some(folder) = self.folder().filter(|_| record.spec.is_overlay()) else {
            return Ok(());
        };
        loop {
            let was_running = self.is_running()?;
            self.pull(Scope::Held)
                .await
                .map_err(|error| error.with_hint("`rm --force` does without"))?;
            if self.host().holds_changes(folder, record.clone()).await {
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
    pub async fn volumes_for(&self, spec: &SandboxSpec, lock: Option<&Lock>) -> Result<Volumes> {
        let record = self.record();
        let held = |spec: &SandboxSpec| spec.workspace.clone().filter(|_| spec.is_overlay());
        if held(spec) == held(&record.spec) {
            return Ok(record.volumes.clone());
        }
        let mut volumes = belljar_provider::overlays(spec)?;
        volumes.check_apart_from(self.host().store.root())?;
        self.stop_if_unchanged(lock).await?;
        let private = record.volumes.by_role.iter().filter(|(_, it)| it.base.host.is_none());
        volumes.by_role.extend(private.map(|(role, volume)| (*role, volume.clone())));
        Ok(volumes)
    }
}
