//! Bytes on their way from a registry or a file, checked against what was promised.

use std::fs::File;

use belljar_storage::images::{Digest, Hasher};
use belljar_wire::{Error, ErrorCode, Result};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::io::AsyncReadExt;

use crate::documents::{Descriptor, LARGEST_DOCUMENT};

pub const CHUNK: usize = 256 << 10;

/// Nothing is read until it is asked for.
pub struct Blob<'a> {
    chunks: BoxStream<'a, Result<Bytes>>,
    promised: Option<Descriptor>,
    hasher: Hasher,
    length: u64,
}

impl<'a> Blob<'a> {
    pub(crate) fn new(chunks: BoxStream<'a, Result<Bytes>>) -> Self {
        Self { chunks, promised: None, hasher: Hasher::default(), length: 0 }
    }

    /// The file may be a pipe.
    pub fn of_file(file: File) -> Self {
        Self::opened_by(move || Ok(file))
    }

    pub(crate) fn opened_by(open: impl FnOnce() -> Result<File> + Send + 'a) -> Self {
        let next = |mut file: tokio::fs::File| async move {
            let mut chunk = BytesMut::with_capacity(CHUNK);
            let count = file.read_buf(&mut chunk).await;
            let count = count.map_err(|cause| Error::os("read the archive", cause))?;
            Ok((count > 0).then(|| (chunk.freeze(), file)))
        };
        let chunks =
            stream::once(async move { open().map(|it| stream::try_unfold(it.into(), next)) });
        Self::new(futures_util::TryStreamExt::try_flatten(chunks).boxed())
    }

    /// Its end is an error unless it was as `descriptor` says.
    pub(crate) fn promised(self, descriptor: &Descriptor) -> Self {
        Self { promised: Some(descriptor.clone()), ..self }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>> {
        let chunk = self.chunks.next().await.transpose()?;
        let Some(Descriptor { digest, size, .. }) = &self.promised else { return Ok(chunk) };
        let is_as_promised = match &chunk {
            Some(chunk) => {
                self.hasher.update(chunk);
                self.length += chunk.len() as u64;
                self.length <= *size
            }
            None => self.hasher.clone().finish() == *digest,
        };
        if is_as_promised { Ok(chunk) } else { Err(mismatch(digest)) }
    }

    pub(crate) async fn document(mut self) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        while let Some(chunk) = self.next().await? {
            whole.extend(chunk);
            if whole.len() as u64 > LARGEST_DOCUMENT {
                let message = "a document that describes it is larger than 8 MiB";
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
        }
        Ok(whole)
    }
}

pub fn mismatch(digest: &Digest) -> Error {
    Error::invalid(format!("what came as {digest} does not match that digest"))
}
