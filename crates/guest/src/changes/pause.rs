//! Holds every process still, with signals, since a sandbox need not have a cgroup to freeze.
//!
//! Parents stop before their children and go on after them, so a shell never sees its job stopped.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use belljar_jail::process::send_signal;
use belljar_wire::{Error, ErrorCode, Result};
use rustix::process::Signal;

use crate::process::Tree;

/// Only a parent is told of a stop, so it has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_millis(1);
/// After this, order is given up, and a process that waits in the kernel counts as still: it runs
/// no more of its own code.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The processes go on when this is dropped. One that was stopped already stays so.
pub struct Paused {
    /// Parents first.
    stopped: Vec<i32>,
}

impl Paused {
    pub async fn all() -> Result<Self> {
        let guest = rustix::process::getpid().as_raw_pid();
        let (mut paused, mut signalled) = (Self { stopped: Vec::new() }, HashSet::new());
        let (start, mut last_still) = (Instant::now(), HashSet::new());
        while start.elapsed() < LONGEST_WAIT {
            let is_patient = start.elapsed() < PATIENCE;
            let (mut still, mut is_settled) = (HashSet::from([guest]), true);
            for (pid, parent) in Tree::Under(guest).lineage() {
                if is_still(pid, !is_patient && signalled.contains(&pid)) {
                    still.insert(pid);
                    continue;
                }
                is_settled = false;
                if still.contains(&parent) || !is_patient {
                    let _ = send_signal(pid, Signal::STOP.as_raw());
                    paused.stopped.extend(signalled.insert(pid).then_some(pid));
                }
            }
            // A process can fork between being listed and being stopped, so it takes two looks.
            if is_settled && still == last_still {
                return Ok(paused);
            }
            if !is_settled {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
            last_still = still;
            tokio::task::yield_now().await;
        }
        Err(Error::new(ErrorCode::Timeout, "its processes keep running")
            .with_hint("stop the sandbox first"))
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        for pid in self.stopped.iter().rev() {
            let _ = send_signal(*pid, Signal::CONT.as_raw());
        }
    }
}

fn is_still(pid: i32, may_wait_in_kernel: bool) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(|thread| std::fs::read(thread.path().join("stat")).ok()).all(|line| {
        match memchr::memrchr(b')', &line).and_then(|end| line.get(end + 2)) {
            Some(b'D') => may_wait_in_kernel,
            state => matches!(state, Some(b'T' | b't' | b'Z' | b'X')),
        }
    })
}
