//! Limits for a whole sandbox, on cgroup v1 or v2. The guest stays outside them.

mod location;
mod v1;
mod v2;
mod workload;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::location::Hierarchies;
pub use self::v2::{LAUNCHER_VARIABLES, launcher_prefix};
pub use self::workload::Workload;
use crate::error::{Error, Mechanism, Result};

const CPU_PERIOD_MICROSECONDS: u64 = 100_000;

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
        let quota = |cpus| Limit::Cpu((cpus * CPU_PERIOD_MICROSECONDS as f64) as u64);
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
    folders: Vec<PathBuf>,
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
        Ok((cgroups, workload))
    }

    /// For the forked child, whose copy must not remove anything.
    pub(crate) fn disown(mut self) {
        self.folders.clear();
    }

    fn make(&mut self, limit: Limit, parent: &Path) -> Result<PathBuf> {
        let mut random = [0; 8];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())
            .map_err(|cause| limit.error("name a cgroup in", parent, cause))?;
        let folder = parent.join(format!("belljar-{:016x}", u64::from_ne_bytes(random)));
        std::fs::create_dir(&folder)
            .map_err(|cause| limit.error("make a cgroup in", parent, cause))?;
        self.folders.push(folder.clone());
        Ok(folder)
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        for folder in &self.folders {
            let _ = std::fs::remove_dir(folder);
        }
    }
}
