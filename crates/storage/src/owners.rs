//! Copies a root folder whose files may belong to the caller's subordinate ids. The caller can
//! neither read those nor give them their owners, so a process that is root over them does it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use belljar_jail::Subordinates;
use belljar_wire::{Error, Result};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use crate::volume::FILES;
use crate::{Base, Dir, Intent};

/// The first argument that makes the binary that process.
pub const COPIER_ARGUMENT: &str = "__copy";
/// An empty file beside a layer's tree.
const MARK: &str = "many-owners";

/// The arguments of [`Base::with_copy_of`].
#[derive(Serialize, Deserialize)]
pub struct RootCopy {
    pub base: Base,
    pub writable: PathBuf,
    pub state: PathBuf,
    pub staging: PathBuf,
}

impl RootCopy {
    pub fn make(&self, binary: &Path) -> Result<Base> {
        let lent = Subordinates::of_caller().filter(|_| !geteuid().is_root());
        let Some(ids) = lent else { return self.make_here() };
        let job = serde_json::to_string(self).map_err(Error::protocol)?;
        let ran = ids.run(binary, &[COPIER_ARGUMENT.as_ref(), job.as_ref()]);
        let Some(output) = ran.map_err(|cause| Error::io("run", binary, cause))? else {
            return self.make_here();
        };
        serde_json::from_slice(&output.stdout).map_err(|_| {
            let said = String::from_utf8_lossy(&output.stderr);
            let cause = std::io::Error::other(format!("{} {}", output.status, said.trim()));
            Error::os("copy the root folder", cause)
        })?
    }

    /// Becomes that process.
    pub fn serve(job: &OsStr) -> ! {
        let job = serde_json::from_slice::<Self>(job.as_encoded_bytes()).map_err(Error::protocol);
        let reply = serde_json::to_string(&job.and_then(|job| job.make_here()));
        std::process::exit(reply.map(|text| println!("{text}")).is_err().into())
    }

    fn make_here(&self) -> Result<Base> {
        let Self { base, writable, state, staging } = self;
        let copy = base.with_copy_of(writable, state, staging, Path::new("/"))?;
        let files = staging.join(&copy.layers[0].id).join(FILES);
        if has_other_owners(&files) {
            let mark = files.with_file_name(MARK);
            std::fs::write(&mark, "").map_err(|cause| Error::io("write", &mark, cause))?;
        }
        Ok(copy)
    }
}

/// Whether some of a layer's files are not the caller's.
pub fn has_many_owners(layer_files: &Path) -> bool {
    layer_files.with_file_name(MARK).exists()
}

/// The same of any tree, which is searched. A folder that is closed to the caller is another's.
pub fn has_other_owners(tree: &Path) -> bool {
    Dir::open(tree, Intent::Read).and_then(|top| search(&top)).unwrap_or(true)
}

fn search(folder: &Dir) -> std::io::Result<bool> {
    let own = (geteuid().as_raw(), getegid().as_raw());
    for name in folder.names()? {
        let Some(node) = folder.find(&name)? else { continue };
        if (node.stat.st_uid, node.stat.st_gid) != own
            || node.is_folder() && search(&folder.child(&name)?)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
