//! What `belljar guest` does only in a container of a sandbox's own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_jail::process::{Waited, wait_any};
use belljar_storage::{Folder, Lock, Store, list, make_private};
use belljar_wire::{Error, Result};
use rustix::process::WaitOptions;
use tokio::signal::unix::{SignalKind, signal};

use crate::remote::protocol::{CONTAINER_BUNDLE, CONTAINER_STATE};

/// Be the container's first process.
pub const INIT_OPTION: &str = "--init";
/// Be a link's far end, and keep the container up meanwhile.
pub const LINK_OPTION: &str = "--link";
/// Furnish a pod's volumes, which are mounted in the folder that follows.
pub const INSTALL_OPTION: &str = "--install";
/// The folders of a pod's lasting volume.
pub const VOLUME_FOLDERS: [&str; 3] = ["state", "home", "workspace"];

/// How long a container with no guest and no link waits for one.
const LINGER: Duration = Duration::from_secs(30);

pub(super) fn folder() -> Result<(Store, Folder)> {
    let store = Store::new(&Path::new(CONTAINER_STATE).join("state"))?;
    let folder = store.folder("own")?;
    Ok((store, folder))
}

pub(super) fn busy_lock() -> PathBuf {
    Path::new(CONTAINER_STATE).join("state/links.lock")
}

/// Reaps orphans until the container is of no more use, even if its host never comes back.
pub(super) async fn init() -> Result<()> {
    let watch = |kind| signal(kind).map_err(|cause| Error::os("watch for signals", cause));
    let (mut children, mut terminated) =
        (watch(SignalKind::child())?, watch(SignalKind::terminate())?);
    let reap = async {
        while children.recv().await.is_some() {
            while let Waited::Ended(..) | Waited::Stopped(_) = wait_any(WaitOptions::NOHANG) {}
        }
    };
    tokio::select! {
        unused = unused() => unused,
        () = reap => Ok(()),
        // After a status of 0, a node would report the pod as completed and forget that it evicted it.
        _ = terminated.recv() => std::process::exit(128 + SignalKind::terminate().as_raw_value()),
    }
}

async fn unused() -> Result<()> {
    let (_, folder) = folder()?;
    make_private(folder.path())?;
    loop {
        tokio::time::sleep(LINGER).await;
        if let Some(no_links) = Lock::try_exclusive(&busy_lock())?
            && !folder.is_running()?
        {
            // A link that comes now must end with the container, before it has done anything.
            std::mem::forget(no_links);
            return Ok(());
        }
        Lock::outlive_holders(&busy_lock()).await?;
        Lock::outlive_owner(&folder.running_lock()).await?;
    }
}

/// Copies this image's bundle to `bin`, and makes the folders in `data` as the pod's own user.
pub(super) fn install(mounts: &Path) -> Result<()> {
    for file in list(Path::new(CONTAINER_BUNDLE))? {
        let copy = mounts.join("bin").join(file.file_name().unwrap_or_default());
        std::fs::copy(&file, copy).map_err(|cause| Error::io("copy", &file, cause))?;
    }
    VOLUME_FOLDERS.iter().try_for_each(|name| make_private(&mounts.join("data").join(name)))
}
