use super::Change;

/// As the sandbox's record of events lists them.
pub(super) fn paths(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string_lossy().into_owned()).collect()
}
