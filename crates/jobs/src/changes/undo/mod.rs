//! Puts a host folder back as it was before a start, an apply or an undo.

mod checkouts;
mod spared;

use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_sandbox::{Host, Sandbox};
use belljar_spec::SandboxSpec;
use belljar_storage::events::What;
use belljar_storage::history::{History, Move, Part, Step};
use belljar_storage::{Layer, Lock, Record, Role, json, pin_layers, publish};
use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::checkouts::OtherCheckouts;
use super::commits::Branch;
use super::conflict::conflict;
use super::delivery::Delivery;
use super::difference::{Comparison, Difference};
use super::recorded::paths;
use super::scan::{Circumstances, compare};
use super::scratch::Scratch;
use super::three_way::{Conflicts, Manner, resolve};
use super::turn::Turn;
use super::{Change, Diff, GitRef, classify, snapshots};

/// The right to undo what the sandbox of one name did to the host. It outlasts the sandbox.
#[derive(Clone, Debug)]
pub struct Undo {
    host: Host,
    name: String,
}

/// What [`Undo::run`] puts back. By default it is what the last start or apply found.
#[derive(Clone, Copy, Debug, Default)]
pub struct UndoOptions {
    skip: usize,
    redo: bool,
    force: bool,
    dry_run: bool,
}

/// What [`Undo::run`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Undone {
    /// When the start, apply or undo was that it went back on, in milliseconds since 1970.
    pub at_ms: u64,
    /// What it did to the host's files.
    pub restored: Vec<Change>,
    /// The branches that it moved back after an apply.
    pub moved: Vec<GitRef>,
    /// The ignored folders and large ignored files that have gone, and that it has no copy of.
    pub missing: Vec<String>,
    /// What it left, since that was moved here from where it has no copy of.
    pub kept: Vec<String>,
    /// How many earlier starts or applies there are to go back to.
    pub earlier: usize,
}

/// A start or an apply that can be undone.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UndoPoint {
    /// The sandbox, which may be gone.
    pub sandbox: String,
    /// For [`UndoOptions::skip`].
    pub skip: usize,
    /// It is an apply, and not a start.
    pub is_apply: bool,
    /// When it was, in milliseconds since 1970.
    pub at_ms: u64,
    /// The host folder.
    pub workspace: PathBuf,
}

/// All that an undo is to do.
struct Plan {
    deliveries: Vec<Delivery>,
    branches: Vec<Branch>,
    restored: Vec<Change>,
    kept: Vec<PathBuf>,
    scratch: Scratch,
}

impl UndoOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes over so many of the latest starts or applies.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    /// Whether to take back an undo instead.
    pub fn redo(self, redo: bool) -> Self {
        Self { redo, ..self }
    }

    /// Whether to overwrite edits that conflict with taking an apply back, and to leave a branch
    /// that has moved on.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Whether only to tell what would be put back.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

impl Undo {
    #[doc(hidden)]
    pub fn of(host: &Host, name: &str) -> Self {
        Self { host: host.clone(), name: name.to_owned() }
    }

    /// Every sandbox's, the latest first.
    #[doc(hidden)]
    pub fn list(host: &Host) -> Result<Vec<UndoPoint>> {
        let mut points = Vec::new();
        for sandbox in History::names(&host.store)? {
            let (back, own) =
                (History::load(&host.store, &sandbox)?.back, Self::of(host, &sandbox));
            let record = own.sandbox()?.map(|it| it.record());
            for (skip, at) in usable(&back, record.as_deref()).into_iter().enumerate() {
                let (sandbox, step) = (sandbox.clone(), &back[at]);
                let (is_apply, at_ms, workspace) = (!step.is_whole(), step.at_ms, step.workspace());
                points.push(UndoPoint { sandbox, skip, is_apply, at_ms, workspace });
            }
        }
        points.sort_by_key(|point| std::cmp::Reverse(point.at_ms));
        Ok(points)
    }

