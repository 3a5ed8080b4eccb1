//! A jail's mounts, gathered in any order.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belljar_jail::{Access, Mount, Source};

use crate::host_path::is_under;

#[derive(Default)]
pub(super) struct Layout {
    mounts: Vec<Mount>,
    /// They go on last, over whatever else is at their place.
    covers: Vec<Mount>,
    pinned: BTreeSet<PathBuf>,
}

/// Whether a protected path's folders are kept from being renamed, which would free its name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pins {
    Parents,
    None,
}

impl Layout {
    pub fn add(&mut self, mount: Mount) {
        self.mounts.push(mount);
    }

    pub fn private(&mut self, target: impl Into<PathBuf>, name: impl Into<PathBuf>, mode: u32) {
        self.add(Mount::new(target, Source::Private { name: name.into(), mode }));
    }

    pub fn host_paths(&self) -> impl Iterator<Item = &Path> {
        self.host_mounts().map(|(path, ..)| path)
    }

    /// Whether a host path can be seen at the same path inside.
    pub fn shows(&self, path: &Path) -> bool {
        let holders = self.mounts.iter().filter(|mount| is_under(path, &mount.target));
        let innermost = holders.max_by_key(|mount| mount.target.as_os_str().len());
        innermost.is_some_and(|mount| {
            host_mount(mount).is_some() || matches!(mount.source, Source::Link(_))
        })
    }

    pub fn is_writable(&self, host_path: &Path) -> bool {
        self.places_of(host_path).any(|(.., access)| access == Access::Write)
    }

    /// Puts `cover` over a host path, wherever it can be seen inside.
    pub fn protect(&mut self, host_path: &Path, cover: &Source, pins: Pins) {
        let places: Vec<_> = self.places_of(host_path).collect();
        for (place, top, access) in places {
            if access == Access::Write && pins == Pins::Parents {
                let parents = place.ancestors().skip(1);
                self.pinned.extend(
                    parents
                        .take_while(|parent| parent.starts_with(&top) && *parent != top)
                        .map(Path::to_owned),
                );
            }
            if access == Access::Write || *cover == Source::Mask {
                self.covers.push(Mount::new(place, cover.clone()));
            }
        }
    }

    /// Each folder comes before what lies in it.
    pub fn into_mounts(mut self) -> Vec<Mount> {
        self.mounts.extend(self.pinned.into_iter().map(|folder| Mount::new(folder, Source::Pin)));
        self.mounts.append(&mut self.covers);
        self.mounts.sort_by_cached_key(|mount| mount.target.components().count());
        self.mounts
    }

    fn host_mounts(&self) -> impl Iterator<Item = (&Path, &Path, Access)> {
        self.mounts.iter().filter_map(host_mount)
    }

    /// Each place where a host path is inside, with the top and the access of its mount.
    fn places_of(&self, host_path: &Path) -> impl Iterator<Item = (PathBuf, PathBuf, Access)> {
        self.host_mounts().filter_map(move |(source, target, access)| {
            let place = target.join(host_path.strip_prefix(source).ok()?);
            Some((place.components().collect(), target.to_owned(), access))
        })
    }
}

/// The host path that a mount shows, its place, and what can be done to the host's files there.
fn host_mount(mount: &Mount) -> Option<(&Path, &Path, Access)> {
    match &mount.source {
        Source::Host { path, access } => Some((path, &mount.target, *access)),
        Source::Overlay(overlay) if overlay.lower.last() == Some(&mount.target) => {
            Some((&mount.target, &mount.target, Access::Read))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_protected_path_is_covered_at_every_place_and_its_folders_are_pinned() {
        let mut layout = Layout::default();
        layout.add(Mount::host("/w", Access::Write));
        layout.add(Mount::new("/r", Source::Host { path: "/w/a".into(), access: Access::Read }));
        layout.protect(Path::new("/w/a/b/key"), &Source::Mask, Pins::Parents);

        let added = [
            Mount::new("/w/a", Source::Pin),
            Mount::new("/w/a/b", Source::Pin),
            Mount::new("/r/b/key", Source::Mask),
            Mount::new("/w/a/b/key", Source::Mask),
        ];
        assert_eq!(layout.into_mounts()[2..], added);
    }
}
