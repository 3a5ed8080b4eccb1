//! Starts programs, and sees each through to its end.

mod attach;
mod calls;
mod running;
mod supervisor;

pub use self::attach::attach;
pub use self::calls::{autostart, cancel, feed, list, run, send_log, spawn, status, wait};
