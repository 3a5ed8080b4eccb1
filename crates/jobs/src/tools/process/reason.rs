//! Says in words how a process is, or why it ended.

use std::time::Duration;

use belljar_spec::SandboxSpec;
use belljar_wire::{Limit, Outcome, State};

use crate::tools::shown::{brief, size, visible};

/// What common programs print when there is no network.
const OFFLINE_SIGNS: [&str; 5] = [
    "Temporary failure in name resolution",
    "Could not resolve",
    "Couldn't resolve",
    "Network is unreachable",
    "EAI_AGAIN",
];

pub(super) fn describe(outcome: &Outcome, spec: &SandboxSpec, timeout: Option<Duration>) -> String {
    let signal = visible(&brief(outcome.signal.as_deref().unwrap_or("a signal"), 20));
    match (outcome.state, outcome.limit, outcome.exit_code) {
        (State::Starting | State::Running, ..) => "running".to_owned(),
        (State::TimedOut, ..) => match timeout {
            Some(timeout) => format!("timed out after {} s", timeout.as_secs_f64()),
            None => format!("timed out after {} s", (outcome.duration_ms / 100) as f64 / 10.0),
        },
        (State::Cancelled, ..) => {
            "killed on request, or because the sandbox was stopped".to_owned()
        }
        (State::Lost, ..) => "lost: the sandbox died under it".to_owned(),
        (_, Some(Limit::Memory), _) => match spec.memory {
            Some(memory) => format!("killed: over the {} memory limit", size(memory.0)),
            None => "killed: out of memory".to_owned(),
        },
        (_, Some(Limit::CpuTime), _) => "killed: over its CPU time limit".to_owned(),
        (_, Some(Limit::Disk), _) => {
            "over the sandbox's disk limit: delete files before you write more".to_owned()
        }
        (_, Some(_), _) => "killed: over its file size limit".to_owned(),
        (.., Some(code)) => format!("exit code {code}"),
        _ => format!("killed by {signal}"),
    }
}

pub(super) fn denial(hosts: &[String]) -> Option<String> {
    let advice = "only the user can allow a host, with `belljar allow`";
    let listed = visible(&brief(&hosts.join(", "), 100));
    (!hosts.is_empty()).then(|| format!("the sandbox denied access to {listed}; {advice}"))
}

/// The last line of a result: the state, and what the sandbox had to do with a failure.
pub(super) fn verdict(
    outcome: &Outcome,
    spec: &SandboxSpec,
    timeout: Option<Duration>,
    output: &str,
) -> String {
    let mut parts = vec![describe(outcome, spec, timeout)];
    if let Some(denial) = denial(&outcome.denied_hosts) {
        parts.push(denial);
    } else if !outcome.success()
        && spec.is_offline()
        && OFFLINE_SIGNS.iter().any(|it| output.contains(it))
    {
        parts.push("the network is off in the sandbox".to_owned());
    }
    if !outcome.hints.is_empty() {
        parts.extend(outcome.hints.iter().map(|hint| visible(&brief(hint, 400))));
        parts.push("only the user can change the sandbox's options".to_owned());
    } else if !outcome.success() && output.contains("Read-only file system") {
        parts.push("this path is read-only in the sandbox".to_owned());
    }
    parts.join("; ")
}