    /// What has changed in a direct workspace since the sandbox last started, whoever changed it.
    pub async fn diff(&self) -> Result<Diff> {
        let record = self.sandbox()?.map(|it| it.record());
        let pin = pin_layers(&self.host.store).await?;
        let step =
            self.last_start(record.as_deref())?.ok_or_else(|| self.nothing("compare with"))?;
        let now = self.present(&step, record.as_deref(), true, &pin).await?;
        let state = self.host.store.root().to_owned();
        blocking(move || {
            let sides = step.parts.iter().zip(&now.parts).map(|(then, now)| {
                let (base, held) = (then.before.trees(&state), now.before.trees(&state));
                (then.role, Comparison { base, held, ..Comparison::of(then.role, &then.host) })
            });
            let compared = differences(sides, &now.hide, |it| it.old.is_none())?;
            Ok(Diff::new(compared.into_iter().map(|(_, it)| it).collect()))
        })
        .await
    }

    /// After an apply, it takes back what that wrote, keeps later edits, and lets the sandbox hold
    /// the changes again. Otherwise it stops the sandbox, and makes the workspace and its Git folder
    /// what they were at the start. What it replaces is kept for a [redo](UndoOptions::redo). If it
    /// is cut short, calling it again finishes the work.
    pub async fn run(&self, options: UndoOptions) -> Result<Undone> {
        let (store, name, sandbox) = (&self.host.store, &self.name, self.sandbox()?);
        let lock = match &sandbox {
            Some(sandbox) => sandbox.lock().await?,
            None => None,
        };
        let record = sandbox.as_ref().map(Sandbox::reload).transpose()?;
        let absent = || self.nothing(if options.redo { "redo" } else { "undo" });
        if usable(lists(&mut History::load(store, name)?, options).0, record.as_deref()).is_empty()
        {
            return Err(absent());
        }
        let history_lock = History::lock(store, name).await?;
        let mut history = History::load(store, name)?;
        let steps = usable(lists(&mut history, options).0, record.as_deref());
        let at = *steps.get(options.skip).ok_or_else(absent)?;
        let step = lists(&mut history, options).0[at].clone();
        if options.skip > 0 && record.as_ref().is_some_and(|it| is_in_base(&step, it)) {
            let message =
                format!("the applies of {name} go back only in order, while it holds them");
            return Err(Error::new(ErrorCode::Conflict, message).with_hint("leave out --skip"));
        }
        if let Some(sandbox) = sandbox.as_ref().filter(|_| step.is_whole() && !options.dry_run) {
            sandbox.stop_under(lock.as_ref()).await?;
        }
        let turn = Turn::take(step.parts.iter().map(|part| &*part.host).collect()).await?;
        let pin = pin_layers(store).await?;
        let mut reverse = self.present(&step, record.as_deref(), false, &pin).await?;
        let plan = {
            let (step, reverse, scratch) =
                (step.clone(), reverse.clone(), Scratch::new(store).await?);
            let state = store.root().to_owned();
            blocking(move || Plan::new(&step, &reverse, &state, options, scratch)).await?
        };
        let undone = Undone {
            at_ms: step.at_ms,
            restored: plan.restored.clone(),
            moved: plan.branches.iter().filter_map(Branch::target).collect(),
            missing: missing(&step),
            kept: plan.kept.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            earlier: steps.len() - options.skip - 1,
        };
        if options.dry_run {
            return Ok(undone);
        }

        let (whole, staging) = (step.is_whole(), plan.scratch.folder()?);
        let (plan, parts) = {
            let staging = staging.clone();
            blocking(move || {
                let parts = plan.deliveries.iter().filter(|_| !whole).map(|it| it.record(&staging));
                parts.collect::<Result<Vec<_>>>().map(|parts| (plan, parts))
            })
            .await?
        };
        publish(store, &staging, &pin).await?;
        reverse.parts.extend(parts);
        reverse.moves = plan.branches.iter().map(|branch| branch.step.clone()).collect();
        if !plan.deliveries.iter().all(Delivery::is_empty) || !plan.branches.is_empty() {
            lists(&mut history, options).1.push(reverse);
            history.save(store, name)?;
        }
        // The locks go along, since the writing goes on if this future is dropped.
        let label = name.clone();
        let written = blocking(move || Ok((plan.carry_out(&label)?, (lock, history_lock, turn))));
        let unfinished = |error: Error| error.with_hint("nothing is lost: run it again to finish");
        let (refused, _locks) = written.await.map_err(unfinished)?;
        if let Some(sandbox) = &sandbox {
            sandbox.note(What::Undone { paths: paths(&undone.restored) });
        }
        step.applied
            .iter()
            .try_for_each(|id| Layer::set_undone(id, store.root(), !options.redo))?;
        let problem = "the rest was put back, but these changed on the host meanwhile";
        conflict(problem, refused.into_iter()).map_err(unfinished)?;
        // A start can be gone back to again and again.
        if options.redo || !step.is_whole() {
            lists(&mut history, options).0.remove(at);
            history.save(store, name)?;
        }
        Ok(undone)
    }

