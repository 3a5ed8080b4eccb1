use std::io::{self, Write};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use belljar::changes::{
    Applied, ApplyOptions, Change, Commit, Diff, GitRef, Hunk, Side, Style, SyncOptions, Synced,
    UndoOptions, Undone,
};
use belljar::{Error, Result, Sandbox};
use futures_util::stream::{StreamExt, iter, poll_fn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::Server;
use crate::api::{Answer, Api, Json, Query, Raw};

pub fn add(api: &mut Api) {
    api.add("GET changes", "listChanges", "List the changes that an overlay holds", list);
    api.add("GET changes/patch", "getPatch", "Get them as a patch", patch);
    api.add("GET changes/hunks", "listHunks", "List their hunks, to choose among", hunks);
    api.add("GET changes/file", "getChangedFile", "Read one side of a changed file", file);
    api.add("GET changes/digest", "getDigest", "Get a digest of them, to apply no others", digest);
    api.add("POST changes/apply", "applyChanges", "Merge them into the host folder", apply);
    api.add("POST changes/discard", "discardChanges", "Stop it, and drop them", discard);
    api.add("GET changes/commits", "listCommits", "List the commits among them", commits);
    api.add("POST changes/fetch", "fetchCommits", "Bring those to a branch on the host", fetch);
    api.add("POST changes/sync", "syncChanges", "Merge the host's newer work into it", sync);
    api.add("POST changes/undo", "undoChanges", "Put back what it did to the host", undo);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    /// Only these, with what is in them. Repeat it for each.
    #[serde(default)]
    path: Vec<String>,
    /// Compare the sandbox with this checkpoint.
    from: Option<String>,
    /// Show `.git` and ignored paths in full.
    #[serde(default)]
    all: bool,
    /// Count each file's insertions and deletions.
    #[serde(default)]
    stat: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PatchQuery {
    /// Only these, with what is in them. Repeat it for each.
    #[serde(default)]
    path: Vec<String>,
    /// Compare the sandbox with this checkpoint.
    from: Option<String>,
    /// Show `.git` and ignored paths in full.
    #[serde(default)]
    all: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApplyRequest {
    /// Only these, with what is in them.
    #[schemars(length(min = 1))]
    paths: Option<Vec<String>>,
    /// Only the hunks that have these ids. `paths` then says only what `expect` covers.
    hunks: Option<Vec<String>>,
    /// Merge its commits, and take ignored paths too.
    #[serde(default)]
    all: bool,
    /// Overwrite the host's side of a conflict.
    #[serde(default)]
    force: bool,
    /// Write conflict markers into text files whose edits cannot be merged.
    #[serde(default)]
    markers: bool,
    /// Answer `CONFLICT`, and write nothing, unless the changes still have this digest.
    expect: Option<String>,
    /// Only tell what would be applied.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SyncChangesRequest {
    /// Write conflict markers into the sandbox's files, rather than refuse.
    #[serde(default)]
    markers: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct UndoRequest {
    /// Pass over so many of the latest starts or applies.
    skip: u16,
    /// Take back an undo instead.
    redo: bool,
    /// Overwrite edits that conflict with taking an apply back.
    force: bool,
    /// Only tell what would be put back.
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DigestQuery {
    /// Only these, with what is in them. Repeat it for each.
    #[serde(default)]
    path: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct ChangesDigest {
    /// For an apply's `expect`.
    digest: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DiscardRequest {
    /// Only these, with what is in them.
    #[schemars(length(min = 1))]
    paths: Option<Vec<String>>,
    /// Only the hunks that have these ids. `paths` then says only what `expect` covers.
    hunks: Option<Vec<String>>,
    /// Answer `CONFLICT`, and drop nothing, unless the changes still have this digest.
    expect: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct HunkQuery {
    /// Only these, with what is in them. Repeat it for each.
    #[serde(default)]
    path: Vec<String>,
    /// Compare the sandbox with this checkpoint.
    from: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FileQuery {
    path: String,
    side: Side,
    /// Compare the sandbox with this checkpoint.
    from: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct HunkList {
    /// Of the changes that they are part of, for `expect`.
    digest: String,
    hunks: Vec<Hunk>,
}

/// Carries a patch from the thread that writes it.
struct Pieces(mpsc::Sender<Result<Bytes>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn list(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(query): Query<ListQuery>,
) -> Answer<Json<Vec<Change>>> {
    let diff = diff_of(&server, &sandbox, query.from).await?.all(query.all).only(query.path)?;
    let listed =
        spawn_blocking(move || if query.stat { diff.count_lines() } else { Ok(diff.changes()) });
    Ok(Json(listed.await.map_err(|cause| Error::os("list the changes", cause))??))
}

async fn patch(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(query): Query<PatchQuery>,
) -> Answer<Raw> {
    let diff = diff_of(&server, &sandbox, query.from).await?.all(query.all).only(query.path)?;
    let (sender, mut pieces) = mpsc::channel(2);
    spawn_blocking(move || {
        if let Err(error) = diff.write_patch(Pieces(sender.clone())) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    Ok(Raw(Body::from_stream(poll_fn(move |context| pieces.poll_recv(context)))))
}

async fn diff_of(server: &Server, sandbox: &Sandbox, checkpoint: Option<String>) -> Result<Diff> {
    checkpoint.iter().try_for_each(|name| server.judge_checkpoint(name))?;
    match checkpoint {
        Some(checkpoint) => sandbox.changes()?.diff_from(&checkpoint).await,
        None => sandbox.changes()?.diff().await,
    }
}

async fn file(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(query): Query<FileQuery>,
) -> Answer<Raw> {
    let diff = diff_of(&server, &sandbox, query.from).await?.only([&query.path])?;
    let (sender, mut pieces) = mpsc::channel(2);
    let out = Pieces(sender.clone());
    spawn_blocking(move || {
        diff.write_file(query.side, out).map_err(|error| sender.blocking_send(Err(error)))
    });
    // So that a failure has its status.
    let first = pieces.recv().await.transpose()?.map(Ok);
    Ok(Raw(Body::from_stream(iter(first).chain(poll_fn(move |context| pieces.poll_recv(context))))))
}

async fn hunks(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(query): Query<HunkQuery>,
) -> Answer<Json<HunkList>> {
    let diff = diff_of(&server, &sandbox, query.from).await?.only(query.path)?;
    let listed = spawn_blocking(move || -> Result<_> {
        Ok(HunkList { digest: diff.digest()?, hunks: diff.hunks(Style::Readable)? })
    });
    Ok(Json(listed.await.map_err(|cause| Error::os("list the hunks", cause))??))
}

async fn commits(sandbox: Sandbox) -> Answer<Json<Vec<Commit>>> {
    let changes = sandbox.changes()?;
    Ok(Json(changes.commits(&changes.diff().await?).await?))
}

async fn fetch(server: Arc<Server>, sandbox: Sandbox) -> Answer<Json<Vec<GitRef>>> {
    let changes = sandbox.changes()?;
    let judged = server.policy.judge("write", sandbox.rights()?.get("workspace"));
    judged.map_err(|error| error.context("cannot fetch"))?;
    Ok(Json(server.finish(async move |_| changes.fetch().await).await?))
}

async fn digest(sandbox: Sandbox, Query(query): Query<DigestQuery>) -> Answer<Json<ChangesDigest>> {
    let diff = sandbox.changes()?.diff().await?.only(query.path)?;
    let digest = spawn_blocking(move || diff.digest()).await;
    let digest = digest.map_err(|cause| Error::os("read the changes", cause))??;
    Ok(Json(ChangesDigest { digest }))
}

async fn apply(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(ApplyRequest { paths, hunks, all, force, markers, expect, dry_run }): Json<ApplyRequest>,
) -> Answer<Json<Applied>> {
    let changes = sandbox.changes()?;
    let judged = server.policy.judge("write", sandbox.rights()?.get("workspace"));
    judged.map_err(|error| error.context("cannot apply"))?;
    let options = ApplyOptions::new().all(all).force(force).markers(markers).dry_run(dry_run);
    let options = expect.into_iter().fold(options, ApplyOptions::expect);
    let options = hunks.into_iter().fold(options, ApplyOptions::hunks);
    let options = named(paths)?.into_iter().fold(options, ApplyOptions::path);
    Ok(Json(server.finish(async move |_| changes.apply(options).await).await?))
}

async fn sync(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(body): Json<SyncChangesRequest>,
) -> Answer<Json<Synced>> {
    let (changes, options) = (sandbox.changes()?, SyncOptions::new().markers(body.markers));
    Ok(Json(server.finish(async move |_| changes.sync(options).await).await?))
}

async fn undo(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(UndoRequest { skip, redo, force, dry_run }): Json<UndoRequest>,
) -> Answer<Json<Undone>> {
    let undo = sandbox.changes()?.undo();
    let judged = server.policy.judge("write", sandbox.rights()?.get("workspace"));
    judged.map_err(|error| error.context("cannot undo"))?;
    let options = UndoOptions::new().skip(skip.into()).redo(redo).force(force).dry_run(dry_run);
    Ok(Json(server.finish(async move |_| undo.run(options).await).await?))
}

async fn discard(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(body): Json<DiscardRequest>,
) -> Answer<()> {
    let (changes, paths) = (sandbox.changes()?, named(body.paths)?);
    let is_whole = paths.is_empty() && body.hunks.is_none() && body.expect.is_none();
    let options = paths.into_iter().fold(ApplyOptions::new(), ApplyOptions::path);
    let options = body.hunks.into_iter().fold(options, ApplyOptions::hunks);
    let options = body.expect.into_iter().fold(options, ApplyOptions::expect);
    let discarded = server.finish(async move |_| match is_whole {
        // This works even where the changes cannot be read.
        true => changes.discard_all().await,
        false => changes.discard_chosen(&options).await.map(drop),
    });
    Ok(discarded.await?)
}

/// A list that came out empty must not be taken for everything.
fn named(paths: Option<Vec<String>>) -> Result<Vec<String>> {
    match paths {
        Some(paths) if paths.is_empty() => {
            Err(Error::invalid("paths is empty").with_hint("leave it out to mean every change"))
        }
        paths => Ok(paths.unwrap_or_default()),
    }
}
