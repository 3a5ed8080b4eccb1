//! Reads a build's context, or an image's layers, as a root folder: no link leads out of it.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use belljar_storage::{Cursor, Intent, Kind, Node};
use belljar_wire::{Error, Result};
use rustix::io::Errno;

use super::patterns::{Ignored, glob, has_wildcards};

const MOST_LINKS: usize = 40;

/// Says of a host path, and whether it is a folder, that a build must not see it.
pub type Withheld = Arc<dyn Fn(&Path, bool) -> bool + Send + Sync>;

/// The folder that a build copies from.
#[derive(Clone)]
pub struct Context {
    pub folder: PathBuf,
    pub ignored: Arc<Ignored>,
    pub withheld: Withheld,
}

/// Its paths are relative to its top.
pub struct Tree {
    cursor: Cursor,
    context: Option<Context>,
}

impl Tree {
    pub fn of_context(context: Context) -> Result<Self> {
        let cursor = Cursor::open(std::slice::from_ref(&context.folder), Intent::AsPermitted);
        let cursor = cursor.map_err(|cause| Error::io("read", &context.folder, cause))?;
        Ok(Self { cursor, context: Some(context) })
    }

    /// The topmost first.
    pub fn of_layers(layers: &[PathBuf]) -> Result<Self> {
        let cursor = Cursor::open(layers, Intent::Read);
        Ok(Self {
            cursor: cursor.map_err(|cause| Error::os("read a layer", cause))?,
            context: None,
        })
    }

    /// `path` has no link before its last part. An ignored folder is found if it may have an
    /// entry that is not.
    pub fn find(&mut self, path: &Path) -> io::Result<Option<Node>> {
        if path.as_os_str().is_empty() {
            return Ok(Some(self.cursor.enter(path)?.top().node));
        }
        let found = match self.cursor.parent_of(path) {
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(None),
            parent => parent.and_then(|(folder, name)| folder.find(name))?.map(|(_, node)| node),
        };
        Ok(found.filter(|node| node.kind != Kind::Whiteout && self.shows(path, node.is_folder())))
    }

    pub fn is_ignored(&self, path: &Path) -> bool {
        self.context.as_ref().is_some_and(|context| context.ignored.has(path))
    }

    pub fn names(&mut self, folder: &Path) -> io::Result<Vec<OsString>> {
        self.cursor.enter(folder)?.names().map(Vec::from_iter)
    }

    pub fn link_target(&mut self, path: &Path) -> io::Result<OsString> {
        let (folder, name) = self.cursor.parent_of(path)?;
        folder.get(name)?.0.link_target(name)
    }

    pub fn open(&mut self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.cursor.parent_of(path)?;
        let (holder, _) = folder.get(name)?;
        // The user's own files are never unlocked.
        if self.context.is_some() { holder.file(name) } else { holder.with_file(name, Ok) }
    }

    /// Follows every link of `path`, which starts from the folder `start`, and says what is there.
    pub fn resolve(&mut self, start: &Path, path: &Path) -> io::Result<(PathBuf, Option<Node>)> {
        let parts = |path: &Path| path.iter().map(PathBuf::from).collect::<Vec<_>>();
        let (mut real, mut pending, mut links) = (start.to_owned(), VecDeque::from(parts(path)), 0);
        while let Some(part) = pending.pop_front() {
            match part.components().next() {
                Some(Component::RootDir) => real.clear(),
                Some(Component::ParentDir) => drop(real.pop()),
                Some(Component::Normal(name)) => real.push(name),
                _ => continue,
            }
            match self.find(&real)? {
                Some(Node { kind: Kind::Link, .. }) if links == MOST_LINKS => Err(Errno::LOOP)?,
                Some(Node { kind: Kind::Link, .. }) => {
                    let target = parts(Path::new(&self.link_target(&real)?));
                    target.into_iter().rev().for_each(|part| pending.push_front(part));
                    real.pop();
                    links += 1;
                }
                // It must not be entered, in case it is there and withheld.
                None if self.context.is_some() => return Ok((real, None)),
                _ => {}
            }
        }
        self.find(&real).map(|node| (real, node))
    }

    /// The paths that `pattern` names, which may have links in them.
    pub fn matches(&mut self, pattern: &str) -> Result<Vec<PathBuf>> {
        let mut found = vec![PathBuf::new()];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            if !has_wildcards(part) {
                found.iter_mut().for_each(|path| path.push(part));
                continue;
            }
            let matcher = glob(part, true)?.compile_matcher();
            for folder in std::mem::take(&mut found) {
                let failed = |cause| Error::io("list", &folder, cause);
                let (real, node) = self.resolve(Path::new(""), &folder).map_err(failed)?;
                if node.is_some_and(|node| node.is_folder()) {
                    let names = self.names(&real).map_err(failed)?.into_iter();
                    // A name may itself have brackets.
                    let names = names.filter(|name| matcher.is_match(name) || name == part);
                    found.extend(names.map(|name| folder.join(name)));
                }
            }
        }
        Ok(found)
    }

    fn shows(&self, path: &Path, is_folder: bool) -> bool {
        let Some(Context { folder, ignored, withheld }) = &self.context else { return true };
        !withheld(&folder.join(path), is_folder)
            && (!ignored.has(path) || is_folder && ignored.may_spare_within(path))
    }
}
