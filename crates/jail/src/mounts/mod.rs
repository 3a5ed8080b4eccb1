//! The sandbox's view of the filesystem.

mod cgroups;
mod cover;
mod devices;
mod lid;
mod maker;
mod overlay;
mod proc;
mod root;
mod sources;
mod stage;
mod system;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::CWD;
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags,
};

pub use self::cover::Cover;
pub(crate) use self::cover::Workshop;
pub use self::lid::Lid;
pub(crate) use self::root::Root;
pub(crate) use self::sources::Sources;
use self::stage::Stage;
use crate::error::{Error, Mechanism, Result, Step};
use crate::sys::{Depth, restrict_mount};
use crate::{Mount, Plan, Source};

const WRITABLE: MountAttrFlags =
    MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
const READ_ONLY: MountAttrFlags = WRITABLE.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

pub(crate) struct Built {
    pub root: Root,
    /// The top of everything that the workload may write.
    pub writable: Vec<OwnedFd>,
    pub records: Option<OwnedFd>,
    /// `/proc/sys`, still writable. Close it before the workload starts.
    pub settings: OwnedFd,
}

/// Builds the plan's root folder and moves this process into it. `has_all_ids` says that the user
/// namespace maps a whole system's.
pub(crate) fn build(plan: &Plan, mut sources: Sources, has_all_ids: bool) -> Result<Built> {
    let private = mount::MountPropagationFlags::PRIVATE | mount::MountPropagationFlags::REC;
    mount::mount_change("/", private).step("detach from the host's mounts")?;
    // The modes below are meant exactly.
    let umask = rustix::process::umask(rustix::fs::Mode::empty());

    let host_devices = devices::open().step("open the host's devices")?;
    let mut stage =
        Stage::new(sources.take_storage(), plan.room_in_memory).step("mount a tmpfs")?;
    let mut root = Root::new(&stage).step("mount the root folder")?;
    if let Some(system) = &plan.system {
        let tree = system::mount(plan, system, &root, &mut sources, &stage).map_err(|cause| {
            overlay::refusal(mount_error("mount the image at", Path::new("/"), cause))
        })?;
        root = root.replace(tree, &stage).step("mount the root folder")?;
        if has_all_ids && system.owner(true) != crate::Owner::ROOT {
            system::restore_owner(system, &root).step("give the sandbox's user its files")?;
        }
    }
    let devices = devices::mount(&root, &stage, host_devices).step("mount /dev")?;
    let can_have_capabilities = plan.system.is_some() || plan.allows_nesting;
    let workshop = Workshop::build(&root, can_have_capabilities).step("make the covers")?;
    let (proc, settings) = proc::mount(&root, &workshop).step("mount /proc")?;
    cgroups::mount(&root, &stage, sources.take_cgroups()).step("mount /sys/fs/cgroup")?;
    let mut writable = vec![devices, proc];
    for (index, entry) in plan.mounts.iter().enumerate() {
        let mut trees = sources.take(index);
        let tree = match &entry.source {
            Source::Overlay(layers) => Some(
                overlay::mount(layers, trees, &format!("{index}."), &stage).map_err(|cause| {
                    overlay::refusal(mount_error("mount an overlay at", &entry.target, cause))
                })?,
            ),
            _ => trees.pop(),
        };
        let mounted = place(entry, tree, &root, &mut stage)
            .map_err(|cause| mount_error("mount", &entry.target, cause))?;
        writable.extend(mounted.filter(|_| entry.is_writable()));
    }
    let records = plan.storage.is_some().then(|| stage.private(Path::new("processes"), 0o700));
    let records = records.transpose().step("open the process records")?;

    if plan.system.is_some() {
        // The warden finds what it covers by its path.
        let guarded = plan
            .mounts
            .iter()
            .filter(|mount| matches!(mount.source, Source::Host { .. } | Source::Overlay(_)));
        let ways = guarded.filter(|mount| !mount.target.starts_with("/dev"));
        for way in ways.map(|mount| &mount.target) {
            workshop.pin_way(way).map_err(|cause| mount_error("pin", way, cause))?;
        }
        restrict_mount(&writable[0], Depth::Top, READ_ONLY).step("seal /dev")?;
        writable.push(root.folder(Path::new("/")).step("open the root folder")?);
    } else {
        restrict_mount(&root, Depth::Top, READ_ONLY).step("seal the root folder")?;
    }
    root.pivot().step("enter the root folder")?;
    rustix::process::umask(umask);
    Ok(Built { root, writable, records, settings })
}

fn place(
    entry: &Mount,
    tree: Option<OwnedFd>,
    root: &Root,
    stage: &mut Stage,
) -> io::Result<Option<OwnedFd>> {
    let target = entry.target.as_path();
    match &entry.source {
        Source::Host { .. } | Source::Overlay(_) => {
            return root.attach(tree.ok_or(Errno::BADF)?, target).map(Some);
        }
        Source::Private { name, mode } => {
            return root.attach(stage.private(name, *mode)?, target).map(Some);
        }
        Source::Memory(folders) => {
            let tree = root.attach(stage.memory()?, target)?;
            let mode = rustix::fs::Mode::from_raw_mode(0o1777);
            folders.iter().try_for_each(|name| rustix::fs::mkdirat(&tree, name, mode))?;
            return Ok(Some(tree));
        }
        Source::Link(destination) => root.link(target, destination)?,
        Source::Text(text) => match root.attach(stage.text(text)?, target) {
            Err(cause) if cause.kind() == io::ErrorKind::ReadOnlyFilesystem => {}
            result => drop(result?),
        },
        Source::Seal => root.seal(target)?,
    }
    Ok(None)
}

fn mount_error(operation: &str, path: &Path, cause: impl Into<io::Error>) -> Error {
    let error = Error::new(Mechanism::Mount, format!("{operation} {}", path.display()), cause);
    if error.cause.kind() == io::ErrorKind::ReadOnlyFilesystem {
        return error.with_fix("in a read-only folder, only a path that exists can be covered");
    }
    error
}

/// A new, detached instance of a filesystem. An option with an empty value is a flag.
fn instantiate(
    filesystem: &str,
    options: &[(&str, &str)],
    flags: MountAttrFlags,
) -> io::Result<OwnedFd> {
    let context = mount::fsopen(filesystem, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(key, value) in [("source", filesystem)].iter().chain(options) {
        match value {
            "" => mount::fsconfig_set_flag(&context, key)?,
            _ => mount::fsconfig_set_string(&context, key, value)?,
        }
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

/// A detached copy of the mounts at `path`, which may be empty. A link there is not followed.
fn clone_tree(folder: impl AsFd, path: impl AsRef<Path>) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(mount::open_tree(folder, path.as_ref(), flags)?)
}

/// Attaches `tree` at `path`, which may be empty. A link there is covered, not followed.
fn attach_at(tree: impl AsFd, folder: impl AsFd, path: impl AsRef<Path>) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, "", folder, path.as_ref(), flags)?)
}

/// Opens a host path of which no part is a link.
fn open_without_links(path: &Path) -> rustix::io::Result<OwnedFd> {
    use rustix::fs::{Mode, OFlags, ResolveFlags};
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn is_folder(file: impl AsFd) -> io::Result<bool> {
    Ok(rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode).is_dir())
}
