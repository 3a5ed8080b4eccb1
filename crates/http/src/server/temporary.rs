//! Sandboxes that go with this server, or with their last lease.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use belljar::{Error, ErrorCode, Result, Sandbox};
use futures_util::{StreamExt, stream};

use super::Server;
use crate::locked;

/// Each takes a few descriptors.
const REMOVED_AT_ONCE: usize = 128;

/// The handles that made them. Should the server be killed, their keepers see these close.
#[derive(Default)]
pub struct Temporaries(Mutex<HashMap<String, Owned>>);

struct Owned {
    sandbox: Sandbox,
    created_at_ms: u64,
    leases: usize,
}

/// Dropping the last one removes its sandbox.
pub struct Lease {
    server: Arc<Server>,
    name: String,
    created_at_ms: u64,
}

impl Server {
    pub fn own(&self, sandbox: Sandbox) -> Result<()> {
        let created_at_ms = sandbox.describe()?.created_at_ms;
        let name = sandbox.name().to_owned();
        locked(&self.temporaries.0).insert(name, Owned { sandbox, created_at_ms, leases: 0 });
        Ok(())
    }

    /// Lets go of those that others have removed.
    pub fn disown_removed(&self) {
        let exists = |name: &str| self.belljar.record_files(name).is_ok_and(|it| it[0].exists());
        locked(&self.temporaries.0).retain(|name, _| exists(name));
    }

    pub fn disown(&self, name: &str) {
        locked(&self.temporaries.0).remove(name);
    }

    pub fn lease(self: &Arc<Self>, name: &str) -> Result<Lease> {
        let mut all = locked(&self.temporaries.0);
        let owned = all.get_mut(name).ok_or_else(|| {
            let message = format!("{name} is not a temporary sandbox of this server");
            Error::new(ErrorCode::Conflict, message)
        })?;
        owned.leases += 1;
        Ok(Lease {
            server: self.clone(),
            name: name.to_owned(),
            created_at_ms: owned.created_at_ms,
        })
    }

    pub async fn remove_temporaries(&self) {
        let all = std::mem::take(&mut *locked(&self.temporaries.0));
        let all = stream::iter(all.into_values());
        all.for_each_concurrent(REMOVED_AT_ONCE, |owned| self.remove_owned(owned)).await;
    }

    async fn remove_owned(&self, Owned { sandbox, created_at_ms, .. }: Owned) {
        let name = sandbox.name();
        // Somebody may have removed it, and given its name to another.
        let now = self.belljar.open(name).and_then(|now| now.describe());
        if now.is_ok_and(|now| now.created_at_ms == created_at_ms)
            && let Err(error) = Box::pin(sandbox.remove()).await
        {
            tracing::warn!(sandbox = name, cause = error.message(), "a temporary sandbox was kept");
        }
        self.forget(name).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut all = locked(&self.server.temporaries.0);
        let same = all.get_mut(&self.name).filter(|it| it.created_at_ms == self.created_at_ms);
        let Some(owned) = same else { return };
        owned.leases -= 1;
        // A shutdown removes it later, when its requests have finished.
        if owned.leases == 0
            && self.server.life.is_serving()
            && let Some(owned) = all.remove(&self.name)
        {
            let (server, busy) = (self.server.clone(), self.server.life.busy());
            tokio::spawn(async move {
                server.remove_owned(owned).await;
                drop(busy);
            });
        }
    }
}
