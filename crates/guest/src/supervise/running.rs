//! The guest's view of one started program, through the helper that is its parent.

use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use belljar_jail::process::Exit;
use belljar_wire::{CommandSpec, Result};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use crate::guest::Guest;
use crate::helper::{Helper, Job, Reply, Report};
use crate::process::{Process, Tree};

/// Between rounds of SIGKILL, in which a process may have left its group.
const KILL_ROUND: Duration = Duration::from_millis(20);
/// A process that is stuck in the kernel must not hold up its caller for ever.
const MOST_KILL_ROUNDS: usize = 250;

pub struct Running {
    guest: Rc<Guest>,
    /// The row that signals reach the tree through.
    owner: Rc<Process>,
    helper: Option<Helper>,
    helper_pid: i32,
    main_pid: i32,
    is_job: bool,
    /// Its helper has become another user, for good.
    spoils_helper: bool,
    main: Option<Exit>,
    last: Option<Exit>,
}

impl Running {
    /// With `confirms_start`, this returns only once the program has been executed or has failed.
    pub async fn start(
        guest: &Rc<Guest>,
        owner: &Rc<Process>,
        command: &CommandSpec,
        stdio: [OwnedFd; 3],
        confirms_start: bool,
    ) -> Result<Self> {
        let job = Job::Run { command, confirms_start };
        let (helper, reply) = guest
            .helpers
            .assign(&guest.config, &guest.workload, &job, &stdio.each_ref().map(AsFd::as_fd))
            .await?;
        drop(stdio);
        owner.tree.set(Some(Tree::Under(helper.pid)));
        let mut running = Self {
            guest: guest.clone(),
            owner: owner.clone(),
            helper_pid: helper.pid,
            helper: Some(helper),
            main_pid: 0,
            is_job: command.is_job(),
            spoils_helper: command.user.is_some(),
            main: None,
            last: None,
        };
        let mut has_started = running.hear(reply);
        while confirms_start && !has_started && running.helper.is_some() {
            has_started = running.advance().await;
        }
        Ok(running)
    }

    /// How the program ended, if it has.
    pub fn main_exit(&self) -> Option<Exit> {
        self.main
    }

    /// Whether no process is left.
    pub fn is_empty(&self) -> bool {
        self.last.is_some()
    }

    pub fn hand_over(&mut self, heir: &Rc<Process>) {
        heir.tree.set(self.owner.tree.take());
        self.owner = heir.clone();
    }

    /// Safe to cancel.
    pub async fn main_ended(&mut self) -> Exit {
        loop {
            match self.main {
                Some(exit) => return exit,
                None => self.advance().await,
            };
        }
    }

    /// Waits for every process, and returns the last one's exit. Safe to cancel.
    pub async fn emptied(&mut self) -> Exit {
        loop {
            match self.last {
                Some(exit) => return exit,
                None => self.advance().await,
            };
        }
    }

    /// Sends `signal` to the whole tree and, after `grace`, SIGKILL.
    pub async fn end(&mut self, signal: i32, grace: Duration) {
        self.signal(signal);
        // A stopped process would not hear it.
        self.signal(Signal::CONT.as_raw());
        let owner = self.owner.clone();
        tokio::select! {
            _ = self.emptied() => {}
            () = sleep(grace) => {}
            () = owner.impatience() => {}
        }
        for _ in 0..MOST_KILL_ROUNDS {
            self.signal(Signal::KILL.as_raw());
            if timeout(KILL_ROUND, self.emptied()).await.is_ok() {
                return;
            }
        }
        self.helper = None;
        self.finish(killed());
    }

    fn signal(&self, signal: i32) {
        if let Some(tree) = self.owner.tree.get() {
            tree.signal(signal);
        }
    }

    /// Waits for the next event, and says whether it was the program's start.
    async fn advance(&mut self) -> bool {
        if let Some(helper) = &mut self.helper {
            match helper.reply().await {
                Ok(reply) => return self.hear(reply),
                Err(_) => self.lose_helper(),
            }
            return false;
        }
        // Once the helper has been reaped, its orphans are the guest's.
        self.guest.children.wait(self.helper_pid).await;
        let exit = match self.main {
            Some(_) => None,
            None => self.guest.children.wait(self.main_pid).await,
        };
        // Nothing would watch over the rest.
        self.signal(Signal::KILL.as_raw());
        self.finish(exit.unwrap_or_else(killed));
        false
    }

    fn hear(&mut self, reply: Reply) -> bool {
        match reply {
            Reply::Pid(pid) => {
                self.main_pid = pid;
                self.owner.info.borrow_mut().pid = pid.try_into().ok();
            }
            Reply::Report(Report::Accepted | Report::Started) => return true,
            Reply::Report(Report::Suspended) => self.owner.stopped.notify_one(),
            Reply::Report(Report::MainEnded(exit)) => self.main = Some(exit),
            Reply::Report(Report::Done(exit)) => {
                let idle = self.helper.take().filter(|_| !self.spoils_helper);
                idle.into_iter().for_each(|idle| self.guest.helpers.release(idle));
                self.finish(exit);
            }
        }
        false
    }

    fn lose_helper(&mut self) {
        self.helper = None;
        // An ended program's pid may be another's by now.
        let is_known = self.main.is_none() && self.main_pid > 0;
        let leader = if self.is_job { self.helper_pid } else { self.main_pid };
        self.owner.tree.set(is_known.then_some(Tree::Session(leader)));
    }

    fn finish(&mut self, last: Exit) {
        self.main.get_or_insert(last);
        self.last = Some(last);
        self.owner.tree.set(None);
    }
}

fn killed() -> Exit {
    Exit { signal: Some(Signal::KILL.as_raw()), ..Exit::default() }
}
