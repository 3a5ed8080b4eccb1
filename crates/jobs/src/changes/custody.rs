//! What a sandbox asks about its held changes when it is started, changed or removed.

use std::path::Path;

use belljar_storage::{Baseline, Record};
use belljar_wire::Result;

use super::clutter::{summarise, without_caches};
use super::difference::Comparison;
use super::scan::{Extent, scan};

/// A start must not take longer the more the sandbox holds. Past this, the baseline stays old, which
/// can only make an apply more careful.
const AT_START: Extent = Extent::Conflicts { most_entries: 1000 };

pub(crate) fn holds_changes(record: &Record, state: &Path, data: &Path) -> bool {
    let compared = scan(record, state, data, Extent::Everything);
    let compared = compared.and_then(|mut all| summarise(&mut all).map(|()| all));
    compared.map_or(true, |all| all.iter().any(|(_, comparison)| holds_work(comparison)))
}

pub(crate) fn baseline(record: &Record, state: &Path, data: &Path) -> Result<Baseline> {
    let mut baseline = Baseline::now();
    for (_, comparison) in scan(record, state, data, AT_START)? {
        baseline.remember(comparison.conflicts(comparison.differences.iter()));
    }
    Ok(baseline)
}

/// Even `git status` writes the index anew.
fn holds_work(comparison: &Comparison) -> bool {
    let is_in_git = |path: &Path| comparison.prefix.is_absolute() || path.starts_with(".git");
    without_caches(comparison).any(|it| !(is_in_git(&it.path) && it.path.ends_with("index")))
}
