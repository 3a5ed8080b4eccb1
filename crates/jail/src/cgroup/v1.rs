//! One cgroup for each controller, beneath the caller's own.

use std::io;
use std::path::Path;

use super::{CPU_PERIOD_MICROSECONDS, Cgroups, Limit, NO_DELEGATION_V1, Workload};
use crate::error::Result;

const OOM_CONTROL: &str = "memory.oom_control";

pub(super) fn apply(
    limit: Limit,
    own: &Path,
    cgroups: &mut Cgroups,
    workload: &mut Workload,
) -> Result<()> {
    let folder = cgroups.make(limit, own).map_err(|error| error.with_fix(NO_DELEGATION_V1))?;
    match limit {
        Limit::Memory(bytes) => {
            limit.write(&folder, "memory.limit_in_bytes", bytes)?;
            limit.write_swap(&folder, "memory.memsw.limit_in_bytes", bytes)?;
            // It is inherited, and would leave the workload hanging at the limit.
            let control = std::fs::read_to_string(folder.join(OOM_CONTROL)).unwrap_or_default();
            if control.contains("oom_kill_disable 1") {
                limit.write(&folder, OOM_CONTROL, 0)?;
            }
            workload.watch_memory(bytes, &folder, OOM_CONTROL, "memory.usage_in_bytes")?;
        }
        Limit::Cpu(quota) => {
            limit.write(&folder, "cpu.cfs_period_us", CPU_PERIOD_MICROSECONDS)?;
            limit.write(&folder, "cpu.cfs_quota_us", quota).map_err(|error| {
                match error.cause.kind() {
                    io::ErrorKind::InvalidInput => {
                        error.with_fix("the cgroup that Belljar runs in allows less: lower --cpus")
                    }
                    _ => error,
                }
            })?;
        }
        Limit::Pids(count) => workload.limit_pids(count, &folder)?,
    }
    // Unlike `cgroup.procs`, this file moves its writer without waiting for a global lock.
    workload.add_entrance(limit, &folder.join("tasks"))
}
