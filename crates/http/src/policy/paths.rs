//! The host paths that clients may name.

use std::path::{Path, PathBuf};

use belljar::options::Access;
use belljar::state::HeldFolder;
use belljar::state::{SECRETS_FOLDER, landlord, real_path};
use belljar::{Error, Options, Result};

use super::{Allow, existing, items};

pub struct Folders {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    /// With those that every sandbox is given.
    changed_by_clients: Vec<PathBuf>,
    state: PathBuf,
    private: Vec<PathBuf>,
}

impl Folders {
    pub fn new(allow: &Allow, defaults: &Options, folder: &Path, state: &Path) -> Result<Self> {
        let real = |paths: &[PathBuf]| -> Result<Vec<_>> {
            paths.iter().map(|path| existing(path, folder)).collect()
        };
        let (read, write) = (real(&allow.read)?, real(&allow.write)?);
        let given = defaults.get("write").map(items).unwrap_or_default();
        let given = given.iter().filter_map(|mapping| mapping["host"].as_str().map(PathBuf::from));
        let changed_by_clients = given.chain(write.iter().cloned()).collect();
        let state = real_path(state).unwrap_or_else(|| state.to_owned());
        Ok(Self {
            read,
            write,
            changed_by_clients,
            private: HeldFolder::private_folders(&state),
            state,
        })
    }

    /// The answer does not depend on whether the path exists.
    pub fn permits(&self, path: &Path, access: Access) -> bool {
        let Some(real) = real_path(path).filter(|real| !is_under(real, &self.private)) else {
            return false;
        };
        match access {
            Access::Read => is_under(&real, &self.read) || is_under(&real, &self.write),
            Access::Write => is_under(&real, &self.write),
            Access::ReadByHost => is_under(&real, &self.read) && !self.passes_clients(path),
        }
    }

    /// Whether it is a file in which the server keeps what a client gave.
    pub fn is_given_secret(&self, real: &Path) -> bool {
        let is_state = |it: &Path| it == self.state || landlord(it) == Some(&self.state);
        real.ancestors().any(|it| it.ends_with(SECRETS_FOLDER) && it.parent().is_some_and(is_state))
    }

    pub fn keep_from_clients(&self, path: &Path) -> Result<()> {
        if self.passes_clients(path) { Err(within_reach(path)) } else { Ok(()) }
    }

    /// As [`keep_from_clients`](Self::keep_from_clients), for a folder and all that is in it.
    pub fn keep_apart_from_clients(&self, real: &Path) -> Result<()> {
        match self.changed_by_clients.iter().find(|inner| inner.starts_with(real)) {
            Some(inner) => Err(within_reach(inner)),
            None => self.keep_from_clients(real),
        }
    }

    fn passes_clients(&self, path: &Path) -> bool {
        let mut steps = path.ancestors().filter_map(real_path);
        steps.any(|step| is_under(&step, &self.changed_by_clients))
    }
}

fn is_under(real: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| real.starts_with(folder))
}

fn within_reach(path: &Path) -> Error {
    Error::invalid(format!("the policy lets clients change {}", path.display()))
        .with_hint("keep it outside the folders in `write`")
}
