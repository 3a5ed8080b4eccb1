//! A launcher that the binary forks before it has threads. It saves loading the binary again, and
//! shares its memory.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use belljar_base::locked;
use belljar_jail::cgroup::PARENT_VARIABLE;
use belljar_jail::process::{CallerText, exit_now, fork};
use rustix::process::{Pid, Signal, WaitOptions};

static SPARE: Mutex<Option<(Pid, UnixStream)>> = Mutex::new(None);

/// Call it first thing: what is in memory by then, the sandbox's guest will have a copy of.
pub fn fork_launcher(launch: fn() -> !) {
    // Where this fails, launchers are started as programs.
    *locked(&SPARE) = try_fork(launch).ok();
}

/// Ends the launcher if no sandbox has taken it, so that this process leaves no orphan.
pub fn dismiss_launcher() {
    if let Some((pid, _tether)) = take() {
        let _ = rustix::process::kill_process(pid, Signal::KILL);
        let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
    }
}

pub(super) fn take() -> Option<(Pid, UnixStream)> {
    locked(&SPARE).take()
}

fn try_fork(launch: fn() -> !) -> io::Result<(Pid, UnixStream)> {
    let caller = CallerText::locate()?;
    let (ours, theirs) = UnixStream::pair()?;
    if let Some(child) = fork()? {
        return Ok((child, ours));
    }
    let title = format!("belljar {}", super::LAUNCHER_ARGUMENT);
    if rustix::stdio::dup2_stdin(&theirs).is_err() || caller.wipe(&title, PARENT_VARIABLE).is_err()
    {
        exit_now(1);
    }
    drop((ours, theirs));
    launch()
}
