//! Applies changes. The sandbox's own files are only read: a copy of what was applied joins its
//! base, so that it differs no longer.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_sandbox::Purpose;
use belljar_storage::events::What;
use belljar_storage::history::{History, Step};
use belljar_storage::{
    Baseline, Layer, Lock, Record, Role, Store, json, pin_layers, publish, remove_tree,
};
use belljar_wire::{Call, Connection, Error, FileCall, Metadata, PATCH_JOURNAL, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::clutter::without_caches;
use super::commits::{GitRef, Goal, Import};
use super::conflict::conflict;
use super::delivery::Delivery;
use super::difference::{Comparison, Difference, Group, Standing};
use super::hunks::{self, Fate};
use super::lay::{Laying, Means};
use super::scratch::Scratch;
use super::select::{self, Named, marked};
use super::three_way::{Conflicts, Manner, resolve};
use super::turn::Turn;
use super::{Change, Changes, markers, snapshots};

/// How often a patch that is under way is waited for.
const MOST_MENDS: usize = 5;

/// What [`Changes::apply`] takes. By default it is what a diff shows in full.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    pub(super) paths: Vec<PathBuf>,
    pub(super) hunks: Option<Vec<String>>,
    pub(super) all: bool,
    pub(super) expected: Option<String>,
    force: bool,
    markers: bool,
    dry_run: bool,
}

/// What [`Changes::apply`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Applied {
    /// What is on the host now.
    pub applied: Vec<Change>,
    /// What it passed over, since the host's commits prevail there. The sandbox holds it no longer.
    pub kept: Vec<Change>,
    /// What the sandbox still holds.
    pub left: Vec<Change>,
    /// The host's refs that keep the sandbox's commits.
    pub fetched: Vec<GitRef>,
    /// The host's branches that were fast-forwarded or merged.
    pub merged: Vec<GitRef>,
    /// The files that were written with conflict markers.
    pub marked: Vec<String>,
}

/// The differences from one host folder, and which of them are to be held no longer.
struct Settlement {
    role: Role,
    comparison: Comparison,
    taken: Vec<bool>,
    /// What is to be laid over the host folder for those.
    wanted: Comparison,
    /// A copy of the sandbox's side of what is taken, in the staging folder.
    copy: Option<(Layer, PathBuf)>,
}

/// All that an apply is to do.
struct Plan {
    settlements: Vec<Settlement>,
    deliveries: Vec<Delivery>,
    import: Import,
    /// The workspace's paths that the merge of commits leaves as the host has them.
    kept: HashSet<PathBuf>,
    marked: Vec<String>,
    /// The layers that are to join the bases.
    staging: PathBuf,
    scratch: Scratch,
}

impl ApplyOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes only the paths that are named, with what is in them. A relative one starts from the
    /// workspace. Git hooks and configuration are taken in no other way.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Whether to take ignored paths too and, unless only some paths are named, to merge the
    /// sandbox's commits into the host's branch.
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// Answers `CONFLICT`, and writes nothing, unless the changes still have this
    /// [digest](super::Diff::digest) once the sandbox is paused.
    pub fn expect(self, digest: impl Into<String>) -> Self {
        Self { expected: Some(digest.into()), ..self }
    }

    /// Whether only to tell what would be applied or refused.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Whether to write conflict markers into text files whose edits cannot be merged.
    pub fn markers(self, markers: bool) -> Self {
        Self { markers, ..self }
    }

    /// Whether to overwrite the host's side of a conflict. An [undo](super::Undo) brings it back.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

impl Settlement {
    fn new(role: Role, comparison: Comparison, named: &Named, options: &ApplyOptions) -> Self {
        let mut taken = select::to_apply(&comparison, named, options.all);
        // Where both sides have built, the host's cache is as good as the sandbox's.
        let work: HashSet<_> = without_caches(&comparison).map(|it| &it.path).collect();
        for (it, taken) in comparison.differences.iter().zip(&mut taken) {
            let is_cache = it.summary.is_some() && !it.is_folder() && !work.contains(&it.path);
            *taken &= options.force || !(is_cache && it.is_conflict() && !it.was_folder());
        }
        let mut wanted = comparison.clone();
        wanted.keep(taken.clone());
        Self { role, comparison, taken, wanted, copy: None }
    }

