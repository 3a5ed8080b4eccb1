//! Copies a root folder whose files may belong to the caller's subordinate ids. The caller can
//! neither read those nor give them their owners, so a process that is root over them does it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use belljar_jail::Subordinates;
use belljar_wire::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::Base;

/// The first argument that makes the binary that process.
pub const COPIER_ARGUMENT: &str = "__copy";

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
        let lent = Subordinates::of_caller().filter(|_| !rustix::process::geteuid().is_root());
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
        self.base.with_copy_of(&self.writable, &self.state, &self.staging, Path::new("/"))
    }
}
