//! What every layer on the host needs, and that knows nothing of sandboxes.

pub mod host_path;
pub mod name;
pub mod progress;
mod tasks;
pub mod text;
pub mod units;

pub use self::tasks::{blocking, locked};

/// Calls a builder's method if there is a value for it.
pub fn with<B, T>(builder: B, value: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}
