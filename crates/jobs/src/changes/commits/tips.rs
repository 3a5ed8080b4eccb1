//! Finds the refs that a sandbox has made or moved.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use belljar_wire::{Error, ErrorCode, Result};

use super::repository::Repository;
use super::short;
use super::view::{View, read_text};

/// Others' work, Git's bookkeeping, and the stash, which is read from its log.
const NOT_WORK: [&str; 5] = ["remotes", "prefetch", "bisect", "belljar", "stash"];
const MOST_SYMBOLIC_STEPS: usize = 5;

#[derive(Default)]
pub(super) struct Tips {
    /// The sandbox has not deleted it.
    pub has_repository: bool,
    /// The sandbox's checked-out commit, unless it is where the base has it.
    pub head: Option<String>,
    /// The commit that is checked out in its base.
    pub start: Option<String>,
    /// The full name of its checked-out branch.
    pub branch: Option<String>,
    /// The work among the moved refs, without `refs/`, and the stashes that the base lacks.
    pub refs: BTreeMap<String, String>,
    /// The value of each ref that differs from the base's, be it work or not, by its full name.
    pub moved: BTreeMap<String, String>,
}

pub(super) struct Refs<'a> {
    repository: &'a Repository,
    view: &'a View,
    packed: BTreeMap<String, String>,
}

impl Tips {
    pub fn read(repository: &Repository) -> Result<Self> {
        let shown = &repository.shown;
        if repository.has_changed_reftable {
            let message = format!("cannot read commits from the reftable of {}", shown.display());
            return Err(Error::new(ErrorCode::FeatureNotSupported, message)
                .with_hint("apply without --all, or run `git bundle create` in the sandbox"));
        }
        Self::compare(repository).map_err(|cause| Error::io("read the refs of", shown, cause))
    }

    pub fn is_empty(&self) -> bool {
        self.ids().next().is_none()
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.head.iter().chain(self.refs.values())
    }

    fn compare(repository: &Repository) -> io::Result<Self> {
        let Repository { sandbox, held, base, common, own, .. } = repository;
        let (theirs, ours) = (Refs::read(repository, sandbox)?, Refs::read(repository, base)?);
        let mut names = BTreeSet::new();
        held.each_file(&common.join("refs"), &mut |path, _, _| {
            names.insert(format!("refs/{path}"));
            Ok(())
        })?;
        if theirs.packed != ours.packed {
            names.extend(theirs.packed.keys().cloned());
        }
        let (mut refs, mut moved) = (BTreeMap::new(), BTreeMap::new());
        for name in names.iter().filter(|name| is_ref_name(name)) {
            let inside = &name["refs/".len()..];
            let Some(value) = theirs.value(name)? else { continue };
            if ours.value(name)?.as_ref() == Some(&value) {
                continue;
            }
            if is_id(&value) && !NOT_WORK.contains(&inside.split('/').next().unwrap_or_default()) {
                refs.insert(inside.to_owned(), value.clone());
            }
            moved.insert(name.clone(), value);
        }
        for id in theirs.stashes()?.difference(&ours.stashes()?) {
            refs.insert(format!("stash/{}", short(id)), id.clone());
        }
        for id in theirs.left_detached()?.difference(&ours.left_detached()?) {
            refs.insert(format!("detached/{}", short(id)), id.clone());
        }
        held.each_file(&common.join("worktrees"), &mut |path, dir, name| {
            let whole = common.join("worktrees").join(path);
            if path.split('/').skip(1).eq(["HEAD"]) && whole != own.join("HEAD") {
                let text = dir.with_file(name, read_text)?;
                let id = text.trim_end();
                if is_id(id) && base.text(&whole)?.as_ref() != Some(&text) {
                    refs.insert(format!("detached/{}", short(id)), id.to_owned());
                }
            }
            Ok(())
        })?;
        let (now, then) = (theirs.follow("HEAD")?, ours.follow("HEAD")?);
        Ok(Self {
            has_repository: sandbox.text(&own.join("HEAD"))?.is_some(),
            head: now.1.clone().filter(|_| now != then),
            start: then.1,
            branch: now.0,
            refs,
            moved,
        })
    }
}

