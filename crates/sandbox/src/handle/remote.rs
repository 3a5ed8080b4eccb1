//! What differs for a sandbox whose guest is elsewhere.

use belljar_provider::remote::{self, Remote, Scope};
use belljar_spec::Provider;
use belljar_wire::{Call, Connection, Result};
use serde::de::DeserializeOwned;

use crate::{Purpose, Sandbox};

impl Sandbox {
    /// Nothing, for a sandbox on this host.
    pub fn remote(&self) -> Result<Option<Remote>> {
        let record = self.record();
        let Some(folder) = self.folder().filter(|_| record.spec.is_remote()) else {
            return Ok(None);
        };
        let binary = self.host().binary(&record.spec)?;
        Remote::open(&self.host().store, folder, &binary).map(Some)
    }

    /// Not so for a pod that has no volume.
    pub fn keeps_files_when_stopped(&self) -> bool {
        let record = self.record();
        record.spec.chosen_provider() != Provider::Kubernetes
            || record.spec.volume_bytes(record.is_temporary) > 0
    }

    /// Why it stopped, if that was its engine's doing.
    pub(super) fn cause_of_stop(&self) -> Option<String> {
        remote::cause_of_stop(self.folder()?)
    }

    /// Brings a remote sandbox's volumes here up to date. The caller holds its lock.
    pub async fn pull(&self, scope: Scope) -> Result<()> {
        let Some(remote) = self.remote()? else { return Ok(()) };
        Box::pin(remote.fetch(scope)).await
    }

    /// Makes a call that starts nothing, on a link of its own.
    pub(super) async fn call_unkept<T: DeserializeOwned>(
        &self,
        call: &Call,
        purpose: Purpose,
    ) -> Result<(T, Connection)> {
        let remote = self.remote()?.ok_or_else(|| self.stopped())?;
        let guest = match remote.running_guest().await? {
            Some(guest) => guest,
            None if purpose == Purpose::Look => remote.reader().await?,
            None => return Err(self.stopped()),
        };
        let (reply, connection) = guest.call(call).await?;
        Ok((reply, connection.keeping(guest)))
    }
}
