//! Turns what a survey finds into covers, and watches the folders that they are in.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_jail::{Cover, Doorbell, Lid};
use belljar_wire::{Error, ErrorCode, Result};

use super::disk::{Moment, now, set_aside};
use super::ledger::{Age, Ledger, exists};
use super::notices::Listed;
use super::orders::{Orders, is_opened};
use super::stand_ins::{StandIns, stripped};
use super::survey::{Part, Role, Survey, is_repository};
use super::tree::Tree;
use super::view::Pins;
use super::watches::Watches;
use super::{index, settings};

/// A `commondir` that is put back again and again would be there when the host's Git looks.
const MOST_PLANTINGS: usize = 3;

pub(super) struct Seals {
    ledger: Ledger,
    watches: Watches,
    /// Whether something may have changed since the last review.
    pub is_due: bool,
    /// Those of the last review.
    git_folders: Vec<PathBuf>,
    /// Every path of the last review.
    parts: BTreeSet<PathBuf>,
    plantings: HashMap<PathBuf, usize>,
    refused: Vec<PathBuf>,
}

impl Seals {
    pub fn new(most_watches: usize, ledger: Ledger) -> Self {
        let (git_folders, parts, plantings, refused) = Default::default();
        Self {
            ledger,
            watches: Watches::new(most_watches),
            is_due: true,
            git_folders,
            parts,
            plantings,
            refused,
        }
    }

    pub fn hear(&mut self, rung: Option<&[RawFd]>) {
        self.is_due |= !self.watches.changed(rung).is_empty();
    }

    pub fn has_unwatched(&self) -> bool {
        !self.watches.unwatched.is_empty()
    }

