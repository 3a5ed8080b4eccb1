//! The sandbox's side of a session. All that comes back from here is untrusted.

mod transfer;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_git::reason;
use belljar_sandbox::{Command, Exec, Output, Sandbox};
use belljar_wire::{Error, ErrorCode, Result};

use super::refs::{self, Refs};
use super::remote::Mirror;

const LONGEST_OUTPUT: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(60 * 60);
const IN_THE_WAY: i32 = 3;
const NO_CHECKOUT: i32 = 4;
const NO_PROGRAM: i32 = 127;

/// The text of a script in `scripts/`, which describes its arguments and its output.
macro_rules! script {
    ($name:literal) => {
        concat!(
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/src/session/checkout/scripts/prelude.sh"
            )),
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/src/session/checkout/scripts/",
                $name,
                ".sh"
            )),
        )
    };
}
pub(super) use script;

/// A Git working tree in a sandbox: the workspace, or a submodule.
#[derive(Clone)]
pub struct Checkout {
    sandbox: Sandbox,
    path: PathBuf,
}

pub struct Head {
    /// Nothing, if `HEAD` is detached.
    pub checked_out: Option<String>,
    /// The tip of the branch that was asked about.
    pub commit: Option<String>,
}

impl Checkout {
    pub fn of(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone(), path: PathBuf::new() }
    }

    pub fn inner(&self, path: &Path) -> Self {
        Self { sandbox: self.sandbox.clone(), path: self.path.join(path) }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// From the workspace; empty for the workspace itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path for [`Files`](belljar_sandbox::Files), which would take a leading `~` for the home.
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(".").join(&self.path).join(name)
    }

    pub fn command(&self, script: &str, arguments: &[&str]) -> Command {
        let command = Command::new("sh").args(["-c", script, "sh"]).args(arguments);
        command.current_dir(self.file("")).timeout(PATIENCE).output_limit(LONGEST_OUTPUT)
    }

    /// A script's stdout. Its failure is a `Conflict` if work is in the way, `NotFound` without a
    /// checkout, and otherwise an `IoError`.
    pub async fn run(&self, command: Command) -> Result<Vec<u8>> {
        self.judge(Exec::of(&self.sandbox)?.run(command).await?)
    }

    pub async fn text(&self, script: &str, arguments: &[&str]) -> Result<String> {
        let stdout = self.run(self.command(script, arguments)).await?;
        Ok(String::from_utf8_lossy(&stdout).into_owned())
    }

    /// For a script that looks at files and then replaces them: no client's write lands between.
    pub async fn run_alone(&self, command: Command) -> Result<Vec<u8>> {
        self.judge(Exec::of(&self.sandbox.reserve().await?)?.run(command).await?)
    }

    pub async fn check_git(&self) -> Result<()> {
        self.text(include_str!("scripts/prelude.sh"), &[]).await.map(drop)
    }

    /// Makes a repository unless there is one, and returns its origin's address.
    pub async fn prepare(&self, mirror: &Mirror) -> Result<String> {
        self.text(script!("prepare"), &[mirror.repository().as_str(), mirror.object_format()]).await
    }

    pub async fn head(&self, branch: &str) -> Result<Head> {
        let printed = self.text(script!("head"), &[branch]).await?;
        let (name, commit) = printed.split_once('\n').unwrap_or_default();
        Ok(Head {
            checked_out: name.strip_prefix("refs/heads/").map(str::to_owned),
            commit: Some(commit.trim()).filter(|id| refs::is_id(id)).map(str::to_owned),
        })
    }

    /// The refs that have come from the remote.
    pub async fn remote_refs(&self) -> Result<Refs> {
        let patterns = ["refs/remotes/origin", "refs/tags", "refs/belljar"];
        Ok(refs::parse(&self.text(script!("list-refs"), &patterns).await?))
    }

    pub async fn set_refs(&self, refs: &Refs) -> Result<()> {
        let input: String = refs.iter().map(|(name, id)| format!("update {name} {id}\n")).collect();
        let command = self.command(script!("set-refs"), &[&refs.len().to_string()]);
        self.run(command.input(input)).await.map(drop)
    }

    fn judge(&self, output: Output) -> Result<Vec<u8>> {
        let Output { outcome, stdout, stderr, stdout_dropped_bytes, .. } = output;
        let code = match outcome.exit_code {
            _ if stdout_dropped_bytes > 0 => {
                let message = "Git printed more than 256 MiB in the sandbox";
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
            _ if outcome.success() => return Ok(stdout),
            Some(NO_PROGRAM) => {
                return Err(Error::new(
                    ErrorCode::GitMissing,
                    "the sandbox has no git and sh on PATH",
                )
                .with_hint("install Git where the sandbox can see it"));
            }
            Some(IN_THE_WAY) => ErrorCode::Conflict,
            Some(NO_CHECKOUT) => ErrorCode::NotFound,
            _ => ErrorCode::IoError,
        };
        let said = String::from_utf8_lossy(&stderr);
        let message = match outcome.exit_code {
            Some(_) => reason(&said),
            None => format!("git ended as {}", outcome.state),
        };
        Err(Error::new(code, message).with_command("git", outcome.exit_code, &said))
    }
}

/// The entries of output that `-z` asked for.
pub fn entries(listing: &[u8]) -> impl Iterator<Item = &OsStr> {
    let entries = listing.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
    entries.map(std::os::unix::ffi::OsStrExt::from_bytes)
}
