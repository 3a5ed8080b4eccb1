//! Applies and discards changes.

use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_sandbox::Purpose;
use belljar_storage::events::What;
use belljar_storage::{Base, Baseline, Lock, Record, Role, Volume, Volumes};
use belljar_wire::{Call, Error, FileCall, Flush, Metadata, PATCH_JOURNAL, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::commits::{GitRef, Goal, Import};
use super::conflict::conflict;
use super::difference::{Comparison, Difference, Group};
use super::guard::Refusal;
use super::scan::{Extent, scan};
use super::select::{self, Named, marked};
use super::turn::Turn;
use super::{Change, Changes, Diff, rebuild, write};

/// What [`Changes::apply`] takes. By default it is what a diff shows in full.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    pub(super) paths: Vec<PathBuf>,
    pub(super) all: bool,
    pub(super) expected: Option<String>,
    force: bool,
    dry_run: bool,
}

/// What [`Changes::apply`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Applied {
    /// What is on the host now.
    pub applied: Vec<Change>,
    /// What the sandbox still holds.
    pub left: Vec<Change>,
    /// The host's refs that keep the sandbox's commits.
    pub fetched: Vec<GitRef>,
    /// The host's branches that were fast-forwarded or merged.
    pub merged: Vec<GitRef>,
}

/// The differences from one host folder, and which of them are to be held no longer.
struct Settlement {
    role: Role,
    comparison: Comparison,
    taken: Vec<bool>,
}

/// All that an apply is to do.
struct Plan {
    settlements: Vec<Settlement>,
    import: Import,
    /// How many of the workspace's layers hold merged files, and are not the sandbox's.
    merged_layers: usize,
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
    /// [digest](Diff::digest) once the sandbox has stopped.
    pub fn expect(self, digest: impl Into<String>) -> Self {
        Self { expected: Some(digest.into()), ..self }
    }

    /// Whether only to tell what would be applied or refused. The sandbox keeps running.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Whether to overwrite what has changed on the host meanwhile.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

impl Settlement {
    /// Writes what is taken. What the host will not give up is taken no longer, and is described.
    fn write(&mut self, sandbox: &str, is_forced: bool) -> Result<Vec<String>> {
        let Self { comparison, taken, .. } = self;
        let refusals = write::write(comparison, taken, sandbox, is_forced)?;
        let mut refused = Vec::new();
        for (index, refusal) in refusals.into_iter().enumerate() {
            let Some(refusal) = refusal else { continue };
            let difference = &mut comparison.differences[index];
            taken[index] = false;
            // A folder's conflict is that of what is in it.
            difference.is_conflict |=
                refusal != Refusal::OpenForWriting && !difference.was_folder();
            let remark = match refusal {
                Refusal::Changed => String::new(),
                Refusal::OpenForWriting => " (a program has it open for writing)".to_owned(),
                Refusal::SavedBeside(name) => format!(" (one save is in {})", name.display()),
            };
            refused.push(format!("{}{remark}", comparison.prefix.join(&difference.path).display()));
        }
        Ok(refused)
    }
}

impl Plan {
    fn new(
        compared: Vec<(Role, Comparison)>,
        named: &Named,
        options: &ApplyOptions,
        sandbox: &str,
        created_at_ms: u64,
        scratch: &Path,
    ) -> Result<Self> {
        let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
        let goal = if options.all && named.is_whole(all[0]) { Goal::Merge } else { Goal::Flatten };
        let import = Import::plan(&all, sandbox, scratch, goal)?;
        let mut settlements = settle(compared, |it| Ok(select::to_apply(it, named, options.all)))?;
        let Settlement { comparison, taken, .. } = &mut settlements[0];
        let merged_layers =
            import.reconcile(comparison, taken, (!options.force).then_some(created_at_ms))?;
        if !options.force {
            settlements.iter().try_for_each(|it| refuse_conflicts(&it.comparison, &it.taken))?;
        }
        Ok(Self { settlements, import, merged_layers })
    }

