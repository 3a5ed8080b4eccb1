//! What users do with a sandbox. Each job is a type that holds one, and adds no method to it.

#![recursion_limit = "256"]

pub mod agent;
pub mod changes;
pub mod checkpoint;
pub mod deploy;
pub mod doctor;
mod expiry;
pub mod image;
pub mod init;
pub mod interpreter;
mod overview;
mod prune;
pub mod save_hosts;
pub mod session;
mod stored;
pub mod tools;
pub mod trust;

use belljar_sandbox::Hooks;

pub use self::expiry::remove_expired;
pub use self::overview::{Overview, overview};
pub use self::prune::{prune, prune_caches};
pub use self::stored::{DiskUse, shared_bytes};

/// What a sandbox must ask of its jobs.
pub const HOOKS: Hooks = Hooks {
    holds_changes: changes::holds_changes,
    before_start: changes::before_start,
    rights: session::rights,
    furnish: image::furnish,
};
