//! Reads a Git folder's files as a sandbox sees them, and follows none of its links.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belljar_storage::{Dir, Intent, Kind, Stack};
use rustix::io::Errno;

use crate::changes::scan::has_vanished;

const LARGEST_TEXT: u64 = 256 << 20;

#[derive(Clone)]
pub(super) struct View {
    /// The layers over `host`, the topmost first. Without any, it is the host's own view.
    pub held: Vec<PathBuf>,
    pub host: PathBuf,
}

impl View {
    pub fn text(&self, path: &Path) -> io::Result<Option<String>> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let (stack, shows_host) = self.enter(folder)?;
        let read = match stack.as_ref().map(|it| it.find(name)).transpose()?.flatten() {
            Some((dir, node)) if node.kind == Kind::File => dir.with_file(name, read_text),
            None if shows_host && self.host.join(path).is_file() => {
                let dir = Dir::open(&self.host.join(folder), Intent::Read);
                dir.and_then(|dir| dir.file(name)).and_then(read_text)
            }
            _ => return Ok(None),
        };
        unless_vanished(read)
    }

    /// Whether the sandbox has a version of its own.
    pub fn holds(&self, path: &Path) -> io::Result<bool> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let Some(stack) = self.enter(folder)?.0 else { return Ok(false) };
        Ok(stack.find(name)?.is_some_and(|(_, node)| node.kind != Kind::Whiteout))
    }

    /// Visits the regular files that the sandbox has written beneath `folder`, by paths from there.
    pub fn each_held(
        &self,
        folder: &Path,
        visit: &mut dyn FnMut(&str, &Dir, &OsStr) -> io::Result<()>,
    ) -> io::Result<()> {
        self.enter(folder)?.0.map_or(Ok(()), |stack| walk(&stack, "", visit))
    }

    /// The layers' part of a folder, and whether the host's shows through it.
    fn enter(&self, folder: &Path) -> io::Result<(Option<Stack>, bool)> {
        if self.held.is_empty() {
            return Ok((None, true));
        }
        let mut stack = Stack::open(&self.held, Intent::Read)?;
        for name in folder {
            match stack.find(name)?.map(|(_, node)| node.is_folder()) {
                Some(true) => match unless_vanished(stack.child(name))? {
                    Some(child) => stack = child,
                    None => return Ok((None, false)),
                },
                Some(false) => return Ok((None, false)),
                None => return Ok((None, !stack.is_opaque)),
            }
        }
        let shows_host = !stack.is_opaque;
        Ok((Some(stack), shows_host))
    }
}

fn walk(
    stack: &Stack,
    prefix: &str,
    visit: &mut dyn FnMut(&str, &Dir, &OsStr) -> io::Result<()>,
) -> io::Result<()> {
    for name in stack.names()? {
        let path = format!("{prefix}{}", name.to_string_lossy());
        unless_vanished(match stack.find(&name)? {
            Some((dir, node)) if node.kind == Kind::File => visit(&path, dir, &name),
            Some((_, node)) if node.is_folder() => {
                stack.child(&name).and_then(|child| walk(&child, &format!("{path}/"), visit))
            }
            _ => Ok(()),
        })?;
    }
    Ok(())
}

pub(super) fn read_text(file: File) -> io::Result<String> {
    if file.metadata()?.len() > LARGEST_TEXT {
        return Err(Errno::FBIG.into());
    }
    let mut bytes = Vec::new();
    file.take(LARGEST_TEXT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The sandbox may be running.
pub(super) fn unless_vanished<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if has_vanished(&cause) => Ok(None),
        result => result.map(Some),
    }
}
