//! Runs the host's Git, and only ever in a repository that Belljar made.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use belljar_wire::{Error, ErrorCode, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::Repository;
use super::failure::{self, Cause};
use crate::session::progress::Observer;
use crate::session::{Token, reason};

const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    // Packing in the background would outlive the mirror's lock.
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
    "submodule.recurse=false",
];
/// A caller that runs in a Git hook has these, and they point at its own repository.
const CALLERS_REPOSITORY: [&str; 10] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];
/// The token travels in the environment, because other users can read a command line.
const TOKEN_HELPER: &str =
    r#"!f() { [ "$1" != get ] || printf 'password=%s\n' "$BELLJAR_GIT_TOKEN"; }; f"#;
const TOKEN_USER: &str = "x-access-token";
const BACK_OFF: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

pub struct Git {
    command: Command,
    input: Vec<u8>,
}

/// The way to a session's remote.
#[derive(Clone)]
pub struct Access {
    pub repository: Repository,
    pub token: Option<Token>,
    pub observer: Observer,
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        for name in CALLERS_REPOSITORY {
            command.env_remove(name);
        }
        command.env("GIT_DIR", folder).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        command.current_dir("/").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: Vec::new() }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, text: String) -> Self {
        Self { input: text.into_bytes(), ..self }
    }

    pub fn input_file(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn output_file(mut self, file: std::fs::File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Starts it and feeds it its input.
    pub fn spawn(mut self) -> Result<Child> {
        let mut child = self.command.spawn().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                Error::new(ErrorCode::GitMissing, "the host has no git on PATH")
                    .with_hint("install Git")
            }
            _ => Error::os("run git", cause),
        })?;
        if let Some(mut stdin) = child.stdin.take().filter(|_| !self.input.is_empty()) {
            // If Git stops reading, its exit says why.
            tokio::spawn(async move { stdin.write_all(&self.input).await });
        }
        Ok(child)
    }

    /// Its stdout, if it succeeds.
    pub async fn run(self) -> Result<Vec<u8>> {
        Self::finish(self.spawn()?).await
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run().await?).trim_end().to_owned())
    }

    pub async fn finish(child: Child) -> Result<Vec<u8>> {
        let output = wait(child).await?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let error = Error::new(ErrorCode::IoError, reason(&said));
        Err(error.with_command("git", output.status.code(), &said))
    }
}

impl Access {
    /// Runs a command that talks to the remote, again if its transfer is dropped.
    pub async fn run(&self, git: impl Fn() -> Git, arguments: &[&str]) -> Result<String> {
        let mut pauses = BACK_OFF.iter();
        loop {
            let token = Token::ask(self.token.as_ref()).await?;
            let command = self.authorised(git(), token.as_deref()).args(arguments);
            let output = wait(command.spawn()?).await?;
            let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
            if output.status.success() {
                return Ok(stdout);
            }
            let mut said = stdout + &String::from_utf8_lossy(&output.stderr);
            if let Some(token) = &token {
                said = said.replace(token, "***");
            }
            let cause = failure::cause(&said);
            let Some(pause) = pauses.next().filter(|_| cause == Cause::Dropped) else {
                return Err(self.explain(cause, output.status.code(), &said));
            };
            self.observer.step(format_args!("the transfer was dropped; trying again in {pause:?}"));
            tokio::time::sleep(*pause).await;
        }
    }

    /// The token goes to the repository's own origin alone, and no helper there can store it.
    fn authorised(&self, git: Git, token: Option<&str>) -> Git {
        let (Some(token), Some(origin)) = (token, self.repository.web_origin()) else { return git };
        let mut settings = vec!["helper=".to_owned(), format!("helper={TOKEN_HELPER}")];
        if !self.repository.has_user() {
            settings.push(format!("username={TOKEN_USER}"));
        }
        let option = |setting| ["-c".to_owned(), format!("credential.{origin}.{setting}")];
        git.args(settings.into_iter().flat_map(option)).env("BELLJAR_GIT_TOKEN", token)
    }

    fn explain(&self, cause: Cause, exit_code: Option<i32>, said: &str) -> Error {
        let code =
            if cause == Cause::Unreachable { ErrorCode::EgressBlocked } else { ErrorCode::IoError };
        let error = Error::new(code, reason(said)).with_command("git", exit_code, said);
        match (cause, &self.token) {
            (Cause::Unreachable, _) => error.with_hint("check the address and the host's network"),
            (Cause::Refused, Some(_)) => error.with_hint("check the token and what it may do"),
            (Cause::Refused, None) => {
                error.with_hint("use --token-env, a Git credential helper or an SSH agent")
            }
            _ => error,
        }
    }
}

async fn wait(child: Child) -> Result<Output> {
    child.wait_with_output().await.map_err(|cause| Error::os("wait for git", cause))
}
