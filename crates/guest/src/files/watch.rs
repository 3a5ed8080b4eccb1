//! Tells a caller what happens in a folder.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_wire::blocking::Connection;
use belljar_wire::{Error, ErrorCode, FileChange, OsText, Result, is_temporary_name};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, retry_on_intr};

const HEARD: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW)
    .union(WatchFlags::EXCL_UNLINK);
const CHANGES: [(ReadFlags, FileChange); 5] = [
    (ReadFlags::CREATE.union(ReadFlags::MOVED_TO), FileChange::Created),
    (ReadFlags::MODIFY, FileChange::Written),
    (ReadFlags::DELETE, FileChange::Removed),
    (ReadFlags::MOVED_FROM, FileChange::Renamed),
    (ReadFlags::ATTRIB, FileChange::Attributes),
];

struct Watch<'a> {
    inotify: &'a OwnedFd,
    top: &'a Path,
    is_recursive: bool,
    /// Each one's path beneath the top.
    folders: HashMap<i32, PathBuf>,
    /// That of the latest rename by which a file call put a new version in place.
    replacing: Option<u32>,
    caller: &'a mut Connection,
}

pub(super) fn watch(top: &Path, is_recursive: bool, caller: &mut Connection) -> Result<()> {
    let failed = |cause| failure(top, cause);
    let inotify = &inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(failed)?;
    let folders = HashMap::new();
    let mut watch = Watch { inotify, top, is_recursive, folders, replacing: None, caller };
    watch.add(PathBuf::new(), false)?;
    watch.caller.send(&())?;
    let mut buffer = [MaybeUninit::uninit(); 16 << 10];
    let mut events = inotify::Reader::new(inotify, &mut buffer);
    loop {
        match events.next() {
            Ok(event) => {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                watch.hear(event.wd(), event.events(), event.cookie(), name)?;
            }
            Err(Errno::AGAIN) => {
                watch.caller.flush()?;
                let caller = PollFd::new(watch.caller.socket(), PollFlags::IN);
                let mut both = [caller, PollFd::new(inotify, PollFlags::IN)];
                retry_on_intr(|| poll(&mut both, None)).map_err(failed)?;
                if !both[0].revents().is_empty() {
                    return Ok(());
                }
            }
            Err(cause) => return Err(failed(cause)),
        }
    }
}

impl Watch<'_> {
    fn hear(&mut self, id: i32, flags: ReadFlags, cookie: u32, name: Option<&OsStr>) -> Result<()> {
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            let message = format!("{} changed faster than it was watched", self.top.display());
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        let Some(folder) = self.folders.get(&id) else { return Ok(()) };
        let Some(name) = name else {
            if flags.intersects(ReadFlags::IGNORED | ReadFlags::MOVE_SELF)
                && folder == Path::new("")
            {
                return Err(failure(self.top, Errno::NOENT));
            }
            if flags.contains(ReadFlags::IGNORED) {
                self.folders.remove(&id);
            }
            return Ok(());
        };
        if is_temporary_name(name) {
            self.replacing = flags.contains(ReadFlags::MOVED_FROM).then_some(cookie);
            return Ok(());
        }
        let path = folder.join(name);
        let Some(&(_, change)) = CHANGES.iter().find(|(of, _)| flags.intersects(*of)) else {
            return Ok(());
        };
        // The kernel calls a file that has no name yet `#` and its inode's number.
        if matches!(change, FileChange::Attributes | FileChange::Written)
            && name.as_bytes().starts_with(b"#")
            && !self.top.join(&path).exists()
        {
            return Ok(());
        }
        self.tell(&path, change)?;
        let is_folder = flags.contains(ReadFlags::ISDIR);
        match change {
            FileChange::Created if is_folder && self.is_recursive => self.add(path, true),
            FileChange::Renamed if is_folder => {
                for (id, _) in self.folders.extract_if(|_, folder| folder.starts_with(&path)) {
                    let _ = inotify::remove_watch(self.inotify, id);
                }
                Ok(())
            }
            // A file call writes a file before it gives it its name.
            _ if self.replacing == Some(cookie) => self.tell(&path, FileChange::Written),
            _ if flags.contains(ReadFlags::CREATE) => self.tell_if_filled(&path),
            _ => Ok(()),
        }
    }

    /// What a new folder holds came before anyone watched it.
    fn add(&mut self, folder: PathBuf, is_new: bool) -> Result<()> {
        let mut pending = vec![folder];
        while let Some(folder) = pending.pop() {
            let whole = self.top.join(&folder);
            match inotify::add_watch(self.inotify, &whole, HEARD) {
                Ok(id) => drop(self.folders.insert(id, folder.clone())),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) if folder != Path::new("") => {}
                Err(cause) => return Err(failure(&whole, cause)),
            }
            let entries = self.is_recursive.then(|| fs::read_dir(&whole).ok()).flatten();
            for entry in entries.into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                if is_new && !is_temporary_name(&entry.file_name()) {
                    self.tell(&path, FileChange::Created)?;
                    self.tell_if_filled(&path)?;
                }
                pending.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then_some(path));
            }
        }
        Ok(())
    }

    fn tell_if_filled(&mut self, path: &Path) -> Result<()> {
        match self.top.join(path).symlink_metadata() {
            Ok(found) if found.is_file() && found.len() > 0 => self.tell(path, FileChange::Written),
            _ => Ok(()),
        }
    }

    fn tell(&mut self, path: &Path, change: FileChange) -> Result<()> {
        self.caller.queue(&(OsText::from(path), change))
    }
}

fn failure(folder: &Path, cause: Errno) -> Error {
    if !matches!(cause, Errno::MFILE | Errno::NOSPC) {
        return Error::io("watch", folder, cause);
    }
    let message = format!("cannot watch {}: too much is being watched", folder.display());
    Error::new(ErrorCode::LimitExceeded, message).with_hint("raise the host's fs.inotify limits")
}
