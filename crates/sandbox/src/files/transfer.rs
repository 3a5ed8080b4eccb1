//! Copies between the host and a sandbox.

use std::ffi::OsStr;
use std::path::Path;

use belljar_wire::{Error, FileCall, FileKind, Metadata, Result, tree};

use super::{Files, text};
use crate::on_a_thread;

impl Files {
    /// Copies a host file or folder in, as `cp -R` would, with its modes and links. Each file
    /// appears whole or not at all. `progress` hears each count of bytes sent.
    pub async fn upload(
        &self,
        source: impl AsRef<Path>,
        destination: impl AsRef<Path>,
        progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<()> {
        let (source, destination) = (source.as_ref(), destination.as_ref());
        let real = self.sandbox.real_host_path(source)?;
        real.metadata().map_err(|cause| Error::io("read", source, cause))?;
        let name = name_in_folder(source);
        if name.is_some() && names_a_folder(destination) {
            self.mkdir(destination).await?;
        }
        self.sandbox.upload_as(&real, destination, name, progress).await
    }

    /// Copies a file or folder out, as [`upload`](Self::upload) copies one in. No link or name from
    /// the sandbox can lead a write out of `destination`.
    pub async fn download(
        &self,
        source: impl AsRef<Path>,
        destination: impl AsRef<Path>,
        mut progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<()> {
        let (source, destination) = (source.as_ref(), destination.as_ref());
        let mut real = self.sandbox.real_host_path(destination)?;
        let call = FileCall::SendTree { path: text(source) };
        let (metadata, connection): (Metadata, _) = self.call(call).await?;
        if names_a_folder(destination) && !real.exists() {
            std::fs::create_dir_all(&real)
                .map_err(|cause| Error::io("make", destination, cause))?;
        }
        if let Some(name) = name_in_folder(source).filter(|_| real.is_dir()) {
            real.push(name);
        } else if metadata.kind != FileKind::Directory && real.exists() && !real.is_file() {
            let message =
                format!("cannot write {}: it is not a regular file", destination.display());
            return Err(Error::invalid(message));
        }
        on_a_thread(connection, move |sandbox| tree::receive(sandbox, &real, &mut progress)).await
    }
}

/// The name under which a path goes into a folder. `folder/.` has none: its contents go in.
fn name_in_folder(path: &Path) -> Option<&OsStr> {
    let is_contents =
        path.as_os_str().as_encoded_bytes().ends_with(b"/.") || path == Path::new("~");
    path.file_name().filter(|_| !is_contents)
}

fn names_a_folder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}
