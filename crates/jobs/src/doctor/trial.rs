//! The sandboxes and host files that the probes work with.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use belljar_base::locked;
use belljar_sandbox::{Command, Exec, Host, Output, Sandbox};
use belljar_spec::SandboxSpec;
use belljar_wire::{Error, ErrorCode, Result};
use tempfile::TempDir;

/// Long, because a slow machine is not a broken one.
const PATIENCE: Duration = Duration::from_secs(100);
/// The name of a file that each of the trial's folders has, and its text.
pub(super) const SAMPLE: &str = "sample";

pub(super) struct Trial {
    /// With no options but its workspace.
    pub plain: Sandbox,
    host: Host,
    spec: SandboxSpec,
    others: Mutex<Vec<Sandbox>>,
    folder: TempDir,
}

impl Trial {
    pub async fn begin(host: &Host, spec: SandboxSpec) -> Result<Self> {
        // `/tmp` is often in memory, where less works than on the disks that hold projects.
        let on_disk = Some("/var/tmp").filter(|_| std::env::var_os("TMPDIR").is_none());
        let mut builder = tempfile::Builder::new();
        builder.prefix("belljar-doctor-");
        let folder = on_disk.and_then(|parent| builder.tempdir_in(parent).ok());
        let folder = folder.map_or_else(|| builder.tempdir(), Ok);
        let folder = folder.map_err(|cause| Error::os("make a temporary folder", cause))?;
        let spec = spec.workspace(make_folder(folder.path(), "workspace")?);
        let plain = bounded(Sandbox::temporary(host, spec.clone())).await?;
        Ok(Self { plain, host: host.clone(), spec, others: Mutex::default(), folder })
    }

    /// Another sandbox, with more options.
    pub async fn sandbox(
        &self,
        adjust: impl FnOnce(SandboxSpec) -> SandboxSpec,
    ) -> Result<Sandbox> {
        let sandbox = Sandbox::temporary(&self.host, adjust(self.spec.clone())).await?;
        locked(&self.others).push(sandbox.clone());
        Ok(sandbox)
    }

    /// A new host folder outside the workspace, with a [`SAMPLE`].
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        make_folder(self.folder.path(), name)
    }

    pub async fn end(self) -> Result<()> {
        let others = std::mem::take(&mut *locked(&self.others));
        let removals = others
            .iter()
            .chain([&self.plain])
            .map(|it| Sandbox::force_remove(&self.host, it.name()));
        let removed = futures_util::future::join_all(removals).await;
        let is_gone = |error: &Error| error.code() == ErrorCode::NotFound;
        removed
            .into_iter()
            .filter_map(Result::err)
            .find(|error| !is_gone(error))
            .map_or(Ok(()), Err)
    }
}

fn make_folder(parent: &Path, name: &str) -> Result<PathBuf> {
    let folder = parent.join(name);
    std::fs::create_dir(&folder)
        .and_then(|()| std::fs::write(folder.join(SAMPLE), SAMPLE))
        .and_then(|()| folder.canonicalize())
        .map_err(|cause| Error::io("make", &folder, cause))
}

pub(super) async fn bounded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(failure(format!("there was no answer in {} s", PATIENCE.as_secs())));
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(late)
}

/// The system's own shell and tools, whatever the caller's `PATH` holds.
pub(super) fn shell(script: &str) -> Command {
    let search_path = "/usr/bin:/bin:/run/current-system/sw/bin";
    Command::new("/bin/sh").args(["-c", script, "sh"]).env("PATH", search_path).env("LC_ALL", "C")
}

/// Runs a command, and returns `claim` if its output bears that out.
pub(super) async fn confirm(
    sandbox: &Sandbox,
    command: Command,
    claim: &str,
    holds: impl FnOnce(&Output) -> bool,
) -> Result<String> {
    let output = Exec::of(sandbox)?.run(command).await?;
    if holds(&output) {
        return Ok(claim.to_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let said = said.lines().last().map(|line| format!(", saying {line:.200}")).unwrap_or_default();
    let status = output.outcome.shell_status();
    Err(failure(format!("expected that {claim}, but the check ended with {status}{said}")))
}

/// As [`confirm`], for shell text that succeeds only if the claim is true.
pub(super) async fn confirm_by_success(
    sandbox: &Sandbox,
    command: Command,
    claim: &str,
) -> Result<String> {
    confirm(sandbox, command, claim, |output| output.outcome.success()).await
}

/// Returns `claim` if it holds.
pub(super) fn verdict(holds: bool, claim: &str) -> Result<String> {
    if holds { Ok(claim.to_owned()) } else { Err(failure(format!("expected that {claim}"))) }
}

pub(super) fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::CapabilityUnavailable, message)
}
