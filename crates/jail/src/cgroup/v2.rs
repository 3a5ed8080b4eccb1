//! One cgroup, beneath a parent that has no processes of its own and so can pass controllers on.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::{CPU_PERIOD_MICROSECONDS, Cgroups, Hierarchies, Limit, Limits, Workload};
use crate::error::Result;

const PARENT_VARIABLE: &str = "BELLJAR_CGROUP";
const FIX: &str =
    "log in under systemd, or name a cgroup that is delegated to you in BELLJAR_CGROUP";

/// What a launcher with limits needs of the caller's environment.
pub const LAUNCHER_VARIABLES: [&str; 3] =
    [PARENT_VARIABLE, "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];

/// The command to put before the launcher's, so that systemd delegates a cgroup to it.
pub fn launcher_prefix(limits: &Limits) -> Vec<OsString> {
    let needs_scope = limits.each().next().is_some()
        && std::env::var_os(PARENT_VARIABLE).is_none()
        && Path::new("/run/systemd/system").exists()
        && Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
    if !needs_scope {
        return Vec::new();
    }
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    // Without the policy, systemd would end the whole sandbox when one process runs out of memory.
    let properties = ["--property=Delegate=yes", "--property=OOMPolicy=continue"];
    let command = ["systemd-run", manager, "--scope", "--quiet", "--collect"];
    command.into_iter().chain(properties).chain(["--"]).map(OsString::from).collect()
}

pub(super) fn apply(
    limits: &[Limit],
    hierarchies: &Hierarchies,
    cgroups: &mut Cgroups,
    workload: &mut Workload,
) -> Result<()> {
    let first = limits[0];
    let parent = find_parent(first, hierarchies).map_err(|error| error.with_fix(FIX))?;
    for &limit in limits {
        let enable = format!("+{}", limit.controller());
        limit
            .write(&parent, "cgroup.subtree_control", enable)
            .map_err(|error| error.with_fix(FIX))?;
    }
    let folder = cgroups.make(first, &parent).map_err(|error| error.with_fix(FIX))?;
    for &limit in limits {
        match limit {
            Limit::Memory(bytes) => {
                limit.write(&folder, "memory.max", bytes)?;
                limit.write_swap(&folder, "memory.swap.max", 0)?;
                workload.watch_memory(limit, &folder, "memory.events", "memory.current")?;
            }
            Limit::Cpu(quota) => {
                limit.write(&folder, "cpu.max", format!("{quota} {CPU_PERIOD_MICROSECONDS}"))?;
            }
            Limit::Pids(count) => limit.write(&folder, "pids.max", count)?,
        }
    }
    workload.add_entrance(first, &folder.join("cgroup.procs"))
}

fn find_parent(limit: Limit, hierarchies: &Hierarchies) -> Result<PathBuf> {
    let missing = |path: &Path| limit.error("find the cgroup", path, io::ErrorKind::NotFound);
    if let Some(named) = std::env::var_os(PARENT_VARIABLE).map(PathBuf::from) {
        let mut places = [Some(named.clone()), hierarchies.locate_v2(&named)].into_iter().flatten();
        return places.find(|path| path.join("cgroup.procs").exists()).ok_or(missing(&named));
    }
    let own = hierarchies.own_v2().ok_or(missing(Path::new("of this process")))?;
    let members = std::fs::read_to_string(own.join("cgroup.procs")).unwrap_or_default();
    if members.trim() == std::process::id().to_string() {
        // A scope made for this launcher. systemd removes it, and this leaf, once it is empty.
        let leaf = own.join("guest");
        std::fs::create_dir(&leaf).map_err(|cause| limit.error("make a cgroup in", &own, cause))?;
        limit.write(&leaf, "cgroup.procs", 0)?;
    }
    Ok(own)
}
