//! `create`, `update`, `start`, `stop`, `rm` and `prune`.

use std::time::Duration;

use belljar::{Error, Result, SandboxSpec, SandboxState};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::timeout;

use super::Context;
use crate::report;

/// `rm --force` must not wait long for a sandbox that is stuck.
const FORCED_PATIENCE: Duration = Duration::from_secs(2);
/// Each takes a few descriptors, of which a user usually has 1024.
const STOPPED_AT_ONCE: usize = 128;

#[derive(clap::Args)]
pub struct Create {
    /// A name for the sandbox
    name: String,

    /// Start with the files, variables and secrets of this checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    from: Option<String>,

    #[command(flatten)]
    spec: SandboxSpec,
}

#[derive(clap::Args)]
pub struct Update {
    /// The sandbox
    name: String,

    /// Take a host off the allowed ones, with its secrets
    #[arg(long, value_name = "HOST[:PORT]")]
    deny_host: Vec<String>,

    #[command(flatten)]
    changes: SandboxSpec,
}

#[derive(clap::Args)]
pub struct Stop {
    /// The sandboxes
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

#[derive(clap::Args)]
pub struct Rm {
    /// The sandboxes
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,

    /// Remove them even if work would be lost, or their records are damaged
    #[arg(short, long)]
    force: bool,
}

impl Create {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let sandbox = match &self.from {
            Some(checkpoint) => {
                context.belljar.create_from(&self.name, checkpoint, self.spec).await?
            }
            None => context.belljar.create(&self.name, self.spec).await?,
        };
        let info = sandbox.inspect().await?;
        info.warnings.iter().for_each(report::note);
        context.format.print(&info, || self.name)
    }
}

impl Update {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let sandbox = context.belljar.open(&self.name)?;
        let needs_restart = self.changes.takes_effect_at_start();
        if !self.deny_host.is_empty() {
            sandbox.deny_hosts(&self.deny_host).await?;
        }
        sandbox.update(self.changes).await?;
        let info = sandbox.inspect().await?;
        if needs_restart && info.state == SandboxState::Running {
            report::note(format!("this takes effect after `belljar stop {}`", self.name));
        }
        context.format.print(&info, String::new)
    }
}

impl Rm {
    /// Removes all that it can, and reports every failure.
    pub async fn run(self, context: &Context) -> Result<u8> {
        let mut failures = Vec::new();
        for name in &self.names {
            if let Ok(sandbox) = context.belljar.open(name) {
                let patience = if self.force { FORCED_PATIENCE } else { Duration::MAX };
                report::notes(timeout(patience, sandbox.notices()).await.unwrap_or_default());
            }
            let remove = async {
                match self.force {
                    true => context.belljar.force_remove(name).await,
                    false => context.belljar.open(name)?.remove().await,
                }
            };
            failures.extend(remove.await.err());
        }
        report_removal(context, &self.names, failures)
    }
}

pub fn report_removal(context: &Context, names: &[String], failures: Vec<Error>) -> Result<u8> {
    report_failures(failures)?;
    context.format.print(&json!({ "removed": names }), String::new)
}

/// Prints all but the last, which becomes the command's error.
fn report_failures(mut failures: Vec<Error>) -> Result<()> {
    let last = failures.pop();
    failures.iter().for_each(report::note);
    last.map_or(Ok(()), Err)
}

pub async fn start(context: &Context, name: &str) -> Result<u8> {
    let sandbox = context.belljar.open(name)?;
    sandbox.start().await?;
    context.format.print(&sandbox.inspect().await?, String::new)
}

impl Stop {
    /// Stops all that it can, at the same time, and reports every failure.
    pub async fn run(self, context: &Context) -> Result<u8> {
        let stop = async |name| {
            let sandbox = context.belljar.open(name)?;
            sandbox.stop().await?;
            report::notes(sandbox.notices().await);
            sandbox.inspect().await
        };
        let (mut stopped, mut failures) = (Vec::new(), Vec::new());
        let stops = stream::iter(&self.names).map(|name| stop(name));
        for result in stops.buffered(STOPPED_AT_ONCE).collect::<Vec<_>>().await {
            result.map_or_else(|error| failures.push(error), |info| stopped.push(info));
        }
        report_failures(failures)?;
        match stopped.as_slice() {
            [only] => context.format.print(only, String::new),
            all => context.format.print(&all, String::new),
        }
    }
}

pub async fn prune(context: &Context) -> Result<u8> {
    let removed = context.belljar.prune().await?;
    context.format.print(&json!({ "removed": removed }), || removed.join("\n"))
}
