//! Clears what crashes and power cuts leave behind.

use belljar_sandbox::{Host, Sandbox, destroy};
use belljar_storage::{Folder, Lock};
use belljar_wire::Result;

use crate::{deploy, session};

pub async fn prune(host: &Host) -> Result<Vec<String>> {
    let mut removed = crate::expiry::remove_expired(host).await?;
    for name in host.store.names()? {
        let folder = host.store.folder(&name)?;
        if remove_if_orphaned(host, &folder).await? {
            removed.push(name);
        } else {
            tidy(host, &name, &folder).await?;
        }
    }
    removed.extend(belljar_provider::remote::prune(&host.store, |spec| host.binary(spec)).await?);
    belljar_jail::cgroup::sweep();
    belljar_storage::history::History::prune(&host.store)?;
    belljar_storage::forget_unused_snapshots(&host.store, std::time::Duration::ZERO)?;
    prune_caches(host).await?;
    belljar_storage::forget_unused_secrets(&host.store).await?;
    host.store.sweep().await?;
    belljar_storage::sealed::seal_all(host.store.root())?;
    Ok(removed)
}

/// Removes the cached repositories, warm bases and layers that nothing uses.
pub async fn prune_caches(host: &Host) -> Result<()> {
    session::prune(&host.store).await?;
    crate::checkpoint::prune_internal(host)?;
    belljar_storage::collect(&host.store).await
}

/// Says whether it was a temporary sandbox that had lost its keeper, and held no changes.
async fn remove_if_orphaned(host: &Host, folder: &Folder) -> Result<bool> {
    let is_orphan = || {
        folder.is_temporary()
            && Lock::try_shared(&folder.keeper_lock()).is_ok_and(|lock| lock.is_some())
    };
    // Its maker holds the lock until it has a keeper.
    if is_orphan()
        && let Ok(lock) = folder.lock().await
        && is_orphan()
// Its programs can write until the last has ended.
&& let Ok(_at_rest) = Lock::shared(&folder.running_lock()).await
        && (folder.load().is_err() || !host.keep_if_changed(folder).await?)
    {
        return destroy(host, folder, &lock).await.map(|()| true);
    }
    Ok(false)
}

/// A sandbox that is busy, or whose record cannot be read, is left as it is.
async fn tidy(host: &Host, name: &str, folder: &Folder) -> Result<()> {
    let Some(_lock) = folder.try_lock() else { return Ok(()) };
    let Ok(sandbox) = Sandbox::open(host, name) else { return Ok(()) };
    sandbox.remove_stale_folders().await?;
    deploy::prune(&sandbox)
}
