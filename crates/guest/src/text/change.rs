//! Writes, edits and patches, one at a time.

use belljar_wire::blocking::Connection;
use belljar_wire::text::{Change, Changed};
use belljar_wire::{Error, ErrorCode, Result};

use super::transaction::{Contents, Transaction};
use super::{edit, patch, shown, version};
use crate::files::{Access, Scope, turn};

pub fn answer(
    change: Change,
    largest_file: u64,
    wants_versions: bool,
    scope: &Scope<'_>,
    caller: &mut Connection,
) -> Result<()> {
    let turn = turn::take(scope)?;
    let mut transaction = Transaction::new(largest_file);
    let (replacements, line) = plan(change, wants_versions, scope, &mut transaction)?;
    let replaced = transaction.replaced().filter(|_| wants_versions);
    caller.send(&replaced.map(version::of).collect::<Result<Vec<_>>>()?)?;
    caller.receive::<()>()?;

    let changed = transaction.commit(scope)?.into_iter().map(|(path, effect)| Changed {
        path: shown(path, scope.workspace()),
        effect,
        version: transaction
            .written(path)
            .filter(|_| wants_versions)
            .and_then(|bytes| version::of_written(path, bytes).ok()),
        replacements,
        line,
    });
    let changed: Vec<_> = changed.collect();
    drop(turn);
    caller.send(&changed)
}

/// Returns an edit's count of replacements and the line of its first.
fn plan(
    change: Change,
    wants_versions: bool,
    scope: &Scope<'_>,
    transaction: &mut Transaction,
) -> Result<(u64, u64)> {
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
            let contents = Contents { bytes: content.into_bytes(), mode: None };
            match (overwrite, wants_versions) {
                (false, _) => transaction.add(real, contents),
                (true, true) => transaction.write(real, contents),
                (true, false) => transaction.overwrite(real, contents),
            }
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
