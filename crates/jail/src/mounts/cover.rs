//! Covers: mounts over single paths, which can be put on at the start or later.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags, StatVfsMountFlags};
use rustix::io::Errno;
use rustix::mount::{FsPickFlags, OpenTreeFlags};

use super::lid::Lid;
use super::maker::{Maker, open_copy};
use super::root::Root;
use super::{READ_ONLY, attach_at, clone_tree, mount_error};
use crate::error::Result;
use crate::sys::{Depth, restrict_mount};

/// What covers are made from. Its parent is read-only and has no permissions, so only a process
/// with capabilities gets here. Where the workload has some, the parent is covered too.
const WORKSHOP: &str = "/dev/.closed/covers";

#[derive(Clone, Debug, PartialEq)]
pub struct Cover {
    /// A path inside. If nothing is there, nothing is covered.
    pub target: PathBuf,
    pub lid: Lid,
    /// How many of the folders above it cannot be renamed, which would free its name.
    pub pins: usize,
}

impl Cover {
    /// Paths need not be text, so each field ends in a zero byte.
    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        let (kind, detail) = self.lid.encode();
        let pins = self.pins.to_string();
        for field in [self.target.as_os_str(), kind.as_ref(), &detail, pins.as_ref()] {
            bytes.extend(field.as_bytes());
            bytes.push(0);
        }
    }

    pub(crate) fn decode_all(bytes: &[u8]) -> Option<Vec<Self>> {
        let fields: Vec<_> = bytes.split(|byte| *byte == 0).map(OsStr::from_bytes).collect();
        let decode = |[target, kind, detail, pins]: &[&OsStr; 4]| {
            let lid = Lid::decode(kind.to_str()?, detail)?;
            Some(Self { target: target.into(), lid, pins: pins.to_str()?.parse().ok()? })
        };
        fields.as_chunks().0.iter().map(decode).collect()
    }

    /// It needs no capability, and answers no where it cannot tell.
    pub(crate) fn is_on(&self, root: &Root) -> bool {
        let place = root.open(&self.target, OFlags::NOFOLLOW);
        place.is_ok_and(|place| self.is_on_place(root, &place).unwrap_or(false))
    }

    fn is_on_place(&self, root: &Root, place: &OwnedFd) -> io::Result<bool> {
        match &self.lid {
            Lid::Copy(copy) if let Some(copy) = open_copy(root, copy) => {
                let (place, copy) = (fs::fstat(place)?, fs::fstat(copy)?);
                Ok((place.st_dev, place.st_ino) == (copy.st_dev, copy.st_ino))
            }
            Lid::Seal | Lid::Copy(_) => {
                Ok(fs::fstatvfs(place)?.f_flag.contains(StatVfsMountFlags::RDONLY))
            }
            Lid::Draft { is_new, .. } => {
                let draft = root.existing(&self.target.with_file_name(Lid::DRAFTS))?;
                Ok(!is_new
                    && root.is_own(place)?
                    && draft.map_or(Ok(false), |it| root.is_own(&it))?)
            }
            _ => root.is_own(place),
        }
    }
}

pub(crate) struct Workshop<'a> {
    root: &'a Root,
    folder: &'a OwnedFd,
}

