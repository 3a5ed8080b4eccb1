//! The user's own `belljar.toml`, whose options lie beneath every project's.

use std::path::PathBuf;

use belljar_wire::{Error, Result};

use super::file::{NAME, ProjectFile};
use super::narrowing;
use crate::{Caller, SandboxSpec};

/// Where the user's defaults and presets are.
pub fn settings_folder(caller: &Caller) -> PathBuf {
    let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    named
        .filter(|it| it.is_absolute())
        .unwrap_or_else(|| caller.home.join(".config"))
        .join("belljar")
}

impl SandboxSpec {
    /// Lays this resolved spec, which has `given` over its project's files, over the user's defaults.
    pub fn over_user_defaults(self, given: &Self, caller: &Caller) -> Result<Self> {
        let path = settings_folder(caller).join(NAME);
        if path.symlink_metadata().is_err() {
            return Ok(self);
        }
        let mut file = ProjectFile::read(&path)?;
        let in_file = |error: Error| error.context(path.display());
        if file.spec.workspace.is_some() {
            return Err(in_file(Error::invalid("a workspace cannot be a default")));
        }
        file.spec = file.spec.fit_for(&self)?;
        file.spec.resolve_against(path.parent(), caller).map_err(in_file)?;
        // Of two patterns that match, the later counts.
        file.spec.hide.retain(|pattern| !self.hide.contains(pattern));
        // A project needs no trust to set a limit, so it must not raise one.
        let spec = narrowing::tighter(&file.spec, &self)?.overlaid_with(given)?;
        file.check_enforced_by(&spec).map(|()| spec)
    }

    /// Without the defaults that `chosen` leaves no meaning.
    fn fit_for(mut self, chosen: &Self) -> Result<Self> {
        if chosen.provider.is_some_and(|provider| provider != self.chosen_provider()) {
            self = self.only(|option| !option.is_of_provider())?;
        }
        if chosen.workspace.is_none() && chosen.no_workspace.or(self.no_workspace) == Some(true) {
            (self.hide, self.overlay, self.read_only) = (Vec::new(), None, None);
        }
        self.overlay = self.overlay.filter(|_| !chosen.is_read_only());
        self.read_only = self.read_only.filter(|_| !chosen.is_overlay());
        if chosen.shares_network() {
            (self.allow_host, self.secret) = (Vec::new(), Vec::new());
        }
        if !(chosen.allow_host.is_empty() && chosen.secret.is_empty()) {
            self.network = None;
        }
        Ok(self)
    }
}
