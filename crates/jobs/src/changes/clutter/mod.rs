//! Tells work from what is only summarised, by Git's rules. Only the host's patterns count, so a
//! sandbox cannot hide a change by ignoring it. A file that either side tracks is work.

mod caches;
mod checkout;
mod ignored;
mod patterns;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use belljar_storage::Role;
use belljar_wire::Result;

pub(super) use self::caches::{is_made_by_tool, without_caches};
use self::checkout::Checkout;
pub(super) use self::ignored::Ignored;
use super::Reason;
use super::difference::{Comparison, Difference, Group, parents};

/// What the host's Git would make of a path.
#[derive(Clone, Copy, Default)]
struct Standing {
    /// The nearest checkout that holds it, which alone decides.
    checkout: usize,
    group: Option<Group>,
}

struct Sorter<'a> {
    workspace: &'a Path,
    checkouts: Vec<Checkout>,
    /// What each folder hands down to the paths in it.
    folders: HashMap<&'a Path, Standing>,
}

/// Sets each difference's summary.
pub(super) fn summarise(compared: &mut [(Role, Comparison)]) -> Result<()> {
    for index in 0..compared.len() {
        let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
        let groups = groups(all[index], &all)?;
        let differences = compared[index].1.differences.iter_mut();
        differences.zip(groups).for_each(|(difference, group)| difference.summary = group);
    }
    Ok(())
}

fn groups(comparison: &Comparison, all: &[&Comparison]) -> Result<Vec<Option<Group>>> {
    let Comparison { host, prefix, differences, .. } = comparison;
    if prefix.is_absolute() || differences.is_empty() {
        return Ok(vec![Some(Group { depth: 0, reason: Reason::Git }); differences.len()]);
    }
    let top = host.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(host);
    let mut sorter =
        Sorter { workspace: host, checkouts: vec![Checkout::read(top)], folders: HashMap::new() };
    let mut groups = Vec::with_capacity(differences.len());
    // For each checkout, the differences that it ignores unless it tracks them.
    let mut ignored: HashMap<usize, HashMap<PathBuf, usize>> = HashMap::new();
    for (index, Difference { path, old, new, .. }) in differences.iter().enumerate() {
        let is_folder = new.or(*old).is_some_and(|it| it.is_folder());
        let Standing { checkout, group } = sorter.standing(path, is_folder);
        if group.is_some() && !path.iter().any(is_dot_git) {
            let inside = host.join(path);
            let inside = inside.strip_prefix(&sorter.checkouts[checkout].top).unwrap_or(path);
            ignored.entry(checkout).or_default().insert(inside.to_owned(), index);
        }
        groups.push(group);
    }
    for (checkout, ignored) in ignored {
        sorter.checkouts[checkout].tracked(all, |path| {
            if let Some(index) = ignored.get(path) {
                groups[*index] = None;
            }
        })?;
    }
    keep_together(differences, &mut groups);
    Ok(groups)
}

/// Some differences cannot be applied without others.
fn keep_together(differences: &[Difference], groups: &mut [Option<Group>]) {
    let pairs = parents(differences).into_iter().enumerate();
    let pairs: Vec<_> = pairs.filter_map(|(index, parent)| Some((index, parent?))).collect();
    for &(index, parent) in pairs.iter().rev() {
        let above = &differences[parent];
        if groups[index].is_none() && (above.adds_folder() || above.removes_folder()) {
            groups[parent] = None;
        }
    }
    // For each difference, whether it lies in a folder that a file replaces.
    let mut is_displaced = vec![false; differences.len()];
    for (index, parent) in pairs {
        let above = &differences[parent];
        if is_displaced[parent] || above.removes_folder() && above.new.is_some() {
            (is_displaced[index], groups[index]) = (true, groups[parent]);
        }
    }
}

impl<'a> Sorter<'a> {
    fn standing(&mut self, path: &'a Path, is_folder: bool) -> Standing {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            return Standing::default();
        };
        let above = self.within(parent);
        let reason = match above.group {
            Some(_) => return above,
            None if is_dot_git(name) => Some(Reason::Git),
            None => self.checkouts[above.checkout]
                .ignores(&self.workspace.join(path), is_folder)
                .then_some(Reason::Ignored),
        };
        let group = reason.map(|reason| Group { depth: path.iter().count(), reason });
        Standing { group, ..above }
    }

    fn within(&mut self, folder: &'a Path) -> Standing {
        if let Some(known) = self.folders.get(folder) {
            return *known;
        }
        let (mut standing, whole) = (self.standing(folder, true), self.workspace.join(folder));
        let is_nested = folder.parent().is_some() && !folder.iter().any(is_dot_git);
        if is_nested && whole.join(".git").exists() {
            standing = Standing { checkout: self.checkouts.len(), group: None };
            self.checkouts.push(Checkout::read(&whole));
        }
        self.folders.insert(folder, standing);
        standing
    }
}

/// The host's filesystem may not tell cases apart.
pub(super) fn is_dot_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}
