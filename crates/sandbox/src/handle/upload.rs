//! Sends host files in.

use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under_any, trace};
use belljar_wire::{Call, Connection, Error, ErrorCode, FileCall, Result, blocking, tree};

use crate::{Purpose, Sandbox};

impl Sandbox {
    /// Without a `name`, the tree becomes `destination` even if that is a folder already.
    pub async fn upload_as(
        &self,
        source: &Path,
        destination: &Path,
        name: Option<&OsStr>,
        mut progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<()> {
        let call = FileCall::ReceiveTree { path: destination.into(), name: name.map(Into::into) };
        let ((), connection) = self.call(&Call::File(call), Purpose::Work).await?;
        let (source, private) =
            (source.to_owned(), belljar_storage::keys::private_folders(self.host().store.root()));
        on_a_thread(connection, move |sandbox| {
            let is_private = |path: &Path, _| private.contains(&source.join(path));
            tree::send(sandbox, &source, &is_private, &mut progress)?;
            sandbox.receive()
        })
        .await
    }

    /// Follows a host path, but not out of a writable folder by a link that the workload could have
    /// made there.
    pub fn real_host_path(&self, path: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(path).map_err(|cause| Error::io("find", path, cause))?;
        let trace =
            trace(&absolute).ok_or_else(|| Error::io("find", path, rustix::io::Errno::LOOP))?;
        let record = self.record();
        let writable = record.spec.writable_host_paths();
        let Some(link) = trace.links.iter().find(|link| is_under_any(link, &writable)) else {
            return Ok(trace.real);
        };
        let message = format!("{} is a link that the sandbox could have made", link.display());
        Err(Error::new(ErrorCode::PermissionDenied, message).with_hint("name the real path"))
    }
}

/// Runs a blocking transfer, which stops when the future is dropped.
pub async fn on_a_thread<T: Send + 'static>(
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
    belljar_base::blocking(move || transfer(&mut connection)).await
}
