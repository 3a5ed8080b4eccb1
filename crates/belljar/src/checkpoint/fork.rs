//! New sandboxes that start from a checkpoint.

use std::path::Path;

use belljar_wire::{Capability, Error, ErrorCode, Result};

use super::{Saved, Shelf};
use crate::belljar::new_record;
use crate::provider::Caller;
use crate::{Belljar, Sandbox, SandboxSpec, volume};

impl Belljar {
    /// As [`create`](Self::create), with the workspace and home folder of a checkpoint. No file is
    /// copied. Paths that were hidden stay hidden; every other option comes from `spec`.
    pub async fn create_from(
        &self,
        name: &str,
        checkpoint: &str,
        spec: SandboxSpec,
    ) -> Result<Sandbox> {
        self.create_from_on(Shelf::User, name, checkpoint, spec).await
    }

    /// A checkpoint that is missing is `NotFound`.
    pub(crate) async fn create_from_on(
        &self,
        shelf: Shelf,
        name: &str,
        checkpoint: &str,
        spec: SandboxSpec,
    ) -> Result<Sandbox> {
        self.fork(shelf, name, checkpoint, spec, false).await
    }

    pub(crate) async fn fork(
        &self,
        shelf: Shelf,
        name: &str,
        checkpoint: &str,
        spec: SandboxSpec,
        is_temporary: bool,
    ) -> Result<Sandbox> {
        self.store.folder(name)?;
        let given = spec.resolve(&Caller::current())?;
        given.require(Capability::Checkpoints, "starting from a checkpoint")?;
        let _pin = volume::pin_layers(&self.store).await?;
        let saved = shelf.load_to_use(self, checkpoint)?;
        let spec = saved.options().overlaid_with(&given)?;
        saved.check_fits(checkpoint, &spec)?;
        let mut record = new_record(self, spec, is_temporary)?;
        record.volumes = saved.fresh_volumes()?;
        Sandbox::create(self, name, record).await
    }
}

impl Saved {
    pub(super) fn check_fits(&self, name: &str, spec: &SandboxSpec) -> Result<()> {
        let own = self.workspace();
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

    fn options(&self) -> SandboxSpec {
        let spec = SandboxSpec { hide: self.hide.clone(), ..SandboxSpec::new() };
        match self.workspace() {
            Some(folder) => spec.workspace(folder).overlay(true),
            None => spec.no_workspace(),
        }
    }
}
