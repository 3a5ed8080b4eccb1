//! Probes that run into each limit. They are bounded, in case the limit does not hold.

use std::time::Duration;

use belljar_jail::cgroup::OWN_TASKS;
use belljar_sandbox::{Command, Output, Processes};
use belljar_wire::{ErrorCode, Limit, Result, State};

use super::trial::{Trial, confirm, confirm_by_success, shell, verdict};

/// Says that it has started, then makes a string of `$1` bytes.
const HOG: &str =
    r#"echo started; text=x; while [ "${#text}" -lt "$1" ]; do text=$text$text; done"#;
const SPIN: &str = "while :; do :; done";

fn hog(mebibytes: u64) -> Command {
    shell(HOG).arg((mebibytes << 20).to_string())
}

fn ended_by(limit: Limit) -> impl Fn(&Output) -> bool {
    move |output| output.outcome.limit == Some(limit)
}

pub(super) async fn memory(trial: &Trial) -> Result<String> {
    // In a container, Belljar's own processes count too.
    let mebibytes = if trial.plain.provider().is_remote() { 128 } else { 16 };
    let sandbox = trial.sandbox(|spec| spec.memory(mebibytes << 20)).await?;
    let claim = format!("a program is ended at {mebibytes}M");
    confirm(&sandbox, hog(4 * mebibytes), &claim, ended_by(Limit::Memory)).await
}

pub(super) async fn cpus(trial: &Trial) -> Result<String> {
    let sandbox = trial.sandbox(|spec| spec.cpus(0.1)).await?;
    let command = shell(SPIN).timeout(Duration::from_millis(700));
    confirm(&sandbox, command, "a busy program is slowed down", |Output { outcome, .. }| {
        outcome.state == State::TimedOut && outcome.cpu_ms < outcome.duration_ms / 3
    })
    .await
}

pub(super) async fn pids(trial: &Trial) -> Result<String> {
    let processes = Processes::of(&trial.sandbox(|spec| spec.pids(2)).await?)?;
    let start = || processes.spawn(shell("read line").open_stdin());
    start().await?;
    start().await?;
    // A container's limit has room for Belljar's own processes, not all of which is in use.
    let spare = if trial.plain.provider().is_remote() { OWN_TASKS } else { 0 };
    let mut is_refused = false;
    for _ in 0..=spare {
        is_refused = start().await.is_err_and(|error| error.code() == ErrorCode::LimitExceeded);
        if is_refused {
            break;
        }
    }
    verdict(is_refused, "more processes are refused at a limit of 2")
}

pub(super) async fn disk(trial: &Trial) -> Result<String> {
    let sandbox = trial.sandbox(|spec| spec.no_workspace().disk(4 << 20)).await?;
    let command = shell("head -c 16777216 /dev/urandom >large");
    confirm(&sandbox, command, "a program is ended at 4M", ended_by(Limit::Disk)).await
}

pub(super) async fn cpu_time(trial: &Trial) -> Result<String> {
    let command = shell(SPIN).cpu_time(Duration::from_secs(1));
    confirm(&trial.plain, command, "a program is ended after 1s", ended_by(Limit::CpuTime)).await
}

pub(super) async fn address_space(trial: &Trial) -> Result<String> {
    let command = hog(64).address_space(16 << 20);
    confirm(&trial.plain, command, "allocation fails at 16M", |output| {
        output.stdout == b"started\n" && !output.outcome.success()
    })
    .await
}

pub(super) async fn file_size(trial: &Trial) -> Result<String> {
    let command = shell("printf %2048s >large").file_size(1024);
    confirm(&trial.plain, command, "a file is cut off at 1K", ended_by(Limit::FileSize)).await
}

pub(super) async fn open_files(trial: &Trial) -> Result<String> {
    // `paste` holds all its files open at once.
    let command = shell(r#"paste "$1" && ! paste "$@""#).args(["/dev/null"; 32]).open_files(16);
    confirm_by_success(&trial.plain, command, "32 files cannot be open at a limit of 16").await
}
