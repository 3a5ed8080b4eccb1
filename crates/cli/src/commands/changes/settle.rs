//! `fetch`, `apply`, `sync` and `discard`.

use std::fmt::Display;
use std::path::PathBuf;

use belljar::Result;
use belljar::changes::{ApplyOptions, Change, Reason, SyncOptions};
use serde_json::json;

use super::picker::pick;
use crate::commands::Context;

#[derive(clap::Args)]
pub struct Fetch {
    /// The sandbox
    name: String,
}

#[derive(clap::Args)]
pub struct Apply {
    /// The sandbox
    name: String,

    /// Only these, from the top of the workspace [default: what `diff` shows in full]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Merge commits and take ignored paths too; hooks and settings that start programs must be named
    #[arg(long)]
    all: bool,

    /// Write conflict markers into your files where edits cannot be merged
    #[arg(long)]
    markers: bool,

    /// Overwrite your side of a conflict; `undo` brings it back
    #[arg(short, long)]
    force: bool,

    /// Apply nothing unless the changes still have this digest, from `diff --digest`
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,

    /// Ask about each hunk
    #[arg(short, long, conflicts_with_all = ["all", "expect"])]
    patch: bool,

    /// Only say what would be applied
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Sync {
    /// The sandbox
    name: String,

    /// Write conflict markers into the sandbox's files, for its agent to resolve
    #[arg(long)]
    markers: bool,
}

#[derive(clap::Args)]
pub struct Discard {
    /// The sandbox
    name: String,

    /// Only these, from the top of the workspace [default: every change]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Ask about each hunk
    #[arg(short, long)]
    patch: bool,
}

impl Fetch {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let fetched = context.belljar.open(&self.name)?.changes()?.fetch().await?;
        let text = || section("Fetched", &fetched).join("\n");
        context.format.print(&json!({ "fetched": fetched }), text)
    }
}

impl Apply {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let options = ApplyOptions::new().all(self.all).force(self.force).dry_run(self.dry_run);
        let options = options.markers(self.markers);
        let options = self.paths.iter().fold(options, ApplyOptions::path);
        let changes = context.belljar.open(&self.name)?.changes()?;
        let options = match self.expect {
            Some(digest) => options.expect(digest),
            None if self.patch => options.hunks(pick(&changes, &self.paths, "Apply").await?),
            None if self.dry_run => options,
            None => super::question::confirm(&changes, options).await?,
        };
        let done = changes.apply(options).await?;
        let is_guarded = |change: &Change| {
            matches!(change.reason, Some(Reason::GitConfiguration | Reason::Settings))
        };
        let way = if done.left.iter().all(is_guarded) || self.all { "" } else { "use --all, or " };
        let left = format!("Left in the sandbox ({way}name them to apply them)");
        let [applied, fetched, merged] = match self.dry_run {
            true => ["Would apply", "Would fetch", "Would merge"],
            false => ["Applied", "Fetched", "Merged"],
        };
        let sections = || {
            [
                section(applied, &done.applied),
                section("Passed over, since your commits prevail", &done.kept),
                section(fetched, &done.fetched),
                section(merged, &done.merged),
                section("With conflict markers", &done.marked),
                section(&left, &done.left),
            ]
        };
        context.format.print(&done, || sections().concat().join("\n"))
    }
}

impl Sync {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let changes = context.belljar.open(&self.name)?.changes()?;
        let done = changes.sync(SyncOptions::new().markers(self.markers)).await?;
        let sections =
            || [section("Received", &done.received), section("In conflict", &done.marked)].concat();
        context.format.print(&done, || sections().join("\n"))
    }
}

impl Discard {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let changes = context.belljar.open(&self.name)?.changes()?;
        let discarded = if self.patch {
            let hunks = pick(&changes, &self.paths, "Discard").await?;
            changes.discard_chosen(&ApplyOptions::new().hunks(hunks)).await?
        } else if self.paths.is_empty() {
            changes.discard_all_listing().await?
        } else {
            changes.discard(self.paths).await?
        };
        context.format.print(&json!({ "discarded": discarded }), || {
            section("Discarded", &discarded).join("\n")
        })
    }
}

pub fn section(heading: &str, rows: &[impl Display]) -> Vec<String> {
    let heading = rows.first().map(|_| format!("{heading}:"));
    heading.into_iter().chain(rows.iter().map(|row| format!("  {row}"))).collect()
}
