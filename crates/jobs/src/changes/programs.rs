//! Tells which changes could make the host run the sandbox's code.

use std::sync::LazyLock;

use belljar_storage::Kind;
use globset::{GlobBuilder, GlobSet};

use super::difference::Difference;

static LISTED: LazyLock<GlobSet> = LazyLock::new(|| {
    let lines = include_str!("programs.txt").lines();
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let glob = |line| GlobBuilder::new(&format!("**/{line}")).literal_separator(true).build();
    GlobSet::new(lines.flat_map(glob)).unwrap_or_default()
});

/// Packages are full of programs, so in a summary only what is guarded counts.
pub(super) fn starts_programs(difference: &Difference) -> bool {
    let Some(new) = difference.new.filter(|new| !new.is_folder()) else { return false };
    let is_executable = new.kind == Kind::File && new.mode & 0o111 != 0;
    difference.guard.is_some()
        || difference.summary.is_none() && (is_executable || LISTED.is_match(&difference.path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_line_of_the_list_is_a_pattern() {
        let lines = include_str!("programs.txt").lines();
        let count = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).count();
        assert_eq!(super::LISTED.len(), count);
    }
}
