//! Decides whether a limit ended a program.

use belljar_jail::process::Exit;
use belljar_wire::{Limit, Rlimits};
use rustix::process::Signal;

#[derive(Default)]
pub struct Evidence {
    pub exit: Exit,
    pub rlimits: Rlimits,
    /// The kernel killed for memory while it ran, and no other program has been blamed for that.
    pub has_unclaimed_oom_kill: bool,
    pub ran_alone: bool,
    pub complained_of_file_size: bool,
}

impl Evidence {
    pub fn limit(&self) -> Option<Limit> {
        if self.exit.code == Some(0) {
            return None;
        }
        // A shell reports the death of its child as an exit code.
        let died_of = |signal: Signal| {
            self.exit.signal == Some(signal.as_raw())
                || self.exit.code == Some(128 + signal.as_raw())
        };
        let used_all = |seconds: u64| self.exit.cpu_ms >= seconds.saturating_mul(1000);
        let is_out_of_cpu =
            |seconds| died_of(Signal::XCPU) || died_of(Signal::KILL) && used_all(seconds);
        let is_out_of_file = |_| died_of(Signal::XFSZ) || self.complained_of_file_size;

        if self.has_unclaimed_oom_kill && (died_of(Signal::KILL) || self.ran_alone) {
            Some(Limit::Memory)
        } else if self.rlimits.cpu_seconds.is_some_and(is_out_of_cpu) {
            Some(Limit::CpuTime)
        } else {
            self.rlimits.file_size.is_some_and(is_out_of_file).then_some(Limit::FileSize)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_beside_anothers_oom_kill_is_not_blamed_on_memory() {
        let exit = Exit { code: Some(1), ..Exit::default() };
        let beside = Evidence { exit, has_unclaimed_oom_kill: true, ..Evidence::default() };
        assert_eq!(beside.limit(), None);
        assert_eq!(Evidence { ran_alone: true, ..beside }.limit(), Some(Limit::Memory));
    }

    #[test]
    fn a_limit_that_was_not_set_is_never_blamed() {
        let exit = Exit { signal: Some(Signal::XCPU.as_raw()), ..Exit::default() };
        let unlimited = Evidence { exit, ..Evidence::default() };
        assert_eq!(unlimited.limit(), None);
        let rlimits = Rlimits { cpu_seconds: Some(1), ..Rlimits::default() };
        assert_eq!(Evidence { rlimits, ..unlimited }.limit(), Some(Limit::CpuTime));
    }
}
