//! Reads a Git folder's files as a sandbox sees them, and follows none of its links.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belljar_storage::{Dir, Intent, Kind, Stack};
use rustix::io::Errno;

use crate::changes::scan::has_vanished;

const LARGEST_TEXT: u64 = 256 << 20;

/// Layers, the topmost first.
#[derive(Clone)]
pub(super) struct View(pub Vec<PathBuf>);

impl View {
    pub fn text(&self, path: &Path) -> io::Result<Option<String>> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let stack = self.enter(folder)?;
        match stack.as_ref().map(|it| it.find(name)).transpose()?.flatten() {
            Some((dir, node)) if node.kind == Kind::File => {
                unless_vanished(dir.with_file(name, read_text))
            }
            _ => Ok(None),
        }
    }

    /// Visits the regular files beneath `folder`, by paths from there.
    pub fn each_file(
        &self,
        folder: &Path,
        visit: &mut dyn FnMut(&str, &Dir, &OsStr) -> io::Result<()>,
    ) -> io::Result<()> {
        self.enter(folder)?.map_or(Ok(()), |stack| walk(&stack, "", visit))
    }

    fn enter(&self, folder: &Path) -> io::Result<Option<Stack>> {
        let top = Stack::open(&self.0, Intent::Read)?;
        unless_vanished(folder.iter().try_fold(top, |stack, name| stack.child(name)))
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