    /// The folders of packages into which an index leads that has changed since `seen`, which moves on.
    pub fn packages_since(&self, seen: &mut Moment) -> Vec<&'static str> {
        let since = std::mem::replace(seen, now());
        self.git_folders.iter().flat_map(|it| index::packages_in(it, since)).collect()
    }

    /// What was set aside, and what is new or changed, since the last call.
    pub fn take_news(&mut self, unreadable: Vec<PathBuf>) -> Vec<Listed> {
        self.ledger.compare(&self.parts);
        self.plantings.clear();
        let changed = std::mem::take(&mut self.ledger.changed).into_iter().collect();
        let refused = std::mem::take(&mut self.refused);
        vec![
            ("Git would have followed a planted commondir, so it was renamed", refused),
            ("new or changed, and the host may run what it says; read it first", changed),
            ("cannot be searched for what the host may run", unreadable),
        ]
    }

    /// Returns every cover that should be on, but those of hide patterns.
    pub fn review(
        &mut self,
        orders: &Orders,
        mut tree: Option<&mut Tree>,
        bell: &Doorbell,
        mut stand_ins: Option<&mut StandIns>,
    ) -> Result<Vec<Cover>> {
        self.watches.arm_again(bell);
        let (view, started) = (&orders.view, tree.as_ref().and_then(|tree| tree.started));
        let sealed = orders.sealed.iter().filter(|file| !orders.opened.contains(file));
        let masked = orders.masked.iter().filter(|path| !orders.blanked.contains(path));
        let blanked =
            orders.blanked.iter().chain(tree.iter().flat_map(|tree| &tree.hidden_targets));
        let mut lids: Vec<_> = sealed.map(|file| (file.clone(), Lid::Seal)).collect();
        lids.extend(masked.map(|path| (path.clone(), Lid::Mask)));
        lids.extend(blanked.map(|path| (path.clone(), Lid::Blank(Vec::new()))));
        let mut folders = Vec::new();
        let mut trouble = Ok(());
        self.parts.clear();

        if let Some((workspace, tree)) = orders.workspace.as_ref().zip(tree.as_mut()) {
            let mut survey = Survey::around(workspace, &orders.home, &orders.git_files);
            let outer = if started.is_none() { Age::Old } else { Age::New };
            let mut found = vec![(workspace, outer, std::mem::take(&mut survey.parts))];
            // The workspace's own come first.
            for (holder, entries) in &mut tree.entries {
                for (name, age) in entries {
                    survey.entry(&holder.join(name));
                    let age = std::mem::replace(age, Age::New);
                    found.push((holder, age, std::mem::take(&mut survey.parts)));
                }
            }
            let mut hooks = HashSet::new();
            for (holder, age, parts) in found {
                for part in parts {
                    hooks.extend((part.role == Role::SharedHooks).then(|| part.path.clone()));
                    if view.shows(&part.path) && !is_opened(&orders.opened, &part.path, holder) {
                        match self.judge(orders, &part, age, started) {
                            Ok(lid) => lids.extend(lid.map(|lid| (part.path, lid))),
                            Err(error) => trouble = Err(error),
                        }
                    }
                }
            }
            let mut copied: Vec<&PathBuf> = Vec::new();
            // A folder comes before what lies in it, which its copy puts out of reach.
            for path in self.ledger.sealed().collect::<BTreeSet<_>>() {
                if is_under_any(path, &copied) {
                    continue;
                }
                let lid = stand_ins.as_mut().and_then(|stand_ins| match hooks.contains(path) {
                    true => stand_ins.for_hooks(orders, path, tree),
                    false => stand_ins.for_config(orders, path, tree),
                });
                let lid = lid.unwrap_or(Lid::Seal);
                copied.extend(matches!(lid, Lid::Copy(_)).then_some(path));
                lids.push((path.clone(), lid));
            }
            // A repository that the workload is still making is not worth being woken for.
            let settled: HashSet<_> = self.ledger.sealed().filter_map(|it| it.parent()).collect();
            let own = workspace.join(".git");
            let is_settled = |folder: &PathBuf| {
                folder.starts_with(&own)
                    || folder.ancestors().take(3).any(|it| settled.contains(it))
            };
            self.git_folders = survey.git_folders.into_iter().filter(is_settled).collect();
            folders.extend(self.git_folders.iter().cloned());
        }

        let mut covers = Vec::new();
        for (path, lid) in &lids {
            let places = view.covers(path, lid.clone(), Pins::Parents);
            folders.extend(path.parent().filter(|_| !places.is_empty()).map(Path::to_owned));
            covers.extend(places.into_iter().map(|cover| (path, cover)));
        }
        let above = folders.iter().flat_map(|it| it.ancestors().take_while(|it| view.shows(it)));
        let watched: BTreeSet<_> = above.map(Path::to_owned).collect();
        self.watches.keep_only(&watched);
        let newly_watched = watched.iter().filter(|it| self.watches.ensure(bell, it)).count();
        // What happened in a folder before it was watched is seen by looking once more.
        self.is_due = newly_watched > 0 && started.is_some();
        trouble?;
        Ok(covers.into_iter().filter(|(path, _)| exists(path)).map(|(_, cover)| cover).collect())
    }

    /// Enters a part in the ledger, unless it needs another lid than a seal.
    fn judge(
        &mut self,
        orders: &Orders,
        part: &Part,
        age: Age,
        started: Option<Moment>,
    ) -> Result<Option<Lid>> {
        let (path, folder) = (&part.path, part.path.parent().unwrap_or(&part.path));
        let is_out_of_sight =
            matches!(&part.role, Role::OfWorktree(dot_git) if !orders.view.shows(dot_git));
        if is_out_of_sight && path.ends_with("gitdir") {
            // Git would prune a worktree whose checkout it cannot see.
            return Ok(Some(Lid::Text([folder.as_os_str(), "".as_ref()].join("\n".as_ref()))));
        }
        if !orders.view.is_writable(path) {
            return Ok(stripped(orders, path));
        }
        if part.role == Role::Hooks && started.is_none() && is_repository(folder) {
            // Only what exists can be made read-only.
            let _ = std::fs::create_dir(path);
        }
        self.parts.insert(path.clone());
        let is_sealed = self.ledger.admit(part, age, is_out_of_sight, started);
        if part.role == Role::Commondir && !is_sealed && exists(path) {
            self.refuse(path)?;
        }
        Ok(None)
    }

    /// Git obeys any `commondir`, even an empty one, so no stand-in can keep the name taken.
    fn refuse(&mut self, path: &Path) -> Result<()> {
        match set_aside(path) {
            Ok(name) => self.refused.push(path.with_file_name(name)),
            // Git cannot get at it either.
            Err(_) if path.symlink_metadata().is_err() => return Ok(()),
            Err(cause) => return Err(Error::io("set aside", path, cause)),
        }
        let count = self.plantings.entry(path.to_owned()).or_default();
        *count += 1;
        if *count < MOST_PLANTINGS {
            return Ok(());
        }
        let message = format!("{} was planted {count} times", path.display());
        Err(Error::new(ErrorCode::PermissionDenied, message))
    }
}

/// The paths from which the host takes programs to run, whether or not they exist.
pub struct Sources {
    pub git: Vec<PathBuf>,
    pub settings: Vec<PathBuf>,
}

/// For the top of a workspace, as it is at this moment. `opened` is what `--write` names.
pub fn run_by_host(workspace: &Path, home: &Path, opened: &[PathBuf]) -> Sources {
    let mut survey = Survey::around(workspace, home, &belljar_git::config::outer_files(home));
    let take = |survey: &mut Survey<'_>| {
        let paths = survey.parts.drain(..).map(|part| part.path);
        paths.filter(|path| !is_opened(opened, path, workspace)).collect()
    };
    survey.entry(&workspace.join(".git"));
    let git = take(&mut survey);
    let names = workspace.read_dir().into_iter().flatten().flatten();
    for entry in names.filter(|entry| !settings::under(&entry.file_name()).is_empty()) {
        survey.entry(&entry.path());
    }
    Sources { git, settings: take(&mut survey) }
}
