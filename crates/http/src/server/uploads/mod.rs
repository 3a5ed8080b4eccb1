//! Folders that clients send to be deployed. They wait in the state folder, and expire.

use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar::state::{HeldFolder, check_name, random_name};
use belljar::{Belljar, Error, ErrorCode, Result};
use tokio::io::AsyncRead;

use super::Server;
use crate::token::fingerprint;

const LIFETIME: Duration = Duration::from_secs(60 * 60);
const MOST_KEPT: usize = 32;
/// It gets this name once it is whole.
const FILES: &str = "files";

impl Server {
    /// Takes a tar archive, and returns the upload's id.
    pub async fn receive_upload(&self, mut body: impl AsyncRead + Unpin) -> Result<String> {
        let prefix = self.upload_prefix();
        self.sweep_uploads(Some(&prefix)).await;
        self.rations.require_disk().await?;
        let id = random_name(&prefix)?;
        let folder = HeldFolder::open(folder(&self.belljar).join(&id)).await?;
        let (path, limit) = (folder.path.clone(), self.policy.caps.upload.0);
        let received = async {
            let failed = |cause| Error::os("receive the upload", cause);
            let archive = tempfile::tempfile_in(&folder.path).map_err(failed)?;
            let mut archive = tokio::fs::File::from_std(archive);
            tokio::io::copy(&mut body, &mut archive).await.map_err(failed)?;
            let mut archive = archive.into_std().await;
            let (turn, room) = self.rations.turn_to_store().await?;
            let unpacked = tokio::task::spawn_blocking(move || {
                // All of it, so that it is held for as long as this runs.
                let (folder, _turn) = (folder, turn);
                archive.rewind().map_err(failed)?;
                let staged = folder.path.join("staged");
                belljar::state::unpack(archive, &staged, limit.min(room))?;
                std::fs::rename(staged, folder.path.join(FILES)).map_err(failed)
            });
            unpacked.await.map_err(|cause| failed(cause.into()))?
        };
        let received = received.await;
        if received.is_err() {
            let _ = HeldFolder::tidy(path, |_| Ok(true)).await;
        }
        received.map(|()| id)
    }

    /// An upload's files, which stay while the folder is held.
    pub async fn upload(&self, id: &str) -> Result<(PathBuf, HeldFolder)> {
        check_name("an upload's id", id)?;
        let folder = folder(&self.belljar).join(id);
        let files = folder.join(FILES);
        if files.exists() {
            let held = HeldFolder::open(folder).await?;
            if files.exists() && age(&held.path) < LIFETIME {
                return Ok((files, held));
            }
        }
        Err(Error::new(ErrorCode::NotFound, format!("there is no upload {id}"))
            .with_hint("it may have expired: send it again"))
    }

    /// Removes those that have expired or were never finished, and makes room for one more with
    /// the prefix `coming`.
    pub async fn sweep_uploads(&self, coming: Option<&str>) {
        let entries = std::fs::read_dir(folder(&self.belljar)).into_iter().flatten().flatten();
        let mut uploads: Vec<_> = entries.map(|it| (age(&it.path()), it.path())).collect();
        uploads.sort();
        let mut rank = 0;
        for (age, folder) in uploads {
            let prefix = folder.file_name().and_then(|id| Some(id.to_str()?.rsplit_once('-')?.0));
            let is_rival = coming.is_some() && prefix == coming;
            rank += usize::from(is_rival);
            let is_old = is_rival && rank >= MOST_KEPT || age >= LIFETIME;
            let is_due = move |it: &Path| Ok(is_old || !it.join(FILES).exists());
            if let Err(error) = HeldFolder::tidy(folder, is_due).await {
                tracing::warn!(cause = error.message(), "an old upload was not removed");
            }
        }
    }

    /// Tokens push out each other's uploads only if they are for the same sandboxes.
    fn upload_prefix(&self) -> String {
        match &self.scope.sandboxes[..] {
            [] => "upload".to_owned(),
            names => format!("upload-{}", &fingerprint(&names.join("/"))[..12]),
        }
    }
}

pub fn folder(belljar: &Belljar) -> PathBuf {
    belljar.state_folder().join("uploads")
}

fn age(folder: &Path) -> Duration {
    let modified = folder.metadata().and_then(|facts| facts.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
