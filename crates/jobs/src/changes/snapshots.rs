//! Takes the snapshots that an overlay lies on, and those that an undo goes back to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::units::Size;
use belljar_provider::remote::is_mirrored;
use belljar_sandbox::{Host, Sandbox};
use belljar_spec::{Caller, SandboxSpec};
use belljar_storage::history::{self, History, Part, Step};
use belljar_storage::snapshot::{self, Choice, MOST_BYTES, MOST_ENTRIES};
use belljar_storage::{
    Baseline, Folder, Lock, Record, Role, Snapshot, Store, Volumes, collect, json, keys,
    pin_layers, remove_tree,
};
use belljar_wire::{Error, ErrorCode, Result};
use futures_util::future::BoxFuture;

use super::clutter::{Ignored, is_made_by_tool};

/// Gives a new overlay its base, or records a direct workspace for an undo.
pub(crate) fn before_start(
    host: Host,
    name: String,
    record: Arc<Record>,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move {
        let (store, spec) = (&host.store, &record.spec);
        if !spec.is_overlay() && !spec.undo.unwrap_or(!record.is_temporary) {
            return Ok(());
        }
        let folder = store.folder(&name)?;
        let (taken, cost) = match spec.undo {
            _ if spec.is_overlay() => match give_base(store, &folder, &record).await? {
                true => (Ok(()), ""),
                false => (Err(too_large(spec)), "the sandbox sees your edits as you make them"),
            },
            Some(true) => return remember_start(store, &name, spec).await,
            _ => (
                offer_undo(store, &name, spec).await,
                "`belljar undo` cannot go back to this start",
            ),
        };
        let file = folder.snapshot_warning();
        // On a full disk the sandbox must still start, to make room.
        match taken {
            Ok(()) => drop(remove_tree(&file)),
            Err(error) => drop(std::fs::write(file, format!("{cost}: {}", error.message()))),
        }
        Ok(())
    })
}

/// Takes the snapshot that a named sandbox takes at its start, where one would.
pub async fn snapshot_for_undo(sandbox: &Sandbox) -> Result<()> {
    let spec = &sandbox.record().spec;
    match spec.undo {
        Some(false) => Ok(()),
        _ => offer_undo(&sandbox.host().store, sandbox.name(), spec).await,
    }
}

/// Whether a direct workspace has a snapshot from the sandbox's last start.
pub fn has_undo_snapshot(sandbox: &Sandbox) -> bool {
    let (record, undo) = (sandbox.record(), super::Undo::of(sandbox.host(), sandbox.name()));
    // A history that cannot be read says so when it is used.
    !record.spec.is_overlay() && !matches!(undo.last_start(Some(&record)), Ok(None))
}

/// The base of an overlay on `host`, unless that is too large.
pub(super) async fn take_base(
    store: &Store,
    host: &Path,
    spec: &SandboxSpec,
    pin: &Lock,
) -> Result<Option<Snapshot>> {
    let choice = Choice { may_share_objects: true, ..choice(store, host, spec, &[])? };
    snapshot::take(store, host, choice, pin).await
}

/// Lays an overlay that holds nothing, and has no base, on a snapshot. Says whether it has one.
pub(super) async fn give_base(store: &Store, folder: &Folder, record: &Record) -> Result<bool> {
    let (spec, data, held) = (&record.spec, folder.data(), || record.volumes.held());
    // A remote guest may hold what this host has not heard of.
    let is_known = !spec.is_remote() || is_mirrored(folder) || held().all(|it| it.1.is_new(&data));
    if !is_known || !held().all(|(_, volume, _)| volume.is_bare(&data)) {
        return Ok(true);
    }
    let pin = pin_layers(store).await?;
    let mut volumes = Volumes { baseline: Baseline::now(), ..record.volumes.clone() };
    for volume in volumes.by_role.values_mut() {
        let Some(host) = &volume.base.host else { continue };
        volume.base.snapshot = take_base(store, host, spec, &pin).await?;
    }
    let has_base = volumes.held().all(|(_, volume, _)| volume.base.snapshot.is_some());
    folder.save(&Record { volumes, ..record.clone() })?;
    drop(pin);
    let _ = tidy(store, false).await;
    Ok(has_base)
}

