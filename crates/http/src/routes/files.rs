use std::path::PathBuf;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use belljar::{Error, ErrorCode, FileReader, Metadata, Sandbox, WriteOptions, with};
use futures_util::stream::try_unfold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::yes;
use crate::Server;
use crate::api::{Answer, Api, Failure, Json, Query, Raw, RawBody};

pub fn add(api: &mut Api) {
    api.add("GET files", "readFile", "Read a file", read);
    api.add("PUT files", "writeFile", "Write a file, whole or not at all, and its folders", write);
    api.add("DELETE files", "removeFile", "Remove a file, a link or a folder", remove);
    api.add("GET files/stat", "statFile", "Describe a path", stat);
    api.add(
        "GET files/real-path",
        "realPath",
        "Say where a path leads, existing or not",
        real_path,
    );
    api.add("GET files/list", "listFiles", "List a folder, by name", list);
    api.add("POST files/mkdir", "makeFolder", "Make a folder and its parents", mkdir);
    api.add("POST files/rename", "renameFile", "Rename a file or a folder", rename);
    api.add("POST files/copy", "copyFile", "Copy a file or a whole folder", copy);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PathRequest {
    /// A relative path starts from the workspace, and `~/` is the sandbox's home.
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadQuery {
    path: String,
    /// Start this many bytes into it.
    #[serde(default)]
    offset: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteQuery {
    path: String,
    /// Its permission bits, in octal. By default a file that exists keeps its own.
    #[schemars(pattern("^0?[0-7]{3}$"))]
    mode: Option<String>,
    /// Refuse a file that exists.
    #[serde(default)]
    create_new: bool,
    /// Add to its end, in one piece once all of it has arrived.
    #[serde(default)]
    append: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RemoveQuery {
    path: String,
    /// Also all that is beneath it.
    #[serde(default)]
    recursive: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatQuery {
    path: String,
    /// Describe what a link leads to, and not the link.
    #[serde(default = "yes")]
    follow: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FromToRequest {
    from: String,
    /// A file that is there is replaced.
    to: String,
}

/// A name in a folder. A link is not followed.
#[derive(Serialize, JsonSchema)]
struct Entry {
    name: String,
    #[serde(flatten)]
    metadata: Metadata,
}

#[derive(Serialize, JsonSchema)]
struct RealPath {
    /// Absolute, and with no links in it.
    path: String,
}

async fn read(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(ReadQuery { path, offset }): Query<ReadQuery>,
) -> Answer<Raw> {
    let (files, mut path) = (sandbox.files()?, PathBuf::from(path));
    if server.scope.read_only {
        path = files.real_path(path).await.map_err(Failure::from_inside)?;
        if path.starts_with("/proc") {
            let message = "a token that only looks cannot read /proc, which holds the variables";
            return Err(Error::new(ErrorCode::PermissionDenied, message).into());
        }
    }
    let reader = files.open(path, offset).await.map_err(Failure::from_inside)?;
    let pieces = try_unfold(reader, async |mut reader: FileReader| {
        let piece = reader.next().await?.map(Bytes::copy_from_slice);
        Ok::<_, Error>(piece.map(|piece| (piece, reader)))
    });
    Ok(Raw(Body::from_stream(pieces)))
}

async fn write(sandbox: Sandbox, Query(query): Query<WriteQuery>, body: RawBody) -> Answer<()> {
    let octal = |text: &String| {
        let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o777);
        mode.ok_or_else(|| Error::invalid("mode is three octal digits, such as 755"))
    };
    let options = WriteOptions::new().create_new(query.create_new).append(query.append);
    let options = with(options, query.mode.as_ref().map(octal).transpose()?, WriteOptions::mode);
    sandbox.files()?.write_from(query.path, body, options).await.map_err(Failure::from_inside)
}

async fn remove(sandbox: Sandbox, Query(query): Query<RemoveQuery>) -> Answer<()> {
    let (files, path) = (sandbox.files()?, query.path);
    let removed =
        if query.recursive { files.remove_all(path).await } else { files.remove(path).await };
    removed.map_err(Failure::from_inside)
}

async fn stat(sandbox: Sandbox, Query(query): Query<StatQuery>) -> Answer<Json<Metadata>> {
    let (files, path) = (sandbox.files()?, query.path);
    let found = if query.follow { files.stat(path).await } else { files.stat_link(path).await };
    found.map(Json).map_err(Failure::from_inside)
}

async fn real_path(sandbox: Sandbox, Query(query): Query<PathRequest>) -> Answer<Json<RealPath>> {
    let path = sandbox.files()?.real_path(query.path).await.map_err(Failure::from_inside)?;
    Ok(Json(RealPath { path: path.to_string_lossy().into_owned() }))
}

async fn list(sandbox: Sandbox, Query(query): Query<PathRequest>) -> Answer<Json<Vec<Entry>>> {
    let entries = sandbox.files()?.list(query.path).await.map_err(Failure::from_inside)?;
    let describe = |entry: belljar::Entry| Entry {
        name: entry.name.to_string_lossy().into_owned(),
        metadata: entry.metadata,
    };
    Ok(Json(entries.into_iter().map(describe).collect()))
}

async fn mkdir(sandbox: Sandbox, Json(body): Json<PathRequest>) -> Answer<()> {
    sandbox.files()?.mkdir(body.path).await.map_err(Failure::from_inside)
}

async fn rename(sandbox: Sandbox, Json(body): Json<FromToRequest>) -> Answer<()> {
    sandbox.files()?.rename(body.from, body.to).await.map_err(Failure::from_inside)
}

async fn copy(sandbox: Sandbox, Json(body): Json<FromToRequest>) -> Answer<()> {
    sandbox.files()?.copy(body.from, body.to).await.map_err(Failure::from_inside)
}
