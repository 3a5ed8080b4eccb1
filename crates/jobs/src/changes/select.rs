//! Decides which differences an apply writes, and which a discard keeps.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_storage::Kind;
use belljar_wire::{Error, ErrorCode, Result};

use super::commits::git_state;
use super::difference::{Comparison, Difference, Group, parents};

/// The host paths that a user named. With none, everything is meant.
#[derive(Clone, Debug)]
pub(super) struct Named(HashSet<PathBuf>, Extent);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Extent {
    WithContents,
    /// Not what is in a folder, and with no paths nothing.
    Exactly,
}

impl Named {
    /// A relative path starts from the workspace, which is the first comparison's host.
    pub fn new(paths: &[PathBuf], comparisons: &[&Comparison]) -> Result<Self> {
        let resolve = |path: &PathBuf| {
            let whole = normalize(&comparisons[0].host.join(path));
            match comparisons.iter().any(|it| whole.starts_with(&it.host)) {
                _ if path.as_os_str().is_empty() => Err(Error::invalid("a path is empty")),
                true => Ok(whole),
                false => {
                    Err(Error::invalid(format!("{} is outside the workspace", path.display())))
                }
            }
        };
        paths.iter().map(resolve).collect::<Result<_>>().map(|it| Self(it, Extent::WithContents))
    }

    pub fn exactly(paths: HashSet<PathBuf>) -> Self {
        Self(paths, Extent::Exactly)
    }

    /// Catches a mistyped path: one that neither the host nor the sandbox has.
    pub fn check_known(&self, comparisons: &[&Comparison]) -> Result<()> {
        let is_held = |path: &Path| {
            comparisons.iter().any(|Comparison { host, differences, .. }| {
                path.strip_prefix(host).is_ok_and(|inside| {
                    differences.binary_search_by(|it| it.path.as_path().cmp(inside)).is_ok()
                })
            })
        };
        match self.0.iter().filter(|path| !is_held(path) && path.symlink_metadata().is_err()).min()
        {
            Some(path) => Err(Error::new(
                ErrorCode::NotFound,
                format!("there is no change to {}", path.display()),
            )
            .with_hint("give paths from the top of the workspace, as `belljar diff` does")),
            None => Ok(()),
        }
    }

    /// Whether all of the workspace is meant.
    pub fn is_whole(&self, workspace: &Comparison) -> bool {
        self.1 == Extent::WithContents && (self.0.is_empty() || self.0.contains(&workspace.host))
    }

    /// Leaves only what is named, and the new folders that lead to it. A summary that is named is
    /// opened.
    pub fn narrow(&self, comparison: &mut Comparison) {
        let mut differences = std::mem::take(&mut comparison.differences);
        differences.retain_mut(|it| {
            let reach = self.reach(comparison, it);
            it.summary = it.summary.filter(|group| !reach.enters(Some(*group)));
            let leads_there = |path: PathBuf| self.0.iter().any(|named| named.starts_with(&path));
            reach != Reach::None || it.adds_folder() && leads_there(comparison.host.join(&it.path))
        });
        comparison.differences = differences;
    }

    /// Whether a host path is named, or lies in one that is.
    pub fn covers(&self, path: &Path) -> bool {
        self.0.is_empty() || path.ancestors().any(|above| self.0.contains(above))
    }

    /// The closest named path that holds a difference.
    fn reach(&self, comparison: &Comparison, difference: &Difference) -> Reach {
        if self.0.is_empty() && self.1 == Extent::WithContents {
            return Reach::Everything;
        }
        let whole = comparison.host.join(&difference.path);
        let above = whole.ancestors().take_while(|path| path.starts_with(&comparison.host));
        match above.enumerate().find(|(_, path)| self.0.contains(*path)) {
            Some((1.., _)) if self.1 == Extent::Exactly => Reach::None,
            Some((steps, _)) => Reach::From(difference.path.iter().count() - steps),
            None => Reach::None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    None,
    Everything,
    /// A path of this depth was named.
    From(usize),
}

impl Reach {
    fn enters(self, group: Option<Group>) -> bool {
        group.is_none_or(|group| matches!(self, Self::From(depth) if depth >= group.depth))
    }
}

/// For each difference, whether to write it. Git alone writes its refs, index and objects.
pub(super) fn to_apply(comparison: &Comparison, named: &Named, all: bool) -> Vec<bool> {
    let (differences, is_gits) = (&comparison.differences, git_state(comparison));
    let is_asked_for = |(index, difference): (usize, &Difference)| {
        let reach = named.reach(comparison, difference);
        reach != Reach::None
            && !is_gits[index]
            && (all || reach.enters(difference.summary))
            && reach.enters(difference.guard)
            && difference.new.is_none_or(|new| new.kind != Kind::Pipe)
            && !(difference.is_folder() && difference.is_implied_by(differences.get(index + 1)))
    };
    let mut taken: Vec<_> = differences.iter().enumerate().map(is_asked_for).collect();
    for (index, parent) in parents(differences).into_iter().enumerate().rev() {
        match parent {
            Some(parent) if differences[parent].adds_folder() => taken[parent] |= taken[index],
            Some(parent) if differences[parent].removes_folder() => taken[parent] &= taken[index],
            _ => {}
        }
    }
    taken
}

/// For each difference, whether to discard it.
pub(super) fn to_discard(comparison: &Comparison, named: &Named) -> Result<Vec<bool>> {
    let differences = &comparison.differences;
    let mut taken: Vec<_> =
        differences.iter().map(|it| named.reach(comparison, it) != Reach::None).collect();
    for (index, parent) in parents(differences).into_iter().enumerate().rev() {
        let Some(parent) = parent.filter(|parent| taken[index] && !taken[*parent]) else {
            continue;
        };
        match &differences[parent] {
            above if !above.removes_folder() => {}
            Difference { new: None, .. } => taken[parent] = true,
            Difference { path, .. } => {
                let (path, inner) = (path.display(), differences[index].path.display());
                let message = format!("{inner} cannot come back while {path} is not a folder");
                return Err(
                    Error::new(ErrorCode::Conflict, message).with_hint(format!("discard {path}"))
                );
            }
        }
    }
    Ok(taken)
}

/// The differences whose mark in `taken` is `wanted`.
pub(super) fn marked<'a>(
    comparison: &'a Comparison,
    taken: &'a [bool],
    wanted: bool,
) -> impl DoubleEndedIterator<Item = &'a Difference> + Clone {
    let marked = comparison.differences.iter().zip(taken);
    marked.filter(move |(_, mark)| **mark == wanted).map(|(difference, _)| difference)
}
