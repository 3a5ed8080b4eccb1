//! A container's cgroups, which its engine made, and which the guest shares with the workload.

use super::{Hierarchies, Workload};

/// How many of a container's processes and threads are set aside for Belljar's own: the first
/// process, a link with its threads, the launcher, the guest and a helper or two.
pub const OWN_TASKS: u64 = 12;

impl Workload {
    /// Reads whichever limits this process's own cgroups show, and changes none.
    pub fn of_container() -> Self {
        let mut workload = Self::shared_with(OWN_TASKS);
        let Ok(hierarchies) = Hierarchies::read() else { return workload };
        let separate = ["memory", "cpu", "pids"].map(|controller| hierarchies.own_v1(controller));
        let folders: Vec<_> =
            separate.into_iter().chain([hierarchies.own_v2()]).flatten().collect();
        folders.iter().for_each(|folder| workload.add_settings(folder));
        // On v1, no limit reads as a number near 2^63.
        if let Some(limit) = workload.read_limits().memory.filter(|bytes| *bytes < 1 << 62) {
            for folder in &folders {
                let _ = workload
                    .watch_memory(limit, folder, "memory.oom_control", "memory.usage_in_bytes")
                    .or_else(|_| {
                        workload.watch_memory(limit, folder, "memory.events", "memory.current")
                    });
            }
        }
        workload
    }
}
