//! Moves a sandbox's changes onto a new snapshot of the host.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_storage::events::What;
use belljar_storage::{Base, Baseline, Lock, Record, Role, Volume, Volumes, pin_layers};
use belljar_wire::{Flush, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::commits::{Goal, Import};
use super::conflict::conflict;
use super::difference::{Comparison, Standing};
use super::lay::{Laying, Means};
use super::recorded::paths;
use super::scan::{Circumstances, compare, scan_against};
use super::scratch::Scratch;
use super::three_way::{Conflicts, Manner, resolve};
use super::turn::Turn;
use super::{Change, Changes, Diff, clutter, snapshots};

/// How [`Changes::sync`] deals with a conflict.
#[derive(Clone, Copy, Debug, Default)]
pub struct SyncOptions {
    markers: bool,
}

/// What [`Changes::sync`] did.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
#[schemars(rename = "SyncedChanges")]
pub struct Synced {
    /// What the host had changed since the sandbox's last base.
    pub received: Vec<Change>,
    /// The sandbox's files that were left in conflict, for its agent to resolve.
    pub marked: Vec<String>,
}

/// What a sandbox is to hold over its new volumes.
struct Plan {
    volumes: Volumes,
    wanted: Vec<(Role, Comparison)>,
    synced: Synced,
    scratch: Scratch,
}

impl SyncOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to write conflict markers into the sandbox's files, rather than refuse.
    pub fn markers(self, markers: bool) -> Self {
        Self { markers }
    }
}

impl Changes {
    /// Merges the host's newer files and commits into the sandbox, and restarts it if it is running.
    /// The host is not changed. After a [`Conflict`](belljar_wire::ErrorCode::Conflict), neither is the
    /// sandbox.
    pub async fn sync(&self, options: SyncOptions) -> Result<Synced> {
        let (sandbox, store) = (&self.sandbox, &self.sandbox.host().store);
        let lock = sandbox.lock().await?;
        let record = self.held_record()?;
        let turn = Turn::take(record.volumes.held().map(|(.., host)| host).collect()).await?;
        let (pin, was_running) = (pin_layers(store).await?, sandbox.is_running()?);
        let synced = async {
            // It is first tried on the running sandbox, so that a refusal costs no process its life.
            if was_running {
                let paused = sandbox.hold_still(lock.as_ref()).await?;
                if self.plan_sync(options, &pin).await?.is_none() {
                    return Ok(None);
                }
                drop(paused);
                sandbox.stop_under(lock.as_ref()).await?;
            }
            let Some(plan) = self.plan_sync(options, &pin).await? else { return Ok(None) };
            let (state, data) = self.folders()?;
            blocking(move || plan.carry_out(&record, &state, &data).map(Some)).await
        };
        let synced = synced.await;
        drop(turn);
        let synced = match synced {
            Ok(Some((volumes, synced))) => {
                let replaced = sandbox.replace_volumes(volumes, Some(pin)).await;
                let noted = |()| sandbox.note(What::Synced { paths: paths(&synced.received) });
                replaced.map(noted).map(|()| synced)
            }
            other => sandbox.remove_stale_folders().await.and(other).map(|_| Synced::default()),
        };
        let started = if was_running { sandbox.start_under(lock.as_ref()).await } else { Ok(()) };
        synced.and_then(|synced| started.map(|()| synced))
    }

