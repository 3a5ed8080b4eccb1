//! A writable root folder: an overlay of an image's layers.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Uid};

use super::root::Root;
use super::sources::Sources;
use super::stage::Stage;
use super::{clone_tree, overlay};
use crate::{Entry, Mount, Owner, Plan, Source, System};

/// Sets its layers apart from those of the plan's mounts.
const PREFIX: &str = "r";

/// The `skeleton` becomes the lowest layer, with the defaults and a place for each mount, so that
/// neither is ever among what the workload has written.
pub(super) fn mount(
    plan: &Plan,
    system: &System,
    skeleton: &Root,
    sources: &mut Sources,
    stage: &Stage,
) -> io::Result<OwnedFd> {
    let folder = || Entry::Folder { mode: 0o755 };
    let place = |(index, mount): (usize, &Mount)| match &mount.source {
        Source::Seal => None,
        Source::Link(destination) => Some(Entry::Link(destination.clone())),
        Source::Text(_) => Some(Entry::File { text: String::new(), mode: 0o644 }),
        _ if sources.is_file(index) => Some(Entry::File { text: String::new(), mode: 0o644 }),
        _ => Some(folder()),
    };
    let places = plan.mounts.iter().enumerate().filter(|(_, it)| !it.target.starts_with("/dev"));
    let places = places.filter_map(|it| Some((it.1.target.clone(), place(it)?)));
    let kernel = ["/dev", "/proc"].map(PathBuf::from).into_iter().chain(sources.cgroup_places());
    for (path, entry) in
        kernel.map(|path| (path, folder())).chain(system.defaults.clone()).chain(places)
    {
        // An earlier entry is in its way, and wins as the image's would.
        let _ = make(skeleton, &path, &entry);
    }
    if plan.storage.is_none() {
        stage.make_private(&system.files.upper, 0o755)?;
        stage.make_private(&system.files.work, 0o700)?;
    }
    let mut lower = sources.take_system();
    lower.push(clone_tree(skeleton, "")?);
    overlay::mount(&system.files, lower, PREFIX, stage)
}

fn make(skeleton: &Root, path: &Path, entry: &Entry) -> io::Result<()> {
    let (parent, name) = skeleton.parent(path)?;
    match entry {
        Entry::Folder { mode } => Ok(fs::mkdirat(parent, name, Mode::from_raw_mode(*mode))?),
        Entry::Link(destination) => Ok(fs::symlinkat(destination, parent, name)?),
        Entry::File { text, mode } => {
            let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
            let file = fs::openat(parent, name, flags, Mode::from_raw_mode(*mode))?;
            std::fs::File::from(file).write_all(text.as_bytes())
        }
    }
}

/// The workload's user has traded ids with root, and so owns all that root did. This gives it back
/// what was its own when the workload was root. The current folder is the stage.
pub(super) fn restore_owner(system: &System, root: &Root) -> io::Result<()> {
    let layers = system.mixed_layers.iter().map(|&layer| overlay::layer_name(PREFIX, layer).into());
    let mut traded = Vec::new();
    for tree in layers.chain([Path::new("storage").join(&system.files.upper)]) {
        find_traded(&tree, system.user, &mut traded);
    }
    for path in traded {
        let Some(file) = root.existing(&path)? else { continue };
        let stat = fs::fstat(&file)?;
        let user = (stat.st_uid == 0).then_some(Uid::from_raw(system.user.user));
        let group = (stat.st_gid == 0).then_some(Gid::from_raw(system.user.group));
        if is_traded(stat.st_uid, stat.st_gid, system.user) {
            fs::chownat(file, "", user, group, AtFlags::EMPTY_PATH)?;
        }
    }
    Ok(())
}

fn find_traded(tree: &Path, own: Owner, found: &mut Vec<PathBuf>) {
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in tree.join(&folder).read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let path = || folder.join(entry.file_name());
            found.extend(is_traded(metadata.uid(), metadata.gid(), own).then(path));
            pending.extend(metadata.is_dir().then(path));
        }
    }
}

fn is_traded(user: u32, group: u32, own: Owner) -> bool {
    user == 0 && own.user != 0 || group == 0 && own.group != 0
}
