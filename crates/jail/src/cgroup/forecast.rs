//! Whether a launcher that this process starts could set a limit, told without making a cgroup.

use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::{Hierarchies, Limits, launcher_prefix, v2};

const UNIFIED: &str = "/sys/fs/cgroup";

/// The controllers, of `memory`, `cpu` and `pids`, that are out of this user's reach.
pub fn missing_controllers() -> Vec<&'static str> {
    let hierarchies = Hierarchies::read().ok();
    let is_usable = |controller: &str| {
        let Some(hierarchies) = &hierarchies else { return false };
        if let Some(own) = hierarchies.own_v1(controller) {
            return is_writable(&own);
        }
        let parent = unified_parent(hierarchies).filter(|parent| is_writable(parent));
        let offered =
            parent.and_then(|it| std::fs::read_to_string(it.join("cgroup.controllers")).ok());
        offered.is_some_and(|names| names.split_whitespace().any(|name| name == controller))
    };
    ["memory", "cpu", "pids"].into_iter().filter(|controller| !is_usable(controller)).collect()
}

fn unified_parent(hierarchies: &Hierarchies) -> Option<PathBuf> {
    let has_systemd = !launcher_prefix(&Limits { pids: Some(1), ..Limits::default() }).is_empty();
    let parent = match (has_systemd, rustix::process::geteuid().as_raw()) {
        (true, 0) => return Some(UNIFIED.into()),
        (true, id) => {
            Some(format!("{UNIFIED}/user.slice/user-{id}.slice/user@{id}.service").into())
        }
        _ if v2::parent_setting().is_some() => v2::named_parent(hierarchies),
        _ => hierarchies.own_v2(),
    };
    parent.filter(|parent| !v2::is_occupied(parent))
}

fn is_writable(cgroup: &Path) -> bool {
    rustix::fs::access(cgroup, Access::WRITE_OK).is_ok()
}
