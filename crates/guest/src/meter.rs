//! Tells the keeper what the sandbox has used.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::{Duration, Instant};

use belljar_wire::activity::Report;
use belljar_wire::life::Totals;

use crate::guest::Guest;
use crate::process;

const PERIOD: Duration = Duration::from_secs(30);

pub struct Meter {
    guest: Rc<Guest>,
    /// The counters at the last reading, and its time.
    last: Cell<(u64, u64, Instant)>,
}

impl Meter {
    pub fn new(guest: Rc<Guest>) -> Self {
        Self { guest, last: Cell::new((0, 0, Instant::now())) }
    }

    /// An idle sandbox is never woken for this.
    pub async fn keep_reading(&self) -> Infallible {
        let Guest { activity, helpers, processes, .. } = &*self.guest;
        loop {
            if processes.unfinished() == 0 {
                activity.begun().await;
                self.last.update(|(cpu_ms, bytes, _)| (cpu_ms, bytes, Instant::now()));
            }
            tokio::time::sleep(PERIOD).await;
            self.read();
            // This may be the last time for long that it is awake.
            helpers.dismiss_spares();
            belljar_jail::process::release_free_memory();
        }
    }

    pub fn read(&self) {
        if !self.guest.reports.is_recorded {
            return;
        }
        let (usage, (cpu_before, bytes_before, then)) =
            (process::usage(&self.guest.workload), self.last.get());
        let cpu_ms = (usage.cpu_ms + process::reaped_cpu_ms()).max(cpu_before);
        let bytes = loopback_bytes().unwrap_or(0).max(bytes_before);
        self.last.set((cpu_ms, bytes, Instant::now()));
        let mut used = Totals::default();
        (used.cpu_ms, used.network_bytes) = (cpu_ms - cpu_before, bytes - bytes_before);
        let seconds = then.elapsed().min(PERIOD).as_secs_f64();
        used.memory_mib_seconds =
            (usage.memory_bytes as f64 / f64::from(1 << 20) * seconds).round() as u64;
        if used != Totals::default() {
            self.guest.reports.tell(Report::Used(used));
        }
    }
}

/// All that enters or leaves a network of the sandbox's own crosses its loopback.
fn loopback_bytes() -> Option<u64> {
    let devices = std::fs::read_to_string("/proc/net/dev").ok()?;
    let counts = devices.lines().find_map(|line| line.trim_start().strip_prefix("lo:"))?;
    counts.split_whitespace().next()?.parse().ok()
}
