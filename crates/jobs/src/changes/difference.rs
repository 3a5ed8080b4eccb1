//! How a sandbox's tree differs from its base, and how the host folder stands there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use belljar_storage::{Kind, Node, Role};
use belljar_wire::Stamp;

use super::{Change, ChangeKind, Reason};

/// What is at a path, on one side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Version {
    pub kind: Kind,
    /// Without setuid and setgid.
    pub mode: u32,
    pub size: u64,
}

/// A path that is treated apart, with all that it holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Group {
    /// How many leading names of a member's path are the group's.
    pub depth: usize,
    pub reason: Reason,
}

/// What the host has made of a path that differs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Standing {
    /// Nothing that is in the new side's way.
    #[default]
    Untouched,
    /// The same as the new side.
    Agreed,
    /// Something that stays without a conflict, such as more files in a folder that is to go.
    Kept,
    /// Another version of the file, which may merge.
    Edited,
    /// Something that cannot be merged.
    Clash,
    /// It has changed it, and no snapshot can tell how.
    Unknown,
}

/// One path that differs. In a list, a folder comes just before what is in it.
#[derive(Clone, Debug, Default)]
pub(super) struct Difference {
    pub path: PathBuf,
    /// In the base.
    pub old: Option<Version>,
    /// In the sandbox.
    pub new: Option<Version>,
    /// On the host.
    pub ours: Option<Version>,
    /// The inode and the stamp that the host's had before it was compared.
    pub seen: Option<(u64, Stamp)>,
    pub standing: Standing,
    /// A scratch file with the new side's contents, where a merge has made them.
    pub merged: Option<PathBuf>,
    /// A scratch file with what both sides began from, where that is not the base's.
    pub ancestor: Option<PathBuf>,
    /// The sandbox may have been unable to read the host's.
    pub is_private: bool,
    /// It is only counted, and applied only with `--all`.
    pub summary: Option<Group>,
    /// It is applied only by name.
    pub guard: Option<Group>,
}

/// The differences from one host folder.
#[derive(Clone, Debug, Default)]
pub(super) struct Comparison {
    pub host: PathBuf,
    /// What a user sees before each path: nothing for the workspace, else the host folder.
    pub prefix: PathBuf,
    /// The layers that hold the sandbox's side of each difference, the topmost first.
    pub held: Vec<PathBuf>,
    /// What lies under those.
    pub floor: Vec<PathBuf>,
    /// The layers of the old side.
    pub base: Vec<PathBuf>,
    /// The host folder or a snapshot of it, if the differences may be merged into that.
    pub ours: Vec<PathBuf>,
    pub differences: Vec<Difference>,
    /// What an apply that was cut short has left in the host folder.
    pub leftovers: Vec<PathBuf>,
}

impl Version {
    pub fn of(node: &Node) -> Self {
        let mode = node.stat.st_mode & if node.is_folder() { 0o1777 } else { 0o777 };
        Self { kind: node.kind, mode, size: if node.is_folder() { 0 } else { node.size() } }
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether a patch can hold it.
    pub fn has_contents(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }
}

impl Difference {
    /// Whether the host has changed it too, and in another way.
    pub fn is_conflict(&self) -> bool {
        matches!(self.standing, Standing::Edited | Standing::Clash | Standing::Unknown)
    }

    pub fn was_folder(&self) -> bool {
        self.old.is_some_and(|old| old.is_folder())
    }

    pub fn is_folder(&self) -> bool {
        self.new.is_some_and(|new| new.is_folder())
    }

    pub fn adds_folder(&self) -> bool {
        self.is_folder() && !self.was_folder()
    }

    pub fn removes_folder(&self) -> bool {
        self.was_folder() && !self.is_folder()
    }

    pub fn holds(&self, other: &Self) -> bool {
        other.path.starts_with(&self.path)
    }

    /// Whether it is a folder that comes or goes with `next`, and so needs no mention.
    pub fn is_implied_by(&self, next: Option<&Self>) -> bool {
        let is_whole = self.old.xor(self.new).is_some_and(|only| only.is_folder());
        is_whole && next.is_some_and(|next| self.holds(next))
    }

