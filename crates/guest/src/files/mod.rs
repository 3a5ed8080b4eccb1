//! File calls. They run in a helper, so the kernel gives them exactly the workload's rights.

pub mod journal;
pub mod loosen;
mod scope;
pub mod turn;
mod watch;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use belljar_wire::blocking::Connection;
use belljar_wire::{AtomicFile, Error, ErrorCode, FileCall, Metadata, OsText, Result, tree};
use rustix::fs::OFlags;
use rustix::io::Errno;

pub use self::scope::{Access, Scope};
use crate::users::Names;

const NO_WAITING: i32 = OFlags::NONBLOCK.union(OFlags::NOCTTY).bits() as i32;
/// The kernel lets no other writer into the middle of one write.
const LARGEST_APPENDED_PIECE: usize = 4 << 20;

pub fn answer(call: FileCall, scope: &Scope<'_>, caller: &mut Connection) -> Result<()> {
    match call {
        FileCall::Read { path, offset } => {
            read(&scope.resolve(&path, Access::Read)?, offset, caller)
        }
        FileCall::Write { path, mode, overwrite } => {
            write(&scope.resolve(&path, Access::Write)?, mode, overwrite, caller)
        }
        FileCall::Append { path, mode, create_new } => {
            append(&scope.resolve(&path, Access::Write)?, mode, create_new, scope, caller)
        }
        FileCall::RealPath { path } => {
            caller.send(&OsText::from(&scope.resolve(&path, Access::Read)?))
        }
        FileCall::Stat { path, follow: true } => {
            caller.send(&stat(&scope.resolve(&path, Access::Read)?)?)
        }
        FileCall::Stat { path, .. } => caller.send(&stat(&scope.entry(&path, Access::Read)?)?),
        FileCall::List { path } => list(&scope.resolve(&path, Access::Read)?, caller),
        FileCall::Watch { path, recursive } => {
            watch::watch(&scope.resolve(&path, Access::Read)?, recursive, caller)
        }
        FileCall::MakeDirectory { path } => {
            caller.send(&make_directory(&scope.resolve(&path, Access::Write)?)?)
        }
        FileCall::Rename { from, to } => {
            let (from, to) = (scope.entry(&from, Access::Write)?, scope.entry(&to, Access::Write)?);
            let operation = format!("rename {} to", from.display());
            caller.send(&fs::rename(&from, &to).map_err(|cause| Error::io(&operation, &to, cause))?)
        }
        FileCall::Remove { path, recursive } => {
            caller.send(&remove(&scope.entry(&path, Access::Write)?, recursive, scope)?)
        }
        FileCall::SendTree { path } => {
            let path = scope.resolve(&path, Access::Read)?;
            caller.queue(&stat(&path)?)?;
            tree::send(caller, &path, &|_, _| false, &mut |_| {})
        }
        FileCall::ReceiveTree { path, name } => {
            let mut path = scope.resolve(&path, Access::Write)?;
            if let Some(name) = name.filter(|_| path.is_dir()) {
                path = scope.entry(&OsText::from(&path.join(name.path())), Access::Write)?;
            }
            make_parents(&path)?;
            caller.send(&())?;
            tree::receive(caller, &path, &mut |_| {})?;
            caller.send(&())
        }
    }
}

/// Opens a regular file. A pipe or a device could keep its reader for ever.
pub fn open(path: &Path) -> Result<(File, fs::Metadata)> {
    let failed = |cause| Error::io("read", path, cause);
    let file = File::options().read(true).custom_flags(NO_WAITING).open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    require_regular(&metadata).map_err(failed)?;
    Ok((file, metadata))
}

/// Begins to replace the file at `path`, or to make it and its folders. It keeps its mode.
pub fn replace(path: &Path) -> Result<AtomicFile> {
    replace_by_way_of(path, path)
}

/// As [`replace`], but a commit gives the file the path `beside`.
pub fn replace_by_way_of(path: &Path, beside: &Path) -> Result<AtomicFile> {
    let failed = |cause| Error::io("write", path, cause);
    let existing = fs::metadata(path).ok();
    match &existing {
        Some(existing) => {
            require_regular(existing).map_err(failed)?;
            // Replacing it would get round its permissions.
            let writable = rustix::fs::access(path, rustix::fs::Access::WRITE_OK);
            writable.map_err(|cause| failed(cause.into()))?;
        }
        None => make_parents(path)?,
    }
    let file = AtomicFile::create(beside).map_err(failed)?;
    existing.map(|existing| file.set_mode(existing.mode())).transpose().map_err(failed)?;
    Ok(file)
}

