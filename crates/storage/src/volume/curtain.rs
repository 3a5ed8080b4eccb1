//! Keeps a host folder from showing through its snapshot, but for the paths that the two share.
//!
//! Overlayfs shows a path of a layer only together with the folders that lead to it. So a layer of
//! whiteouts lies over the host's, with one for every other name in those folders.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use belljar_wire::{Error, OsText, Result};

use crate::{Cursor, Dir, Intent, make_private};

/// A folder that changed this lately may change again, and keep its change time.
const UNSETTLED: Duration = Duration::from_secs(2);
/// Sets a mark apart from any time that the kernel would give its folder.
const MARK_OFFSET: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub struct Curtain {
    pub(super) top: PathBuf,
    pub(super) host: PathBuf,
    /// The snapshot's layers.
    pub(super) trees: Vec<PathBuf>,
    pub(super) shared: Vec<OsText>,
}

impl Curtain {
    /// The host's folders in which a new name shows until the next [`draw`](Self::draw).
    pub fn host_folders(&self) -> Vec<PathBuf> {
        self.folders().iter().map(|folder| self.host.join(folder)).collect()
    }

    /// Covers the names that are new. Several may do so at once.
    pub fn draw(&self) -> Result<()> {
        let folders = self.folders();
        let shown = self.shared.iter().map(OsText::path).chain(folders.iter().copied()).collect();
        for folder in &folders {
            let (own, host) = (self.top.join(folder), self.host.join(folder));
            let changed = host.symlink_metadata().ok().filter(|it| it.is_dir()).map(|it| {
                UNIX_EPOCH + Duration::new(it.ctime().max(0) as u64, it.ctime_nsec() as u32)
            });
            let mark = changed.map(|changed| changed - MARK_OFFSET);
            if mark.is_some() && own.metadata().and_then(|it| it.modified()).ok() == mark {
                continue;
            }
            let is_settled = changed.is_some_and(|it| it + UNSETTLED < SystemTime::now());
            make_private(&own)?;
            let drawn =
                self.cover(folder, &shown).and_then(|()| match mark.filter(|_| is_settled) {
                    Some(mark) => std::fs::File::open(&own)?.set_modified(mark),
                    None => Ok(()),
                });
            drawn.map_err(|cause| Error::io("cover what is new in", &host, cause))?;
        }
        Ok(())
    }

    fn cover(&self, folder: &Path, shown: &BTreeSet<&Path>) -> io::Result<()> {
        // What the user cannot list, the sandbox cannot either.
        let host = Dir::open(&self.host.join(folder), Intent::AsPermitted);
        let names = host.and_then(|host| host.names()).unwrap_or_default();
        let own = Dir::open(&self.top.join(folder), Intent::Write)?;
        let mut snapshot = Cursor::open(&self.trees, Intent::Read)?;
        let snapshot = snapshot.enter(folder)?;
        let is_covered = |name: &OsStr| -> io::Result<bool> {
            Ok(snapshot.find(name)?.is_some_and(|(_, node)| !node.is_folder()))
        };
        for name in names {
            if !shown.contains(&*folder.join(&name)) && !is_covered(&name)? {
                match own.make_whiteout(&name) {
                    Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                    made => made?,
                }
            }
        }
        Ok(())
    }

    fn folders(&self) -> BTreeSet<&Path> {
        self.shared.iter().flat_map(|path| path.path().ancestors().skip(1)).collect()
    }
}
