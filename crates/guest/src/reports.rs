//! What the keeper has yet to hear, for the sandbox's record.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use belljar_wire::activity::{Began, CommandLimits, Ended, Report};
use belljar_wire::{CommandSpec, Connection, Outcome, Result};
use tokio::sync::Notify;

/// Programs can be refused without end, which must not crowd commands out.
const MOST_WITH_DENIALS: usize = 256;
/// For a guest whose keeper is out of reach.
const MOST_WAITING: usize = 4096;
/// More than the record keeps, so that it can still recognise a secret at the cut.
const LONGEST_COMMAND: usize = 32 << 10;

#[derive(Default)]
pub struct Reports {
    /// A sandbox without a folder has no record.
    pub is_recorded: bool,
    waiting: RefCell<VecDeque<Report>>,
    skipped: Cell<u64>,
    arrived: Notify,
}

impl Reports {
    pub fn new(is_recorded: bool) -> Self {
        Self { is_recorded, ..Self::default() }
    }

    pub fn began(&self, process: String, command: &CommandSpec, background: bool) {
        if !self.is_recorded {
            return;
        }
        let mut room = LONGEST_COMMAND;
        let words = command.arguments.iter().map_while(|word| {
            let word: String = word.to_string_lossy().chars().take(room.checked_sub(1)?).collect();
            room = room.saturating_sub(word.len() + 1);
            Some(word)
        });
        let limits = CommandLimits {
            timeout_ms: command.timeout.map(|time| time.as_millis() as u64),
            cpu_seconds: command.rlimits.cpu_seconds,
            address_space: command.rlimits.address_space,
            file_size: command.rlimits.file_size,
            open_files: command.rlimits.open_files,
        };
        self.tell(Report::Began(Began { process, command: words.collect(), background, limits }));
    }

    pub fn ended(&self, process: String, outcome: &Outcome, output_bytes: u64) {
        self.tell(Report::Ended(Ended { process, outcome: outcome.clone(), output_bytes }));
    }

    pub fn tell(&self, report: Report) {
        if !self.is_recorded {
            return;
        }
        let mut waiting = self.waiting.borrow_mut();
        let most = match report {
            Report::Denied { .. } => MOST_WITH_DENIALS,
            Report::Stopped(_) => usize::MAX,
            _ => MOST_WAITING,
        };
        if waiting.len() < most {
            waiting.push_back(report);
            self.arrived.notify_waiters();
        } else {
            self.skipped.update(|count| count + 1);
        }
    }

    /// Tells the keeper all, until it hangs up.
    pub async fn watch(&self, keeper: &mut Connection) -> Result<()> {
        keeper.send(&()).await?;
        loop {
            let arrived = self.arrived.notified();
            let next = self.waiting.borrow_mut().pop_front();
            let skipped = || Some(self.skipped.take()).filter(|count| *count > 0);
            match next.or_else(|| skipped().map(Report::Skipped)) {
                Some(report) => keeper.send(&report).await?,
                None => tokio::select! {
                    biased;
                    () = arrived => {}
                    asked = keeper.receive::<()>() => match asked {
                        Ok(()) => keeper.send(&Report::UpToDate).await?,
                        Err(_) => return Ok(()),
                    },
                },
            }
        }
    }
}
