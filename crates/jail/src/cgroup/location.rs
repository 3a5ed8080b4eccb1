//! Where this process's own cgroups are in the filesystem.

use std::io;
use std::path::{Path, PathBuf};

pub(super) struct Hierarchies {
    memberships: String,
    mounts: String,
}

impl Hierarchies {
    pub fn read() -> io::Result<Self> {
        let read = |path| std::fs::read(path).map(|text| String::from_utf8_lossy(&text).into());
        Ok(Self { memberships: read("/proc/self/cgroup")?, mounts: read("/proc/self/mountinfo")? })
    }

    pub fn own_v1(&self, controller: &str) -> Option<PathBuf> {
        let names = |list: &str| list.split(',').any(|name| name == controller);
        self.locate(self.membership(names)?, |kind, options| kind == "cgroup" && names(options))
    }

    pub fn own_v2(&self) -> Option<PathBuf> {
        self.locate_v2(self.membership(str::is_empty)?)
    }

    /// The folder of a cgroup that is named as `/proc/self/cgroup` names them.
    pub fn locate_v2(&self, cgroup: &Path) -> Option<PathBuf> {
        self.locate(cgroup, |kind, _| kind == "cgroup2")
    }

    fn membership(&self, has_controllers: impl Fn(&str) -> bool) -> Option<&Path> {
        self.memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            has_controllers(controllers).then_some(Path::new(path))
        })
    }

    fn locate(&self, cgroup: &Path, is_hierarchy: impl Fn(&str, &str) -> bool) -> Option<PathBuf> {
        self.mounts.lines().find_map(|line| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let (mut mount, mut filesystem) = (mount.split(' '), filesystem.split(' '));
            is_hierarchy(filesystem.next()?, filesystem.nth(1)?).then_some(())?;
            // A container's mount shows only its own part of the hierarchy.
            let (shown, place) = (mount.nth(3)?, mount.next()?);
            Some(Path::new(place).join(cgroup.strip_prefix(shown).ok()?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_cgroups_are_found_in_shared_partial_and_unified_mounts() {
        let hierarchies = Hierarchies {
            memberships: "4:memory:/box/job\n3:cpuset:/\n2:cpu,cpuacct:/a\n0::/b.scope\n".into(),
            mounts: "1 0 0:1 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n\
                     2 0 0:2 / /cg/cpu rw shared:5 - cgroup cgroup rw,cpu,cpuacct\n\
                     3 0 0:3 /box /cg/memory rw - cgroup cgroup rw,memory\n\
                     4 0 0:4 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                .into(),
        };
        assert_eq!(hierarchies.own_v1("cpu"), Some("/cg/cpu/a".into()));
        assert_eq!(hierarchies.own_v1("memory"), Some("/cg/memory/job".into()));
        assert_eq!(hierarchies.own_v1("pids"), None);
        assert_eq!(hierarchies.own_v2(), Some("/cg/unified/b.scope".into()));
    }
}
