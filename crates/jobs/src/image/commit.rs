//! Makes an image of a sandbox's root folder.

use belljar_base::blocking;
use belljar_sandbox::Sandbox;
use belljar_spec::SandboxSpec;
use belljar_storage::images::{self, Config, Image, Pinned};
use belljar_storage::owners::RootCopy;
use belljar_storage::{Role, pin_layers, publish, remove_tree};
use belljar_wire::{Capability, Result};

/// The image's own, with the sandbox's user and folder. Its variables may be private, and stay out.
pub fn config_as_run(image: &Image, spec: &SandboxSpec) -> Config {
    let Config { user, working_dir, .. } = image.config.clone();
    Config {
        user: spec.user.clone().unwrap_or(user),
        working_dir: spec.workdir.as_ref().map_or(working_dir, |it| it.to_string_lossy().into()),
        ..image.config.clone()
    }
}

/// The sandbox's processes are paused meanwhile.
pub async fn save_root(
    sandbox: &Sandbox,
    config: fn(&Image, &SandboxSpec) -> Config,
) -> Result<Pinned> {
    let (host, lock) = (sandbox.host(), sandbox.lock().await?);
    let (store, record) = (&host.store, sandbox.reload()?);
    let refusal = |problem, hint| {
        let message = format!("the sandbox {} cannot be committed: it {problem}", sandbox.name());
        sandbox.lacks(Capability::Checkpoints, message).with_hint(hint)
    };
    let folder = sandbox.folder().ok_or_else(|| refusal("is in memory", "give it a name"))?;
    let root = record.volumes.parts(Role::Root, store.root(), &folder.data())?;
    let (image, (writable, base)) = (record.image.as_ref().zip(root))
        .ok_or_else(|| refusal("has no root of its own", "create a native one with --image"))?;
    let (staging, _scratch) = store.scratch().await?;
    let saved = async {
        let copy =
            RootCopy { base, writable, state: store.root().into(), staging: staging.clone() };
        let binary = host.binary(&record.spec)?;
        let paused = sandbox.hold_still(lock.as_ref()).await?;
        let layers = blocking(move || copy.make(&binary)).await?.layers;
        drop(paused);
        let pin = pin_layers(store).await?;
        publish(store, &staging, &pin).await?;
        images::add(store, &Image::of(config(image, &record.spec), layers), &pin)
    };
    let saved = saved.await;
    // What cannot be removed now, `prune` removes.
    let _ = blocking(move || remove_tree(&staging)).await;
    saved
}
