//! One cgroup, beneath a parent that has no processes of its own and so can pass controllers on.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::{CPU_PERIOD_MICROSECONDS, Cgroups, Hierarchies, Limit, NO_DELEGATION_V2, Workload};
use crate::error::Result;

pub const PARENT_VARIABLE: &str = "BELLJAR_CGROUP";
const PROCESSES: &str = "cgroup.procs";

pub(super) fn apply(
    limits: &[Limit],
    hierarchies: &Hierarchies,
    cgroups: &mut Cgroups,
    workload: &mut Workload,
) -> Result<()> {
    let first = limits[0];
    let parent = find_parent(first, hierarchies)?;
    limits.iter().try_for_each(|&limit| enable(limit, &parent))?;
    let folder = cgroups.make(first, &parent).map_err(|error| error.with_fix(NO_DELEGATION_V2))?;
    for &limit in limits {
        match limit {
            Limit::Memory(bytes) => {
                limit.write(&folder, "memory.max", bytes)?;
                limit.write_swap(&folder, "memory.swap.max", 0)?;
                workload.watch_memory(bytes, &folder, "memory.events", "memory.current")?;
            }
            Limit::Cpu(quota) => {
                limit.write(&folder, "cpu.max", format!("{quota} {CPU_PERIOD_MICROSECONDS}"))?;
            }
            Limit::Pids(count) => workload.limit_pids(count, &folder)?,
        }
    }
    workload.add_entrance(first, &folder.join(PROCESSES))
}

pub(super) fn parent_setting() -> Option<PathBuf> {
    std::env::var_os(PARENT_VARIABLE).filter(|name| !name.is_empty()).map(PathBuf::from)
}

/// The setting is a folder, or a cgroup as `/proc/self/cgroup` names them.
pub(super) fn named_parent(hierarchies: &Hierarchies) -> Option<PathBuf> {
    let named = parent_setting().filter(|named| named.is_absolute())?;
    let mut places = [hierarchies.locate_v2(&named), Some(named)].into_iter().flatten();
    places.find(|path| path.join("cgroup.controllers").exists())?.canonicalize().ok()
}

fn find_parent(limit: Limit, hierarchies: &Hierarchies) -> Result<PathBuf> {
    let refuse = |path: &Path, why: &str, fix: &str| {
        limit.error("make a cgroup in", path, io::Error::other(why)).with_fix(fix)
    };
    let own = hierarchies.own_v2().ok_or_else(|| {
        refuse(Path::new("/sys/fs/cgroup"), "this process's own is not there", NO_DELEGATION_V2)
    })?;
    let Some(named) = parent_setting() else {
        vacate(limit, &own).map_err(|error| error.with_fix(NO_DELEGATION_V2))?;
        return match is_occupied(&own) {
            true => Err(refuse(&own, "it has processes of its own", NO_DELEGATION_V2)),
            false => Ok(own),
        };
    };
    let parent = named_parent(hierarchies).ok_or_else(|| {
        refuse(&named, "it is not a v2 cgroup", "correct BELLJAR_CGROUP, or unset it")
    })?;
    if is_occupied(&parent) {
        let fix = "move the processes of the cgroup in BELLJAR_CGROUP to a child of it";
        return Err(refuse(&parent, "it has processes of its own", fix));
    }
    // The kernel's rule for a move, which would otherwise be met only by the first command.
    let common = own.ancestors().find(|ancestor| parent.starts_with(ancestor)).unwrap_or(&own);
    if rustix::fs::access(common.join(PROCESSES), Access::WRITE_OK).is_err() {
        let fix = "BELLJAR_CGROUP must be delegated to you, and Belljar must start beneath it";
        return Err(refuse(&parent, "this process may not move others there", fix));
    }
    Ok(parent)
}

/// Moves to a leaf of a scope that was made for this launcher. systemd removes both afterwards.
fn vacate(limit: Limit, own: &Path) -> Result<()> {
    if read(own, PROCESSES).trim() != std::process::id().to_string() {
        return Ok(());
    }
    let leaf = own.join("guest");
    std::fs::create_dir(&leaf).map_err(|cause| limit.error("make a cgroup in", own, cause))?;
    limit.write(&leaf, PROCESSES, 0)
}

/// The kernel would let such a cgroup pass on `cpu` and `pids`, but to children that no process
/// can join. The root, which has no type, is exempt.
pub(super) fn is_occupied(cgroup: &Path) -> bool {
    cgroup.join("cgroup.type").exists() && !read(cgroup, PROCESSES).is_empty()
}

fn enable(limit: Limit, parent: &Path) -> Result<()> {
    let controller = limit.controller();
    let lists = |file| read(parent, file).split_whitespace().any(|name| name == controller);
    if lists("cgroup.subtree_control") {
        return Ok(());
    }
    if lists("cgroup.controllers") {
        let enabled = limit.write(parent, "cgroup.subtree_control", format!("+{controller}"));
        return enabled.map_err(|error| error.with_fix(NO_DELEGATION_V2));
    }
    let cause = io::Error::other(format!("it has no {controller} controller"));
    let fix = if parent.to_string_lossy().contains("/user@") {
        "systemd does not delegate it to users: run `sudo systemctl edit user@.service`, set \
         `Delegate=cpu memory pids` under [Service], and log in again"
    } else {
        "enable it in cgroup.subtree_control of the cgroups above, and in the kernel's command line"
    };
    Err(limit.error("set a limit in", parent, cause).with_fix(fix))
}

fn read(cgroup: &Path, file: &str) -> String {
    std::fs::read_to_string(cgroup.join(file)).unwrap_or_default()
}
