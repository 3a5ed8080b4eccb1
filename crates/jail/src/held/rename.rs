//! Renames. The supervisor can only let one go on.

use std::path::PathBuf;

use super::notice::Notice;

pub(super) const CALLS: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    SYS_RENAMEAT,
    libc::SYS_renameat2,
];
#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: i64 = libc::SYS_renameat;
#[cfg(not(target_arch = "x86_64"))]
const SYS_RENAMEAT: i64 = 38;

/// It goes on when this is dropped.
pub struct Rename(pub(super) Notice);

impl Rename {
    /// Nothing, if the caller's memory cannot be read.
    pub fn source(&self) -> Option<PathBuf> {
        self.path(0)
    }

    pub fn destination(&self) -> Option<PathBuf> {
        self.path(1)
    }

    /// Whether the two swap places.
    pub fn is_exchange(&self) -> bool {
        self.0.number() == libc::SYS_renameat2
            && self.0.argument(4) as u32 & libc::RENAME_EXCHANGE != 0
    }

    fn path(&self, side: usize) -> Option<PathBuf> {
        match self.0.number() {
            SYS_RENAMEAT | libc::SYS_renameat2 => self.0.path(2 * side + 1, true),
            _ => self.0.path(side, false),
        }
    }
}
