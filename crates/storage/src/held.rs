//! Folders in which the server keeps what its clients gave.

use std::path::{Path, PathBuf};

use belljar_base::{blocking, name};
use belljar_wire::{Error, Result};

pub use crate::sealed::SECRETS_FOLDER;
use crate::{Lock, Store, keys, list, make_private, remove_tree, sealed};

/// A folder of the state folder that is not removed while this is held.
pub struct HeldFolder {
    /// Its path.
    pub path: PathBuf,
    _lock: Lock,
}

impl HeldFolder {
    /// Makes it, for the user alone, unless it exists.
    pub async fn open(path: PathBuf) -> Result<Self> {
        loop {
            make_private(&path)?;
            match Lock::shared(&path.join("lock")).await {
                Ok(_lock) if path.join("lock").exists() => return Ok(Self { path, _lock }),
                Err(error) if path.exists() => return Err(error),
                // It was removed meanwhile.
                _ => {}
            }
        }
    }

    /// Seals each value in a file of this folder, and returns the files.
    pub fn keep_secrets(&self, state: &Path, values: &[&str]) -> Result<Vec<PathBuf>> {
        sealed::keep(state, &self.path, values)
    }

    /// The files that [`keep_secrets`](Self::keep_secrets) has made in a folder.
    pub fn secret_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        sealed::files(folder)
    }

    /// Seals the secrets that lie in clear in any such folder.
    pub fn seal_secrets(state: &Path) -> Result<()> {
        sealed::seal_all(state)
    }

    /// The state folder and those of the keys, which no client may name.
    pub fn private_folders(state: &Path) -> Vec<PathBuf> {
        keys::private_folders(state)
    }

    /// Calls `tidy` unless somebody holds the folder, and removes the folder if that says so.
    pub async fn tidy(
        path: PathBuf,
        tidy: impl FnOnce(&Path) -> Result<bool> + Send + 'static,
    ) -> Result<()> {
        blocking(move || {
            let Ok(Some(_alone)) = Lock::try_exclusive(&path.join("lock")) else { return Ok(()) };
            if !tidy(&path)? {
                return Ok(());
            }
            // All at once, so that a newcomer finds a whole folder or none.
            let doomed = path.with_file_name(name::random(".old")?);
            std::fs::rename(&path, &doomed).map_err(|cause| Error::io("remove", &path, cause))?;
            remove_tree(&doomed)
        })
        .await
    }
}

/// Removes the secrets of the sandboxes that have gone, whether or not a server runs.
pub async fn forget_unused_secrets(store: &Store) -> Result<()> {
    for path in list(&store.root().join(SECRETS_FOLDER))? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Ok(sandbox) = store.folder(&name)
            && !sandbox.path().exists()
        {
            HeldFolder::tidy(path, move |_| Ok(!sandbox.path().exists())).await?;
        }
    }
    Ok(())
}
