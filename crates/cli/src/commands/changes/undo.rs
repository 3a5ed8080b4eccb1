//! `undo`.

use std::time::{Duration, UNIX_EPOCH};

use belljar::Result;
use belljar::changes::{UndoOptions, UndoPoint};

use super::settle::section;
use crate::commands::Context;
use crate::report;

#[derive(clap::Args)]
pub struct Undo {
    /// The sandbox, which may have been removed
    #[arg(required_unless_present = "list")]
    name: Option<String>,

    /// List the starts and applies that can be undone
    #[arg(long, conflicts_with_all = ["redo", "skip", "force", "dry_run"])]
    list: bool,

    /// Take back the last undo
    #[arg(long)]
    redo: bool,

    /// Pass over this many of the latest starts or applies
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,

    /// Overwrite your edits where they conflict with taking an apply back
    #[arg(short, long)]
    force: bool,

    /// Only say what would be put back
    #[arg(long)]
    dry_run: bool,
}

impl Undo {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Some(name) = self.name.as_ref().filter(|_| !self.list) else {
            let mut points = context.belljar.undo_points()?;
            points.retain(|point| self.name.as_ref().is_none_or(|name| *name == point.sandbox));
            let header = ["NAME", "SKIP", "BEFORE", "WHEN", "WORKSPACE"];
            return context.format.print(&points, || report::table(header, points.iter().map(row)));
        };
        let options = UndoOptions::new().skip(self.skip).redo(self.redo).force(self.force);
        let done = context.belljar.undo(name).run(options.dry_run(self.dry_run)).await?;
        let (when, verb) = (moment(done.at_ms), if self.dry_run { "Would put" } else { "Put" });
        let mut lines = [
            section(&format!("{verb} back as it was at {when}"), &done.restored),
            section("Branches", &done.moved),
            section("Gone, and in no snapshot", &done.missing),
            section("Left, since it came from where no snapshot reaches", &done.kept),
        ]
        .concat();
        if done.restored.is_empty() && done.moved.is_empty() {
            lines.push(format!("Nothing differs from how it was at {when}."));
            let skip = self.skip + 1;
            lines.extend((done.earlier > 0).then(|| format!("--skip {skip} goes further back.")));
        } else if !self.dry_run && !self.redo {
            lines.push(format!("`belljar undo {name} --redo` takes this back."));
        }
        context.format.print(&done, || lines.join("\n"))
    }
}

fn row(point: &UndoPoint) -> [String; 5] {
    let what = if point.is_apply { "apply" } else { "start" };
    let workspace = point.workspace.display().to_string();
    [point.sandbox.clone(), point.skip.to_string(), what.to_owned(), moment(point.at_ms), workspace]
}

fn moment(at_ms: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(at_ms)).to_string()
}
