//! The files of a commit, and whether those on a disk are the same.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use belljar_git::Git;
use belljar_storage::{Cursor, Intent, Kind, Node};
use belljar_wire::{Error, Result};
use sha1::Sha1;
use sha2::Sha256;

use super::lfs::{self, hash};
use super::repository::Repository;
use super::view::unless_vanished;
use crate::changes::difference::Comparison;

const PLAIN: u32 = 0o100_644;
pub(super) const EXECUTABLE: u32 = 0o100_755;
const LINK: u32 = 0o120_000;
const LONGEST_FIRST_LINE: usize = 16 << 10;

#[derive(PartialEq)]
pub(super) struct Blob {
    pub mode: u32,
    pub id: String,
}

/// By their paths from the top of the workspace. Submodules are left out.
#[derive(Default)]
pub(super) struct Tree(pub BTreeMap<PathBuf, Blob>);

/// One side of a comparison.
pub(super) struct Files<'a>(Cursor, &'a Repository);

impl Tree {
    pub fn read(git: Git, commit: Option<&String>, top: &Path) -> Result<Self> {
        let Some(commit) = commit else { return Ok(Self::default()) };
        let listed = git.args(["ls-tree", "-rz", "--full-tree", commit]).run_blocking()?;
        let entry = |row: &[u8]| {
            let (about, path) = row.split_at(row.iter().position(|byte| *byte == b'\t')?);
            let (mode, id) = str::from_utf8(about).ok()?.split_once(" blob ")?;
            let blob = Blob { mode: u32::from_str_radix(mode, 8).ok()?, id: id.to_owned() };
            Some((top.join(OsStr::from_bytes(&path[1..])), blob))
        };
        Ok(Self(listed.split(|byte| *byte == 0).filter_map(entry).collect()))
    }

    /// Marks the differences beneath `top` whose side in the sandbox is this tree's.
    pub fn mark_committed(
        &self,
        repository: &Repository,
        all: &Comparison,
        top: &Path,
        marks: &mut [bool],
    ) -> Result<()> {
        let mut held = Files::open(&all.held, repository)?;
        for (index, it) in all.differences.iter().enumerate() {
            if marks[index] || !it.path.starts_with(top) || it.path.iter().any(|it| it == ".git") {
                continue;
            }
            marks[index] = match it.is_folder() {
                true => all.differences.get(index + 1).is_some_and(|next| it.holds(next)),
                false => held.has(&it.path, self.0.get(&it.path))?,
            };
        }
        Ok(())
    }
}

impl<'a> Files<'a> {
    pub fn open(layers: &[PathBuf], repository: &'a Repository) -> Result<Self> {
        let cursor = Cursor::open(layers, Intent::Read);
        Ok(Self(cursor.map_err(|cause| Error::io("open", &layers[0], cause))?, repository))
    }

    /// Whether the file at `path` is `blob`, or there is neither. To Git, a folder is no file.
    pub fn has(&mut self, path: &Path, blob: Option<&Blob>) -> Result<bool> {
        let compared = unless_vanished(self.compare(path, blob));
        Ok(compared.map_err(|cause| Error::io("read", path, cause))?.unwrap_or(blob.is_none()))
    }

    pub fn node(&mut self, path: &Path) -> Option<Node> {
        let (stack, name) = self.0.parent_of(path).ok()?;
        Some(stack.get(name).ok()?.1).filter(|node| node.kind != Kind::Whiteout)
    }

    fn compare(&mut self, path: &Path, blob: Option<&Blob>) -> io::Result<bool> {
        let (stack, name) = self.0.parent_of(path)?;
        let (dir, node) = stack.get(name)?;
        let Some(blob) = blob else {
            return Ok(matches!(node.kind, Kind::Whiteout | Kind::Folder));
        };
        let mode = if node.stat.st_mode & 0o100 == 0 { PLAIN } else { EXECUTABLE };
        match node.kind {
            Kind::File if blob.mode == mode => {
                let as_added = |file| is_when_added(blob, file, path, self.1);
                let as_pointer = |file| match lfs::pointer(self.1, file)? {
                    Some(pointer) => blob.is(pointer.len() as u64, pointer.as_bytes()),
                    None => Ok(false),
                };
                Ok(dir.with_file(name, |file| blob.is(node.size(), file))?
                    || dir.with_file(name, as_added)?
                    || lfs::is_used(self.1) && dir.with_file(name, as_pointer)?)
            }
            Kind::Link if blob.mode == LINK => {
                let target = dir.link_target(name)?;
                blob.is(target.len() as u64, target.as_bytes())
            }
            _ => Ok(false),
        }
    }
}

/// Git may change a file's line ends as it adds it. It is asked only where the first line has a CR.
fn is_when_added(
    blob: &Blob,
    file: File,
    path: &Path,
    repository: &Repository,
) -> io::Result<bool> {
    let mut start = [0; LONGEST_FIRST_LINE];
    let length = file.read_at(&mut start, 0)?;
    if !start[..length].windows(2).any(|pair| pair == b"\r\n") {
        return Ok(false);
    }
    let git = repository.git().map_err(io::Error::other)?.in_checkout(&repository.top());
    let git = git.args(["hash-object", "--stdin"]).args([repository.path_option(path)]);
    Ok(git.input_file(file).text_blocking().is_ok_and(|id| id == blob.id))
}

impl Blob {
    pub fn is_file(&self) -> bool {
        matches!(self.mode, PLAIN | EXECUTABLE)
    }

    fn is(&self, size: u64, contents: impl Read) -> io::Result<bool> {
        let header = format!("blob {size}\0");
        let whole = header.as_bytes().chain(contents);
        Ok(self.id
            == if self.id.len() == 40 { hash::<Sha1>(whole) } else { hash::<Sha256>(whole) }?)
    }
}
