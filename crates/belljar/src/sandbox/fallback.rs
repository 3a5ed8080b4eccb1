//! Limits that nobody asked for, and that therefore never keep a sandbox from being made.

use belljar_wire::{Capability, ErrorCode, Result};

use super::Sandbox;
use crate::store::{Lock, Record};
use crate::units::Size;
use crate::{Provider, SandboxSpec};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FallbackLimits {
    memory: Option<Size>,
    pids: Option<u64>,
}

impl FallbackLimits {
    pub fn of(spec: &SandboxSpec) -> Self {
        Self { memory: spec.memory, pids: spec.pids }
    }

    /// Returns those that `spec` took.
    pub(super) fn fill(self, spec: &mut SandboxSpec) -> Self {
        let takes = |limit| spec.chosen_provider() == Provider::Native && spec.supports(limit);
        let memory = self.memory.filter(|_| spec.memory.is_none() && takes(Capability::Memory));
        let pids = self.pids.filter(|_| spec.pids.is_none() && takes(Capability::Pids));
        (spec.memory, spec.pids) = (spec.memory.or(memory), spec.pids.or(pids));
        Self { memory, pids }
    }
}

impl Sandbox {
    /// Its first start, which drops each of the `taken` limits that the host refuses.
    pub(super) async fn start_first(&self, mut taken: FallbackLimits, lock: &Lock) -> Result<()> {
        loop {
            let error = match self.start_under(Some(lock)).await {
                Err(error) if error.code() == ErrorCode::CapabilityUnavailable => error,
                started => return started,
            };
            let mut record = Record::clone(&self.record());
            match error.capability() {
                Some(Capability::Memory) if taken.memory.take().is_some() => {
                    record.spec.memory = None;
                }
                Some(Capability::Pids) if taken.pids.take().is_some() => record.spec.pids = None,
                _ => return Err(error),
            }
            self.save(record)?;
        }
    }
}
