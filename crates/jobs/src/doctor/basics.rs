//! Probes of commands, files and isolation. Each denial is tried beside something that is allowed.

use belljar_sandbox::{Files, KeeperCall, Processes};
use belljar_wire::{Error, Ready, Result};

use super::trial::{SAMPLE, Trial, confirm, confirm_by_success, shell, verdict};

pub(super) async fn exec(trial: &Trial) -> Result<String> {
    let claim = "a command runs and its output arrives";
    confirm(&trial.plain, shell("echo ran"), claim, |output| output.stdout == b"ran\n").await
}

pub(super) async fn processes(trial: &Trial) -> Result<String> {
    let processes = Processes::of(&trial.plain)?;
    let outcome = processes.wait(&processes.spawn(shell("exit 3")).await?.id).await?;
    verdict(outcome.exit_code == Some(3), "a background process's end is recorded")
}

pub(super) async fn pty(trial: &Trial) -> Result<String> {
    let command = shell("test -t 0 && test -t 1").terminal(24, 80);
    confirm_by_success(&trial.plain, command, "a command gets a terminal").await
}

pub(super) async fn files(trial: &Trial) -> Result<String> {
    let files = Files::of(&trial.plain)?;
    files.write("written", SAMPLE).await?;
    verdict(files.read("written").await? == SAMPLE.as_bytes(), "a file is written and read back")
}

pub(super) async fn isolation(trial: &Trial) -> Result<String> {
    let command = shell(r#"test -r "$1" && ! test -e "$2""#).arg(SAMPLE).arg(trial.folder("host")?);
    let seen = confirm_by_success(&trial.plain, command, "host files are out of sight").await?;
    if trial.plain.provider().is_remote() {
        return Ok(seen);
    }
    let status = trial.plain.call_keeper::<Option<Ready>>(&KeeperCall::Status, None).await?;
    let ready = status.and_then(|(ready, _)| ready).unwrap_or_default();
    let landlock = match (ready.landlock_files, ready.landlock_abstract_sockets) {
        (true, true) => "Landlock is on",
        (true, false) => "Landlock is on, but for abstract sockets (Linux 6.12)",
        (false, _) => "Landlock is off (Linux 5.19, with lsm=landlock)",
    };
    Ok(format!("{seen}; {landlock}"))
}

pub(super) async fn mounts(trial: &Trial) -> Result<String> {
    let (read, written) = (trial.folder("read")?, trial.folder("written")?);
    let sandbox = trial.sandbox(|spec| spec.read(read, "/read").write(written, "/written")).await?;
    let command = shell(r#"cp "/read/$1" /written/new && ! cp "/read/$1" /read/new"#).arg(SAMPLE);
    confirm_by_success(&sandbox, command, "--write takes changes and --read refuses them").await
}

pub(super) async fn hide(trial: &Trial) -> Result<String> {
    // A remote provider hides a path by not uploading it.
    let is_uploaded = trial.plain.provider().is_remote();
    let sandbox = trial.sandbox(|spec| spec.hide(SAMPLE).overlay(is_uploaded)).await?;
    let command = shell(r#"cp /dev/null shown && cat shown && ! test -s "$1""#).arg(SAMPLE);
    confirm_by_success(&sandbox, command, "a hidden file cannot be read").await
}

pub(super) async fn network_off(trial: &Trial) -> Result<String> {
    const NAMESPACE: &str = "/proc/self/ns/net";
    let ours =
        std::fs::read_link(NAMESPACE).map_err(|cause| Error::io("read", NAMESPACE, cause))?;
    let script =
        r#"own=$(readlink "$1") && test "$own" != "$2" && ! grep -qv ^Iface /proc/net/route"#;
    let command = shell(script).arg(NAMESPACE).arg(ours);
    confirm_by_success(&trial.plain, command, "a sandbox's network has no route out").await
}
