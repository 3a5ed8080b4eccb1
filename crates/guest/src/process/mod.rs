//! The sandbox's processes: their state, their streams and their records.

pub mod blame;
pub mod cpu_watch;
pub mod entry;
pub mod pump;
mod records;
pub mod stdio;
mod table;
mod tree;

pub use self::entry::Process;
pub use self::table::Table;
pub use self::tree::{Tree, usage};
