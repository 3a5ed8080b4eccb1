//! The state folder: plain files under kernel locks that a crash releases.

mod folder;

mod record;
mod roll;
mod tenants;
mod trusted;

use std::env;
use std::path::{Path, PathBuf};

use belljar_base::{blocking, name};
use belljar_wire::{Error, ErrorCode, Flush, Result};
use rustix::fs::{CWD, RenameFlags};

pub use self::folder::{Folder, Socket};
pub use self::record::Record;
pub use self::roll::FolderStamp;
pub use self::tenants::tenant_number;
use crate::{Lock, list, make_private, remove_tree};

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    roll: roll::Roll,
}

impl std::fmt::Debug for Store {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Store").field("root", &self.root).finish()
    }
}

impl Store {
    pub fn new(root: &Path) -> Result<Self> {
        let absolute = std::path::absolute(root).map_err(|cause| Error::io("use", root, cause))?;
        let real = belljar_base::host_path::trace(&absolute).map(|trace| trace.real);
        let root = real.ok_or_else(|| Error::io("use", root, rustix::io::Errno::LOOP))?;
        Ok(Self { root, roll: roll::Roll::default() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn folder(&self, name: &str) -> Result<Folder> {
        name::check("a sandbox's name", name)?;
        Ok(Folder::new(name, self.root.join("sandboxes").join(name)))
    }

    /// Makes a sandbox's folder appear whole, with its lock held.
    pub async fn create(&self, name: &str, record: &Record) -> Result<(Folder, Lock)> {
        let folder = self.folder(name)?;
        let (staged, _scratch) = self.scratch().await?;
        let staged = Folder::new(name, staged);
        let placed = async {
            make_private(&staged.data())?;
            make_private(&self.root.join("sandboxes"))?;
            staged.save(record)?;
            let lock = staged.lock().await?;
            let flags = RenameFlags::NOREPLACE;
            match rustix::fs::renameat_with(CWD, staged.path(), CWD, folder.path(), flags) {
                // A filesystem without the flag still refuses to replace a folder that has files.
                Err(rustix::io::Errno::INVAL) => rustix::fs::rename(staged.path(), folder.path()),
                renamed => renamed,
            }
            .map_err(|cause| match cause {
                rustix::io::Errno::EXIST | rustix::io::Errno::NOTEMPTY => Error::new(
                    ErrorCode::AlreadyExists,
                    format!("the sandbox {name} exists already"),
                ),
                _ => Error::io("create", folder.path(), cause),
            })?;
            Ok(lock)
        };
        let lock = placed.await.inspect_err(|_| drop(remove_tree(staged.path())))?;
        if !record.is_temporary {
            self.flush_name(folder.path())?;
        }
        Ok((folder, lock))
    }

    /// Waits until the name of something in the state folder would survive a power cut.
    pub fn flush_name(&self, path: &Path) -> Result<()> {
        let mut flush = Flush::new(&self.root);
        flush.name(path);
        flush.finish()
    }

    /// Takes a folder out of sight at once, then deletes it. Nothing may be running in it.
    pub async fn discard(&self, path: &Path) -> Result<()> {
        let (doomed, _scratch) = self.scratch().await?;
        std::fs::rename(path, &doomed).map_err(|cause| Error::io("remove", path, cause))?;
        blocking(move || remove_tree(&doomed)).await
    }

    /// Deletes what interrupted work left behind, unless such work is going on now.
    pub async fn sweep(&self) -> Result<()> {
        let scratch = self.root.join("scratch");
        let leftovers = list(&scratch)?;
        if leftovers.is_empty() {
            return Ok(());
        }
        let Some(_alone) = Lock::try_exclusive(&self.root.join("scratch.lock"))? else {
            return Ok(());
        };
        blocking(move || leftovers.iter().try_for_each(|path| remove_tree(path))).await
    }

    /// An unused path on the state folder's filesystem, safe from a sweep while the lock is held.
    pub async fn scratch(&self) -> Result<(PathBuf, Lock)> {
        let scratch = self.root.join("scratch");
        make_private(&scratch)?;
        let lock = Lock::shared(&self.root.join("scratch.lock")).await?;
        Ok((scratch.join(name::random("work")?), lock))
    }

    /// Uses the state folder `BELLJAR_HOME`, else `$XDG_STATE_HOME/belljar`, else
    /// `~/.local/state/belljar`.
    pub fn from_environment() -> Result<Self> {
        let from = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let shared = || from("XDG_STATE_HOME").filter(|path| path.is_absolute());
        let home = || env::home_dir().map(|home| home.join(".local/state"));
        let root = from("BELLJAR_HOME").or_else(|| Some(shared().or_else(home)?.join("belljar")));
        Self::new(&root.ok_or_else(|| {
            Error::invalid("there is no home folder to keep state in").with_hint("set BELLJAR_HOME")
        })?)
    }
}