    /// Copies what is taken, and what Git carries over, out of the sandbox's reach. A second copy
    /// is made of the first.
    fn copy(&mut self, import: &Import, staging: &Path) -> Result<()> {
        let (mut taken, earlier) = (self.taken.clone(), self.copy.take());
        import.release(&self.comparison, &mut taken);
        let Comparison { host, base, held, .. } = &self.comparison;
        if taken.contains(&true) {
            let (mut layer, files) = Layer::stage(staging)?;
            let (source, means) = match &earlier {
                Some((_, earlier)) => (std::slice::from_ref(earlier), Means::Link),
                None => (&held[..], Means::Copy),
            };
            let laying = Laying { host, under: base, source, means };
            layer.bytes = laying.lay(&files, marked(&self.comparison, &taken, true))?;
            self.wanted.held = vec![files.clone()];
            self.copy = Some((layer, files));
        }
        earlier.map_or(Ok(()), |(layer, _)| remove_tree(&staging.join(layer.id)))
    }

    /// What the host would not give up is taken no longer.
    fn give_up(&mut self, refused: &HashSet<&Path>) {
        let holders: HashSet<_> = refused.iter().flat_map(|path| path.ancestors()).collect();
        for (it, taken) in self.comparison.differences.iter().zip(&mut self.taken) {
            *taken &=
                !(it.path.ancestors().any(|above| refused.contains(above) && it.new.is_some())
                    || !it.is_folder() && holders.contains(&*it.path));
        }
    }
}

impl Plan {
    /// It changes nothing on the host. Once it is made, the sandbox may go on.
    fn new(
        compared: Vec<(Role, Comparison)>,
        (named, options): (&Named, &ApplyOptions),
        (sandbox, baseline): (&str, &Baseline),
        scratch: Scratch,
    ) -> Result<Self> {
        let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
        let goal = if options.all && named.is_whole(all[0]) { Goal::Merge } else { Goal::Flatten };
        let import = Import::plan(&all, sandbox, &scratch, goal, baseline)?;
        let wants_no_markers = !options.markers && named.is_whole(all[0]);
        if wants_no_markers {
            import.check_no_open_merge()?;
        }
        let settle = |(role, comparison)| Settlement::new(role, comparison, named, options);
        let mut settlements: Vec<_> = compared.into_iter().map(settle).collect();
        let Settlement { comparison, wanted, .. } = &mut settlements[0];
        import.reconcile(wanted, comparison, &scratch)?;
        let kept = wanted.differences.iter().filter(|it| {
            let is_kept = |it: &Difference| it.standing == Standing::Kept;
            is_kept(it) && !comparison.find(&it.path).is_some_and(is_kept)
        });
        let kept = kept.map(|it| it.path.clone()).collect();
        if wants_no_markers {
            markers::check_none(wanted)?;
        }
        let manner =
            Manner { label: sandbox, writes_markers: options.markers, is_forced: options.force };
        let mut conflicts = Conflicts::default();
        for Settlement { wanted, .. } in &mut settlements {
            resolve(wanted, manner, &scratch, &mut conflicts)?;
        }
        conflict(
            "nothing was applied, since these changed on the host too",
            conflicts.open.iter().cloned(),
        )
        .map_err(|error| {
            error.with_hint(conflicts.hint(
                "apply with --markers and resolve them",
                "discard the sandbox's changes to them, or overwrite yours with --force",
            ))
        })?;
        let staging = scratch.folder()?;
        if !options.dry_run {
            settlements.iter_mut().try_for_each(|it| it.copy(&import, &staging))?;
        }
        let marked = conflicts.marked.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        Ok(Self { settlements, deliveries: Vec::new(), import, kept, marked, staging, scratch })
    }

