//! `diff`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use belljar::changes::{Change, Changes, Commit, Style};
use belljar::{Error, ErrorCode, Result};

use super::pager;
use crate::commands::Context;
use crate::report::{self, Format, SUCCESS};

#[derive(clap::Args)]
pub struct Diff {
    /// The sandbox
    name: String,

    /// Only these, from the top of the workspace [default: every change]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Compare the sandbox with this checkpoint
    #[arg(long, value_name = "CHECKPOINT", conflicts_with_all = ["digest", "commits"])]
    from: Option<String>,

    /// List the paths, with the lines added and removed
    #[arg(long)]
    stat: bool,

    /// Show .git and ignored paths in full
    #[arg(long)]
    all: bool,

    /// Print a digest of the changes, for `apply --expect`
    #[arg(long, conflicts_with_all = ["stat", "commits"])]
    digest: bool,

    /// Print straight to the terminal
    #[arg(long)]
    no_pager: bool,

    /// List only the commits
    #[arg(long, conflicts_with_all = ["stat", "all", "paths"])]
    commits: bool,
}

struct Stdout;

impl Diff {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let (diff, changes) = match context.belljar.open(&self.name) {
            // What a sandbox did to a direct workspace can be read after it has gone.
            Err(gone) if gone.code() == ErrorCode::NotFound && self.from.is_none() => {
                let diff = context.belljar.undo(&self.name).diff().await;
                (diff.map_err(|it| if it.code() == gone.code() { gone } else { it })?, None)
            }
            opened => {
                let changes = opened?.changes()?;
                match &self.from {
                    Some(checkpoint) => (changes.diff_from(checkpoint).await?, None),
                    None => (changes.diff().await?, Some(changes)),
                }
            }
        };
        let diff = diff.all(self.all).only(&self.paths)?;
        if self.digest {
            let digest = diff.digest()?;
            return context.format.print(&serde_json::json!({ "digest": digest }), || digest);
        }
        if self.commits {
            let commits = commits(changes.as_ref(), &diff).await?;
            let lines = || commits.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
            return context.format.print(&commits, lines);
        }
        let commits = match context.format {
            Format::Text if self.paths.is_empty() => commit_lines(changes.as_ref(), &diff).await,
            _ => String::new(),
        };
        let show = |out: &mut dyn Write| {
            out.write_all(commits.as_bytes())
                .map_err(|cause| Error::os("write the patch", cause))?;
            diff.show(style(), out)
        };
        if self.stat {
            report::write_stdout(commits.as_bytes())?;
            let changes = diff.count_lines()?;
            return context.format.print(&changes, || statistics(&changes));
        }
        match context.format {
            Format::Json => report::print_json(&diff.changes()),
            Format::Text => match pager::chosen().filter(|_| !self.no_pager) {
                Some(pager) => pager::page(&pager, show),
                None => show(&mut Stdout),
            },
        }
        .map(|()| SUCCESS)
    }
}

async fn commits(changes: Option<&Changes>, diff: &belljar::changes::Diff) -> Result<Vec<Commit>> {
    match changes {
        Some(changes) => changes.commits(diff).await,
        None => Ok(Vec::new()),
    }
}

/// As comments, which `git apply` skips. A damaged repository does not keep the files from review.
async fn commit_lines(changes: Option<&Changes>, diff: &belljar::changes::Diff) -> String {
    let commits = commits(changes, diff).await.unwrap_or_else(|error| {
        report::note(error.message().to_owned());
        Vec::new()
    });
    commits.iter().map(|commit| format!("# commit {commit}\n")).collect()
}

fn style() -> Style {
    if io::stdout().is_terminal() { style_for_reader(true) } else { Style::Exact }
}

pub fn style_for_reader(is_terminal: bool) -> Style {
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    if is_terminal && !is_plain { Style::Coloured } else { Style::Readable }
}

fn statistics(changes: &[Change]) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let changes: Vec<_> = changes.iter().filter(|it| it.renamed_to.is_none()).cloned().collect();
    let counts = |change: &Change| match change.insertions.zip(change.deletions) {
        Some((added, removed)) => format!("+{added} -{removed}"),
        None => String::new(),
    };
    let width = changes.iter().map(|change| counts(change).len()).max().unwrap_or(0);
    let rows: String = changes.iter().map(|it| format!("{:>width$}  {it}\n", counts(it))).collect();
    let total = |count: fn(&Change) -> Option<u64>, noun: &str| match changes
        .iter()
        .filter_map(count)
        .sum()
    {
        1u64 => format!("1 {noun}"),
        sum => format!("{sum} {noun}s"),
    };
    format!(
        "{rows}{} changed, {}(+), {}(-)",
        total(|it| it.summarised.or(Some(1)), "path"),
        total(|it| it.insertions, "insertion"),
        total(|it| it.deletions, "deletion"),
    )
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        report::write_stdout(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
