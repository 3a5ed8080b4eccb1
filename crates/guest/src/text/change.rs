//! Writes, edits and patches, one at a time.

use std::fs::File;

use belljar_wire::blocking::Connection;
use belljar_wire::text::{Change, Changed, Effect};
use belljar_wire::{Error, ErrorCode, OsText, Result};

use super::transaction::{Contents, Transaction};
use super::{edit, patch, shown, version};
use crate::files::{Access, Scope};

pub fn answer(
    change: Change,
    largest_file: u64,
    wants_versions: bool,
    scope: &Scope<'_>,
    caller: &mut Connection,
) -> Result<()> {
    let lock = lock(scope)?;
    let mut transaction = Transaction::new(largest_file);
    let (replacements, line) = plan(change, scope, &mut transaction)?;
    let replaced = transaction.replaced().filter(|_| wants_versions);
    caller.send(&replaced.map(version::of).collect::<Result<Vec<_>>>()?)?;
    caller.receive::<()>()?;

    let changed = transaction.commit()?.into_iter().map(|(path, effect)| Changed {
        path: shown(path, scope.workspace()),
        effect,
        version: (wants_versions && effect != Effect::Deleted)
            .then(|| version::of(path).ok())
            .flatten(),
        replacements,
        line,
    });
    let changed: Vec<_> = changed.collect();
    drop(lock);
    caller.send(&changed)
}

/// Returns an edit's count of replacements and the line of its first.
fn plan(change: Change, scope: &Scope<'_>, transaction: &mut Transaction) -> Result<(u64, u64)> {
    match change {
        Change::Write { path, content, overwrite } => {
            if path.as_encoded_bytes().ends_with(b"/") {
                return Err(Error::io("write", path.path(), rustix::io::Errno::ISDIR));
            }
            let real = scope.resolve(&path, Access::Write)?;
            if !overwrite && transaction.exists(&real) {
                let message = format!("{} exists already", path.display());
                return Err(Error::new(ErrorCode::AlreadyExists, message)
                    .with_hint("set overwrite to replace it"));
            }
            transaction.write(real, Contents { bytes: content.into_bytes(), mode: None });
        }
        Change::Edit { path, old, new, replace_all } => {
            let real = scope.resolve(&path, Access::Write)?;
            let Contents { bytes, mode } = transaction.read(&real)?;
            let edited = edit::edit(&bytes, &old, &new, replace_all, transaction.largest_file)
                .map_err(|error| error.context(format_args!("cannot edit {}", path.display())))?;
            transaction.write(real, Contents { bytes: edited.bytes, mode });
            return Ok((edited.replacements, edited.first_line));
        }
        Change::Patch(text) => patch::plan(&text, scope, transaction)?,
    }
    Ok((0, 0))
}

/// Each change runs in a process of its own, so the kernel keeps the lock. It is on a folder because
/// a changed file is a new one. NFS cannot lock a folder; there the sandbox's home stands in.
fn lock(scope: &Scope<'_>) -> Result<File> {
    let lock = |folder: &_| File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    let home = scope.absolute(&OsText::from("~"));
    lock(scope.workspace())
        .or_else(|cause| lock(&home).map_err(|_| Error::io("lock", scope.workspace(), cause)))
}
