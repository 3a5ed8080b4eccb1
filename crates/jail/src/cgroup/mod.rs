//! Limits for a whole sandbox, on cgroup v1 or v2. The guest stays outside them.

mod container;
mod folder;
mod forecast;
mod location;
mod shown;
mod systemd;
mod v1;
mod v2;
mod workload;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::container::OWN_TASKS;
use self::folder::Folder;
pub use self::forecast::missing_controllers;
use self::location::Hierarchies;
pub(crate) use self::shown::Shown;
pub use self::systemd::{launcher_environment, launcher_prefix};
pub use self::v2::PARENT_VARIABLE;
pub use self::workload::{Exemption, Workload};
use crate::error::{Error, Mechanism, Result};

const CPU_PERIOD_MICROSECONDS: u64 = 100_000;

/// The fix where this user may not make cgroups on v1.
pub const NO_DELEGATION_V1: &str = "cgroup v1 is not delegated to users: boot with \
     systemd.unified_cgroup_hierarchy=1, or run as root";
/// The fix where no cgroup is delegated to this user on v2.
pub const NO_DELEGATION_V2: &str = "no cgroup is delegated to you: log in under systemd (for a \
     service or after su, run `loginctl enable-linger` once), or name one in BELLJAR_CGROUP";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub memory: Option<u64>,
    pub cpus: Option<f64>,
    pub pids: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Memory(u64),
    /// Microseconds in each period.
    Cpu(u64),
    Pids(u64),
}

impl Limits {
    fn each(&self) -> impl Iterator<Item = Limit> {
        let quota = |cpus: f64| Limit::Cpu((cpus * CPU_PERIOD_MICROSECONDS as f64).round() as u64);
        [self.memory.map(Limit::Memory), self.cpus.map(quota), self.pids.map(Limit::Pids)]
            .into_iter()
            .flatten()
    }
}

impl Limit {
    fn controller(self) -> &'static str {
        match self {
            Self::Memory(_) => "memory",
            Self::Cpu(_) => "cpu",
            Self::Pids(_) => "pids",
        }
    }

    fn error(self, operation: &str, path: &Path, cause: impl Into<io::Error>) -> Error {
        let mechanism = match self {
            Self::Memory(_) => Mechanism::Memory,
            Self::Cpu(_) => Mechanism::Cpus,
            Self::Pids(_) => Mechanism::Pids,
        };
        Error::new(mechanism, format!("{operation} {}", path.display()), cause)
    }

    fn write(self, folder: &Path, file: &str, value: impl ToString) -> Result<()> {
        let path = folder.join(file);
        crate::sys::write_control(rustix::fs::CWD, &path, &value.to_string())
            .map_err(|cause| self.error("write", &path, cause))
    }

    /// Writes a swap limit. A kernel that does not count swap is refused if the host has any.
    fn write_swap(self, folder: &Path, file: &str, value: u64) -> Result<()> {
        let has_swap =
            || std::fs::read_to_string("/proc/swaps").is_ok_and(|swaps| swaps.lines().count() > 1);
        match self.write(folder, file, value) {
            Err(error) if error.cause.kind() != io::ErrorKind::NotFound => Err(error),
            Err(error) if has_swap() => {
                Err(error.with_fix("this kernel does not count swap; boot it with swapaccount=1"))
            }
            _ => Ok(()),
        }
    }
}

/// The cgroups that were made for a sandbox. Dropping this removes them.
#[derive(Debug, Default)]
pub struct Cgroups {
    folders: Vec<Folder>,
}

impl Cgroups {
    pub(crate) fn create(limits: &Limits) -> Result<(Self, Workload)> {
        let (mut cgroups, mut workload) = (Self::default(), Workload::default());
        let Some(first) = limits.each().next() else { return Ok((cgroups, workload)) };
        let hierarchies = Hierarchies::read()
            .map_err(|cause| first.error("read", Path::new("/proc/self/cgroup"), cause))?;
        let mut unified = Vec::new();
        for limit in limits.each() {
            match hierarchies.own_v1(limit.controller()) {
                Some(own) => v1::apply(limit, &own, &mut cgroups, &mut workload)?,
                None => unified.push(limit),
            }
        }
        if !unified.is_empty() {
            v2::apply(&unified, &hierarchies, &mut cgroups, &mut workload)?;
        }
        if let Some(bytes) = limits.memory {
            accept_oom_kills(Limit::Memory(bytes))?;
        }
        let made: Vec<_> = cgroups.folders.iter().map(Folder::path).collect();
        workload.shown = shown::choose(&hierarchies, &made);
        Ok((cgroups, workload))
    }

    /// For the forked child, whose copy must not remove anything.
    pub(crate) fn disown(self) {
        self.folders.into_iter().for_each(Folder::disown);
    }

    /// Removes what killed launchers have left in the same parents.
    pub(crate) fn sweep_beside(&self) {
        self.folders
            .iter()
            .filter_map(|own| own.path().parent())
            .for_each(folder::sweep_now_and_then);
    }

    fn make(&mut self, limit: Limit, parent: &Path) -> Result<PathBuf> {
        let folder =
            Folder::make(parent).map_err(|cause| limit.error("make a cgroup in", parent, cause))?;
        let path = folder.path().to_owned();
        self.folders.push(folder);
        Ok(path)
    }
}

/// Removes the cgroups of killed launchers from the places where this process would make its own.
pub fn sweep() {
    let Ok(hierarchies) = Hierarchies::read() else { return };
    let separate = ["memory", "cpu", "pids"].map(|controller| hierarchies.own_v1(controller));
    let unified = [v2::named_parent(&hierarchies), hierarchies.own_v2()];
    separate.into_iter().chain(unified).flatten().for_each(|parent| folder::sweep(&parent));
}

/// A service may pass on its immunity, with which a workload would hang at the limit for ever.
fn accept_oom_kills(limit: Limit) -> Result<()> {
    let (own, file) = (Path::new("/proc/self"), "oom_score_adj");
    match std::fs::read_to_string(own.join(file)) {
        Ok(adjustment) if adjustment.trim() == "-1000" => limit.write(own, file, 0),
        _ => Ok(()),
    }
}
