//! A sandbox's files, with exactly the rights that its programs have.

mod copy;
mod transfer;
mod watch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_wire::{
    Call, Capability, Connection, Error, ErrorCode, FileCall, Metadata, OsText, Result,
};
use serde::de::DeserializeOwned;
use tokio::io::AsyncRead;

pub use self::watch::Watcher;
use crate::streams::{collect, stream_into};
use crate::{Purpose, Sandbox};

/// The most that [`Files::read`] holds in memory.
const LARGEST_WHOLE_READ: u64 = 1 << 30;

/// Reads and changes a sandbox's files. It comes from `Sandbox::files`.
///
/// A relative path starts from the workspace, and `~/` is the sandbox's home.
#[derive(Clone, Debug)]
pub struct Files {
    sandbox: Sandbox,
}

/// A name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name. The sandbox chose it, so do not trust it as a host path.
    pub name: OsString,
    /// What it is; a link is not followed.
    pub metadata: Metadata,
}

/// How to write a file. By default it replaces one that exists, and keeps that one's mode.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    mode: Option<u32>,
    create_new: bool,
    append: bool,
}

impl WriteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The file's permission bits.
    pub fn mode(self, mode: u32) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Whether to refuse a file that exists.
    pub fn create_new(self, create_new: bool) -> Self {
        Self { create_new, ..self }
    }

    /// Whether to add to the end of the file, in one piece once all of it has arrived.
    pub fn append(self, append: bool) -> Self {
        Self { append, ..self }
    }
}

/// A file that is being read.
#[derive(Debug)]
pub struct FileReader {
    metadata: Metadata,
    connection: Connection,
    is_finished: bool,
}

impl FileReader {
    /// The file as it was when it was opened.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The next piece, or nothing at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<&[u8]>> {
        if self.is_finished {
            return Ok(None);
        }
        let piece = self.connection.reader.frame().await?.data()?;
        self.is_finished = piece.is_none();
        Ok(piece)
    }
}

impl Files {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Files, "a file operation")?;
        Ok(Self { sandbox: sandbox.clone() })
    }

    /// A whole file of up to 1 GiB. [`open`](Self::open) reads any size.
    pub async fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let too_large = || {
            let message = format!("{} is larger than 1 GiB", path.as_ref().display());
            Error::new(ErrorCode::LimitExceeded, message).with_hint("read it in pieces, with open")
        };
        let (mut reader, mut bytes) = (self.open(&path, 0).await?, Vec::new());
        let stated_size = reader.metadata.size;
        while let Some(piece) = reader.next().await? {
            if stated_size.max((bytes.len() + piece.len()) as u64) > LARGEST_WHOLE_READ {
                return Err(too_large());
            }
            bytes.extend(piece);
        }
        Ok(bytes)
    }

    /// Streams a file, from `offset` bytes into it.
    pub async fn open(&self, path: impl AsRef<Path>, offset: u64) -> Result<FileReader> {
        let (metadata, connection) = self.call(FileCall::Read { path: text(path), offset }).await?;
        Ok(FileReader { metadata, connection, is_finished: false })
    }

    /// Writes a file, whole or not at all, and makes its folders.
    pub async fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        self.write_from(path, contents.as_ref(), WriteOptions::new()).await
    }

    /// As [`write`](Self::write), from a stream.
    pub async fn write_from(
        &self,
        path: impl AsRef<Path>,
        mut contents: impl AsyncRead + Unpin,
        options: WriteOptions,
    ) -> Result<()> {
        let (path, WriteOptions { mode, create_new, append }) = (text(path), options);
        let call = match append {
            true => FileCall::Append { path, mode, create_new },
            false => FileCall::Write { path, mode, overwrite: !create_new },
        };
        let ((), connection) = self.call(call).await?;
        stream_into(connection, &mut contents).await
    }

    /// Describes what a path leads to.
    pub async fn stat(&self, path: impl AsRef<Path>) -> Result<Metadata> {
        self.ask(FileCall::Stat { path: text(path), follow: true }).await
    }

    /// As [`stat`](Self::stat), but of a link itself.
    pub async fn stat_link(&self, path: impl AsRef<Path>) -> Result<Metadata> {
        self.ask(FileCall::Stat { path: text(path), follow: false }).await
    }

    /// Where a path leads inside, through every link. It need not exist.
    pub async fn real_path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(self.ask::<OsText>(FileCall::RealPath { path: text(path) }).await?.0.into())
    }

    /// A folder's entries, by name.
    pub async fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>> {
        let ((), connection) = self.call(FileCall::List { path: text(path) }).await?;
        let entries = collect::<(OsText, Metadata)>(connection).await?;
        Ok(entries.into_iter().map(|(name, metadata)| Entry { name: name.0, metadata }).collect())
    }

    /// Makes a folder and its parents, unless they exist.
    pub async fn mkdir(&self, path: impl AsRef<Path>) -> Result<()> {
        self.ask(FileCall::MakeDirectory { path: text(path) }).await
    }

    /// Renames a file or a folder, replacing a file at `to`.
    pub async fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        self.ask(FileCall::Rename { from: text(from), to: text(to) }).await
    }

    /// Removes a file, a link or an empty folder.
    pub async fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        self.ask(FileCall::Remove { path: text(path), recursive: false }).await
    }

    /// Removes a path and all beneath it. Links are not followed.
    pub async fn remove_all(&self, path: impl AsRef<Path>) -> Result<()> {
        self.ask(FileCall::Remove { path: text(path), recursive: true }).await
    }

    async fn call<T: DeserializeOwned>(&self, call: FileCall) -> Result<(T, Connection)> {
        self.sandbox.call(&Call::File(call), Purpose::Work).await
    }

    async fn ask<T: DeserializeOwned>(&self, call: FileCall) -> Result<T> {
        Ok(self.call(call).await?.0)
    }
}

fn text(path: impl AsRef<Path>) -> OsText {
    path.as_ref().into()
}
