//! The sandbox's processes: starting, watching, ending and remembering them.

mod blame;
mod calls;
mod cpu_watch;
mod entry;
mod records;
mod running;
mod stdio;
mod supervise;
mod table;
mod tree;

pub use self::calls::{cancel, feed, list, run, send_log, spawn, status, wait};
pub use self::entry::Process;
pub use self::table::Table;
pub use self::tree::{Tree, usage};
