//! The sandbox's own cgroups, read-only, where runtimes look for their limits.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::CWD;

use super::root::Root;
use super::stage::Stage;
use super::{READ_ONLY, clone_tree};
use crate::cgroup::Shown;
use crate::sys::{Depth, restrict_mount};

/// Call it while the caller's rights still reach them.
pub(super) fn open(shown: &[Shown]) -> io::Result<Vec<(Shown, OwnedFd)>> {
    let open = |cgroup: &Shown| {
        let tree = clone_tree(CWD, &cgroup.folder)?;
        restrict_mount(&tree, Depth::Tree, READ_ONLY)?;
        Ok((cgroup.clone(), tree))
    };
    shown.iter().map(open).collect()
}

pub(super) fn mount(root: &Root, stage: &Stage, trees: Vec<(Shown, OwnedFd)>) -> io::Result<()> {
    for (cgroup, tree) in trees {
        root.attach(tree, &cgroup.place)?;
        if !cgroup.is_own {
            root.attach(stage.empty()?, &cgroup.place)?;
        }
    }
    Ok(())
}
