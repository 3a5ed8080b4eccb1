//! Copies within a sandbox.

use std::path::Path;

use belljar_wire::{Connection, Error, FileCall, Kind, Metadata, Result, Writer};

use super::{Files, text};

impl Files {
    /// Copies a file or a whole folder, with its modes, times and links. `to` is the copy's own
    /// path: a folder there is merged with, and files there are replaced.
    pub async fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let (from, to) = (self.real_path(from).await?, self.real_path(to).await?);
        if to.starts_with(&from) {
            return Err(Error::invalid(format!("cannot copy {} into itself", from.display())));
        }
        let (_, source): (Metadata, _) = self.call(FileCall::SendTree { path: text(from) }).await?;
        let ((), mut sink) =
            self.call(FileCall::ReceiveTree { path: text(to), name: None }).await?;
        let writer = sink.writer.clone();
        tokio::select! {
            reply = sink.receive() => reply,
            // Where sending failed, the reply says why.
            _ = relay(source, &writer) => sink.receive().await,
        }
    }
}

/// Passes on every frame, and then why there are no more. A receiver that has the whole tree by
/// then ignores that, and any other replies with it.
async fn relay(mut source: Connection, sink: &Writer) -> Result<()> {
    loop {
        match source.reader.frame().await {
            Ok(frame) if frame.kind == Kind::End => sink.end().await?,
            Ok(frame) => sink.data(frame.kind, frame.payload).await?,
            Err(error) => return sink.fail(&error).await,
        }
    }
}
