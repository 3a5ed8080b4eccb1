//! The contents of Git LFS files, which lie beside Git's objects and are named by their SHA-256.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use belljar_storage::{Cursor, Dir, Intent, Kind, attributes, copy_contents};
use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use rustix::fs::{Mode, mkdirat};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::repository::Repository;
use super::tips::is_hex;

const STORE: &str = "lfs/objects";
const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:";
const LONGEST_POINTER: u64 = 1024;

/// The ids of the objects that the sandbox has added, and the host lacks.
pub(super) fn unfetched(repository: &Repository) -> Result<Vec<String>> {
    let (store, mut ids) = (repository.common.join(STORE), Vec::new());
    let listed = repository.held.each_file(&store, &mut |path, _, _| {
        let id = path
            .rsplit('/')
            .next()
            .filter(|id| is_id(id) && place(id) == Path::new(STORE).join(path));
        ids.extend(id.filter(|id| !is_in(&repository.host.0, repository, id)).map(str::to_owned));
        Ok(())
    });
    listed.map_err(|cause| Error::io("read", repository.shown.join(STORE), cause))?;
    Ok(ids)
}

/// Copies those to the host.
pub(super) fn fetch(repository: &Repository) -> Result<()> {
    unfetched(repository)?.iter().try_for_each(|id| {
        add(repository, id).map_err(|cause| unreadable("fetch", repository, id, cause))
    })
}

pub(super) fn is_used(repository: &Repository) -> bool {
    let mut layers = repository.host.0.iter().chain(&repository.held.0);
    layers.any(|layer| layer.join(&repository.common).join(STORE).is_dir())
}

/// The pointer that stands for a file, if the host or the sandbox has its object.
pub(super) fn pointer(repository: &Repository, file: File) -> io::Result<Option<String>> {
    let (size, id) = (file.metadata()?.len(), hash::<Sha256>(file)?);
    Ok(holder(repository, &id).map(|_| format!("{POINTER_START}{id}\nsize {size}\n")))
}

/// If the scratch file at `path` is a pointer, puts what it stands for in its place.
pub(super) fn expand(repository: &Repository, path: &Path) -> Result<()> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LONGEST_POINTER).read_to_end(&mut start));
    read.map_err(|cause| Error::io("read", path, cause))?;
    let named = str::from_utf8(&start).ok().and_then(|it| it.strip_prefix(POINTER_START));
    let id = named.and_then(|it| it.lines().next()).filter(|id| is_id(id) && is_used(repository));
    let Some(id) = id else { return Ok(()) };
    let Some(layers) = holder(repository, id) else {
        let message = format!("the merge needs the Git LFS object {id}, which neither side has");
        return Err(Error::new(ErrorCode::Conflict, message)
            .with_hint("get it with `git lfs fetch`, or commit its file again in the sandbox"));
    };
    let file = File::options().read(true).write(true).truncate(true).open(path);
    file.and_then(|file| copy(layers, repository, id, &file))
        .map_err(|cause| unreadable("read", repository, id, cause))
}

pub(super) fn hash<D: Digest>(mut contents: impl Read) -> io::Result<String> {
    let (mut digest, mut buffer) = (D::new(), vec![0; 64 << 10]);
    loop {
        match contents.read(&mut buffer)? {
            0 => return Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => digest.update(&buffer[..length]),
        }
    }
}

/// It follows no link and replaces nothing, and what it makes is the repository's owner's.
fn add(repository: &Repository, id: &str) -> io::Result<()> {
    let mut folder = Dir::open(&repository.root, Intent::Read)?;
    for name in &repository.common {
        folder = folder.child(name)?;
    }
    let owner = folder.node;
    for name in place(id).parent().into_iter().flatten() {
        match mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
            Err(Errno::EXIST) => {}
            made => attributes::copy_owner(&owner, made.map(|()| &folder)?, name)?,
        }
        folder = folder.child(name)?;
    }
    let mut file = AtomicFile::create_in(&folder, id.as_ref())?;
    copy(&repository.held.0, repository, id, file.file())?;
    // The sandbox may be removed next.
    file.file().sync_all()?;
    match file.commit_new() {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made.and_then(|()| attributes::copy_owner(&owner, &folder, id.as_ref())),
    }
}

/// The copy is what is checked, since the sandbox may still be writing.
fn copy(layers: &[PathBuf], repository: &Repository, id: &str, mut to: &File) -> io::Result<()> {
    let path = repository.common.join(place(id));
    let mut cursor = Cursor::open(layers, Intent::Read)?;
    let (stack, name) = cursor.parent_of(&path)?;
    stack.get(name)?.0.with_file(name, |from| copy_contents(&from, to))?;
    to.rewind()?;
    match hash::<Sha256>(to)? == id {
        true => Ok(()),
        false => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn unreadable(verb: &str, repository: &Repository, id: &str, cause: io::Error) -> Error {
    let path = repository.shown.join(place(id));
    if cause.kind() != io::ErrorKind::InvalidData {
        return Error::io(verb, path, cause);
    }
    let message = format!("the Git LFS object {} is damaged", path.display());
    Error::new(ErrorCode::IoError, message).with_hint("delete it, and add its file to Git again")
}

fn holder<'a>(repository: &'a Repository, id: &str) -> Option<&'a [PathBuf]> {
    let sides = [&repository.host.0[..], &repository.held.0[..]];
    sides.into_iter().find(|layers| is_in(layers, repository, id))
}

fn is_in(layers: &[PathBuf], repository: &Repository, id: &str) -> bool {
    let path = repository.common.join(place(id));
    let found = Cursor::open(layers, Intent::Read).and_then(|mut cursor| {
        let (stack, name) = cursor.parent_of(&path)?;
        Ok(stack.get(name)?.1.kind)
    });
    found.is_ok_and(|kind| kind == Kind::File)
}

/// From the Git folder.
fn place(id: &str) -> PathBuf {
    [STORE, &id[..2], &id[2..4], id].iter().collect()
}

fn is_id(text: &str) -> bool {
    text.len() == 64 && is_hex(text)
}
