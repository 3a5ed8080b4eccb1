//! Brings a project's `belljar.toml` and the user's trust in it together.

use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};

use crate::provider::Caller;
use crate::spec::{Grant, project};
use crate::{Belljar, SandboxSpec};

impl Belljar {
    /// Accepts the options that widen a sandbox in each `belljar.toml` in or above `folder`, until
    /// they change. Returns them, to be shown to the user.
    pub fn trust(&self, folder: impl AsRef<Path>) -> Result<Vec<Grant>> {
        let folder = real(folder.as_ref())?;
        let grants = project::grants(&folder, &Caller::current())?;
        if grants.is_empty() {
            let message = format!("there is no belljar.toml in or above {}", folder.display());
            return Err(Error::new(ErrorCode::NotFound, message));
        }
        grants.iter().try_for_each(|grant| self.store.trust(&grant.file, &grant.fingerprints))?;
        Ok(grants)
    }

    /// Undoes [`trust`](Self::trust), and returns the files that were trusted.
    pub fn revoke_trust(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let mut revoked = Vec::new();
        for file in project::paths(&real(folder.as_ref())?) {
            revoked.extend(self.store.distrust(&file)?.then_some(file));
        }
        Ok(revoked)
    }

    /// Adds the options of its project to the resolved spec of a new sandbox.
    pub(crate) fn with_project(&self, spec: SandboxSpec, caller: &Caller) -> Result<SandboxSpec> {
        // What a server's clients are granted is for its policy alone to say.
        if self.guard.is_set() {
            return spec.narrowed_by_project();
        }
        spec.over_project(caller, |file| self.store.trusted(file))
    }
}

/// Refuses to go on with a sandbox that its project has been narrowed since.
pub(crate) fn check_still_narrow(name: &str, spec: &SandboxSpec) -> Result<()> {
    let Some(option) = spec.first_missing_from_project()? else { return Ok(()) };
    let message = format!("the sandbox {name} exists, without the {option} of its belljar.toml");
    let hint = format!("add it with `belljar update {name} {option}`, or remove the sandbox");
    Err(Error::new(ErrorCode::Conflict, message).with_hint(hint))
}

fn real(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|cause| Error::io("find", folder, cause))
}
