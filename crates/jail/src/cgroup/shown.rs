//! Which cgroups a sandbox with limits finds under `/sys/fs/cgroup`.

use std::path::{Path, PathBuf};

use super::location::Hierarchies;

const PLACE: &str = "/sys/fs/cgroup";
/// On v1, Java believes no limit unless each of the first four is mounted.
const CONTROLLERS: [&str; 5] = ["memory", "cpu", "cpuacct", "cpuset", "pids"];

#[derive(Clone, Debug)]
pub(crate) struct Shown {
    pub folder: PathBuf,
    pub place: PathBuf,
    /// Otherwise it is the caller's, which is listed among the mounts but covered.
    pub is_own: bool,
}

/// `made` are the sandbox's own.
pub(super) fn choose(hierarchies: &Hierarchies, made: &[&Path]) -> Vec<Shown> {
    let separate = |controller: &&str| {
        let callers = hierarchies.own_v1(controller)?;
        let own = made.iter().find(|folder| folder.parent() == Some(&callers));
        let (folder, is_own) = (own.map_or(callers, PathBuf::from), own.is_some());
        Some(Shown { folder, place: Path::new(PLACE).join(controller), is_own })
    };
    let mut shown: Vec<_> = CONTROLLERS.iter().filter_map(separate).collect();
    if let Some(unified) = made.iter().find(|it| !shown.iter().any(|known| known.folder == **it)) {
        if !shown.iter().any(|cgroup| cgroup.is_own) {
            shown.clear();
        }
        let place = Path::new(PLACE).join(if shown.is_empty() { "" } else { "unified" });
        shown.push(Shown {
            folder: unified.into(),
            place: place.components().collect(),
            is_own: true,
        });
    }
    shown
}