impl<'a> Refs<'a> {
    pub fn read(repository: &'a Repository, view: &'a View) -> io::Result<Self> {
        Ok(Self { repository, view, packed: packed(view, &repository.common)? })
    }

    /// A hash, or `ref: ` and another name.
    fn value(&self, name: &str) -> io::Result<Option<String>> {
        let folder = if name == "HEAD" { &self.repository.own } else { &self.repository.common };
        let loose = self.view.text(&folder.join(name))?.map(|text| text.trim_end().to_owned());
        Ok(loose.or_else(|| self.packed.get(name).cloned()))
    }

    /// The ref that a symbolic one leads to, and the hash.
    pub fn follow(&self, name: &str) -> io::Result<(Option<String>, Option<String>)> {
        let (mut branch, mut value) = (None, self.value(name)?);
        for _ in 0..MOST_SYMBOLIC_STEPS {
            let target = value.as_deref().and_then(|it| it.strip_prefix("ref: "));
            let Some(name) = target.filter(|it| is_ref_name(it)).map(String::from) else { break };
            value = self.value(&name)?;
            branch = Some(name);
        }
        Ok((branch, value.filter(|value| is_id(value))))
    }

    /// The commits that were made on a detached head, and then left by a checkout.
    fn left_detached(&self) -> io::Result<BTreeSet<String>> {
        let log = self.view.text(&self.repository.own.join("logs/HEAD"))?.unwrap_or_default();
        let entries: Vec<_> = log.lines().filter_map(|line| line.split_once('\t')).collect();
        let left = |[(_, before), (ids, message)]: &[(&str, &str); 2]| {
            let id = message.strip_prefix("checkout: moving from ")?.split(' ').next()?;
            let is_left = is_id(id) && ids.split(' ').nth(1) != Some(id);
            (is_left && !before.starts_with("checkout:")).then(|| id.to_owned())
        };
        Ok(entries.array_windows().filter_map(left).collect())
    }

    fn stashes(&self) -> io::Result<BTreeSet<String>> {
        let log = self.view.text(&self.repository.common.join("logs/refs/stash"))?;
        let entries = log.iter().flat_map(|log| log.lines());
        let ids = entries.filter_map(|line| line.split(' ').nth(1).map(String::from));
        Ok(ids.chain(self.value("refs/stash")?).filter(|id| is_id(id)).collect())
    }
}

/// The hash of a ref in a host's Git folder, if it has no file of its own.
pub(in crate::changes) fn only_packed(git_folder: &Path, name: &str) -> Option<String> {
    let view = View(vec![git_folder.to_owned()]);
    let has_no_file = is_ref_name(name) && view.text(name.as_ref()).ok()?.is_none();
    has_no_file.then(|| packed(&view, "".as_ref()).ok()?.remove(name))?
}

fn packed(view: &View, common: &Path) -> io::Result<BTreeMap<String, String>> {
    let text = view.text(&common.join("packed-refs"))?.unwrap_or_default();
    let rows = text.lines().filter_map(|line| line.split_once(' ')).filter(|row| is_id(row.0));
    Ok(rows.map(|(id, name)| (name.to_owned(), id.to_owned())).collect())
}

fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && is_hex(text) && text.bytes().any(|digit| digit != b'0')
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// By the rules of `git check-ref-format`. Git ignores a file with any other name.
pub(super) fn is_ref_name(name: &str) -> bool {
    let is_part = |it: &str| !it.is_empty() && !it.starts_with('.') && !it.ends_with(".lock");
    name.starts_with("refs/")
        && name.split('/').all(is_part)
        && !name.contains(|it: char| it.is_ascii_control() || " ~^:?*[\\".contains(it))
        && !(name.contains("..") || name.contains("@{") || name.ends_with('.'))
}
