//! Warm starts: set-up runs once on a shared branch, and sessions fork a checkpoint of the result.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use belljar_sandbox::Sandbox;
use belljar_spec::{Caller, SandboxSpec};
use belljar_storage::{Lock, Shelf, json, make_private};
use belljar_wire::{Capability, ErrorCode, Result};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Start;
use super::place::Source;
use crate::checkpoint::Checkpoints;
use crate::session::checkout::{Checkout, script};
use crate::session::digest;
use crate::session::inputs::Inputs;
use crate::session::record::{self, SubmoduleReport, VERSION};
use crate::session::refs::{self, Refs};
use crate::session::remote::Manifest;
use crate::session::setup::{self, SetupRun};
use crate::session::submodules::Submodules;

/// Options that cannot change what a set-up writes.
const IMMATERIAL: &[&str] = &[
    "label",
    "delete_after",
    "idle_by_requests",
    "idle_timeout",
    "start_timeout",
    "ttl",
    "memory",
    "cpus",
    "pids",
    "log_size",
    "total_log_size",
    "finished_processes",
    "sealed",
    "spellings",
];
/// Git compares the times of files in whole seconds.
const CLOCK_TICK: Duration = Duration::from_millis(1050);

/// What a base's checkpoint holds.
#[derive(Serialize, Deserialize)]
pub struct Base {
    version: u32,
    pub commit: String,
    pub refs: Refs,
    pub setup: SetupRun,
    pub submodules: SubmoduleReport,
}

/// A base, and the way from it to one session.
pub struct Warm {
    key: String,
    pub base: Base,
    /// The session's own.
    pub commit: String,
    pub has_same_inputs: bool,
}

impl Warm {
    pub fn key(&self) -> String {
        self.key.clone()
    }
}