impl<'a> Workshop<'a> {
    /// `is_overridden` says that modes do not stop the workload.
    pub(super) fn build(root: &'a Root, is_overridden: bool) -> io::Result<Self> {
        let (folder, place) = (root.workshop(), root.folder(WORKSHOP.as_ref())?);
        let parent = fs::openat(&place, "..", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        attach_at(folder, place, "")?;
        fs::fchmod(&parent, Mode::empty())?;
        fs::mkdirat(folder, "folder", Mode::empty())?;
        // Nobody can open a device on this mount.
        let kind = if is_overridden { FileType::CharacterDevice } else { FileType::RegularFile };
        fs::mknodat(folder, "file", kind, Mode::empty(), 0)?;
        if is_overridden {
            let lid = clone_tree(folder, "folder")?;
            restrict_mount(&lid, Depth::Top, READ_ONLY)?;
            attach_at(lid, parent, "")?;
        }
        Ok(Self { root, folder })
    }

    /// Keeps `path` leading where it does, in a root folder that the workload can change.
    pub(super) fn pin_way(&self, path: &Path) -> io::Result<()> {
        // So that a loop of links is an error.
        self.root.open(path, OFlags::empty())?;
        for step in path.ancestors().filter(|step| step.file_name().is_some()) {
            let place = self.root.open(step, OFlags::NOFOLLOW)?;
            let found = fs::statx(&place, "", fs::AtFlags::EMPTY_PATH, fs::StatxFlags::empty())?;
            if found.stx_attributes.contains(fs::StatxAttributes::MOUNT_ROOT) {
                continue;
            }
            let Ok(destination) = fs::readlinkat(&place, "", Vec::new()) else {
                self.pin(step)?;
                continue;
            };
            attach_at(clone_tree(&place, "")?, place, "")?;
            self.pin_way(&step.with_file_name("").join(OsStr::from_bytes(destination.as_bytes())))?;
        }
        Ok(())
    }

    pub fn cover_all<'c>(root: &Root, covers: impl IntoIterator<Item = &'c Cover>) -> Result<()> {
        let workshop = Workshop { root, folder: root.workshop() };
        covers.into_iter().try_for_each(|cover| match workshop.cover(cover) {
            // It has gone meanwhile.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            done => done.map_err(|cause| mount_error("cover", &cover.target, cause)),
        })
    }

    pub(super) fn cover(&self, cover: &Cover) -> io::Result<()> {
        let found = match self.root.existing(&cover.target)? {
            None if self.forget_misses(&cover.target) => self.root.existing(&cover.target)?,
            found => found,
        };
        let Some(place) = found else { return Ok(()) };
        if !cover.is_on_place(self.root, &place)? {
            Maker { root: self.root, folder: self.folder.as_fd() }.put_on(cover, place)?;
        }
        cover.target.ancestors().skip(1).take(cover.pins).try_for_each(|folder| self.pin(folder))
    }

    /// A folder cannot be renamed or removed while it is a mount point anywhere in the namespace.
    /// Making it one out of sight leaves the workload's paths on one mount, so a program whose
    /// current folder it is meets later covers too, and files can be renamed into it.
    fn pin(&self, path: &Path) -> io::Result<()> {
        let Some(folder) = self.root.existing(path)? else { return Ok(()) };
        let stat = fs::fstat(&folder)?;
        if !FileType::from_raw_mode(stat.st_mode).is_dir() {
            return Ok(());
        }
        let name = format!("pin-{}-{}", stat.st_dev, stat.st_ino);
        match fs::mkdirat(self.folder, &name, Mode::empty()) {
            Err(Errno::EXIST) => return Ok(()),
            made => made?,
        }
        let alone = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_EMPTY_PATH;
        // The host's own mounts cannot be left out of a copy.
        let copy = rustix::mount::open_tree(&folder, "", alone);
        let copy = copy.or_else(|_| clone_tree(&folder, ""))?;
        attach_at(&copy, self.folder, &name)?;
        attach_at(clone_tree(self.folder, "folder")?, copy, "")
    }

    /// An overlay remembers that a name was missing, and would show what the host has put there
    /// whenever it forgets. Configuring it again makes it forget at once.
    fn forget_misses(&self, path: &Path) -> bool {
        let folders = path.ancestors().skip(1);
        folders
            .filter_map(|folder| self.root.open(folder, OFlags::DIRECTORY).ok())
            .filter(|folder| fs::fstatfs(folder).is_ok_and(|it| it.f_type as u32 == OVERLAY_MAGIC))
            .any(|folder| {
                let flags = FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC;
                let overlay = rustix::mount::fspick(folder, "", flags);
                overlay.and_then(rustix::mount::fsconfig_reconfigure).is_ok()
            })
    }
}

const OVERLAY_MAGIC: u32 = libc::OVERLAYFS_SUPER_MAGIC as u32;