    /// Returns what was done, what to hold, and the paths that the host would not give up.
    fn carry_out(
        self,
        options: &ApplyOptions,
        sandbox: &str,
    ) -> Result<(Applied, Vec<Settlement>, Vec<String>)> {
        let Self { mut settlements, import, merged_layers } = self;
        let (fetched, mut refused) = (import.fetch()?, Vec::new());
        for settlement in &mut settlements {
            refused.extend(settlement.write(sandbox, options.force)?);
        }
        let merged = import.merge()?;
        settlements[0].comparison.held.drain(..merged_layers);
        let applied = outcome(&mut settlements, &import, options.all, (fetched, merged));
        Ok((applied, settlements, refused))
    }
}

impl Changes {
    /// Stops the sandbox and writes changes to the host. If one of the paths has changed there too,
    /// the answer is [`Conflict`](belljar_wire::ErrorCode::Conflict) and nothing is written. A path that changes
    /// there meanwhile stays held, which is a `Conflict` too, and the others are written. If it is
    /// cut short, calling it again finishes the work. It also does a [`fetch`](Self::fetch).
    pub async fn apply(&self, options: ApplyOptions) -> Result<Applied> {
        let lock = self.sandbox.lock().await?;
        let record = self.sandbox.reload()?;
        let turn = Turn::take(record.volumes.held().map(|(.., host)| host).collect()).await?;
        let (scratch, scratch_lock) = self.sandbox.host().store.scratch().await?;
        let name = self.sandbox.name().to_owned();
        let choose = {
            let (options, name, created_at_ms) =
                (options.clone(), name.clone(), record.created_at_ms);
            move |compared, named: &_| {
                Plan::new(compared, named, &options, &name, created_at_ms, &scratch)
            }
        };
        let plan = self.stop_and_choose(&options, choose, lock.as_ref()).await?;
        if options.dry_run {
            let Plan { mut settlements, import, .. } = plan;
            return Ok(outcome(&mut settlements, &import, options.all, import.foreseen()));
        }
        let mut record = Record::clone(&self.sandbox.record());
        record.volumes.baseline.is_applying = true;
        self.sandbox.save(record)?;

        // The locks go along, since the writing goes on if this future is dropped.
        let written = blocking(move || {
            let done = plan.carry_out(&options, &name)?;
            drop((turn, scratch_lock));
            Ok((done, lock))
        });
        let unfinished = |error: Error| error.with_hint("nothing is lost: apply again to finish");
        let ((applied, settlements, refused), _lock) = written.await.map_err(unfinished)?;
        self.sandbox.note(What::Applied { paths: super::recorded::paths(&applied.applied) });
        self.hold_the_rest(settlements).await.map_err(unfinished)?;
        let problem = "the rest was applied, but these changed on the host meanwhile";
        conflict(problem, refused.into_iter()).map(|()| applied)
    }

    /// Stops the sandbox and drops the changes to these paths, and to what is in them. A relative
    /// path starts from the workspace. Returns what was dropped.
    pub async fn discard(
        &self,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Vec<Change>> {
        let paths: Vec<_> = paths.into_iter().map(Into::into).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let lock = self.sandbox.lock().await?;
        let choose = |compared, named: &_| settle(compared, |it| select::to_discard(it, named));
        let options = ApplyOptions { paths, ..ApplyOptions::new() };
        let settlements = self.stop_and_choose(&options, choose, lock.as_ref()).await?;
        let discarded = describe(&settlements, true, |it| it.summary);
        self.hold_the_rest(settlements).await?;
        self.sandbox.note(What::Discarded { paths: super::recorded::paths(&discarded) });
        Ok(discarded)
    }

    /// Stops the sandbox and drops every change. Its home folder stays as it is.
    pub async fn discard_all(&self) -> Result<()> {
        let lock = self.sandbox.lock().await?;
        self.sandbox.reload()?;
        self.sandbox.stop_under(lock.as_ref()).await?;
        self.hold_nothing().await
    }

    /// As [`discard_all`](Self::discard_all), and returns what was dropped if that can be listed.
    #[doc(hidden)]
    pub async fn discard_all_listing(&self) -> Result<Vec<Change>> {
        let lock = self.sandbox.lock().await?;
        self.sandbox.reload()?;
        self.sandbox.stop_under(lock.as_ref()).await?;
        let compared = self.compare().await.unwrap_or_default().into_iter();
        let listed = Diff::new(compared.map(|(_, comparison)| comparison).collect()).changes();
        self.hold_nothing().await.map(|()| listed)
    }

    async fn hold_nothing(&self) -> Result<()> {
        self.sandbox.note(What::Discarded { paths: vec![".".to_owned()] });
        let mut volumes = self.sandbox.record().volumes.clone();
        for volume in volumes.by_role.values_mut().filter(|volume| volume.base.host.is_some()) {
            *volume = Volume::over(Base { layers: Vec::new(), host: volume.base.host.take() })?;
        }
        self.sandbox.replace_volumes(Volumes { baseline: Baseline::now(), ..volumes }, None).await
    }

    async fn stop_and_choose<T: Send + 'static>(
        &self,
        options: &ApplyOptions,
        choose: impl Fn(Vec<(Role, Comparison)>, &Named) -> Result<T> + Clone + Send + 'static,
        lock: Option<&Lock>,
    ) -> Result<T> {
        let mut may_mend = !options.dry_run;
        // It is first tried on the running sandbox, so that a refusal costs no process its life.
        loop {
            let was_running = self.sandbox.is_running()?;
            let compared = self.compare().await?;
            let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
            let is_journal =
                |it: &Difference| it.new.is_some() && it.path == Path::new(PATCH_JOURNAL);
            if !was_running && may_mend && all[0].differences.iter().any(is_journal) {
                may_mend = false;
                self.mend_patch(lock).await?;
                continue;
            }
            let named = Named::new(&options.paths, &all)?;
            super::digest::check(options, &all, &named).await?;
            if !self.sandbox.record().volumes.baseline.is_applying {
                named.check_known(&all)?;
            }
            let choose = choose.clone();
            let chosen = blocking(move || choose(compared, &named)).await?;
            if !was_running || options.dry_run {
                return Ok(chosen);
            }
            self.sandbox.stop_under(lock).await?;
        }
    }