impl Start<'_> {
    /// Makes the session's sandbox from a base, which is built if need be. Nothing, if it has to
    /// start cold.
    pub(super) async fn fork(&self, source: &Source) -> Result<Option<(Sandbox, Warm)>> {
        let Source { mirror, tips } = source;
        let (Some((branch, shared_commit)), Some(commit)) = (tips.shared_branch(), tips.upstream())
        else {
            return Ok(None);
        };
        if self.record.setup.command.is_none() || !self.options.supports(Capability::Checkpoints) {
            return Ok(None);
        }
        let inputs = Inputs::new(&self.record.setup.inputs)?;
        let read = |commit| Manifest::read(mirror, commit, Some(&inputs));
        let (shared, own) = match commit == shared_commit {
            true => read(commit).await.map(|manifest| (manifest.clone(), manifest)),
            false => tokio::try_join!(read(shared_commit), read(commit)),
        }
        .map_err(self.clone_failed())?;
        if own.submodules_digest() != shared.submodules_digest() {
            return Ok(None);
        }

        let key = self.key(branch, &shared)?;
        let folder = mirror.folder().join("bases");
        let note = folder.join(format!("{key}.json"));
        let mut forked = self.fork_if_built(&key, &note).await?;
        if forked.is_none() {
            make_private(&folder)?;
            let _builder = Lock::exclusive(&note.with_extension("lock")).await?;
            // Whoever held the lock may have built it.
            forked = self.fork_if_built(&key, &note).await?;
            if forked.is_none() {
                // One whose checkpoint has been pruned must not come to describe the new one.
                let _ = std::fs::remove_file(&note);
                match Box::pin(self.build(source, &key, branch, shared_commit)).await {
                    Ok(base) => record::save(&note, &base)?,
                    Err(error) if error.code() == ErrorCode::GitMissing => return Err(error),
                    // The session's own commit may work and, if not, its sandbox can be repaired.
                    Err(error) => self.access.observer.step(format_args!(
                        "no warm base could be built on {branch}: {}",
                        error.message()
                    )),
                }
                forked = self.fork_if_built(&key, &note).await?;
            }
        }
        let has_same_inputs = own.inputs == shared.inputs;
        let warm = |base| Warm { key, base, commit: commit.clone(), has_same_inputs };
        Ok(forked.map(|(sandbox, base)| (sandbox, warm(base))))
    }

    async fn fork_if_built(&self, key: &str, note: &Path) -> Result<Option<(Sandbox, Base)>> {
        // A base only saves time, so a damaged one is built again.
        let base = match record::load(note) {
            Err(error) if json::is_damaged(&error) => None,
            loaded => loaded?,
        };
        let Some(base) = base else { return Ok(None) };
        let (name, options) = (&self.started.name, self.options.clone());
        match crate::checkpoint::fork(self.host, Shelf::Internal, name, key, options, false).await {
            Err(error) if error.code() == ErrorCode::NotFound || json::is_damaged(&error) => {
                Ok(None)
            }
            created => Ok(Some((created?, base))),
        }
    }

    /// The throwaway sandbox gets the shared branch and nothing else of the repository.
    async fn build(
        &self,
        source: &Source,
        key: &str,
        branch: &str,
        commit: &String,
    ) -> Result<Base> {
        let (mirror, observer) = (&source.mirror, &self.access.observer);
        observer.step(format_args!("building a warm base on {branch}"));
        let options = SandboxSpec {
            label: Vec::new(),
            ttl: None,
            idle_timeout: None,
            ..self.options.clone()
        };
        let sandbox = Sandbox::temporary(self.host, options).await?;
        let checkout = Checkout::of(&sandbox);
        let built = async {
            checkout.prepare(mirror).await?;
            let mut refs = mirror.tags_in([commit]).await?;
            refs.extend([refs::tracking(branch), refs::BASE.into()].map(|it| (it, commit.clone())));
            checkout.deliver(mirror, refs.clone(), &Refs::new()).await?;
            checkout.text(script!("switch"), &["", commit, "--force"]).await?;
            let checked_out = Instant::now();
            let allowed = &self.record.allowed_submodules;
            let submodules = Submodules { access: &self.access, allowed, overwrites: true };
            let submodules = submodules.update(&checkout, mirror, commit).await?;
            let setup = setup::set_up(&checkout, &self.record, observer).await?;
            tokio::time::sleep_until(checked_out + CLOCK_TICK).await;
            checkout.text(script!("settle"), &[]).await?;
            if sandbox.keeps_files_when_stopped() {
                sandbox.stop().await?;
            }
            // There is one if its builder died before it had written the note.
            match crate::checkpoint::remove(self.host, Shelf::Internal, key).await {
                Err(error) if error.code() == ErrorCode::NotFound => {}
                removed => removed?,
            }
            Checkpoints::on(Shelf::Internal, &sandbox)?.create(key).await?;
            Ok(Base { version: VERSION, commit: commit.clone(), refs, setup, submodules })
        };
        let built = built.await;
        Sandbox::force_remove(self.host, sandbox.name()).await.and(built)
    }

    fn key(&self, branch: &str, manifest: &Manifest) -> Result<String> {
        let mut options = self.options.options()?;
        options.retain(|name, _| !IMMATERIAL.contains(&name.as_str()));
        options.insert("provider".into(), self.options.chosen_provider().to_string().into());
        let (caller, setup) = (Caller::current(), &self.record.setup);
        let copies: Vec<_> = self.options.copy.iter().map(|copy| outline(&copy.host)).collect();
        let mut facts = serde_json::json!([
            [
                self.access.repository.mirror_id(),
                branch,
                manifest.inputs,
                manifest.submodules_digest()
            ],
            [setup.command, setup.inputs, setup.hosts, self.record.allowed_submodules],
            [options, copies, caller.home.to_string_lossy(), caller.variables.get("PATH")],
        ]);
        facts.sort_all_objects();
        Ok(format!("base-{}", digest([facts.to_string()])))
    }
}

/// A digest of the names, sizes and times of the files at a host path.
fn outline(path: &Path) -> String {
    let walk =
        ignore::WalkBuilder::new(path).standard_filters(false).sort_by_file_path(Path::cmp).build();
    digest(walk.flatten().map(|entry| {
        let facts = entry.metadata().ok().map(|it| (it.size(), it.mtime(), it.mtime_nsec()));
        format!("{:?} {facts:?}", entry.path())
    }))
}
