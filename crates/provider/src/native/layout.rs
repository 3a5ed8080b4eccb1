//! A jail's mounts, gathered in any order.

use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under;
use belljar_jail::{Access, Mount, Source};

use super::guard::View;

#[derive(Default)]
pub(super) struct Layout {
    mounts: Vec<Mount>,
    /// The host folders that overlays stand in for.
    held: Vec<PathBuf>,
}

impl Layout {
    pub fn add(&mut self, mount: Mount) {
        self.mounts.push(mount);
    }

    pub fn hold_back(&mut self, host: &Path, overlay: Source) {
        self.held.push(host.to_owned());
        self.add(Mount::new(host, overlay));
    }

    pub fn private(&mut self, target: impl Into<PathBuf>, name: impl Into<PathBuf>, mode: u32) {
        self.add(Mount::new(target, Source::Private { name: name.into(), mode }));
    }

    pub fn places(&self) -> impl Iterator<Item = &Path> {
        self.mounts.iter().map(|mount| mount.target.as_path())
    }

    /// Whether a host path can be seen at the same path inside.
    pub fn shows(&self, path: &Path) -> bool {
        self.holder(path).is_some_and(|mount| {
            self.host_mount(mount).is_some() || matches!(mount.source, Source::Link(_))
        })
    }

    /// Whether a host path is part of the system, all of which is shown as it is.
    pub fn is_system(&self, path: &Path) -> bool {
        let shown = self.holder(path).and_then(|mount| self.host_mount(mount));
        shown.is_some_and(|(source, place, access)| source == place && access == Access::System)
    }

    /// The private folder that a path inside lies in.
    pub fn private_holder(&self, path: &Path) -> Option<&Path> {
        let is_private = |mount: &&Mount| mount.is_writable() && self.host_mount(mount).is_none();
        self.holder(path).filter(is_private).map(|mount| mount.target.as_path())
    }

    pub fn view(&self) -> View {
        let mounts = self.mounts.iter().filter_map(|mount| self.host_mount(mount));
        View(mounts.map(|(path, place, access)| (path.into(), place.into(), access)).collect())
    }

    /// Each folder comes before what lies in it.
    pub fn into_mounts(mut self) -> Vec<Mount> {
        self.mounts.sort_by_cached_key(|mount| mount.target.components().count());
        self.mounts
    }

    fn holder(&self, path: &Path) -> Option<&Mount> {
        let holders = self.mounts.iter().filter(|mount| is_under(path, &mount.target));
        holders.max_by_key(|mount| mount.target.as_os_str().len())
    }

    /// The host path that a mount shows, its place, and what can be done to the host's files there.
    fn host_mount<'a>(&self, mount: &'a Mount) -> Option<(&'a Path, &'a Path, Access)> {
        match &mount.source {
            Source::Host { path, access } => Some((path, &mount.target, *access)),
            Source::Overlay(_) if self.held.contains(&mount.target) => {
                Some((&mount.target, &mount.target, Access::Read))
            }
            _ => None,
        }
    }
}
