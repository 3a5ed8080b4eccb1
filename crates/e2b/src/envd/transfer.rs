//! `/files`: the contents of files, in and out.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_compression::tokio::bufread::GzipDecoder;
use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use belljar::{Error, ErrorCode, FileReader, Files, WriteOptions};
use futures_util::stream::try_unfold;
use futures_util::{StreamExt, TryStreamExt};
use multer::Multipart;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, BufReader};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{Inside, entries};
use crate::call::ok;
use crate::refusal::{Answer, Refusal};
use crate::tenant::Reader;

const PIECE: usize = 64 << 10;
/// The parser of forms holds all that comes before a file's contents.
const LONGEST_HEAD: usize = 1 << 20;
const MOST_FILES: usize = 10_000;

#[derive(Deserialize)]
struct Target {
    path: Option<String>,
    username: Option<String>,
}

pub(super) async fn download(inside: &Inside) -> Answer<Response> {
    let Target { path, username } = inside.call.query()?;
    let path = inside.absolute(&path.ok_or_else(no_path)?).await?;
    let reader = inside.files_as(username.as_deref())?.open(path, 0).await?;
    let pieces = try_unfold(reader, async |mut reader: FileReader| {
        let piece = reader.next().await?.map(Bytes::copy_from_slice);
        Ok::<_, Error>(piece.map(|piece| (piece, reader)))
    });
    // A browser must never take a sandbox's file for a page of this server.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}

pub(super) async fn upload(inside: &Inside, body: Body) -> Answer<Response> {
    let (call, Target { path, username }) = (&inside.call, inside.call.query()?);
    let files = &inside.files_as(username.as_deref())?;
    if call.parts.headers.keys().any(|name| name.as_str().starts_with("x-metadata-")) {
        return Err(Refusal::unsupported("metadata on files"));
    }
    let mut contents = call.tenant.upload(body)?;
    match call.header("content-encoding") {
        None | Some("identity") => {}
        Some("gzip") => {
            let mut plain = GzipDecoder::new(BufReader::with_capacity(PIECE, contents));
            plain.multiple_members(true);
            // What it unpacks to is held to the same size.
            let plain = Body::from_stream(ReaderStream::with_capacity(plain, PIECE));
            contents = call.tenant.upload(plain)?;
        }
        Some(_) => return Err(Refusal::unsupported("other encodings than gzip")),
    }
    let kind = call.header("content-type").unwrap_or_default();
    let written = match kind.starts_with("multipart/") {
        true => write_form(inside, files, path, kind, contents).await?,
        false => vec![write(inside, files, &path.ok_or_else(no_path)?, contents).await?],
    };
    ok(written.into()).await
}

/// A `path` is that of the form's only file: it may be all that a signed URL lets be written.
async fn write_form(
    inside: &Inside,
    files: &Files,
    path: Option<String>,
    kind: &str,
    contents: Reader,
) -> Answer<Vec<Value>> {
    let unused = Arc::new(AtomicUsize::new(0));
    let (counted, is_used) = (unused.clone(), || unused.store(0, Ordering::Relaxed));
    let pieces = (ReaderStream::with_capacity(contents, PIECE), counted);
    let pieces = try_unfold(pieces, |(mut pieces, unused)| async move {
        // The parser reads on for as long as there is more, and takes a form for cut short if all
        // of it and its end come at once.
        tokio::task::yield_now().await;
        let Some(piece) = pieces.try_next().await? else { return Ok(None) };
        if unused.fetch_add(piece.len(), Ordering::Relaxed) > LONGEST_HEAD {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a part's head is too long"));
        }
        Ok(Some((piece, (pieces, unused))))
    });
    let wrong = |cause| Error::os("read the form", unwrapped(cause));
    let mut form = Multipart::new(pieces, multer::parse_boundary(kind).map_err(wrong)?);
    let mut written = Vec::new();
    while let Some(field) = form.next_field().await.map_err(wrong)? {
        is_used();
        if field.name() != Some("file") {
            continue;
        }
        if written.len() >= if path.is_some() { 1 } else { MOST_FILES } {
            let message = format!("the form has more files than {}", written.len());
            return Err(Error::new(ErrorCode::LimitExceeded, message).into());
        }
        let name = path.as_deref().or(field.file_name()).ok_or_else(no_path)?.to_owned();
        let contents = StreamReader::new(field.inspect(|_| is_used()).map_err(unwrapped));
        written.push(write(inside, files, &name, contents).await?);
    }
    match written.is_empty() {
        true => Err(Error::invalid("the form has no part named file").into()),
        false => Ok(written),
    }
}

async fn write(
    inside: &Inside,
    files: &Files,
    path: &str,
    contents: impl AsyncRead + Unpin,
) -> Answer<Value> {
    let path = inside.absolute(path).await?;
    files.write_from(&path, contents, WriteOptions::new()).await?;
    Ok(json!({ "name": entries::name_of(&path), "type": "file", "path": path.to_string_lossy() }))
}

fn unwrapped(error: multer::Error) -> io::Error {
    let cause = match error {
        multer::Error::StreamReadFailed(cause) => cause,
        other => other.into(),
    };
    cause.downcast().map_or_else(|it| io::Error::new(io::ErrorKind::InvalidData, it), |it| *it)
}

fn no_path() -> Error {
    Error::invalid("the request names no path")
}