/// A snapshot of what `like` is a snapshot of, for a comparison with it.
pub(super) async fn take_like(
    store: &Store,
    like: &Part,
    (spec, hide): (&SandboxSpec, &[String]),
    is_bounded: bool,
    pin: &Lock,
) -> Result<Snapshot> {
    let choice = choice(store, &like.host, spec, hide)?;
    // A sandbox's own rules hide only what a tool installs or builds, which can be very large.
    let mut then = Ignored::as_in(&like.host, like.before.trees(store.root()));
    let mut now = Ignored::of(&like.host);
    let is_ignored = Box::new(move |path: &Path, is_folder| {
        then.has(path, is_folder) || is_folder && is_made_by_tool(path) && now.has(path, true)
    });
    let choice = Choice { like: Some(like.before.clone()), is_ignored, is_bounded, ..choice };
    snapshot::take(store, &like.host, choice, pin).await?.ok_or_else(|| too_large(spec))
}

/// Removes what has been kept for long enough. `has_dropped` says that layers may be spare anyway.
pub(super) async fn tidy(store: &Store, has_dropped: bool) -> Result<()> {
    let has_forgotten = belljar_storage::forget_unused_snapshots(store, history::LIFE)?;
    match History::prune(store)? || has_forgotten || has_dropped {
        true => collect(store).await,
        false => Ok(()),
    }
}

pub(super) fn too_large(spec: &SandboxSpec) -> Error {
    let folder = spec.workspace.clone().unwrap_or_default();
    let message = format!(
        "{} is too large for a snapshot, with more than {} or {MOST_ENTRIES} files that are not ignored",
        folder.display(),
        Size(MOST_BYTES),
    );
    Error::new(ErrorCode::LimitExceeded, message).with_hint("add what is large to .gitignore")
}

async fn offer_undo(store: &Store, name: &str, spec: &SandboxSpec) -> Result<()> {
    let mut above = spec.workspace.iter().flat_map(|workspace| workspace.ancestors());
    match above.any(|folder| folder.join(".git/HEAD").exists() || folder.join(".git").is_file()) {
        true => remember_start(store, name, spec).await,
        false => Ok(()),
    }
}

async fn remember_start(store: &Store, name: &str, spec: &SandboxSpec) -> Result<()> {
    let workspace = spec.workspace.as_ref().filter(|_| !spec.is_overlay() && !spec.is_read_only());
    let Some(workspace) = workspace else { return Ok(()) };
    let repository = belljar_provider::repository_outside(spec, &Caller::current().home);
    let repository = repository.iter().map(|folder| (Role::Repository, folder));
    let lock = History::lock(store, name).await?;
    let (pin, mut parts) = (pin_layers(store).await?, Vec::new());
    for (role, host) in [(Role::Overlay, workspace)].into_iter().chain(repository) {
        let hide = if role == Role::Overlay { &spec.hide[..] } else { &[] };
        let before = snapshot::take(store, host, choice(store, host, spec, hide)?, &pin).await?;
        let before = before.ok_or_else(|| too_large(spec))?;
        parts.push(Part { role, host: host.to_owned(), before, after: None });
    }
    let mut history = History::load(store, name)?;
    history.back.pop_if(|last| last.parts == parts);
    let (at_ms, hide) = (json::now_ms(), spec.hide.clone());
    history.back.push(Step { at_ms, parts, hide, ..Step::default() });
    let has_dropped = history.save(store, name)?;
    drop((pin, lock));
    // What cannot be removed now, `prune` removes.
    let _ = tidy(store, has_dropped).await;
    Ok(())
}

/// No secret is copied, nor what `hide` matches.
fn choice(store: &Store, host: &Path, spec: &SandboxSpec, hide: &[String]) -> Result<Choice> {
    let (mut ignored, hidden) = (Ignored::of(host), belljar_provider::hidden_paths(host, hide)?);
    let private = spec.secret_files().chain(keys::private_folders(store.root()));
    let private: Vec<PathBuf> = private.filter(|path| path.starts_with(host)).collect();
    Ok(Choice {
        is_ignored: Box::new(move |path, is_folder| ignored.has(path, is_folder)),
        is_private: Box::new(move |path, is_folder| {
            private.iter().any(|it| it == path) || hidden.matched(path, is_folder).is_ignore()
        }),
        like: None,
        is_bounded: true,
        may_share_objects: false,
    })
}
