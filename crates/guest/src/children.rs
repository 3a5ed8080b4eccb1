//! Reaps the guest's children: its helpers, and the orphans of a helper that was killed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;

use belljar_jail::process::{self, Exit, Waited};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;

use crate::helper::Pool;

const REMEMBERED: usize = 256;

pub struct Children {
    signals: AsyncFd<OwnedFd>,
    /// Newest first.
    exits: RefCell<VecDeque<(i32, Exit)>>,
    reaped: Notify,
}

impl Children {
    pub fn new() -> io::Result<Self> {
        let signals = belljar_jail::watch(process::child_signals()?, Interest::READABLE)?;
        Ok(Self { signals, exits: RefCell::default(), reaped: Notify::new() })
    }

    pub async fn reap_forever(&self, helpers: &Pool) {
        let next_signal = |signals: &OwnedFd| Ok(rustix::io::read(signals, &mut [0; 128])?);
        while self.signals.async_io(Interest::READABLE, next_signal).await.is_ok() {
            loop {
                match process::wait_any(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                    Waited::Ended(child, exit) => {
                        helpers.forget(child);
                        self.remember(child, exit);
                    }
                    Waited::Stopped(child) => helpers.wake(child),
                    Waited::AllRunning | Waited::NoChildren => break,
                }
                tokio::task::coop::consume_budget().await;
            }
        }
    }

    /// How `pid` ended, or nothing if it was never the guest's child. Safe to cancel.
    pub async fn wait(&self, pid: i32) -> Option<Exit> {
        let child = Pid::from_raw(pid)?;
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while rustix::process::waitid(WaitId::Pid(child), peek).is_ok() {
            self.reaped.notified().await;
        }
        self.exits.borrow().iter().find(|(ended, _)| *ended == pid).map(|(_, exit)| *exit)
    }

    fn remember(&self, child: i32, exit: Exit) {
        let mut exits = self.exits.borrow_mut();
        exits.truncate(REMEMBERED);
        exits.push_front((child, exit));
        self.reaped.notify_waiters();
    }
}
