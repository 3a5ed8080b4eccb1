//! Host paths, held as detached mounts while the host's root is still in reach.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::{READ_ONLY, WRITABLE, clone_tree, is_folder, mount_error, open_without_links};
use crate::cgroup::Shown;
use crate::error::{Result, Step};
use crate::identity::Block;
use crate::sys::{Depth, map_mount, restrict_mount};
use crate::{Access, Owner, Plan, Source};

pub(crate) struct Sources {
    /// Those of each mount of the plan.
    mounts: Vec<Vec<Opened>>,
    system: Vec<Opened>,
    storage: Option<Opened>,
    cgroups: Vec<(Shown, OwnedFd)>,
}

struct Opened {
    tree: OwnedFd,
    path: PathBuf,
    access: Access,
    /// Whether it is of no use unless the workload owns it.
    must_map: bool,
}

impl Sources {
    pub fn open(plan: &Plan, cgroups: &[Shown]) -> Result<Self> {
        let mounts = plan.mounts.iter().map(|mount| match &mount.source {
            Source::Host { path, access } => Ok(vec![Opened::new(path, *access)?]),
            Source::Overlay(overlay) => {
                overlay.lower.iter().map(|path| Opened::layer(path)).collect()
            }
            _ => Ok(Vec::new()),
        });
        let storage = plan.storage.as_deref().map(|path| Opened::new(path, Access::Write));
        let layers = plan.system.iter().flat_map(|system| &system.files.lower);
        let system = layers.map(|path| Opened::layer(path)).collect::<Result<_>>()?;
        let cgroups = super::cgroups::open(cgroups).step("open the sandbox's cgroups")?;
        Ok(Self {
            mounts: mounts.collect::<Result<_>>()?,
            system,
            storage: storage.transpose()?,
            cgroups,
        })
    }

    /// Makes the workload the owner of the paths that root has given it.
    pub fn map_owners(&self, block: Block, user: Owner, sandbox_namespace: OwnedFd) -> Result<()> {
        let mut mappings = vec![(user, sandbox_namespace)];
        let given = self.mounts.iter().flatten().chain(&self.system).chain(&self.storage);
        for source in given.filter(|source| source.access != Access::System) {
            let stat = rustix::fs::fstat(&source.tree).step("find a mount's owner")?;
            let owner = Owner { user: stat.st_uid, group: stat.st_gid };
            let known = mappings.iter().position(|(known, _)| *known == owner);
            if known.is_none() {
                mappings.push((owner, block.mapping(owner).step("map a mount's owner")?));
            }
            source.map(&mappings[known.unwrap_or(mappings.len() - 1)].1)?;
        }
        Ok(())
    }

    pub(super) fn take(&mut self, index: usize) -> Vec<OwnedFd> {
        self.mounts[index].drain(..).map(|source| source.tree).collect()
    }

    pub(super) fn is_file(&self, index: usize) -> bool {
        self.mounts[index].first().is_some_and(|it| !is_folder(&it.tree).unwrap_or(true))
    }

    pub(super) fn take_system(&mut self) -> Vec<OwnedFd> {
        self.system.drain(..).map(|source| source.tree).collect()
    }

    pub(super) fn cgroup_places(&self) -> impl Iterator<Item = PathBuf> {
        self.cgroups.iter().map(|(cgroup, _)| cgroup.place.clone())
    }

    pub(super) fn take_cgroups(&mut self) -> Vec<(Shown, OwnedFd)> {
        std::mem::take(&mut self.cgroups)
    }

    pub(super) fn take_storage(&mut self) -> Option<OwnedFd> {
        self.storage.take().map(|source| source.tree)
    }
}

impl Opened {
    fn new(path: &Path, access: Access) -> Result<Self> {
        let location = open_without_links(path).map_err(|cause| match cause {
            Errno::LOOP => mount_error("mount", path, std::io::Error::other("it is now a link"))
                .with_fix("a sandbox could have made that link; put the real path back"),
            _ => mount_error("mount", path, cause),
        })?;
        let tree = clone_tree(location, "").step("copy a mount")?;
        let flags = if access == Access::Write { WRITABLE } else { READ_ONLY };
        restrict_mount(&tree, Depth::Tree, flags).step("restrict a mount")?;
        Ok(Self { tree, path: path.to_owned(), access, must_map: access == Access::Write })
    }

    fn layer(path: &Path) -> Result<Self> {
        Ok(Self { must_map: true, ..Self::new(path, Access::Read)? })
    }

    fn map(&self, mapping: &OwnedFd) -> Result<()> {
        // What stays unmapped is seen with a stranger's rights, which are never more.
        let mapped = map_mount(&self.tree, Depth::Tree, mapping)
            .or_else(|_| map_mount(&self.tree, Depth::Top, mapping));
        match mapped {
            Err(cause) if self.must_map => {
                Err(mount_error("make an idmapped mount of", &self.path, cause).with_fix(
                    "root's sandboxes can write only to filesystems that can be idmapped, such as \
                     ext4, XFS and Btrfs; use one of those, or run as an ordinary user",
                ))
            }
            _ => Ok(()),
        }
    }
}
