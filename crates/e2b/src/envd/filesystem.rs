//! The service `filesystem.Filesystem`.

use std::path::{Path, PathBuf};

use axum::body::Body;
use axum::response::Response;
use belljar::memory::Room;
use belljar::{Error, ErrorCode, FileKind, Files};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Inside, entries, moving, watch};
use crate::call::ok;
use crate::refusal::Answer;

const MOST_ENTRIES: usize = 100_000;
/// About what one entry takes, beside its path.
const ENTRY_BYTES: usize = 2 << 10;

/// Protocol Buffers leave out what is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Paths {
    path: String,
    depth: u32,
    source: String,
    destination: String,
}

pub(super) async fn answer(inside: &Inside, method: &str, body: Body) -> Answer<Response> {
    let files = &inside.files_as(inside.user()?.as_deref())?;
    match method {
        "WatchDir" => return watch::stream(inside, files, body).await,
        "CreateWatcher" => return ok(watch::create(inside, files, body).await?).await,
        "GetWatcherEvents" => return ok(watch::poll(inside, body).await?).await,
        "RemoveWatcher" => return ok(watch::remove(inside, body).await?).await,
        _ => {}
    }
    let wanted: Paths = inside.call.json(body).await?;
    let path = &inside.absolute(&wanted.path).await?;
    let described = match method {
        "Stat" => path,
        "MakeDir" => make_folder(files, path).await.map(|()| path)?,
        "Move" => {
            let to = inside.absolute(&wanted.destination).await?;
            moving::rename(&inside.sandbox, &inside.absolute(&wanted.source).await?, &to).await?;
            return ok(json!({ "entry": entries::stat(files, &to).await? })).await;
        }
        "ListDir" => return ok(json!({ "entries": list(files, path, wanted.depth).await? })).await,
        "Remove" => {
            return match files.remove_all(path).await {
                Err(error) if error.code() != ErrorCode::NotFound => Err(error.into()),
                _ => ok(json!({})).await,
            };
        }
        _ => return Err(inside.unknown()),
    };
    ok(json!({ "entry": entries::stat(files, described).await? })).await
}

async fn make_folder(files: &Files, path: &Path) -> Answer<()> {
    let (code, problem) = match files.stat(path).await {
        Ok(found) if found.kind == FileKind::Directory => (ErrorCode::AlreadyExists, "exists"),
        Ok(_) => (ErrorCode::InvalidArgument, "exists, and is not a folder"),
        Err(_) => return Ok(files.mkdir(path).await?),
    };
    Err(Error::new(code, format!("{} {problem}", path.display())).into())
}

/// Each folder is followed by what it holds.
async fn list(files: &Files, top: &Path, depth: u32) -> Answer<Vec<Value>> {
    let (mut listed, mut pending, mut room, mut bytes) = (Vec::new(), Vec::new(), Room::empty(), 0);
    let mut next: Option<(PathBuf, u32)> = Some((top.to_owned(), 1));
    loop {
        if let Some((folder, level)) = next.take() {
            let found = match files.list(&folder).await {
                Err(error) if level > 1 && error.code() == ErrorCode::NotFound => Vec::new(),
                found => found?,
            };
            if listed.len() + pending.len() + found.len() > MOST_ENTRIES {
                let message = format!("{} has more than {MOST_ENTRIES} entries", top.display());
                return Err(Error::new(ErrorCode::LimitExceeded, message).into());
            }
            bytes += found.len() * (ENTRY_BYTES + folder.as_os_str().len());
            room.fit(bytes).await?;
            pending.extend(
                found.into_iter().rev().map(|it| (folder.join(it.name), it.metadata, level)),
            );
        }
        let Some((path, metadata, level)) = pending.pop() else { return Ok(listed) };
        let goes_deeper = metadata.kind == FileKind::Directory && level < depth;
        listed.push(entries::describe(files, &path, metadata).await);
        next = goes_deeper.then_some((path, level + 1));
    }
}
