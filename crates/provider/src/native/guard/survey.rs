//! Finds the paths from which the host takes programs to run, whether or not they exist.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use belljar_base::host_path::{read_untrusted, trace_with};
use belljar_git::config::Reach;

use super::settings;

/// Bounds the search of a folder that a workload has filled.
const MOST_FOLDERS: usize = 2000;

pub(super) struct Part {
    /// Only its last name can be a link.
    pub path: PathBuf,
    pub role: Role,
    /// The configuration and the links that lead to it.
    pub named_by: Vec<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Role {
    Plain,
    /// A repository's own `hooks`.
    Hooks,
    /// A folder of hooks that may be among the files of a checkout.
    SharedHooks,
    /// It would make Git take all else from another folder.
    Commondir,
    /// It belongs to the linked worktree that has this `.git` file, and that points back.
    OfWorktree(PathBuf),
}

pub(super) struct Survey<'a> {
    home: &'a Path,
    outer_hooks: Vec<(PathBuf, PathBuf)>,
    pub parts: Vec<Part>,
    /// The folders in which Git keeps its own files, and gets new worktrees.
    pub git_folders: Vec<PathBuf>,
    /// Each repository that was seen, with its values of `core.hooksPath`.
    repositories: HashMap<PathBuf, Vec<(PathBuf, PathBuf)>>,
    checkouts: HashSet<PathBuf>,
    links: HashMap<PathBuf, Option<PathBuf>>,
    folders_left: usize,
}

impl<'a> Survey<'a> {
    /// Begins with what lies around a workspace: Git's outer configuration, and the repository of
    /// which it is a subfolder.
    pub fn around(workspace: &Path, home: &'a Path, outer_files: &[PathBuf]) -> Self {
        let Reach { includes, hooks } = Reach::of(outer_files, home);
        let mut survey = Self {
            home,
            outer_hooks: Vec::new(),
            parts: Vec::new(),
            git_folders: Vec::new(),
            repositories: HashMap::new(),
            checkouts: HashSet::new(),
            links: HashMap::new(),
            folders_left: MOST_FOLDERS,
        };
        outer_files.iter().for_each(|file| survey.add(file, Role::Plain, None));
        includes.iter().for_each(|(file, by)| survey.add(file, Role::Plain, Some(by)));
        for (folder, by) in hooks.iter().filter(|(folder, _)| folder.is_absolute()) {
            survey.hooks(folder, Role::Plain, Some(by));
        }
        survey.outer_hooks = hooks;
        let mut above = workspace.ancestors().skip(1).map(|folder| folder.join(".git"));
        if let Some(dot_git) = above.find(|dot_git| dot_git.exists()) {
            survey.entry(&dot_git);
        }
        survey
    }