    /// The step by which it can be undone, if it changes anything. Its layers are put in `journal`.
    fn prepare(&mut self, is_forced: bool, journal: &Path) -> Result<Option<Step>> {
        for Settlement { role, wanted, .. } in &self.settlements {
            self.deliveries.push(Delivery::new(*role, wanted, is_forced, &self.scratch)?);
        }
        let moves = self.import.moves();
        if moves.is_empty() && self.deliveries.iter().all(Delivery::is_empty) {
            return Ok(None);
        }
        let parts = self.deliveries.iter().map(|it| it.record(journal)).collect::<Result<_>>()?;
        Ok(Some(Step { at_ms: json::now_ms(), parts, moves, ..Step::default() }))
    }

    /// Adds what it has applied to `record`. Returns the paths that the host would not give up.
    fn carry_out(
        &mut self,
        sandbox: &str,
        record: &mut Record,
        store: &Store,
    ) -> Result<Vec<String>> {
        let mut refusals = Vec::new();
        self.import.fetch()?;
        for (settlement, delivery) in self.settlements.iter_mut().zip(&self.deliveries) {
            let refused = delivery.write(sandbox)?;
            if !refused.is_empty() {
                settlement.give_up(&refused.iter().map(|(path, _)| &**path).collect());
                settlement.copy(&self.import, &self.staging)?;
            }
            refusals.extend(refused.into_iter().map(|(_, words)| words));
        }
        self.import.merge(sandbox)?;
        let copies = self.settlements.iter().flat_map(|it| &it.copy);
        History::add_to_last_apply(store, sandbox, copies.map(|(layer, _)| layer.id.clone()))?;
        for Settlement { role, comparison, taken, copy, .. } in &mut self.settlements {
            if let Some((volume, (layer, _))) =
                record.volumes.by_role.get_mut(role).zip(copy.take())
            {
                volume.base.add_applied(layer, store.root(), &self.staging)?;
            }
            let settled = marked(comparison, taken, true).map(|it| comparison.host.join(&it.path));
            record.volumes.baseline.forget(settled);
        }
        Ok(refusals)
    }

    fn outcome(mut self, all: bool) -> Applied {
        let summary = |it: &Difference| it.summary.filter(|_| !all);
        let applied = describe(&self.settlements, true, summary).into_iter();
        let (kept, mut applied): (Vec<_>, Vec<_>) =
            applied.partition(|change| self.kept.contains(&change.path));
        for Settlement { comparison, wanted, .. } in &self.settlements {
            // A merge of commits can change what the sandbox has not.
            let merged = wanted.differences.iter().filter(|it| comparison.find(&it.path).is_none());
            let rows = wanted.describe(merged, summary).into_iter();
            applied.extend(rows.map(|(change, _)| change));
        }
        self.settlements
            .iter_mut()
            .for_each(|it| self.import.release(&it.comparison, &mut it.taken));
        let left = describe(&self.settlements, false, |it| summary(it).or(it.guard));
        let (fetched, merged) = self.import.foreseen();
        Applied { applied, kept, left, fetched, merged, marked: self.marked }
    }
}