    /// Nothing, if the host is as the sandbox's snapshot has it.
    async fn plan_sync(&self, options: SyncOptions, pin: &Lock) -> Result<Option<Plan>> {
        let (record, store) = (self.sandbox.record(), &self.sandbox.host().store);
        let mut volumes = Volumes { baseline: Baseline::now(), ..record.volumes.clone() };
        let mut is_news = false;
        for (role, volume, host) in record.volumes.held() {
            let snapshot = snapshots::take_base(store, host, &record.spec, pin).await?;
            let snapshot = Some(snapshot.ok_or_else(|| snapshots::too_large(&record.spec))?);
            let base = Base { snapshot, ..Base::of(host) };
            is_news |= base.snapshot != volume.base.snapshot || !volume.base.applied.is_empty();
            volumes.by_role.insert(role, Volume::over(base)?);
        }
        if !is_news {
            return Ok(None);
        }
        self.sandbox.pull(belljar_provider::remote::Scope::Held).await?;
        let (scratch, (state, data)) = (Scratch::new(store).await?, self.folders()?);
        let name = self.sandbox.name().to_owned();
        blocking(move || {
            let floor =
                |(role, volume, _): (_, &Volume, _)| Ok((role, volume.floor(&state, &data)?));
            let floors: BTreeMap<_, _> = volumes.held().map(floor).collect::<Result<_>>()?;
            let mut compared =
                scan_against(&record, &state, &data, |role, _| floors[&role].clone())?;
            clutter::summarise(&mut compared)?;
            let manner = Manner { label: &name, writes_markers: options.markers, is_forced: false };
            Plan::new(compared, volumes, &record, manner, scratch).map(Some)
        })
        .await
    }
}

impl Plan {
    fn new(
        compared: Vec<(Role, Comparison)>,
        mut volumes: Volumes,
        record: &Record,
        manner: Manner<'_>,
        scratch: Scratch,
    ) -> Result<Self> {
        let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
        let goal = Goal::Sync { writes_markers: manner.writes_markers };
        let import = Import::plan(&all, manner.label, &scratch, goal, &record.volumes.baseline)?;
        let (mut wanted, mut conflicts) = (compared.clone(), Conflicts::default());
        import.reconcile(&mut wanted[0].1, all[0], &scratch)?;
        for (_, it) in &mut wanted {
            import.carry_over(it, &scratch)?;
            // What is only summarised holds no sync up. It stays the sandbox's, and stays in conflict.
            for kept in
                it.differences.iter_mut().filter(|it| it.summary.is_some() && it.is_conflict())
            {
                kept.standing = Standing::Untouched;
                volumes.baseline.remember([it.host.join(&kept.path)].into_iter());
            }
            resolve(it, manner, &scratch, &mut conflicts)?;
        }
        let hint = conflicts.hint(
            "have the agent resolve them after `sync --markers`",
            "have it commit them and sync again, or discard its changes to them",
        );
        conflict("nothing was synced, since your changes conflict in", conflicts.open.into_iter())
            .map_err(|error| error.with_hint(hint))?;
        let marked = conflicts.marked.into_iter().chain(import.conflicts());
        let mut marked: Vec<_> = marked.map(|path| path.to_string_lossy().into_owned()).collect();
        marked.sort();
        marked.dedup();
        let synced = Synced { received: received(&compared)?, marked };
        Ok(Self { volumes, wanted, synced, scratch })
    }

    /// Fills the new writable folders.
    fn carry_out(self, record: &Record, state: &Path, data: &Path) -> Result<(Volumes, Synced)> {
        let mut flush = Flush::new(data);
        for (role, Comparison { host, ours, held, differences, .. }) in &self.wanted {
            // Files in a shared layer must not become writable under another name.
            let is_own = record.volumes.by_role[role].base.layers.is_empty();
            let means = if is_own { Means::Link } else { Means::Copy };
            let writable = self.volumes.by_role[role].prepare(state, data)?;
            Laying { host, under: ours, source: held, means }.lay(&writable, differences.iter())?;
            flush.tree(&writable);
        }
        drop(self.scratch);
        flush.finish().map(|()| (self.volumes, self.synced))
    }
}

fn received(compared: &[(Role, Comparison)]) -> Result<Vec<Change>> {
    let news = |(role, it): &(Role, Comparison)| {
        let (base, held): (Vec<PathBuf>, _) = (it.base.clone(), it.ours.clone());
        let sides = Comparison { base, held, ..Comparison::of(*role, &it.host) };
        Ok((*role, compare(sides, &Circumstances::default())?))
    };
    let mut news = compared.iter().map(news).collect::<Result<Vec<_>>>()?;
    clutter::summarise(&mut news)?;
    Ok(Diff::new(news.into_iter().map(|(_, it)| it).collect()).changes())
}
