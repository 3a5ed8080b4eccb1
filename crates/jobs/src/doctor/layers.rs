//! Probes of overlays and checkpoints, which depend on the kernel and on the state's filesystem.

use belljar_sandbox::Files;
use belljar_storage::Shelf;
use belljar_wire::{Error, Result};

use super::trial::{SAMPLE, Trial, verdict};
use crate::checkpoint::Checkpoints;

pub(super) async fn overlay(trial: &Trial) -> Result<String> {
    let workspace = trial.folder("overlaid")?;
    let files = Files::of(&trial.sandbox(|spec| spec.workspace(&workspace).overlay(true)).await?)?;
    files.write(SAMPLE, "changed").await?;
    let path = workspace.join(SAMPLE);
    let on_host = std::fs::read(&path).map_err(|cause| Error::io("read", &path, cause))?;
    let is_held = files.read(SAMPLE).await? == b"changed" && on_host == SAMPLE.as_bytes();
    verdict(is_held, "a change is seen inside and not on the host")
}

pub(super) async fn checkpoints(trial: &Trial) -> Result<String> {
    let sandbox = trial.sandbox(|spec| spec.no_workspace()).await?;
    // Out of the user's list, and where `prune` finds it if this program is killed.
    let (checkpoints, files) = (Checkpoints::on(Shelf::Internal, &sandbox)?, Files::of(&sandbox)?);
    files.write(SAMPLE, "before").await?;
    checkpoints.create(sandbox.name()).await?;
    let restored = async {
        files.write(SAMPLE, "after").await?;
        let replaced = checkpoints.restore(sandbox.name()).await?.kept_as;
        crate::checkpoint::remove(sandbox.host(), Shelf::Internal, &replaced).await?;
        files.read(SAMPLE).await
    };
    let restored = restored.await;
    // First, so that nothing holds the checkpoint's layers.
    sandbox.remove().await?;
    crate::checkpoint::remove(sandbox.host(), Shelf::Internal, sandbox.name()).await?;
    verdict(restored? == b"before", "a changed file is restored")
}
