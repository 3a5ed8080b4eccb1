//! Sends a sandbox the files of a scanned folder that it does not have yet.

use std::fs::File;
use std::io;
use std::sync::Arc;

use belljar_sandbox::{Purpose, Sandbox, on_a_thread};
use belljar_wire::blocking::Connection;
use belljar_wire::release::{Content, Item, ReleaseCall, hex};
use belljar_wire::tree::{Dir, Entry, contents};
use belljar_wire::{Call, Error, ErrorCode, Result};

use super::digests::Stamp;
use super::scan::Scan;
use crate::deploy::progress::{Listener, Phase, Progress, Uploaded};

impl Scan {
    /// Stores it in the sandbox as the release [`id`](Self::id).
    pub(in crate::deploy) async fn upload(
        self: &Arc<Self>,
        sandbox: &Sandbox,
        listener: &Listener,
        is_repair: bool,
    ) -> Result<Uploaded> {
        let call = Call::Release(ReleaseCall::Upload { release: self.id.clone(), is_repair });
        let (is_stored, connection) = sandbox.call(&call, Purpose::Work).await?;
        if is_stored {
            return Ok(Uploaded::default());
        }
        listener.tell(Progress::Began(Phase::Upload));
        let (scan, listener) = (self.clone(), listener.clone());
        on_a_thread(connection, move |guest| scan.send_missing(guest, &listener)).await
    }

    fn send_missing(&self, guest: &mut Connection, listener: &Listener) -> Result<Uploaded> {
        let unsendable = |cause| Error::os("send the list of files", cause);
        guest.queue_all(&self.manifest.encode()[..], &mut |_| {}, unsendable)?;
        guest.flush()?;
        let missing: Vec<usize> = guest.receive()?;
        let size = |index: &usize| match self.manifest.items.get(*index).map(|item| &item.content) {
            Some(Content::File { size, .. }) if missing.len() <= self.stamps.len() => Ok(*size),
            _ => Err(Error::protocol("a request for files that the release does not have")),
        };
        let total_bytes = missing.iter().map(size).sum::<Result<u64>>()?;
        let mut bytes = 0;
        guest.queue(&("", Entry::Folder { mode: 0o755 }, false))?;
        for index in &missing {
            self.send_file(*index, guest, &mut |count| {
                bytes += count;
                listener.tell(Progress::Sent { bytes, total_bytes });
            })?;
        }
        guest.queue_end();
        guest.flush()?;
        guest.receive::<()>()?;
        Ok(Uploaded { files: missing.len() as u64, bytes })
    }

    fn send_file(
        &self,
        index: usize,
        guest: &mut Connection,
        sent: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let Item { path, content } = &self.manifest.items[index];
        let Content::File { digest, size, .. } = *content else { return Ok(()) };
        let path = self.folder.join(path);
        let unreadable = |cause: io::Error| Error::io("read", &path, cause);
        let check = |file: &File| match rustix::fs::fstat(file) {
            Ok(stat) if Stamp::of(&stat) == self.stamps[index] => Ok(()),
            _ => {
                let message = format!("{} changed during the deploy", path.display());
                let error = Error::new(ErrorCode::Conflict, message);
                Err(error.with_hint("deploy again, or name it in .belljarignore"))
            }
        };
        let file = Dir::around(&path).and_then(|it| it.file(path.file_name().unwrap_or_default()));
        let file = file.map_err(unreadable)?;
        // Before, in case a link has taken a folder's place; after, for the digest to be true.
        check(&file)?;
        let entry = Entry::File { mode: 0o400, size, modified: (0, 0), changed: (0, 0) };
        guest.queue(&(hex(&digest), entry, false))?;
        contents::queue_stretches(guest, &file, sent, unreadable)?;
        check(&file).map(|()| guest.queue_end())
    }
}