    /// Where a folder and a file swap, it is told as what happens to the file.
    fn kind(&self) -> ChangeKind {
        match (self.old, self.new) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ if self.removes_folder() => ChangeKind::Added,
            _ if self.adds_folder() => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }
}

impl Comparison {
    /// It has no sides yet.
    pub fn of(role: Role, host: &Path) -> Self {
        let prefix = if role == Role::Overlay { PathBuf::new() } else { host.to_owned() };
        Self { host: host.to_owned(), prefix, ..Self::default() }
    }

    /// All the layers of the new side.
    pub fn view(&self) -> Vec<PathBuf> {
        [&self.held[..], &self.floor].concat()
    }

    pub fn find(&self, path: &Path) -> Option<&Difference> {
        let found = self.differences.binary_search_by(|it| (*it.path).cmp(path));
        found.ok().map(|at| &self.differences[at])
    }

    /// Drops the differences that are not marked, and the removal of each folder that holds one.
    pub fn keep(&mut self, mut is_kept: Vec<bool>) {
        for (index, parent) in parents(&self.differences).into_iter().enumerate().rev() {
            if let Some(parent) = parent.filter(|it| self.differences[*it].removes_folder()) {
                is_kept[parent] &= is_kept[index];
            }
        }
        let mut marks = is_kept.into_iter();
        self.differences.retain(|_| marks.next() == Some(true));
    }

    /// Tells some of the differences as changes, a group as one. Each comes with its difference,
    /// unless it is a group.
    pub fn describe<'a>(
        &self,
        differences: impl Iterator<Item = &'a Difference>,
        group_of: impl Fn(&Difference) -> Option<Group>,
    ) -> Vec<(Change, Option<&'a Difference>)> {
        let mut rows: Vec<(Change, Option<&Difference>)> = Vec::new();
        // Tracked files can stand between the members of a group.
        let mut row_of: HashMap<PathBuf, usize> = HashMap::new();
        let mut differences = differences.peekable();
        while let Some(difference) = differences.next() {
            let count = u64::from(!difference.is_implied_by(differences.peek().copied()));
            let own = Change {
                folder: [difference.old, difference.new].iter().flatten().all(Version::is_folder),
                conflict: difference.is_conflict(),
                starts_programs: super::programs::starts_programs(difference),
                ..Change::new(self.prefix.join(&difference.path), difference.kind())
            };
            let Some(group) = group_of(difference) else {
                rows.extend((count > 0).then_some((own, Some(difference))));
                continue;
            };
            let top = self.shown(leading(&difference.path, group.depth));
            match row_of.get(&top).map(|row| &mut rows[*row].0) {
                Some(Change { summarised: Some(members), conflict, starts_programs, .. }) => {
                    *starts_programs |= own.starts_programs;
                    *members += count;
                    *conflict |= own.conflict;
                }
                _ => {
                    row_of.insert(top.clone(), rows.len());
                    let above = Change {
                        folder: true,
                        conflict: own.conflict,
                        starts_programs: own.starts_programs,
                        ..Change::new(top, ChangeKind::Modified)
                    };
                    let row = if above.path == own.path { own } else { above };
                    rows.push((
                        Change { summarised: Some(count), reason: Some(group.reason), ..row },
                        None,
                    ));
                }
            }
        }
        rows
    }

    /// The differences, without the folders that need no mention.
    pub fn told(&self) -> impl Iterator<Item = &Difference> {
        let all = self.differences.iter().enumerate();
        all.filter(|(at, it)| !it.is_implied_by(self.differences.get(at + 1))).map(|(_, it)| it)
    }

    fn shown(&self, path: PathBuf) -> PathBuf {
        self.prefix.iter().chain(&path).collect()
    }
}

pub(super) fn leading(path: &Path, depth: usize) -> PathBuf {
    path.iter().take(depth).collect()
}

/// For each difference, the nearest one whose path holds it.
pub(super) fn parents(differences: &[Difference]) -> Vec<Option<usize>> {
    let mut open: Vec<usize> = Vec::new();
    let parent = |(index, difference)| {
        while open.pop_if(|above| !differences[*above].holds(difference)).is_some() {}
        let parent = open.last().copied();
        open.push(index);
        parent
    };
    differences.iter().enumerate().map(parent).collect()
}
