//! `session start`, `status`, `commit`, `sync`, `push`, `pr` and `retire`.

use belljar::session::{
    Progress, PullRequestSpec, Retired, Retirement, Session, SessionSpec, SessionStatus, Token,
};
use belljar::text::printable;
use belljar::{ErrorCode, Result, with};

use super::Context;
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Work on a Git repository, with no credential in the sandbox
    #[command(subcommand)]
    Session(Action),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Get or create a sandbox with a checkout, and set it up
    Start {
        /// A name for the session and its sandbox
        name: String,
        #[command(flatten)]
        spec: Box<SessionSpec>,
    },
    /// Show the branch, ahead and behind, dirty files and the state of set-up
    Status {
        #[command(flatten)]
        session: Remote,
        /// Ask the remote first; this starts a stopped sandbox
        #[arg(long)]
        fetch: bool,
    },
    /// Commit every change
    Commit {
        /// The session
        name: String,
        /// The message; each further one is a paragraph
        #[arg(short, long, value_name = "TEXT", required = true, allow_hyphen_values = true)]
        message: Vec<String>,
    },
    /// Merge new remote commits
    Sync {
        #[command(flatten)]
        session: Remote,
        /// Merge the base's new commits too
        #[arg(long)]
        with_base: bool,
    },
    /// Push the session's branch, never by force
    Push(Remote),
    /// Push, and open a pull request unless there is one
    Pr {
        #[command(flatten)]
        session: Remote,
        #[command(flatten)]
        spec: PullRequestSpec,
    },
    /// Save unpushed work, run teardown, and stop the sandbox
    Retire {
        /// The session
        name: String,
        /// Remove the sandbox
        #[arg(long)]
        delete: bool,
    },
}

#[derive(clap::Args)]
pub struct Remote {
    /// The session
    name: String,

    /// Your variable that holds a token, in place of the session's
    #[arg(long, value_name = "VAR")]
    token_env: Option<String>,
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let (Self::Session(action), format) = (self, context.format);
        match action {
            Action::Start { name, spec } => {
                let (_, started) =
                    context.belljar.start_session(&name, spec.on_progress(show)).await?;
                started.warnings.iter().for_each(report::note);
                format.print(&started, || name)
            }
            Action::Status { session, fetch } => {
                let session = session.open(context)?;
                if fetch {
                    session.fetch().await?;
                }
                let status = session.status().await?;
                format.print(&status, || describe(&status))
            }
            Action::Commit { name, message } => {
                let done =
                    context.belljar.open_session(&name)?.commit(&message.join("\n\n")).await?;
                if !done.committed {
                    report::note("there is nothing to commit");
                }
                format.print(&done, || done.commit.clone().unwrap_or_default())
            }
            Action::Sync { session, with_base } => {
                let session = session.open(context)?;
                let done =
                    if with_base { session.sync_with_base().await } else { session.sync().await }?;
                done.warnings.iter().for_each(report::note);
                format.print(&done, || match done.commits {
                    0 => "up to date".to_owned(),
                    1 => "1 commit came in".to_owned(),
                    count => format!("{count} commits came in"),
                })
            }
            Action::Push(session) => {
                let done = session.open(context)?.push().await?;
                format.print(&done, || match done.pushed {
                    true => format!("pushed {}", done.branch),
                    false => format!("{} is up to date", done.branch),
                })
            }
            Action::Pr { session, spec } => {
                let opened = session.open(context)?.pull_request(spec).await?;
                format.print(&opened, || printable(&opened.url))
            }
            Action::Retire { name, delete } => retire(context, &name, delete).await,
        }
    }
}

impl Remote {
    fn open(self, context: &Context) -> Result<Session> {
        let session = context.belljar.open_session(&self.name)?.on_progress(show);
        Ok(with(session, self.token_env.map(Token::from_env), Session::with_token))
    }
}

async fn retire(context: &Context, name: &str, delete: bool) -> Result<u8> {
    let retired = match context.belljar.open(name) {
        Err(error) if error.code() == ErrorCode::NotFound => {
            report::note(error.message());
            Retired::gone()
        }
        _ => {
            let session = context.belljar.open_session(name)?.on_progress(show);
            session.retire(if delete { Retirement::Delete } else { Retirement::Stop }).await?
        }
    };
    retired.warnings.iter().for_each(|warning| report::note(format_args!("warning: {warning}")));
    if retired.bundle.is_some() {
        report::note("work that was uncommitted or unpushed is saved as a Git bundle");
    }
    let paths = retired.bundles.iter().map(|path| path.display().to_string());
    context.format.print(&retired, || paths.collect::<Vec<_>>().join("\n"))
}

pub fn show(progress: Progress<'_>) {
    match progress {
        Progress::Step(text) => report::note(text),
        Progress::Output(bytes) => drop(report::write_stderr(bytes)),
        _ => {}
    }
}

fn describe(status: &SessionStatus) -> String {
    let retired = if status.retired { ", retired" } else { "" };
    let mut lines = vec![
        format!("repository: {}", status.repository),
        format!("branch: {}", status.branch),
        format!("state: {}{retired}", status.state),
        format!("set-up: {}", status.setup),
    ];
    if let (Some(ahead), Some(behind), Some(dirty)) = (status.ahead, status.behind, &status.dirty) {
        if status.checked_out.as_ref() != Some(&status.branch) {
            let other = status.checked_out.as_deref().unwrap_or("a detached HEAD");
            lines.push(format!("checked out: {other}"));
        }
        lines.extend(status.commit.iter().map(|commit| format!("commit: {commit}")));
        lines.push(format!("ahead: {ahead}"));
        lines.push(format!("behind: {behind}"));
        lines.push(format!("dirty: {}", dirty.len()));
        lines.extend(dirty.iter().map(|path| format!("  {path}")));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