    /// What [`diff`](Self::diff) compares with.
    pub(super) fn last_start(&self, record: Option<&Record>) -> Result<Option<Step>> {
        let mut back = History::load(&self.host.store, &self.name)?.back;
        let last = usable(&back, record).first().map(|at| back.swap_remove(*at));
        let since = record.map_or(0, |record| record.created_at_ms);
        Ok(last.filter(|step| step.is_whole() && step.at_ms >= since))
    }

    /// The step that would reverse `step`. Of an apply, its parts are yet to be recorded.
    async fn present(
        &self,
        step: &Step,
        record: Option<&Record>,
        is_bounded: bool,
        pin: &Lock,
    ) -> Result<Step> {
        let spec = record
            .map_or_else(|| SandboxSpec::new().workspace(step.workspace()), |it| it.spec.clone());
        let mut hide = step.hide.clone();
        hide.extend(spec.hide.iter().filter(|it| !step.hide.contains(it)).cloned());
        let mut parts = Vec::new();
        for part in step.parts.iter().filter(|_| step.is_whole()) {
            let hide = if part.role == Role::Overlay { &hide[..] } else { &[] };
            let store = &self.host.store;
            let before = snapshots::take_like(store, part, (&spec, hide), is_bounded, pin).await?;
            parts.push(Part { before, ..part.clone() });
        }
        let applied = step.applied.clone();
        Ok(Step { at_ms: json::now_ms(), parts, hide, moves: Vec::new(), applied })
    }

