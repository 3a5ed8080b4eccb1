//! A scratch folder for objects that come out of a sandbox. They never enter the mirror.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use belljar_git::Git;
use belljar_storage::{Lock, Store, make_private};
use belljar_wire::{Error, Result};

use super::Mirror;

pub struct Quarantine {
    folder: PathBuf,
    _scratch: Lock,
}

impl Quarantine {
    pub async fn new(store: &Store) -> Result<Self> {
        let (folder, lock) = store.scratch().await?;
        make_private(&folder)?;
        Ok(Self { folder, _scratch: lock })
    }

    /// Where to put the pack or the bundle.
    pub fn incoming(&self) -> PathBuf {
        self.path("incoming")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Git in the mirror, with the objects that have been admitted as well.
    pub fn git(&self, mirror: &Mirror) -> Git {
        mirror.git().env("GIT_OBJECT_DIRECTORY", self.folder.join("objects"))
    }

    /// Checks that each object of the pack is well formed, and that `commit` has all of its history.
    pub async fn admit_pack(&self, mirror: &Mirror, commit: &str) -> Result<()> {
        let (info, shared) =
            (self.folder.join("objects/info"), mirror.git_folder().join("objects"));
        make_private(&info)?;
        std::fs::write(info.join("alternates"), shared.as_os_str().as_bytes())
            .map_err(|cause| Error::io("write in", &info, cause))?;
        let pack = File::open(self.incoming());
        let pack = pack.map_err(|cause| Error::io("read", self.incoming(), cause))?;
        self.git(mirror).args(["index-pack", "--stdin", "--strict"]).input_file(pack).run().await?;
        let tip = format!("{commit}^{{commit}}");
        let walk = ["rev-list", "--objects", "--quiet", &tip, "--not", "--all"];
        self.git(mirror).args(walk).run().await.map(drop)
    }
}

impl Drop for Quarantine {
    fn drop(&mut self) {
        // `prune` sweeps up what stays.
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
