//! Where the host's paths are inside a jail.

use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under;
use belljar_jail::{Access, Cover, Lid};
use serde::{Deserialize, Serialize};

/// Each host path that is mounted, its place, and what can be done to the host's files there.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::native) struct View(pub Vec<(PathBuf, PathBuf, Access)>);

/// Whether a covered path's folders are kept from being renamed, which would free its name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pins {
    Parents,
    None,
}

impl View {
    pub fn shows(&self, host_path: &Path) -> bool {
        self.mounts_of(host_path).next().is_some()
    }

    pub fn is_writable(&self, host_path: &Path) -> bool {
        self.mounts_of(host_path).any(|(.., access)| *access == Access::Write)
    }

    pub(super) fn is_writable_within(&self, folder: &Path) -> bool {
        let is_within = |(source, _, access): &(PathBuf, _, _)| {
            *access == Access::Write && source.starts_with(folder)
        };
        self.is_writable(folder) || self.0.iter().any(is_within)
    }

    /// A cover for each place of a host path at which it needs one.
    pub(super) fn covers(&self, host_path: &Path, lid: Lid, pins: Pins) -> Vec<Cover> {
        let cover = |(source, target, access): &(PathBuf, PathBuf, Access)| {
            let (rest, is_writable) =
                (host_path.strip_prefix(source).ok()?, *access == Access::Write);
            let parents = rest.iter().count().saturating_sub(1);
            (is_writable || !lid.only_protects()).then(|| Cover {
                target: target.join(rest).components().collect(),
                // A stand-in has one place.
                lid: if lid.only_protects() && source != target { Lid::Seal } else { lid.clone() },
                pins: if is_writable && pins == Pins::Parents { parents } else { 0 },
            })
        };
        self.mounts_of(host_path).filter_map(cover).collect()
    }

    fn mounts_of(&self, host_path: &Path) -> impl Iterator<Item = &(PathBuf, PathBuf, Access)> {
        self.0.iter().filter(move |(source, ..)| is_under(host_path, source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_covered_at_every_place_and_its_writable_folders_are_pinned() {
        let mounts = [("/w", "/w", Access::Write), ("/w/a", "/r", Access::Read)];
        let view = View(mounts.map(|(from, to, access)| (from.into(), to.into(), access)).into());
        let covers = |lid| view.covers(Path::new("/w/a/b/key"), lid, Pins::Parents);
        let cover = |target: &str, lid, pins| Cover { target: target.into(), lid, pins };
        let masks = [cover("/w/a/b/key", Lid::Mask, 2), cover("/r/b/key", Lid::Mask, 0)];
        assert_eq!(covers(Lid::Mask), masks);
        assert_eq!(covers(Lid::Seal), [cover("/w/a/b/key", Lid::Seal, 2)]);
    }
}
