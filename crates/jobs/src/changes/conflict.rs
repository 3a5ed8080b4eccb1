//! The answer that names what is in conflict.

use belljar_wire::{Error, ErrorCode, Result};

const MOST_CONFLICTS_NAMED: usize = 100;

/// An error, unless there are no `paths`.
pub(super) fn conflict(problem: &str, mut paths: impl Iterator<Item = String>) -> Result<()> {
    let mut named: Vec<_> = paths.by_ref().take(MOST_CONFLICTS_NAMED).collect();
    match paths.count() {
        _ if named.is_empty() => return Ok(()),
        0 => {}
        more => named.push(format!("and {more} more")),
    }
    Err(Error::new(ErrorCode::Conflict, format!("{problem}: {}", named.join(", "))))
}
