//! What a sandbox asks about its held changes when it is started, changed or removed.

use std::collections::HashSet;
use std::path::Path;

use belljar_storage::{Baseline, Record, Role};
use belljar_wire::Result;

use super::clutter::{summarise, without_caches};
use super::commits::fetched;
use super::difference::Comparison;
use super::scan::{Extent, scan};
use super::select::marked;

/// A start must not take longer the more the sandbox holds. Past this, the baseline stays old, which
/// can only make an apply more careful.
const AT_START: Extent = Extent::Conflicts { most_entries: 1000 };

pub(crate) fn holds_changes(record: &Record, state: &Path, data: &Path) -> bool {
    let compared = scan(record, state, data, Extent::Everything);
    let compared = compared.and_then(|mut all| summarise(&mut all).map(|()| all));
    compared.and_then(|all| holds_work(&all)).unwrap_or(true)
}

pub(crate) fn baseline(record: &Record, state: &Path, data: &Path) -> Result<Baseline> {
    let mut baseline = Baseline::now();
    for (_, comparison) in scan(record, state, data, AT_START)? {
        baseline.remember(comparison.conflicts(comparison.differences.iter()));
    }
    Ok(baseline)
}

fn holds_work(compared: &[(Role, Comparison)]) -> Result<bool> {
    let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
    Ok(all.iter().zip(fetched(&all)?).any(|(comparison, is_fetched)| {
        let kept: HashSet<_> = marked(comparison, &is_fetched, true).map(|it| &it.path).collect();
        without_caches(comparison).any(|it| !kept.contains(&it.path))
    }))
}
