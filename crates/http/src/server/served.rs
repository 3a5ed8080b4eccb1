//! The sandboxes that clients may use. Handles are kept only for as long as their records last.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use belljar::code_mode::Servers;
use belljar::tools::Tools;
use belljar::{Error, ErrorCode, Result, Sandbox};
use tokio::sync::OnceCell;

use super::Server;
use crate::locked;

const MOST_KEPT: usize = 256;

#[derive(Default)]
pub struct Handles(Mutex<HashMap<String, Arc<Served>>>);

/// A sandbox that the policy has passed.
pub struct Served {
    pub sandbox: Sandbox,
    records: [Version; 2],
    tools: OnceCell<(Tools, Servers)>,
}

/// A record as it was. Its file is held open, so that no successor can get its inode's number.
struct Version {
    path: PathBuf,
    file: Option<(File, Metadata)>,
}

impl Server {
    pub fn served(&self, name: &str) -> Result<Arc<Served>> {
        let kept = locked(&self.handles.0).get(name).cloned();
        if let Some(served) = kept.filter(|served| served.is_current()) {
            return Ok(served);
        }
        self.handles.forget(name);
        // First, so that a change in between makes them stale rather than missed.
        let records = self.belljar.record_files(name)?.map(Version::of);
        let sandbox = self.belljar.open(name)?;
        self.judge(&sandbox)?;
        let served = Arc::new(Served { sandbox, records, tools: OnceCell::new() });
        let mut kept = locked(&self.handles.0);
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(name.to_owned(), served.clone());
        Ok(served)
    }

    /// For describing, stopping and removing, which the policy never stands in the way of.
    pub fn held(&self, name: &str) -> Result<Sandbox> {
        self.served(name).map(|it| it.sandbox.clone()).or_else(|_| self.unguarded.open(name))
    }

    pub fn judge_checkpoint(&self, name: &str) -> Result<()> {
        if !self.scope.sandboxes.is_empty() {
            let mut all = self.belljar.list_checkpoints()?.into_iter().flatten();
            if !all.any(|it| it.name == name && self.scope.covers(&it.sandbox)) {
                let message = format!("there is no checkpoint named {name}");
                return Err(Error::new(ErrorCode::NotFound, message));
            }
        }
        if self.policy.is_unrestricted() {
            return Ok(());
        }
        let judged = self.policy.judge_checkpoint(self.belljar.checkpoint_rights(name)?);
        judged.map_err(|error| error.context(format_args!("the checkpoint {name} is not served")))
    }

    fn judge(&self, sandbox: &Sandbox) -> Result<()> {
        if self.policy.is_unrestricted() {
            return Ok(());
        }
        let judged = self.policy.judge_sandbox(&sandbox.rights()?);
        judged.map_err(|error| error.context(format_args!("{} is not served", sandbox.name())))
    }
}

impl Handles {
    pub fn forget(&self, name: &str) {
        locked(&self.0).remove(name);
    }

    /// Ends the MCP servers that were started for them.
    pub fn clear(&self) {
        locked(&self.0).clear();
    }

    /// Lets go of the sandboxes that others have changed or removed.
    pub fn forget_stale(&self) {
        locked(&self.0).retain(|_, served| served.is_current());
    }
}

impl Served {
    pub async fn tools(&self, server: &Server) -> Result<&Tools> {
        let gather = || {
            Box::pin(
                server.tools.tools(&self.sandbox, |note| tracing::warn!(%note, "a tool is amiss")),
            )
        };
        Ok(&self.tools.get_or_try_init(gather).await?.0)
    }

    fn is_current(&self) -> bool {
        self.records.iter().all(Version::is_current)
    }
}

impl Version {
    fn of(path: PathBuf) -> Self {
        let file = File::open(&path).and_then(|file| file.metadata().map(|facts| (file, facts)));
        Self { path, file: file.ok() }
    }

    fn is_current(&self) -> bool {
        let identity = |it: &Metadata| (it.ino(), it.ctime(), it.ctime_nsec());
        let now = self.path.metadata().ok();
        now.as_ref().map(identity) == self.file.as_ref().map(|(_, then)| identity(then))
    }
}
