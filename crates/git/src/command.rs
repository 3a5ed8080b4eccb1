//! Runs the host's Git, never with hooks, and never in a sandbox's repository.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Output, Stdio};

use belljar_wire::{Error, ErrorCode, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

const LONGEST_REASON: usize = 400;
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

pub struct Git {
    command: Command,
    input: Vec<u8>,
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

    pub fn input_bytes(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// It reaches no remote, not even for what a partial clone lacks, and takes objects as they are.
    pub fn offline(self) -> Self {
        let git = self.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        git.env("GIT_NO_REPLACE_OBJECTS", "1")
    }

    /// Git reads `.gitattributes` from the folder that it runs in.
    pub fn in_checkout(mut self, top: &Path) -> Self {
        self.command.current_dir(top);
        self.env("GIT_WORK_TREE", top)
    }

    pub fn user(mut self, uid: u32, gid: u32) -> Self {
        self.command.uid(uid).gid(gid);
        self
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
        let mut child = self.command.spawn().map_err(not_started)?;
        if let Some(mut stdin) = child.stdin.take().filter(|_| !self.input.is_empty()) {
            // If Git stops reading, its exit says why.
            tokio::spawn(async move { stdin.write_all(&self.input).await });
        }
        Ok(child)
    }

    /// All that it printed, and how it ended.
    pub async fn output(self) -> Result<Output> {
        wait(self.spawn()?).await
    }

    /// Its stdout, if it succeeds.
    pub async fn run(self) -> Result<Vec<u8>> {
        Self::finish(self.spawn()?).await
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run().await?).trim_end().to_owned())
    }

    pub async fn finish(child: Child) -> Result<Vec<u8>> {
        stdout_of(wait(child).await?)
    }

    /// As [`run`](Self::run), for a thread that may block.
    pub fn run_blocking(self) -> Result<Vec<u8>> {
        stdout_of(self.output_blocking()?)
    }

    pub fn text_blocking(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run_blocking()?).trim_end().to_owned())
    }

    /// For a command whose exit code 1 means no: its answer, and its stdout.
    pub fn answer_blocking(self) -> Result<(bool, Vec<u8>)> {
        match self.output_blocking()? {
            output if output.status.code() == Some(1) => Ok((false, output.stdout)),
            output => Ok((true, stdout_of(output)?)),
        }
    }

    fn output_blocking(self) -> Result<Output> {
        let Self { mut command, input } = self;
        let mut child = command.as_std_mut().spawn().map_err(not_started)?;
        std::thread::scope(|scope| {
            if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
                scope.spawn(move || stdin.write_all(&input));
            }
            child.wait_with_output().map_err(|cause| Error::os("wait for git", cause))
        })
    }
}

fn not_started(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorCode::GitMissing, "the host has no git on PATH")
            .with_hint("install Git"),
        _ => Error::os("run git", cause),
    }
}

fn stdout_of(output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let error = Error::new(ErrorCode::IoError, reason(&said));
    Err(error.with_command("git", output.status.code(), &said))
}

async fn wait(child: Child) -> Result<Output> {
    child.wait_with_output().await.map_err(|cause| Error::os("wait for git", cause))
}

/// The line of Git's output that best names the cause.
pub fn reason(output: &str) -> String {
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty());
    let after = |prefix: &str| lines().find_map(|line| line.strip_prefix(prefix));
    // SSH's own words come first, and Git's after them say only that it failed.
    let ssh = lines().find(|line| line.starts_with("ssh:") || line.contains("Permission denied"));
    let found = ssh.or(after("error: ")).or(after("fatal: ")).or(lines().next_back());
    found.unwrap_or("git failed").trim_end_matches(':').chars().take(LONGEST_REASON).collect()
}
