//! Says when the sandbox is why a command failed, and what would fix that.

mod loopback;
mod paths;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belljar_spec::{Provider, SandboxSpec};
use belljar_storage::events::{DenialReason, What};
use belljar_wire::{CommandSpec, Error, ErrorCode, Kind, Outcome, State};
use rustix::process::Signal;

use crate::Sandbox;

/// How much of the end of each stream is searched.
const LAST_WORDS: usize = 8 << 10;
const MOST_OF_A_KIND: usize = 3;

/// What `sudo` and the system's package managers say when they cannot be root.
const WANTS_ROOT: [&str; 13] = [
    "sudo: this sandbox has no root",
    "sudo: command not found",
    "sudo: not found",
    "command not found: sudo",
    "sudo: The \"no new privileges\" flag",
    "sudo: /etc/sudo.conf is owned by",
    "sudo must be owned by uid 0",
    "E: Could not open lock file",
    "E: List directory",
    "E: Unable to locate package",
    "read only lock file",
    "superuser privilege",
    "unless you are root",
];
const NO_ROOT: &str = "the sandbox has the host's system, read-only, and no root; to use sudo or \
    install packages, give it a system of its own with --image IMAGE";
const WANTS_NAMESPACE: [&str; 3] =
    ["No usable sandbox", "unshare failed: Operation not permitted", "No permissions to creat"];

/// Keeps what a command's failure can be explained from.
#[derive(Debug)]
pub(super) struct Witness {
    folder: PathBuf,
    began: Instant,
    streams: [Vec<u8>; 2],
}

impl Witness {
    pub fn new(command: &CommandSpec) -> Self {
        let folder = command.directory.as_ref().map(|it| it.path().to_owned()).unwrap_or_default();
        Self { folder, began: Instant::now(), streams: Default::default() }
    }

    pub fn hear(&mut self, kind: Kind, bytes: &[u8]) {
        let kept = &mut self.streams[usize::from(kind == Kind::Stderr)];
        kept.extend(&bytes[bytes.len().saturating_sub(LAST_WORDS)..]);
        if kept.len() > 2 * LAST_WORDS {
            kept.drain(..kept.len() - LAST_WORDS);
        }
    }

    pub async fn explain(&self, sandbox: &Sandbox, outcome: &Outcome) -> Vec<String> {
        let spec = &sandbox.record().spec;
        let is_native = spec.chosen_provider() == Provider::Native;
        if is_native && sandbox.host().guard.is_none() {
            for port in loopback::open_on_host(&outcome.refused_ports) {
                let (host, reason) = (format!("localhost:{port}"), DenialReason::HostNotAllowed);
                sandbox.note(What::Denied { host, reason, request: None, quiet: false });
            }
        }
        if !has_failed(outcome) {
            // A pipeline or a script goes on after its `sudo` has failed.
            let said = String::from_utf8_lossy(&self.streams[1]);
            return (is_native && wants_root(spec, &said))
                .then(|| NO_ROOT.to_owned())
                .into_iter()
                .collect();
        }
        let said = self.streams.join(&b'\n');
        let said = String::from_utf8_lossy(&said);
        find(sandbox, outcome, &said, &self.folder, self.began.elapsed()).await
    }
}

/// The hints for a background process that has printed `said`.
pub async fn explain(sandbox: &Sandbox, outcome: &Outcome, said: &str) -> Vec<String> {
    if !has_failed(outcome) {
        return Vec::new();
    }
    find(sandbox, outcome, said, Path::new(""), Duration::from_millis(outcome.duration_ms)).await
}

/// Adds the fix to the error of a file operation, if the sandbox is its cause.
pub async fn explain_error(sandbox: &Sandbox, error: Error) -> Error {
    let said = match error.code() {
        _ if sandbox.provider() != Provider::Native || sandbox.host().guard.is_some() => {
            return error;
        }
        ErrorCode::NotFound => format!("{}: not found", error.message()),
        ErrorCode::PermissionDenied | ErrorCode::Conflict => error.message().to_owned(),
        _ => return error,
    };
    match paths::hints(sandbox, &said, Path::new("")).await.into_iter().next() {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}

fn has_failed(outcome: &Outcome) -> bool {
    matches!(outcome.state, State::Exited | State::Signaled | State::TimedOut) && !outcome.success()
}

async fn find(
    sandbox: &Sandbox,
    outcome: &Outcome,
    said: &str,
    folder: &Path,
    period: Duration,
) -> Vec<String> {
    let spec = &sandbox.record().spec;
    let mut hints = Vec::new();
    if spec.has_own_network() {
        hints.extend(sandbox.network_failures(period).await.into_iter().rev().take(MOST_OF_A_KIND));
    }
    if spec.chosen_provider() != Provider::Native {
        return hints;
    }
    let wants_root = wants_root(spec, said);
    hints.extend(wants_root.then(|| NO_ROOT.to_owned()));
    hints.extend(of_filter(spec, outcome, said).map(str::to_owned));
    // A server's clients must not learn what its host has.
    if sandbox.host().guard.is_none() {
        let ports = loopback::open_on_host(&outcome.refused_ports);
        hints.extend(ports.into_iter().map(loopback::hint).take(MOST_OF_A_KIND));
        if !wants_root {
            hints
                .extend(paths::hints(sandbox, said, folder).await.into_iter().take(MOST_OF_A_KIND));
        }
    }
    hints
}

fn wants_root(spec: &SandboxSpec, said: &str) -> bool {
    spec.image.is_none() && WANTS_ROOT.iter().any(|sign| said.contains(sign))
}

fn of_filter(spec: &SandboxSpec, outcome: &Outcome, said: &str) -> Option<&'static str> {
    let was_killed = i32::from(outcome.shell_status()) == 128 + Signal::SYS.as_raw();
    if was_killed || said.contains("Bad system call") {
        return Some(
            "the sandbox ends a program that makes 32-bit system calls; use a 64-bit build, or \
             --provider docker",
        );
    }
    WANTS_NAMESPACE.iter().any(|sign| said.contains(sign)).then(|| match spec.allows_nesting() {
        true => "a nested namespace cannot have mounts or cgroups of its own; switch the program's own sandbox off",
        false => "programs in the sandbox cannot make user namespaces; permit them with --allow-nesting",
    })
}
