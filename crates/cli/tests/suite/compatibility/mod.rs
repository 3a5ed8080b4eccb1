//! The two promises of a release: programs keep working, and what users stored opens whole.

mod interfaces;
mod stored;

use std::path::{Path, PathBuf};

fn committed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/compatibility").join(name)
}

fn is_updating() -> bool {
    std::env::var_os("BELLJAR_UPDATE_SNAPSHOTS").is_some()
}

/// Compares text with a committed file, so that a change to it shows up in review.
#[track_caller]
pub fn assert_snapshot(file: &Path, current: &str) {
    if is_updating() {
        return std::fs::write(file, current).unwrap();
    }
    let saved = std::fs::read_to_string(file).unwrap();
    let first_change = saved.lines().zip(current.lines()).find(|(saved, current)| saved != current);
    assert!(
        saved == current,
        "{} is stale, from {first_change:?}: run the test with BELLJAR_UPDATE_SNAPSHOTS=1, and \
         check that the difference only adds",
        file.display()
    );
}
