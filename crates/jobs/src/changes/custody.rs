//! Whether removing a sandbox would lose its work.

use std::collections::HashSet;
use std::path::Path;

use belljar_storage::{Record, Role};
use belljar_wire::Result;

use super::clutter::{summarise, without_caches};
use super::commits::fetched;
use super::difference::{Comparison, Standing};
use super::scan::scan;
use super::select::marked;

pub(crate) fn holds_changes(record: &Record, state: &Path, data: &Path) -> bool {
    let compared = scan(record, state, data).and_then(|mut all| summarise(&mut all).map(|()| all));
    compared.and_then(|all| holds_work(&all)).unwrap_or(true)
}

fn holds_work(compared: &[(Role, Comparison)]) -> Result<bool> {
    let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
    Ok(all.iter().zip(fetched(&all)?).any(|(comparison, is_fetched)| {
        let kept: HashSet<_> = marked(comparison, &is_fetched, true).map(|it| &it.path).collect();
        without_caches(comparison)
            .any(|it| it.standing != Standing::Agreed && !kept.contains(&it.path))
    }))
}
