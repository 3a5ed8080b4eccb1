//! Calls of `fallocate`.

use rustix::io::Errno;

use super::notice::Notice;

const TAKES_NO_ROOM: i32 =
    libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_COLLAPSE_RANGE | libc::FALLOC_FL_INSERT_RANGE;

/// It goes on when this is dropped.
pub struct Allocation(pub(super) Notice);

impl Allocation {
    /// The most that it would take, if anything.
    pub fn bytes(&self) -> Option<u64> {
        (self.0.argument(1) as i32 & TAKES_NO_ROOM == 0).then(|| self.0.argument(3))
    }

    pub fn refuse(mut self) {
        self.0.result = Some(Err(Errno::NOSPC));
    }
}
