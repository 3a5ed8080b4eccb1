//! `deploy/app.json`: an app's releases, and which of them runs. Only the keeper writes it.

use std::path::{Path, PathBuf};

use belljar_sandbox::Sandbox;
use belljar_wire::release::{Donor, Probe};
use belljar_wire::{OsText, Result};
use serde::{Deserialize, Serialize};

use super::spec::Serving;
use crate::deploy::deployment::Plan;
use crate::deploy::records;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// That of the last release to be tried, whether or not it became healthy.
    pub(super) last_number: u64,
    pub(super) current: Option<Release>,
    pub(super) previous: Option<Release>,
    /// A folder that no release needs any more, for the next to be made of.
    pub(super) spare: Option<Donor>,
    /// The current release's latest process.
    pub(super) instance: Option<Instance>,
    pub(super) is_stopped: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Release {
    pub(super) number: u64,
    pub(super) plan: Plan,
    pub(super) serving: Serving,
    pub(super) folder: OsText,
    pub(super) deployed_at_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Instance {
    pub process: String,
    pub port: u16,
}

impl Ledger {
    pub(super) fn of(sandbox: &Sandbox) -> Result<Self> {
        Self::load(&records::folder(sandbox)?)
    }

    pub(super) fn load(folder: &Path) -> Result<Self> {
        Ok(records::load(&path_in(folder))?.unwrap_or_default())
    }

    pub(super) fn save(&self, sandbox: &Sandbox) -> Result<()> {
        records::save(&path_in(&records::folder(sandbox)?), self)
    }

    /// The release that should run whenever the sandbox does.
    pub(super) fn wanted(&self) -> Option<&Release> {
        self.current.as_ref().filter(|_| !self.is_stopped)
    }

    /// Makes `release` the current one, whether it is new, the previous one or current already.
    pub(super) fn promote(&mut self, release: Release, instance: Instance) {
        if release.number > self.last_number {
            // The new release was made of it.
            (self.last_number, self.spare) = (release.number, None);
        }
        let is_other = |known: &Release| known.number != release.number;
        if self.current.as_ref().is_none_or(is_other) {
            let retired = std::mem::replace(&mut self.previous, self.current.take());
            if let Some(retired) = retired.filter(is_other) {
                self.spare = Some(retired.into_donor());
            }
        }
        (self.current, self.instance, self.is_stopped) = (Some(release), Some(instance), false);
    }

    /// Notes that `release` did not become healthy.
    pub(super) fn reject(&mut self, release: Release) {
        if release.number > self.last_number {
            self.last_number = release.number;
            self.spare = Some(release.into_donor());
        }
    }
}

impl Release {
    pub(super) fn name(&self) -> String {
        format!("r{}", self.number)
    }

    pub(super) fn probe(&self, port: u16) -> Probe {
        Probe { port, path: self.serving.health_path.clone() }
    }

    fn into_donor(self) -> Donor {
        Donor {
            folder: release_folder(self.number),
            release: self.plan.files,
            keeps_outputs: false,
        }
    }
}

/// In the sandbox's store.
pub(super) fn release_folder(number: u64) -> String {
    format!("app/r{number}")
}

fn path_in(folder: &Path) -> PathBuf {
    folder.join("app.json")
}
