//! Copies between the host and a sandbox.

use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use belljar_wire::{
    Connection, Error, ErrorCode, FileCall, FileKind, Metadata, Result, blocking, tree,
};

use super::{Files, text};
use crate::host_path::{is_under_any, trace};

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
        let real = self.real_host_path(source)?;
        real.metadata().map_err(|cause| Error::io("read", source, cause))?;
        let name = name_in_folder(source);
        if name.is_some() && names_a_folder(destination) {
            self.mkdir(destination).await?;
        }
        self.upload_as(&real, destination, name, progress).await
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
        let mut real = self.real_host_path(destination)?;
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

    /// Without a `name`, the tree becomes `destination` even if that is a folder already.
    pub(crate) async fn upload_as(
        &self,
        source: &Path,
        destination: &Path,
        name: Option<&OsStr>,
        mut progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<()> {
        let call = FileCall::ReceiveTree { path: text(destination), name: name.map(Into::into) };
        let ((), connection) = self.call(call).await?;
        let private = crate::network::keys::private_folders(self.sandbox.belljar().store.root());
        let source = source.to_owned();
        on_a_thread(connection, move |sandbox| {
            let is_private = |path: &Path, _| private.contains(&source.join(path));
            tree::send(sandbox, &source, &is_private, &mut progress)?;
            sandbox.receive()
        })
        .await
    }

    /// Follows a host path, but not out of a writable folder by a link that the workload could have
    /// made there.
    pub(crate) fn real_host_path(&self, path: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(path).map_err(|cause| Error::io("find", path, cause))?;
        let trace =
            trace(&absolute).ok_or_else(|| Error::io("find", path, rustix::io::Errno::LOOP))?;
        let record = self.sandbox.record();
        let writable = record.spec.writable_host_paths();
        let Some(link) = trace.links.iter().find(|link| is_under_any(link, &writable)) else {
            return Ok(trace.real);
        };
        let message = format!("{} is a link that the sandbox could have made", link.display());
        Err(Error::new(ErrorCode::PermissionDenied, message).with_hint("name the real path"))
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

/// Runs a blocking transfer, which stops when the future is dropped.
pub(crate) async fn on_a_thread<T: Send + 'static>(
    connection: Connection,
    transfer: impl FnOnce(&mut blocking::Connection) -> Result<T> + Send + 'static,
) -> Result<T> {
    struct HangUp(UnixStream);
    impl Drop for HangUp {
        fn drop(&mut self) {
            let _ = self.0.shutdown(std::net::Shutdown::Both);
        }
    }
    let mut connection = connection.into_blocking()?;
    let socket =
        connection.socket().try_clone().map_err(|cause| Error::os("copy a socket", cause))?;
    let _hang_up = HangUp(socket);
    crate::store::blocking(move || transfer(&mut connection)).await
}