fn require_regular(metadata: &fs::Metadata) -> io::Result<()> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(Errno::ISDIR.into()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    }
}

fn read(path: &Path, offset: u64, caller: &mut Connection) -> Result<()> {
    let failed = |cause| Error::io("read", path, cause);
    let (mut file, metadata) = open(path)?;
    file.seek(SeekFrom::Start(offset)).map_err(failed)?;
    caller.queue(&Metadata::from(&metadata))?;
    caller.queue_all(file, &mut |_| {}, failed)?;
    caller.flush()
}

fn write(path: &Path, mode: Option<u32>, overwrite: bool, caller: &mut Connection) -> Result<()> {
    let failed = |cause| Error::io("write", path, cause);
    if !overwrite && path.exists() {
        return Err(failed(Errno::EXIST.into()));
    }
    let mut file = replace(path)?;
    mode.map(|mode| file.set_mode(mode)).transpose().map_err(failed)?;
    receive_into(file.file(), path, caller)?;
    if overwrite { file.commit() } else { file.commit_new() }.map_err(failed)?;
    caller.send(&())
}

/// The data is gathered first, so that a slow sender holds nobody up, and a lost one adds nothing.
fn append(
    path: &Path,
    mode: Option<u32>,
    create_new: bool,
    scope: &Scope<'_>,
    caller: &mut Connection,
) -> Result<()> {
    let failed = |cause| Error::io("write", path, cause);
    if create_new && path.exists() {
        return Err(failed(Errno::EXIST.into()));
    }
    let mut gathered = replace(path)?;
    receive_into(gathered.file(), path, caller)?;
    gathered.file().rewind().map_err(failed)?;

    let turn = turn::take(scope)?;
    let mut options = File::options();
    options.append(true).create(true).create_new(create_new).custom_flags(NO_WAITING);
    let mut file = options.open(path).map_err(failed)?;
    require_regular(&file.metadata().map_err(failed)?).map_err(failed)?;
    if let Some(mode) = mode {
        file.set_permissions(fs::Permissions::from_mode(mode & 0o777)).map_err(failed)?;
    }
    let mut pieces = BufReader::with_capacity(LARGEST_APPENDED_PIECE, gathered.file());
    while let piece @ [_, ..] = pieces.fill_buf().map_err(failed)? {
        let length = file.write_all(piece).map(|()| piece.len()).map_err(failed)?;
        pieces.consume(length);
    }
    drop((file, turn));
    caller.send(&())
}

fn receive_into(file: &mut File, path: &Path, caller: &mut Connection) -> Result<()> {
    caller.send(&())?;
    while let Some(bytes) = caller.frame()?.data()? {
        file.write_all(bytes).map_err(|cause| Error::io("write", path, cause))?;
    }
    Ok(())
}

fn stat(path: &Path) -> Result<Metadata> {
    let metadata = fs::symlink_metadata(path).map_err(|cause| Error::io("find", path, cause))?;
    Ok(describe(path, &metadata, &mut Names::default()))
}

fn describe(path: &Path, metadata: &fs::Metadata, names: &mut Names) -> Metadata {
    let mut described = Metadata::from(metadata);
    described.owner = Some(names.of("passwd", metadata.uid()));
    described.group = Some(names.of("group", metadata.gid()));
    if metadata.is_symlink() {
        described.target = path.read_link().ok().map(|target| target.to_string_lossy().into());
    }
    described
}

fn list(path: &Path, caller: &mut Connection) -> Result<()> {
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|cause| Error::io("list", path, cause))?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    caller.queue(&())?;
    let mut names = Names::default();
    for entry in entries {
        // It may have gone since the folder was read.
        if let Ok(metadata) = entry.metadata() {
            caller.queue(&(
                OsText(entry.file_name()),
                describe(&entry.path(), &metadata, &mut names),
            ))?;
        }
    }
    caller.queue_end();
    caller.flush()
}

fn make_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| Error::io("make the folder", path, cause))
}

fn make_parents(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_directory)
}

fn remove(path: &Path, recursive: bool, scope: &Scope<'_>) -> Result<()> {
    if scope.workspace().starts_with(path) {
        let message = format!("cannot remove {}: it holds the whole workspace", path.display());
        return Err(Error::new(ErrorCode::PermissionDenied, message));
    }
    let removed = fs::symlink_metadata(path).and_then(|metadata| match metadata.is_dir() {
        true if recursive => fs::remove_dir_all(path),
        true => fs::remove_dir(path),
        false => fs::remove_file(path),
    });
    removed.map_err(|cause| Error::io("remove", path, cause))
}
