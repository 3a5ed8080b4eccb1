//! Swaps and flushes a sandbox's files.

use belljar_base::blocking;
use belljar_storage::{Lock, Record, Role, Volumes, release, remove_tree};
use belljar_wire::{Flush, Result};

use crate::Sandbox;

impl Sandbox {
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
