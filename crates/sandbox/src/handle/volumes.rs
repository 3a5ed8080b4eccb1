//! Swaps and flushes a sandbox's files.

use belljar_base::blocking;
use belljar_storage::{Lock, Record, Role, Volumes, release, remove_tree};
use belljar_wire::changes::ChangesCall;
use belljar_wire::{Call, Connection, ErrorCode, Flush, Result};

use crate::{Purpose, Sandbox};

impl Sandbox {
    /// No process of the sandbox runs until the answer is dropped, or this program ends. There is
    /// none if it is stopped.
    pub async fn hold_still(&self, lock: Option<&Lock>) -> Result<Option<Connection>> {
        match self.call::<()>(&Call::Changes(ChangesCall::Pause), Purpose::Running).await {
            Ok(((), paused)) => Ok(Some(paused)),
            // It may still be on its way out.
            Err(error) if error.code() == ErrorCode::SandboxStopped => {
                self.stop_under(lock).await.map(|()| None)
            }
            Err(error) => Err(error.context("cannot pause the sandbox")),
        }
    }

    /// Gives the stopped sandbox other files at one stroke, then deletes those that it had. The
    /// caller holds its lock; `pin` keeps layers that are new to it until its record names them.
    pub async fn replace_volumes(&self, volumes: Volumes, pin: Option<Lock>) -> Result<()> {
        let before = self.record();
        let saved = self.save(Record { volumes, ..Record::clone(&before) });
        drop(pin);
        self.remove_stale_folders().await?;
        saved?;
        release(&self.host().store, &before.volumes).await
    }

    /// Waits until what has been written in its home and its private workspace would survive a
    /// power cut, so that a record can say that it is there.
    pub async fn flush_files(&self) -> Result<()> {
        let (record, state) = (self.record(), self.host().store.root().to_owned());
        let Some(folder) = self.folder().filter(|_| !record.is_temporary) else { return Ok(()) };
        let data = folder.data();
        blocking(move || {
            let mut flush = Flush::new(&data);
            for role in [Role::Home, Role::Workspace, Role::Root] {
                if let Some((writable, _)) = record.volumes.parts(role, &state, &data)? {
                    flush.tree(&writable);
                }
            }
            flush.finish()
        })
        .await
    }

    /// The caller holds the sandbox's lock.
    pub async fn remove_stale_folders(&self) -> Result<()> {
        let Some(folder) = self.folder() else { return Ok(()) };
        let stale = self.record().volumes.stale_folders(&folder.data())?;
        blocking(move || stale.iter().try_for_each(|path| remove_tree(path))).await
    }
}
