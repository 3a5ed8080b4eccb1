//! The files under a folder.

use std::sync::{Mutex, PoisonError};

use belljar_wire::text::{ListQuery, Listing};
use belljar_wire::{FileKind, Result};
use ignore::DirEntry;

use super::shown;
use super::walk::{self, First};
use crate::files::Scope;

pub fn list(query: &ListQuery, scope: &Scope<'_>) -> Result<Listing> {
    let (found, workspace) = (Mutex::new((First::new(query.most_bytes), 0)), scope.workspace());
    let unreadable = walk::visit(&query.walk, scope, || {
        |entry: &DirEntry| {
            let path = shown(entry.path(), workspace);
            let (first, total) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
            let bytes = path.len();
            // The name as it is keeps apart those that look the same once they are text.
            first.offer((entry.depth(), path, entry.file_name().to_owned()), kind(entry), bytes);
            *total += 1;
            true
        }
    })?;
    let (first, total) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    let entries = first.into_items().map(|((_, path, _), kind)| (path, kind)).collect();
    Ok(Listing { entries, total, unreadable })
}

fn kind(entry: &DirEntry) -> FileKind {
    match entry.file_type() {
        Some(kind) if kind.is_file() => FileKind::File,
        Some(kind) if kind.is_dir() => FileKind::Directory,
        Some(kind) if kind.is_symlink() => FileKind::Symlink,
        _ => FileKind::Other,
    }
}
