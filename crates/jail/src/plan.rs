use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Owner;
use crate::cgroup::Limits;

/// All that a jail holds beside its own `/dev` and `/proc`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub hostname: String,
    /// Without one, the root folder is read-only and holds only the mounts.
    pub system: Option<System>,
    /// Who the caller is inside, where that is neither itself nor a system's user.
    pub user: Option<Owner>,
    /// Mounted in this order, so a folder comes before what lies in it.
    pub mounts: Vec<Mount>,
    pub shares_network: bool,
    /// More addresses for its own loopback.
    pub addresses: Vec<Ipv4Addr>,
    /// Whether the workload may make user namespaces.
    pub allows_nesting: bool,
    /// The host folder that holds [`Source::Private`] folders. Without one they are in memory.
    pub storage: Option<PathBuf>,
    pub limits: Limits,
    /// Root's jails have other host ids for each such number.
    pub tenant: Option<u32>,
    /// How much its files in memory may hold, if that is to be less than the kernel allows.
    pub room_in_memory: Option<u64>,
    /// For its [`Warden`](crate::Warden), who alone reads them.
    pub orders: String,
}

/// A root folder that the workload owns, and may change as its administrator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct System {
    pub files: Overlay,
    /// The lower layers that have more than one owner, by their place.
    pub mixed_layers: Vec<usize>,
    /// What is there unless a layer has something of that name.
    pub defaults: Vec<(PathBuf, Entry)>,
    /// Who the workload is inside.
    pub user: Owner,
    /// Whether root's files stay root's. Otherwise they are the user's, like all of the caller's.
    pub keeps_owners: bool,
}

impl System {
    /// Who the caller is inside, given whether the jail has a whole system's ids.
    pub(crate) fn owner(&self, has_all_ids: bool) -> Owner {
        let is_mapped = self.user.user.max(self.user.group) < crate::ids::ID_COUNT;
        if self.keeps_owners && has_all_ids && is_mapped { Owner::ROOT } else { self.user }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Folder { mode: u32 },
    File { text: String, mode: u32 },
    Link(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub target: PathBuf,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// A host file or folder. No part of its path may be a link.
    Host { path: PathBuf, access: Access },
    /// A writable folder in the storage, made with `mode` if it is missing.
    Private { name: PathBuf, mode: u32 },
    /// A writable folder in memory, which starts with these folders.
    Memory(Vec<PathBuf>),
    /// Host folders under a writable one.
    Overlay(Overlay),
    /// A symbolic link.
    Link(PathBuf),
    /// A read-only file, which can be run if it begins with `#!`. It is left out where a read-only folder has no file for it to cover.
    Text(String),
    /// What is at the target already, but read-only. Mounts beneath it keep their access.
    Seal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    /// Host folders that are never written, the topmost first. No part of a path may be a link.
    pub lower: Vec<PathBuf>,
    /// The folder in the storage that takes the changes.
    pub upper: PathBuf,
    /// An empty folder in the storage, for the kernel.
    pub work: PathBuf,
    /// Nothing waits for the disk. Otherwise unmounting flushes the storage's whole filesystem.
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// Read-only, and never with the rights of root.
    System,
    /// Read-only, with the rights of its owner if the caller is root.
    Read,
    /// Writable, with the rights of its owner if the caller is root.
    Write,
}

impl Mount {
    pub fn new(target: impl Into<PathBuf>, source: Source) -> Self {
        Self { target: target.into(), source }
    }

    /// A host path, at the same path inside.
    pub fn host(path: impl Into<PathBuf>, access: Access) -> Self {
        let path = path.into();
        Self { target: path.clone(), source: Source::Host { path, access } }
    }

    pub fn is_writable(&self) -> bool {
        matches!(
            self.source,
            Source::Host { access: Access::Write, .. }
                | Source::Private { .. }
                | Source::Memory(_)
                | Source::Overlay(_)
        )
    }
}