    fn sandbox(&self) -> Result<Option<Sandbox>> {
        match Sandbox::open(&self.host, &self.name) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn nothing(&self, verb: &str) -> Error {
        Error::new(ErrorCode::NotFound, format!("there is nothing to {verb} for {}", self.name))
            .with_hint("`belljar undo --list` shows what is kept")
    }
}

impl Plan {
    fn new(
        step: &Step,
        present: &Step,
        state: &Path,
        options: UndoOptions,
        scratch: Scratch,
    ) -> Result<Self> {
        let sides = step.parts.iter().enumerate().map(|(index, part)| {
            let after = part.after.as_ref().unwrap_or_else(|| &present.parts[index].before);
            let (base, held, ours) =
                (after.trees(state), part.before.trees(state), vec![part.host.clone()]);
            (part.role, Comparison { base, held, ours, ..Comparison::of(part.role, &part.host) })
        });
        let hide = if step.is_whole() { &present.hide[..] } else { &[] };
        let mut compared = differences(sides, hide, |it| it.new.is_none())?;
        let manner = Manner { label: "undo", writes_markers: false, is_forced: options.force };
        let (mut conflicts, mut branches) = (Conflicts::default(), Vec::new());
        let mut kept = Vec::new();
        for ((_, wanted), part) in compared.iter_mut().zip(&step.parts) {
            if step.is_whole() && part.role == Role::Overlay {
                kept.extend(spared::keep_moved_in(wanted, (&part.before, step.at_ms), state));
            }
            resolve(wanted, manner, &scratch, &mut conflicts)?;
        }
        for moved in &step.moves {
            let back = Move { from: moved.to.clone(), to: moved.from.clone(), ..moved.clone() };
            match Branch::check(back, &step.workspace()) {
                Err(error) if options.force && error.code() == ErrorCode::Conflict => {}
                branch => branches.extend(branch?),
            }
        }
        conflict(
            "nothing was put back, since you have changed the same lines in",
            conflicts.open.into_iter(),
        )
        .map_err(|error| {
            error.with_hint("overwrite yours with --force, which can be undone too")
        })?;
        let mut restored = Diff::new(compared.iter().map(|(_, it)| it.clone()).collect()).changes();
        restored.iter_mut().for_each(|change| change.conflict = false);
        for (_, wanted) in compared.iter_mut().filter(|_| step.is_whole()) {
            OtherCheckouts::of(&wanted.host, &step.workspace())
                .unpack_branches(wanted, &scratch)?;
        }
        let delivery = |(role, wanted): &_| Delivery::new(*role, wanted, options.force, &scratch);
        let deliveries = compared.iter().filter(|_| !options.dry_run).map(delivery);
        let deliveries = deliveries.collect::<Result<_>>()?;
        Ok(Self { deliveries, branches, restored, kept, scratch })
    }

    /// Returns what the host would not give up.
    fn carry_out(self, name: &str) -> Result<Vec<String>> {
        let mut refused = Vec::new();
        for delivery in &self.deliveries {
            refused.extend(delivery.write(name)?.into_iter().map(|(_, words)| words));
        }
        let reason = format!("belljar undo {name}");
        self.branches.iter().try_for_each(|branch| branch.shift(&reason)).map(|()| refused)
    }
}

/// `is_later` says whether only the later side has a difference's path.
fn differences(
    sides: impl Iterator<Item = (Role, Comparison)>,
    hide: &[String],
    is_later: fn(&Difference) -> bool,
) -> Result<Vec<(Role, Comparison)>> {
    let compare = |(role, sides)| Ok((role, compare(sides, &Circumstances::default())?));
    let mut compared = sides.map(compare).collect::<Result<Vec<_>>>()?;
    let workspace = compared.first().map(|(_, it)| it.host.clone()).unwrap_or_default();
    for (_, comparison) in &mut compared {
        spared::leave_out(comparison, &workspace, hide, is_later)?;
    }
    // A damaged repository is what an undo is for. Then nothing is summarised.
    let _ = classify::classify(&mut compared);
    Ok(compared)
}

/// The list that a step is taken from, and the one that gets its reverse.
fn lists(history: &mut History, options: UndoOptions) -> (&mut Vec<Step>, &mut Vec<Step>) {
    let History { back, forward, .. } = history;
    if options.redo { (forward, back) } else { (back, forward) }
}

/// The places of the steps, the latest first. Earlier sandboxes of the name may have worked elsewhere.
fn usable(steps: &[Step], record: Option<&Record>) -> Vec<usize> {
    let workspace = match record {
        Some(record) => record.spec.workspace.clone(),
        None => steps.last().map(Step::workspace),
    };
    (0..steps.len()).rev().filter(|at| Some(steps[*at].workspace()) == workspace).collect()
}

/// Whether the step would change what the sandbox counts as applied.
fn is_in_base(step: &Step, record: &Record) -> bool {
    record.volumes.layers().any(|layer| step.applied.contains(&layer.id))
}

fn missing(step: &Step) -> Vec<String> {
    let shared =
        step.parts.iter().flat_map(|part| part.before.shared.iter().map(move |it| (part, it)));
    let gone = shared.filter(|(part, it)| part.host.join(it.path()).symlink_metadata().is_err());
    gone.map(|(_, it)| it.path().to_string_lossy().into_owned()).collect()
}
