//! The host folder that is deployed.

mod digests;
mod left_out;
mod scan;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;

pub(super) use self::scan::{Scan, short_digest};
use super::progress::{Listener, Progress};

/// A folder to deploy, and how to install what it depends on.
///
/// `.git`, `node_modules`, `.venv`, `.env*` and what its `.belljarignore` names are left out.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) folder: PathBuf,
    pub(super) install: Option<String>,
    pub(super) install_hosts: Vec<String>,
    pub(super) listener: Listener,
}

impl Source {
    /// This folder, with the usual install for its `package.json` or `requirements.txt`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let listener = Listener::default();
        Self { folder: folder.into(), install: None, install_hosts: Vec::new(), listener }
    }

    /// Shell text to run in place of the usual install; empty text for none. It runs again only
    /// when it, a manifest or a lock file has changed.
    pub fn install(self, command: impl Into<String>) -> Self {
        Self { install: Some(command.into()), ..self }
    }

    /// A `HOST[:PORT]` that the sandbox may reach while the install runs.
    pub fn install_allow_host(mut self, host: impl Into<String>) -> Self {
        self.install_hosts.push(host.into());
        self
    }

    /// Calls `hear` as the deploy goes on, perhaps from another thread.
    pub fn on_progress(self, hear: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { listener: Listener(Some(Arc::new(hear))), ..self }
    }
}
