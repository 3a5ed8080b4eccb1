//! New sandboxes that start from a checkpoint.

use std::path::Path;

use belljar_base::with;
use belljar_sandbox::{Host, Sandbox, new_record};
use belljar_spec::{Caller, SandboxSpec};
use belljar_storage::{Saved, Shelf};
use belljar_wire::{Capability, Error, ErrorCode, Result};

use super::inheritance::pass_on;

/// A checkpoint that is missing is `NotFound`.
pub async fn fork(
    host: &Host,
    shelf: Shelf,
    name: &str,
    checkpoint: &str,
    spec: SandboxSpec,
    is_temporary: bool,
) -> Result<Sandbox> {
    host.store.folder(name)?;
    let given = spec.resolve(&Caller::current())?;
    given.require(Capability::Checkpoints, "starting from a checkpoint")?;
    let _pin = belljar_storage::pin_layers(&host.store).await?;
    let saved = host.checkpoint_to_use(shelf, checkpoint)?;
    // A warm base's options are those of its forks, and a sandbox that exists must gain no secret.
    let inherits = shelf == Shelf::User && !host.store.folder(name)?.path().exists();
    let (inherited, secrets) = match inherits {
        true => pass_on(&host.store, &saved.inheritance, name, &given, options(&saved)).await?,
        false => (options(&saved), None),
    };
    let created = async {
        let spec = inherited.overlaid_with(&given)?;
        check_fits(&saved, checkpoint, &spec)?;
        let mut record = new_record(host, spec, is_temporary)?;
        record.volumes = saved.fresh_volumes()?;
        record.image = saved.image.clone();
        Sandbox::create(host, name, record).await
    };
    let created = created.await;
    if let (Err(_), Some(secrets)) = (&created, secrets) {
        drop(secrets);
        // What cannot be removed now, `prune` removes.
        let _ = belljar_storage::forget_unused_secrets(&host.store).await;
    }
    created
}

pub(crate) fn check_fits(saved: &Saved, name: &str, spec: &SandboxSpec) -> Result<()> {
    let image = image_option(saved, "image");
    if image != spec.native_image() {
        let describe = |image: Option<&str>| {
            image.map_or("no image of the native provider".to_owned(), |it| {
                format!("the image {it}")
            })
        };
        let (own, other) = (describe(image), describe(spec.native_image()));
        let message = format!("the checkpoint {name} has {own}, and cannot be used with {other}");
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    let own = saved.workspace();
    if spec.workspace.as_deref() == own && spec.is_overlay() == own.is_some() {
        return Ok(());
    }
    let describe = |workspace: Option<&Path>, is_overlay| match workspace {
        Some(folder) if is_overlay => format!("an overlay of {}", folder.display()),
        Some(folder) => format!("{} itself", folder.display()),
        None if is_overlay => "an overlay".to_owned(),
        None => "a private workspace".to_owned(),
    };
    let message = format!(
        "the checkpoint {name} is of {}, and cannot be used for {}",
        describe(own, own.is_some()),
        describe(spec.workspace.as_deref(), spec.is_overlay()),
    );
    Err(Error::new(ErrorCode::Conflict, message))
}

/// An option that its sandbox had, if that ran an image.
fn image_option<'a>(saved: &'a Saved, name: &str) -> Option<&'a str> {
    saved.image.as_ref().and(saved.rights.as_ref())?.get(name)?.as_str()
}

fn options(saved: &Saved) -> SandboxSpec {
    let mut spec = saved.hide.iter().fold(SandboxSpec::new(), SandboxSpec::hide);
    spec = with(spec, image_option(saved, "image"), SandboxSpec::image);
    let user = saved.rights.as_ref().and_then(|rights| rights.get("user")?.as_str());
    spec = with(spec, user, SandboxSpec::user);
    spec = with(spec, image_option(saved, "workdir"), SandboxSpec::workdir);
    match saved.workspace() {
        Some(folder) => spec.workspace(folder).overlay(true),
        None => spec.no_workspace(),
    }
}
