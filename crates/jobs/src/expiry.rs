//! Removes the sandboxes that have been stopped for their `delete_after`.

use belljar_sandbox::{Host, Sandbox};
use belljar_wire::Result;

use crate::session;

/// Returns their names. One whose removal would lose work, or fails, stays.
pub async fn remove_expired(host: &Host) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for name in host.store.names()? {
        if Box::pin(remove_if_due(host, &name)).await.unwrap_or(false) {
            removed.push(name);
        }
    }
    Ok(removed)
}

async fn remove_if_due(host: &Host, name: &str) -> Result<bool> {
    let sandbox = Sandbox::open(host, name)?;
    if !sandbox.is_due()? {
        return Ok(false);
    }
    match session::refuse_loss(&sandbox).await {
        Ok(Some(reserved)) => reserved.remove().await.map(|()| true),
        Ok(None) => sandbox.remove_if_due().await,
        // The session was started to be looked at.
        Err(_) => sandbox.stop().await.map(|()| false),
    }
}
