//! Notices when any of a command's processes reaches the CPU limit. The kernel tells only that
//! process's parent, which may fail without saying why.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use belljar_jail::process::CpuAlarm;

use super::Process;

/// A process is found in time unless it keeps more processors than this busy from its start.
const SEARCHES_IN_A_LIMIT: u32 = 8;
/// A search of a very large tree must not take up the guest.
const LEAST_REST_FACTOR: u32 = 20;

#[derive(Default)]
pub struct CpuWatch {
    alarms: HashMap<i32, CpuAlarm>,
    has_rung: bool,
}

impl CpuWatch {
    /// Sets an alarm on each process that uses the processor. No event announces a new process.
    pub async fn follow(&mut self, process: &Process, limit: Option<u64>) -> Infallible {
        let Some(seconds) = limit else { return pending().await };
        let period = Duration::from_secs(seconds) / SEARCHES_IN_A_LIMIT;
        let mut rest = period;
        while !self.has_rung {
            tokio::time::sleep(rest).await;
            let start = std::time::Instant::now();
            let busy = process.tree.get().map(|tree| tree.busy_members()).unwrap_or_default();
            // After the search, so that no alarm rings unheard before it is dropped.
            self.has_rung = self.was_reached();
            let mut earlier = std::mem::take(&mut self.alarms);
            for pid in busy {
                let alarm = earlier.remove(&pid).or_else(|| CpuAlarm::set(pid, seconds).ok());
                self.alarms.extend(alarm.map(|alarm| (pid, alarm)));
            }
            rest = period.max(start.elapsed() * LEAST_REST_FACTOR);
        }
        pending().await
    }

    pub fn was_reached(&self) -> bool {
        self.has_rung || self.alarms.values().any(CpuAlarm::has_rung)
    }
}
