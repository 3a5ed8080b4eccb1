//! How much of a tree one end takes from the other, which may be a hostile sandbox.

use std::path::Path;

use belljar_wire::tree::{Entry, refused, stays_inside};
use belljar_wire::{Error, ErrorCode, Result};

pub(super) const MOST_ENTRIES: usize = 2_000_000;
const LONGEST_PATH: usize = 4096;
/// Trees are walked by recursion, with a descriptor for each level.
const DEEPEST_PATH: usize = 256;
/// Paths and links' targets are kept in memory.
const MOST_NAME_BYTES: usize = 512 << 20;

pub(super) struct Allowance {
    entries: usize,
    name_bytes: usize,
    data_bytes: u64,
}

pub(super) fn can_travel(path: &Path) -> bool {
    path.as_os_str().len() <= LONGEST_PATH && path.components().count() <= DEEPEST_PATH
}

impl Allowance {
    pub fn with_data(data_bytes: u64) -> Self {
        Self { entries: MOST_ENTRIES, name_bytes: MOST_NAME_BYTES, data_bytes }
    }

    /// Leaves a tenth of the space that is free at `folder`.
    pub fn sparing(folder: &Path) -> Result<Self> {
        let disk = rustix::fs::statvfs(folder).map_err(|cause| Error::io("use", folder, cause))?;
        Ok(Self::with_data(disk.f_bavail.saturating_mul(disk.f_frsize) / 10 * 9))
    }

    pub fn take_entry(&mut self, path: &Path, entry: Option<&Entry>) -> Result<()> {
        let target = match entry {
            Some(Entry::Link { target }) => target.len(),
            _ => 0,
        };
        if !stays_inside(path) || !can_travel(path) || target > LONGEST_PATH {
            return Err(refused(path));
        }
        let name_bytes = self.name_bytes.checked_sub(path.as_os_str().len() + target);
        let left = self.entries.checked_sub(1).zip(name_bytes);
        (self.entries, self.name_bytes) = left.ok_or_else(|| exceeded("there are too many"))?;
        Ok(())
    }

    pub fn take_data(&mut self, count: u64) -> Result<()> {
        let left = self.data_bytes.checked_sub(count);
        self.data_bytes = left.ok_or_else(|| exceeded("they would fill this host's disk"))?;
        Ok(())
    }
}

fn exceeded(message: &str) -> Error {
    Error::new(ErrorCode::LimitExceeded, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_must_stay_inside_and_within_the_limits() {
        let take = |path: &str| Allowance::with_data(0).take_entry(Path::new(path), None).is_ok();
        let deep = |depth| vec!["a"; depth].join("/");
        assert!(take("a/b") && take(&deep(DEEPEST_PATH)));
        for path in ["/a", "../a", "a/../../b", &deep(DEEPEST_PATH + 1), &"a".repeat(5000)] {
            assert!(!take(path), "{path}");
        }
    }

    #[test]
    fn entries_names_and_data_run_out() {
        let code = |taken: Result<()>| taken.err().map(|error| error.code());
        let exceeded = Some(ErrorCode::LimitExceeded);
        let mut allowance = Allowance { entries: 2, name_bytes: 5, data_bytes: 3 };
        let mut take = |path| code(allowance.take_entry(Path::new(path), None));
        assert_eq!(["abc", "abc", "a", "a"].map(&mut take), [None, exceeded, None, exceeded]);
        assert_eq!([3, 1].map(|count| code(allowance.take_data(count))), [None, exceeded]);
    }
}
