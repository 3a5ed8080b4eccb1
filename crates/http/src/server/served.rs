//! The sandboxes that clients may use. Handles are kept only for as long as their records last.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use belljar::code_mode::Servers;
use belljar::tools::Tools;
use belljar::{Belljar, Error, ErrorCode, Result, Sandbox};
use tokio::sync::OnceCell;

use super::Server;
use crate::locked;

const MOST_KEPT: usize = 256;
/// Marks a sandbox that a port was published for under a policy.
const PUBLISHED: &str = "served-ports";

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

    /// Has those that the policy refuses kept stopped, since a connection does not ask the server.
    pub fn screen(&self) {
        let names = self.unguarded.names().unwrap_or_default().into_iter();
        for sandbox in names.filter(|it| self.governs(it)).flat_map(|it| self.unguarded.open(&it)) {
            // A refusal has had its effect.
            let _ = self.judge(&sandbox);
        }
    }

    /// Whether it is more than a sandbox of the operator's own that happens to lie in this folder.
    fn governs(&self, name: &str) -> bool {
        let is_published = || published_marker(&self.belljar, name).is_ok_and(|it| it.exists());
        !self.policy.is_unrestricted() && (self.tenant.is_some() || is_published())
    }

    /// Those that the token covers, and the error for the first other one, which to it does not exist.
    pub fn reach_checkpoints(
        &self,
        mut names: Vec<String>,
    ) -> Result<(Vec<String>, Option<Error>)> {
        if self.scope.sandboxes.is_empty() {
            return Ok((names, None));
        }
        let all = self.belljar.list_checkpoints()?.into_iter().flatten();
        let own: HashSet<_> =
            all.filter(|it| self.scope.covers(&it.sandbox)).map(|it| it.name).collect();
        let missing = names.iter().find(|name| !own.contains(*name)).map(|name| {
            Error::new(ErrorCode::NotFound, format!("there is no checkpoint named {name}"))
        });
        names.retain(|name| own.contains(name));
        Ok((names, missing))
    }

    pub fn reach_checkpoint(&self, name: &str) -> Result<()> {
        self.reach_checkpoints(vec![name.to_owned()])?.1.map_or(Ok(()), Err)
    }

    pub fn judge_checkpoint(&self, name: &str) -> Result<()> {
        self.reach_checkpoint(name)?;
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
        if self.governs(sandbox.name())
            && let Err(error) = sandbox.keep_stopped(judged.is_err())
        {
            tracing::warn!(cause = error.message(), "a sandbox's ports may not follow the policy");
        }
        judged.map_err(|error| error.context(format_args!("{} is not served", sandbox.name())))
    }
}

pub fn note_published(belljar: &Belljar, name: &str) -> Result<()> {
    let marker = published_marker(belljar, name)?;
    std::fs::write(&marker, "").map_err(|cause| Error::io("write", &marker, cause))
}

fn published_marker(belljar: &Belljar, name: &str) -> Result<PathBuf> {
    Ok(belljar.record_files(name)?[0].with_file_name(PUBLISHED))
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
