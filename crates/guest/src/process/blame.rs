//! Decides whether a limit ended a program.

use std::cell::Cell;
use std::time::{Duration, Instant};

use belljar_jail::cgroup::Workload;
use belljar_jail::process::Exit;
use belljar_wire::{Limit, Rlimits};
use rustix::process::Signal;

/// How long after one victim of a shortage of memory the others may take to end.
const AFTERMATH: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Evidence {
    pub exit: Exit,
    pub rlimits: Rlimits,
    /// See [`OomKills::claim`].
    pub has_claimed_oom_kill: bool,
    pub reached_cpu_limit: bool,
    pub complained_of_file_size: bool,
    pub overran_disk: bool,
    pub is_disk_full: bool,
}

impl Evidence {
    pub fn limit(&self) -> Option<Limit> {
        // The limit counts clock ticks and the exit counts nanoseconds, so they agree only roughly.
        let is_out_of_cpu = |seconds: u64| {
            self.reached_cpu_limit
                || died_of(self.exit, Signal::XCPU) && self.exit.cpu_ms / 500 >= seconds
        };
        let is_out_of_file = died_of(self.exit, Signal::XFSZ) || self.complained_of_file_size;

        if self.overran_disk {
            Some(Limit::Disk)
        } else if self.exit.code == Some(0) {
            None
        } else if self.has_claimed_oom_kill {
            Some(Limit::Memory)
        } else if self.rlimits.cpu_seconds.is_some_and(is_out_of_cpu) {
            Some(Limit::CpuTime)
        } else if self.is_disk_full && is_out_of_file {
            Some(Limit::Disk)
        } else {
            (self.rlimits.file_size.is_some() && is_out_of_file).then_some(Limit::FileSize)
        }
    }
}

/// The kernel counts a sandbox's kills for memory but does not say whose they were, so each program
/// that ends may claim one.
#[derive(Default)]
pub struct OomKills {
    claimed: Cell<u64>,
    /// The count at the last claim. What is left of it after the aftermath was that program's too.
    last_claim: Cell<Option<(u64, Instant)>>,
}

/// A program that has just ended.
#[derive(Clone, Copy, Default)]
pub struct Suspect {
    pub exit: Exit,
    pub kills_at_start: u64,
    pub ran_alone: bool,
}

#[derive(Clone, Copy)]
struct Memory {
    limit: u64,
    in_use: u64,
    kills: u64,
}

impl OomKills {
    /// Whether the program or a descendant was killed for memory. One that succeeded all the same
    /// claims its kill too, so that no other is blamed for it.
    pub fn claim(&self, suspect: Suspect, workload: &Workload) -> bool {
        workload.memory_limit().is_some_and(|limit| {
            let in_use = workload.memory_bytes().unwrap_or(0);
            self.claim_at(
                suspect,
                Memory { limit, in_use, kills: workload.oom_kills() },
                Instant::now(),
            )
        })
    }

    fn claim_at(&self, suspect: Suspect, memory: Memory, now: Instant) -> bool {
        let settled = self.last_claim.get().filter(|(_, then)| now - *then > AFTERMATH);
        let claimed = self.claimed.get().max(settled.map_or(0, |(kills, _)| kills));
        // The kernel picks the largest process. If that is a small one, its death frees little.
        let was_large = suspect.exit.peak_memory_bytes >= memory.limit / 4;
        let fell_in_a_crowd =
            died_of(suspect.exit, Signal::KILL) && memory.in_use >= memory.limit / 2;
        let is_victim = memory.kills > claimed.max(suspect.kills_at_start)
            && (suspect.ran_alone || was_large || fell_in_a_crowd);
        if is_victim {
            self.claimed.set(claimed.max(suspect.kills_at_start) + 1);
            self.last_claim.set(Some((memory.kills, now)));
        }
        is_victim
    }
}

/// A shell reports the death of its child as an exit code.
fn died_of(exit: Exit, signal: Signal) -> bool {
    exit.signal == Some(signal.as_raw()) || exit.code == Some(128 + signal.as_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KILLED: Exit =
        Exit { code: None, signal: Some(9), cpu_ms: 0, peak_memory_bytes: 1, written_bytes: 0 };
    const SMALL: Suspect = Suspect { exit: KILLED, kills_at_start: 0, ran_alone: false };
    const LARGE: Suspect = Suspect { exit: Exit { peak_memory_bytes: 90, ..KILLED }, ..SMALL };

    fn after(kills: u64) -> Memory {
        Memory { limit: 100, in_use: 10, kills }
    }

    #[test]
    fn a_small_program_is_the_victim_only_alone_or_in_a_full_sandbox() {
        let claim = |suspect, memory| OomKills::default().claim_at(suspect, memory, Instant::now());
        assert!(!claim(SMALL, after(1)));
        assert!(claim(Suspect { ran_alone: true, ..SMALL }, after(1)));
        assert!(claim(SMALL, Memory { in_use: 95, ..after(1) }));
        assert!(!claim(Suspect { kills_at_start: 1, ..LARGE }, after(1)));
    }

    #[test]
    fn kills_are_shared_among_victims_and_the_rest_are_soon_forgotten() {
        let (kills, now) = (OomKills::default(), Instant::now());
        assert!(kills.claim_at(LARGE, after(1), now));
        assert!(!kills.claim_at(LARGE, after(1), now));
        assert!(kills.claim_at(LARGE, after(5), now));
        assert!(kills.claim_at(LARGE, after(5), now));
        assert!(!kills.claim_at(LARGE, after(5), now + AFTERMATH * 2));
        assert!(kills.claim_at(LARGE, after(6), now + AFTERMATH * 2));
    }

    #[test]
    fn the_cpu_signal_counts_only_under_a_limit_that_was_used() {
        let limit = |cpu_seconds, cpu_ms| {
            let exit = Exit { signal: Some(Signal::XCPU.as_raw()), cpu_ms, ..Exit::default() };
            let rlimits = Rlimits { cpu_seconds, ..Rlimits::default() };
            Evidence { exit, rlimits, ..Evidence::default() }.limit()
        };
        assert_eq!(limit(None, 990), None);
        assert_eq!(limit(Some(60), 990), None);
        assert_eq!(limit(Some(1), 990), Some(Limit::CpuTime));
    }
}
