//! The sandbox's processes: their state, their streams and their records.

mod autostart;
pub mod blame;
pub mod cpu_watch;
pub mod entry;
pub mod pump;
mod records;
pub mod stdio;
mod table;
mod tree;

pub use self::autostart::Autostarts;
pub use self::entry::Process;
pub use self::table::Table;
pub use self::tree::{Tree, reaped_cpu_ms, usage};
