//! `apply` and `discard`.

use std::path::PathBuf;

use belljar::Result;
use belljar::changes::{ApplyOptions, Change, Reason};
use serde_json::json;

use crate::commands::Context;

#[derive(clap::Args)]
pub struct Apply {
    /// The sandbox
    name: String,

    /// Only these, from the top of the workspace [default: what `diff` shows in full]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Take .git and ignored paths too; hooks and settings that start programs must be named
    #[arg(long)]
    all: bool,

    /// Overwrite what has changed on the host meanwhile
    #[arg(short, long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct Discard {
    /// The sandbox
    name: String,

    /// Only these, from the top of the workspace [default: every change]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Apply {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let options = ApplyOptions::new().all(self.all).force(self.force);
        let options = self.paths.into_iter().fold(options, ApplyOptions::path);
        let done = context.belljar.open(&self.name)?.changes()?.apply(options).await?;
        let is_guarded = |change: &Change| {
            matches!(change.reason, Some(Reason::GitConfiguration | Reason::Settings))
        };
        let way = if done.left.iter().all(is_guarded) || self.all { "" } else { "use --all, or " };
        let left = format!("Left in the sandbox ({way}name them to apply them)");
        context.format.print(&done, || listing(&[("Applied", &done.applied), (&left, &done.left)]))
    }
}

impl Discard {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let changes = context.belljar.open(&self.name)?.changes()?;
        let discarded = if self.paths.is_empty() {
            changes.discard_all_listing().await?
        } else {
            changes.discard(self.paths).await?
        };
        context
            .format
            .print(&json!({ "discarded": discarded }), || listing(&[("Discarded", &discarded)]))
    }
}

fn listing(sections: &[(&str, &[Change])]) -> String {
    let mut lines = Vec::new();
    for (heading, changes) in sections.iter().filter(|(_, changes)| !changes.is_empty()) {
        lines.push(format!("{heading}:"));
        lines.extend(changes.iter().map(|change| format!("  {change}")));
    }
    lines.join("\n")
}