impl Changes {
    /// Merges changes into the host folder. The sandbox is paused while they are read, and then goes
    /// on. If they conflict with the host's, the answer is
    /// [`Conflict`](belljar_wire::ErrorCode::Conflict) and nothing is written. A path that changes
    /// there meanwhile stays held, which is a `Conflict` too, and the others are written. If it is
    /// cut short, calling it again finishes the work. It also does a [`fetch`](Self::fetch).
    pub async fn apply(&self, options: ApplyOptions) -> Result<Applied> {
        let (store, name) = (&self.sandbox.host().store, self.sandbox.name().to_owned());
        let lock = self.sandbox.lock().await?;
        let record = self.held_record()?;
        let history_lock = History::lock(store, &name).await?;
        let turn = Turn::take(record.volumes.held().map(|(.., host)| host).collect()).await?;
        let (compared, paused) = match options.dry_run {
            true => (self.compare().await?, None),
            false => self.compare_paused(lock.as_ref()).await?,
        };
        let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
        let named = Named::new(&options.paths, &all)?;
        super::digest::check(&options, &all, &named).await?;
        named.check_known(&all)?;
        let (scratch, is_all, is_dry) = (Scratch::new(store).await?, options.all, options.dry_run);
        let (compared, named, _, scratch) =
            hunks::narrow((compared, named), &options, Fate::Applied, scratch).await?;
        let (journal, sandbox) = (scratch.folder()?, name.clone());
        let planned = blocking(move || {
            let circumstances = (&*sandbox, &record.volumes.baseline);
            let mut plan = Plan::new(compared, (&named, &options), circumstances, scratch)?;
            drop(paused);
            let step = if is_dry { None } else { plan.prepare(options.force, &journal)? };
            Ok((plan, step, journal))
        });
        let (mut plan, step, journal) = planned.await?;
        if is_dry {
            return Ok(plan.outcome(is_all));
        }

        let mut has_dropped = false;
        if let Some(step) = step {
            let (pin, mut history) = (pin_layers(store).await?, History::load(store, &name)?);
            publish(store, &journal, &pin).await?;
            history.back.push(step);
            has_dropped = history.save(store, &name)?;
        }
        let (mut record, state) = (Record::clone(&self.sandbox.record()), store.clone());
        // The locks go along, since the writing goes on if this future is dropped.
        let written = blocking(move || {
            let refused = plan.carry_out(&name, &mut record, &state)?;
            drop((turn, history_lock));
            Ok((plan, record, refused, lock))
        });
        let unfinished = |error: Error| error.with_hint("nothing is lost: apply again to finish");
        let (plan, record, refused, _lock) = written.await.map_err(unfinished)?;
        let recorded = async {
            let pin = pin_layers(store).await?;
            publish(store, &plan.staging, &pin).await?;
            self.sandbox.save(record)
        };
        recorded.await.map_err(unfinished)?;
        // What cannot be removed now, `prune` removes.
        let _ = snapshots::tidy(store, has_dropped).await;
        let applied = plan.outcome(is_all);
        self.sandbox.note(What::Applied { paths: super::recorded::paths(&applied.applied) });
        let problem = "the rest was applied, but these changed on the host meanwhile";
        conflict(problem, refused.into_iter()).map_err(unfinished).map(|()| applied)
    }

    /// No program of the sandbox runs until the connection is dropped, and no patch is half made.
    async fn compare_paused(
        &self,
        lock: Option<&Lock>,
    ) -> Result<(Vec<(Role, Comparison)>, Option<Connection>)> {
        let mut mends = 0;
        loop {
            let paused = self.sandbox.hold_still(lock).await?;
            let compared = self.compare().await?;
            let journal = compared[0].1.find(PATCH_JOURNAL.as_ref());
            if mends == MOST_MENDS || journal.is_none_or(|it| it.new.is_none()) {
                return Ok((compared, paused));
            }
            // The next call waits for a patch that is under way, or takes back one that was cut short.
            let was_running = paused.is_some();
            drop(paused);
            let call = Call::File(FileCall::Stat { path: ".".into(), follow: true });
            self.sandbox.start_under(lock).await?;
            self.sandbox.without_starting().ask::<Metadata>(&call, Purpose::Work).await?;
            if !was_running {
                self.sandbox.stop_under(lock).await?;
            }
            mends += 1;
        }
    }
}

fn describe(
    settlements: &[Settlement],
    wanted: bool,
    group_of: impl Fn(&Difference) -> Option<Group>,
) -> Vec<Change> {
    let rows = settlements.iter().flat_map(|Settlement { comparison, taken, .. }| {
        comparison.describe(marked(comparison, taken, wanted), &group_of)
    });
    rows.map(|(change, _)| change).collect()
}
