//! One cgroup for each controller, beneath the caller's own.

use std::path::Path;

use super::{CPU_PERIOD_MICROSECONDS, Cgroups, Limit, Workload};
use crate::error::Result;

pub(super) fn apply(
    limit: Limit,
    own: &Path,
    cgroups: &mut Cgroups,
    workload: &mut Workload,
) -> Result<()> {
    let folder = cgroups.make(limit, own).map_err(|error| {
        error.with_fix("on cgroup v1, run as root or from a cgroup that you own")
    })?;
    match limit {
        Limit::Memory(bytes) => {
            limit.write(&folder, "memory.limit_in_bytes", bytes)?;
            limit.write_swap(&folder, "memory.memsw.limit_in_bytes", bytes)?;
            workload.watch_memory(limit, &folder, "memory.oom_control", "memory.usage_in_bytes")?;
        }
        Limit::Cpu(quota) => {
            limit.write(&folder, "cpu.cfs_period_us", CPU_PERIOD_MICROSECONDS)?;
            limit.write(&folder, "cpu.cfs_quota_us", quota)?;
        }
        Limit::Pids(count) => limit.write(&folder, "pids.max", count)?,
    }
    // Unlike `cgroup.procs`, this file moves its writer without waiting for a global lock.
    workload.add_entrance(limit, &folder.join("tasks"))
}