    /// Adds a `.git`, the `HEAD` of a bare repository, or the first name of paths in the list.
    pub fn entry(&mut self, path: &Path) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return };
        if name == ".git" {
            return self.checkout(folder);
        } else if name == "HEAD" {
            return self.repository(folder);
        }
        for listed in settings::under(name) {
            let role = if name == ".husky" { Role::SharedHooks } else { Role::Plain };
            self.add(&folder.join(listed), role, None);
        }
    }

    fn checkout(&mut self, top: &Path) {
        if !self.checkouts.insert(top.to_owned()) {
            return;
        }
        let dot_git = top.join(".git");
        if !dot_git.symlink_metadata().is_ok_and(|it| it.is_dir()) && !dot_git.is_dir() {
            self.add(&dot_git, Role::Plain, None);
        }
        let Some(own) = git_folder(&dot_git) else { return };
        let is_linked = own.parent().is_some_and(|parent| parent.ends_with("worktrees"));
        let common = own.ancestors().nth(2).filter(|it| is_linked && is_repository(it));
        // By the name that Git uses, so that a link on the way is a part too.
        let named = if dot_git.is_dir() { Some(dot_git.clone()) } else { pointed_at(&dot_git) };
        if let Some(named) = named.filter(|named| *named != own) {
            self.add(&named.join("config"), Role::Plain, None);
        }
        let common = common.unwrap_or(&own);
        self.repository(common);
        self.hooks_of(common, top);
    }

    fn repository(&mut self, folder: &Path) {
        if self.repositories.contains_key(folder) {
            return;
        }
        self.git_folders.extend([folder.to_owned(), folder.join("worktrees")]);
        self.hooks(&folder.join("hooks"), Role::Hooks, None);
        self.add(&folder.join("commondir"), Role::Commondir, None);
        let mut files = vec![folder.join("config"), folder.join("config.worktree")];
        files.iter().for_each(|file| self.add(file, Role::Plain, None));

        let named =
            belljar_git::config::last(&belljar_git::config::read(&files[0]), "core.worktree");
        let mut checkouts: Vec<_> =
            named.and_then(|path| folder.join(path).canonicalize().ok()).into_iter().collect();
        let worktrees = self.subfolders(&folder.join("worktrees"));
        for own in &worktrees {
            let dot_git = checkout_that_points_back(own);
            let role = dot_git.clone().map_or(Role::Plain, Role::OfWorktree);
            for name in ["config.worktree", "commondir", "gitdir"] {
                self.add(&own.join(name), role.clone(), None);
            }
            files.push(own.join("config.worktree"));
            checkouts.extend(dot_git.as_deref().and_then(Path::parent).map(Path::to_owned));
        }
        self.git_folders.extend(worktrees.iter().cloned());

        let Reach { includes, mut hooks } = Reach::of(&files, self.home);
        includes.iter().for_each(|(file, by)| self.add(file, Role::Plain, Some(by)));
        hooks.extend(self.outer_hooks.iter().cloned());
        self.repositories.insert(folder.to_owned(), hooks);
        // The hooks of a push run here.
        self.hooks_of(folder, folder);
        for top in checkouts {
            self.hooks_of(folder, &top);
            self.checkout(&top);
        }

        let holders = worktrees.iter().map(PathBuf::as_path).chain([folder]);
        let mut pending: Vec<_> = holders.map(|holder| holder.join("modules")).collect();
        // A submodule's name can have slashes.
        while let Some(module) = pending.pop() {
            match is_repository(&module) {
                true => self.repository(&module),
                false => pending.extend(self.subfolders(&module)),
            }
        }
    }

    fn hooks_of(&mut self, repository: &Path, top: &Path) {
        for (path, by) in self.repositories.get(repository).cloned().unwrap_or_default() {
            let folder = top.join(path);
            if folder.canonicalize().is_ok_and(|real| top.starts_with(real)) {
                HOOKS.iter().for_each(|name| self.add(&folder.join(name), Role::Plain, Some(&by)));
            } else {
                self.hooks(&folder, Role::SharedHooks, Some(&by));
            }
        }
    }

    /// A hook is often a link to a script in the checkout.
    fn hooks(&mut self, folder: &Path, role: Role, named_by: Option<&PathBuf>) {
        self.add(folder, role, named_by);
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.take(MOST_FOLDERS).for_each(|link| self.add(&link.path(), Role::Plain, named_by));
    }

    /// Adds where a path leads, and the links on the way.
    fn add(&mut self, path: &Path, role: Role, named_by: Option<&PathBuf>) {
        let mut named_by: Vec<_> = named_by.cloned().into_iter().collect();
        if role == Role::Commondir {
            return self.parts.push(Part { path: path.to_owned(), role, named_by });
        }
        let read_link = |step: &Path| {
            self.links.entry(step.to_owned()).or_insert_with(|| step.read_link().ok()).clone()
        };
        let Some(trace) = trace_with(path, read_link) else { return };
        for link in trace.links {
            self.parts.push(Part {
                path: link.clone(),
                role: Role::Plain,
                named_by: named_by.clone(),
            });
            named_by.push(link);
        }
        let role = if trace.real == path { role } else { Role::Plain };
        self.parts.push(Part { path: trace.real, role, named_by });
    }

    fn subfolders(&mut self, folder: &Path) -> Vec<PathBuf> {
        if folder.is_symlink() {
            self.add(folder, Role::Plain, None);
            return Vec::new();
        }
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let (mut found, limit) = (Vec::new(), self.folders_left);
        for entry in entries.take(limit) {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => found.push(entry.path()),
                Ok(kind) if kind.is_symlink() => self.add(&entry.path(), Role::Plain, None),
                _ => {}
            }
        }
        self.folders_left -= found.len();
        found
    }
}

/// The hooks that Git runs in a checkout, for a `core.hooksPath` that cannot be sealed whole.
const HOOKS: [&str; 18] = [
    "applypatch-msg",
    "commit-msg",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
    "push-to-checkout",
    "reference-transaction",
    "sendemail-validate",
];

pub(in crate::native) fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

/// The real path of the folder that a `.git` is, or names.
pub(in crate::native) fn git_folder(dot_git: &Path) -> Option<PathBuf> {
    match dot_git.symlink_metadata().ok()?.is_dir() {
        true => Some(dot_git.to_owned()),
        false if dot_git.is_dir() => dot_git.canonicalize().ok(),
        false => pointed_at(dot_git)?.canonicalize().ok(),
    }
}

fn pointed_at(dot_git: &Path) -> Option<PathBuf> {
    Some(dot_git.with_file_name(read_untrusted(dot_git)?.strip_prefix("gitdir:")?.trim()))
}

/// The `.git` file of the worktree whose own Git folder is `own`, if the two agree.
pub(in crate::native) fn checkout_that_points_back(own: &Path) -> Option<PathBuf> {
    let dot_git = own.join(read_untrusted(&own.join("gitdir"))?.trim()).canonicalize().ok()?;
    (dot_git.is_file() && git_folder(&dot_git)? == own).then_some(dot_git)
}
