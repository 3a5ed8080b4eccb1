//! Lists what belongs in a snapshot of a host folder. It reads no file's contents.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, Result};
use rustix::fs::{Access, AtFlags, accessat};

use super::listing::{Facts, Item, Listing, within};
use super::{Choice, MOST_BYTES, MOST_ENTRIES, has_vanished, is_staging_name};
use crate::{Dir, Intent, Kind, Node};

/// An ignored file is copied up to this size, so that `.env` is as stable and as safe as the rest.
const LARGEST_IGNORED: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Project,
    Git,
    /// A Git folder's `objects`.
    Objects,
}

pub(super) struct Survey<'a> {
    pub host: &'a Path,
    pub choice: &'a mut Choice,
    /// The listing of [`Choice::like`].
    pub like: Option<&'a Item>,
    /// Whether Git's objects are left uncopied.
    pub shares_objects: bool,
}

struct Walk<'a, 'b> {
    survey: &'a mut Survey<'b>,
    path: PathBuf,
    device: u64,
    user: u32,
    entries: u64,
    bytes: u64,
}

/// What earlier snapshots have at a path.
#[derive(Clone, Copy)]
struct Earlier<'a> {
    last: Option<&'a Item>,
    like: Option<&'a Item>,
}

impl Survey<'_> {
    /// Nothing, if the folder is too large. `last` is the listing of its last snapshot.
    pub fn run(&mut self, last: Option<&Item>) -> Result<Option<Item>> {
        let (host, earlier) = (self.host, Earlier { last, like: self.like });
        let top = Dir::open(host, self.intent()).map_err(|cause| Error::io("open", host, cause))?;
        let (device, user) = (top.node.stat.st_dev, rustix::process::geteuid().as_raw());
        let mut walk =
            Walk { survey: self, path: host.to_owned(), device, user, entries: 0, bytes: 0 };
        let listed = walk.folder(&top, Zone::Project, earlier);
        let listing = listed.map_err(|cause| Error::io("read", &walk.path, cause))?;
        Ok((!walk.is_over()).then(|| Item::Folder(Facts::of(&top.node).lasting(), listing)))
    }

    /// A workload may have locked what is to be compared with an earlier snapshot.
    pub fn intent(&self) -> Intent {
        if self.like.is_some() { Intent::Read } else { Intent::AsPermitted }
    }
}

impl Walk<'_, '_> {
    fn is_over(&self) -> bool {
        self.survey.choice.is_bounded && (self.entries > MOST_ENTRIES || self.bytes > MOST_BYTES)
    }

    fn folder(&mut self, dir: &Dir, zone: Zone, earlier: Earlier<'_>) -> io::Result<Listing> {
        let mut names = dir.names()?;
        names.sort_unstable();
        let has = |name: &str| names.binary_search_by(|it| it.as_os_str().cmp(name.as_ref()));
        let is_git_folder = ["HEAD", "objects", "refs"].iter().all(|name| has(name).is_ok());
        let zone = if is_git_folder { Zone::Git } else { zone };
        let mut listing = Vec::with_capacity(names.len());
        for name in names {
            let Some(node) = dir.find(&name)? else { continue };
            let earlier =
                Earlier { last: within(earlier.last, &name), like: within(earlier.like, &name) };
            self.path.push(&name);
            let holds_objects = is_git_folder && (name == "objects" || name == "lfs");
            let item = match holds_objects && self.survey.shares_objects {
                true => Ok(Some(Item::Shared)),
                false => self.entry(dir, (&name, &node), (zone, holds_objects), earlier),
            };
            match item {
                Err(cause) if has_vanished(&cause) => {}
                // It is nested too deep.
                Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
                    listing.push((name, Item::Shared));
                }
                item => listing.extend(item?.map(|item| (name, item))),
            }
            self.path.pop();
            if self.is_over() {
                break;
            }
        }
        Ok(Listing(listing.into()))
    }

    fn entry(
        &mut self,
        dir: &Dir,
        (name, node): (&OsStr, &Node),
        (zone, holds_objects): (Zone, bool),
        earlier: Earlier<'_>,
    ) -> io::Result<Option<Item>> {
        let is_folder = node.is_folder();
        let is_gits_lock =
            zone != Zone::Project && !is_folder && name.as_encoded_bytes().ends_with(b".lock");
        if is_gits_lock
            || is_staging_name(name)
            || matches!(node.kind, Kind::Other | Kind::Whiteout)
        {
            return Ok(None);
        }
        let may_be_ignored = zone == Zone::Project
            && earlier.like.is_none()
            && (is_folder && name != ".git" || node.size() > LARGEST_IGNORED);
        if may_be_ignored && (self.survey.choice.is_ignored)(&self.path, is_folder) {
            // Python makes them again, and one in each folder would need a curtain in each.
            return Ok((name != "__pycache__").then_some(Item::Shared));
        }
        if matches!(earlier.like, Some(Item::Shared))
            || is_folder && node.stat.st_dev != self.device && self.is_mount(dir, name)
            || !self.can_read(dir, name, node)
            || (self.survey.choice.is_private)(&self.path, is_folder)
        {
            return Ok(Some(Item::Shared));
        }
        let facts = Facts::of(node);
        if !is_folder {
            (self.entries, self.bytes) = (self.entries + 1, self.bytes + node.size());
            return Ok(Some(Item::Leaf(facts)));
        }
        // Git never rewrites a loose object, so their folder's own change time speaks for them.
        let is_fan = zone == Zone::Objects && name.len() == 2;
        if let Some(last @ Item::Folder(known, _)) = earlier.last
            && is_fan
            && *known == facts
            && self.survey.like.is_none()
        {
            let (entries, bytes) = last.extent();
            (self.entries, self.bytes) = (self.entries + entries, self.bytes + bytes);
            return Ok(Some(last.clone()));
        }
        let inner = match zone {
            _ if holds_objects && name == "objects" => Zone::Objects,
            Zone::Project if name != ".git" => Zone::Project,
            _ => Zone::Git,
        };
        self.entries += 1;
        let listing = self.folder(&dir.child(name)?, inner, earlier)?;
        Ok(Some(Item::Folder(if is_fan { facts } else { facts.lasting() }, listing)))
    }

    /// A Btrfs subvolume has another device too.
    fn is_mount(&self, dir: &Dir, name: &OsStr) -> bool {
        use rustix::fs::{StatxAttributes, StatxFlags, statx};
        let found = statx(dir, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
        found.is_ok_and(|it| it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    }

    fn can_read(&self, dir: &Dir, name: &OsStr, node: &Node) -> bool {
        let (bits, access) = match node.kind {
            Kind::Folder => (0o500, Access::READ_OK | Access::EXEC_OK),
            Kind::File => (0o400, Access::READ_OK),
            _ => return true,
        };
        let is_open = node.stat.st_mode & bits == bits || self.survey.intent() == Intent::Read;
        node.stat.st_uid == self.user && is_open
            || accessat(dir, name, access, AtFlags::EACCESS).is_ok()
    }
}
