//! Temporary overlays that the next program goes on with, if they were kept for their changes.

use std::time::Duration;

use belljar_base::name;
use belljar_spec::SandboxSpec;
use belljar_storage::{Lock, Record};
use belljar_wire::{ErrorCode, Result};
use tokio::time::timeout;

use super::{Origin, Sandbox, new_record};
use crate::Host;

/// A client that restarts may not wait for its old server to end.
const HANDOVER: Duration = Duration::from_secs(2);

impl Sandbox {
    pub async fn resumable(host: &Host, spec: SandboxSpec) -> Result<(Self, Origin)> {
        let needs_no_folder = spec.needs_no_folder();
        let record = new_record(host, spec, true)?;
        let created = if record.spec.is_overlay() {
            let record = Record { is_resumable: true, ..record };
            if let Some(resumed) = Self::resume(host, &record.spec).await? {
                return Ok((resumed, Origin::Existing));
            }
            Self::create(host, &name::random("tmp")?, record).await
        } else if needs_no_folder {
            Self::in_memory_if_possible(host, record).await
        } else {
            Self::create(host, &name::random("tmp")?, record).await
        };
        Ok((created?, Origin::Created))
    }

    /// The newest that has these options, and that nobody uses.
    async fn resume(host: &Host, wanted: &SandboxSpec) -> Result<Option<Self>> {
        let names = host.store.names()?;
        let mut found: Vec<_> = names.iter().flat_map(|name| Self::open(host, name)).collect();
        found.retain(|sandbox| fits(&sandbox.record(), wanted));
        found.sort_by_key(|sandbox| std::cmp::Reverse(sandbox.record().created_at_ms));
        let deadline = tokio::time::Instant::now() + HANDOVER;
        for sandbox in found {
            let patience = deadline.saturating_duration_since(tokio::time::Instant::now());
            match sandbox.take_over(wanted, patience).await {
                Ok(true) => return Ok(Some(sandbox)),
                Err(error) if error.code() != ErrorCode::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    async fn take_over(&self, wanted: &SandboxSpec, patience: Duration) -> Result<bool> {
        let Some(folder) = self.folder() else { return Ok(false) };
        let keeper_lock = folder.keeper_lock();
        let _ = timeout(patience, Lock::shared(&keeper_lock)).await;
        // A keeper holds this while it decides whether to keep the sandbox, and then ends.
        let lock = folder.lock().await?;
        let record = self.reload()?;
        let is_owned = record.is_temporary && Lock::try_shared(&keeper_lock)?.is_none();
        if is_owned || !fits(&record, wanted) {
            return Ok(false);
        }
        if !record.is_temporary {
            // Somebody is trying the changes out.
            if self.is_running()? {
                return Ok(false);
            }
            drop(crate::keeper::dismiss(folder).await?);
        }
        let mut record = Record { is_temporary: true, ..Record::clone(&record) };
        record.spec.allow_host.clone_from(&wanted.allow_host);
        self.save(record)?;
        self.own(&lock).await?;
        self.start_under(Some(&lock)).await.map(|()| true)
    }
}

/// It has the very options that are asked for, but for hosts and labels that it was given later.
fn fits(record: &Record, wanted: &SandboxSpec) -> bool {
    let mut own = record.spec.clone();
    own.allow_host.retain(|host| wanted.allow_host.contains(host));
    own.label.retain(|label| wanted.label.contains(label));
    record.is_resumable && own == *wanted
}
