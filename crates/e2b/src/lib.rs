//! E2B's protocol, translated to the public API. It decides nothing about rights: the server that
//! mounts it identifies each client, and lends it that client's [`Tenant`].

// Proving that the futures are `Send` goes deep into the providers' types.
#![recursion_limit = "256"]

mod adapter;
mod call;
mod connect;
mod control;
mod dialect;
mod envd;
mod life;
mod network;
mod record;
mod refusal;
mod registry;
mod tenant;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::adapter::{Adapter, Visit};
pub use self::dialect::Dialect;
pub use self::refusal::{Answer, Refusal};
pub use self::registry::Claim;
pub use self::tenant::{Reader, Step, Tenant};

/// No update under these locks can be left half done, so a panic elsewhere spoils nothing.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