    /// The sandbox stopped halfway through a patch, which its next call takes back.
    async fn mend_patch(&self, lock: Option<&Lock>) -> Result<()> {
        let call = Call::File(FileCall::Stat { path: ".".into(), follow: true });
        self.sandbox.start_under(lock).await?;
        self.sandbox.without_starting().ask::<Metadata>(&call, Purpose::Work).await.map(drop)
    }

    async fn hold_the_rest(&self, settlements: Vec<Settlement>) -> Result<()> {
        let (state, data) = self.folders()?;
        let mut record = Record::clone(&self.sandbox.record());
        let rebuilt = blocking(move || {
            let (mut baseline, mut flush) = (Baseline::now(), Flush::new(&data));
            for Settlement { role, comparison, taken } in &settlements {
                let volume =
                    Volume::over(Base { layers: Vec::new(), host: Some(comparison.host.clone()) })?;
                let kept = marked(comparison, taken, false);
                let writable = volume.prepare(&state, &data)?;
                rebuild::rebuild(comparison, kept.clone(), writable.clone())?;
                flush.tree(&writable);
                baseline.remember(comparison.conflicts(kept));
                record.volumes.by_role.insert(*role, volume);
            }
            // The old baseline alone can tell what the host has saved since the comparison.
            for (_, comparison) in scan(&record, &state, &data, Extent::Everything)? {
                baseline.remember(comparison.conflicts(comparison.differences.iter()));
            }
            // The folders that held these changes are deleted next.
            flush.finish().map(|()| Volumes { baseline, ..record.volumes })
        });
        match rebuilt.await {
            Ok(volumes) => self.sandbox.replace_volumes(volumes, None).await,
            Err(error) => self.sandbox.remove_stale_folders().await.and(Err(error)),
        }
    }
}

fn settle(
    compared: Vec<(Role, Comparison)>,
    choose: impl Fn(&Comparison) -> Result<Vec<bool>>,
) -> Result<Vec<Settlement>> {
    let one = |(role, comparison)| Ok(Settlement { role, taken: choose(&comparison)?, comparison });
    compared.into_iter().map(one).collect()
}

/// Also marks as taken what Git has carried over.
fn outcome(
    settlements: &mut [Settlement],
    import: &Import,
    all: bool,
    (fetched, merged): (Vec<GitRef>, Vec<GitRef>),
) -> Applied {
    let summary = |it: &Difference| it.summary.filter(|_| !all);
    let applied = describe(settlements, true, summary);
    settlements.iter_mut().for_each(|it| import.release(&it.comparison, &mut it.taken));
    let left = describe(settlements, false, |it| summary(it).or(it.guard));
    Applied { applied, left, fetched, merged }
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

fn refuse_conflicts(comparison: &Comparison, taken: &[bool]) -> Result<()> {
    let conflicts = marked(comparison, taken, true).filter(|it| it.is_conflict);
    let show = |it: &Difference| comparison.prefix.join(&it.path).display().to_string();
    conflict("nothing was applied, since these changed on the host too", conflicts.map(show))
}
