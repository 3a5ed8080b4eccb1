//! Takes and restores checkpoints.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_base::{blocking, name};
use belljar_provider::remote::Scope;
use belljar_storage::checkpoints::VERSION;
use belljar_storage::events::What;
use belljar_storage::owners::RootCopy;
use belljar_storage::{Base, Lock, Record, Role, Saved, Taken, remove_tree};
use belljar_wire::{Error, ErrorCode, Result};

use super::{CheckpointInfo, Checkpoints, Restored};

impl Checkpoints {
    /// Saves the workspace and the home folder. The sandbox's processes are paused meanwhile; a
    /// stopped sandbox stays stopped.
    pub async fn create(&self, name: &str) -> Result<CheckpointInfo> {
        let lock = self.sandbox.lock().await?;
        self.take(name, name, Taken::Refuse, lock.as_ref()).await
    }

    /// As [`create`](Self::create), but it takes the name from a checkpoint that has it, in one
    /// step. What was built on that one keeps its files.
    pub async fn replace(&self, name: &str) -> Result<CheckpointInfo> {
        let lock = self.sandbox.lock().await?;
        let info = self.take(name, name, Taken::Replace, lock.as_ref()).await?;
        // What cannot be removed now, `prune` removes.
        let _ = belljar_storage::collect(&self.sandbox.host().store).await;
        Ok(info)
    }

    /// Ends the sandbox's processes, saves its workspace and home folder as a new checkpoint, and
    /// puts them back as they were. The checkpoint may be another sandbox's, if both have the same
    /// host folder or a private workspace.
    pub async fn restore(&self, name: &str) -> Result<Restored> {
        self.restore_checked(name, |_| Ok(())).await
    }

    /// `check` sees the very record that is restored: a name can pass to another at any time.
    pub(super) async fn restore_checked(
        &self,
        name: &str,
        check: impl FnOnce(&Saved) -> Result<()>,
    ) -> Result<Restored> {
        let (sandbox, store) = (&self.sandbox, &self.sandbox.host().store);
        let lock = sandbox.lock().await?;
        let record = sandbox.reload()?;
        Checkpoints::of(sandbox)?;
        let _admitted = sandbox.host().admit_storing().await?;
        let pin = belljar_storage::pin_layers(store).await?;
        let saved = sandbox.host().checkpoint_to_use(self.shelf, name)?;
        check(&saved)?;
        super::fork::check_fits(&saved, name, &record.spec)?;
        if saved.image != record.image {
            let message = format!("the checkpoint {name} is of another version of the image");
            return Err(Error::new(ErrorCode::Conflict, message).with_hint("fork it with --from"));
        }
        let was_running = sandbox.is_running()?;
        if was_running && !sandbox.keeps_files_when_stopped() {
            let _paused = sandbox.hold_still(lock.as_ref()).await?;
            sandbox.pull(Scope::All).await?;
        }
        sandbox.stop_under(lock.as_ref()).await?;

        let kept_as = name::random("before-restore")?;
        if let Err(error) = self.save(&kept_as, &kept_as, Taken::Refuse, lock.as_ref()).await {
            drop(pin);
            let _ = belljar_storage::collect(store).await;
            return Err(
                error.context("nothing was restored, since the present files cannot be kept")
            );
        }
        let replaced = async {
            sandbox.replace_volumes(saved.fresh_volumes()?, Some(pin)).await?;
            sandbox.note(What::Restored { checkpoint: name.to_owned() });
            if was_running { sandbox.start_under(lock.as_ref()).await } else { Ok(()) }
        };
        match replaced.await {
            Ok(()) => Ok(Restored { kept_as }),
            Err(error) => {
                Err(error.context(format_args!("the files are kept as the checkpoint {kept_as}")))
            }
        }
    }

    pub(super) async fn take(
        &self,
        name: &str,
        alias: &str,
        if_taken: Taken,
        lock: Option<&Lock>,
    ) -> Result<CheckpointInfo> {
        let store = &self.sandbox.host().store;
        self.shelf.check_free(store, name, if_taken)?;
        let _admitted = self.sandbox.host().admit_storing().await?;
        let taken = self.save(name, alias, if_taken, lock).await;
        if taken.is_err() {
            let _ = belljar_storage::collect(store).await;
        }
        taken.inspect(|_| self.sandbox.note(What::Checkpointed { checkpoint: alias.to_owned() }))
    }

    /// After an error there may be layers to collect.
    async fn save(
        &self,
        name: &str,
        alias: &str,
        if_taken: Taken,
        lock: Option<&Lock>,
    ) -> Result<CheckpointInfo> {
        let store = &self.sandbox.host().store;
        let record = self.sandbox.reload()?;
        Checkpoints::of(&self.sandbox)?;
        let (staging, _scratch) = store.scratch().await?;
        let taken = async {
            let volumes = self.copy_volumes(&record, &staging, lock).await?;
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            let saved = Saved {
                version: VERSION,
                created_at_ms: now.as_millis() as u64,
                sandbox: self.sandbox.name().to_owned(),
                sandbox_created_at_ms: record.created_at_ms,
                alias: alias.to_owned(),
                hide: record.spec.hide.clone(),
                volumes,
                baseline: record.volumes.baseline.clone(),
                rights: Some(self.sandbox.rights()?),
                inheritance: super::inheritance::of(store, &record.spec)?,
                image: record.image.clone(),
            };
            let pin = belljar_storage::pin_layers(store).await?;
            belljar_storage::publish(store, &staging, &pin).await?;
            self.shelf.add(store, name, &saved, if_taken)?;
            Ok(CheckpointInfo::new(name.to_owned(), &saved))
        };
        let taken: Result<_> = taken.await;
        // What cannot be removed now, `prune` removes.
        let _ = blocking(move || remove_tree(&staging)).await;
        taken
    }

    async fn copy_volumes(
        &self,
        record: &Record,
        staging: &Path,
        lock: Option<&Lock>,
    ) -> Result<BTreeMap<Role, Base>> {
        let sandbox = &self.sandbox;
        let state = sandbox.host().store.root().to_owned();
        let data = sandbox.folder().ok_or_else(|| sandbox.stopped())?.data();
        let workspace = if record.spec.is_overlay() { Role::Overlay } else { Role::Workspace };
        let mut parts = Vec::new();
        for role in [Role::Home, workspace, Role::Repository] {
            let Some((writable, base)) = record.volumes.parts(role, &state, &data)? else {
                continue;
            };
            let place = match role {
                Role::Home => record.caller.home.clone(),
                _ => base.host.clone().unwrap_or_else(|| sandbox.workspace()),
            };
            parts.push((role, writable, base, place));
        }
        let root = record.volumes.parts(Role::Root, &state, &data)?.map(|(writable, base)| {
            let copy = RootCopy { base, writable, state: state.clone(), staging: staging.into() };
            sandbox.host().binary(&record.spec).map(|binary| (copy, binary))
        });
        let root = root.transpose()?;
        let (_paused, staging) = (sandbox.hold_still(lock).await?, staging.to_owned());
        sandbox.pull(Scope::All).await?;
        blocking(move || {
            let copies = parts.iter().map(|(role, writable, base, place)| {
                Ok((*role, base.with_copy_of(writable, &state, &staging, place)?))
            });
            let root = root.map(|(copy, binary)| Ok((Role::Root, copy.make(&binary)?)));
            copies.chain(root).collect()
        })
        .await
    }
}
