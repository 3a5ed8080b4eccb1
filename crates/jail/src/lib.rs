//! The kernel mechanisms behind a sandbox: namespaces, mounts, cgroups, filters and forks.
//!
//! This is the only crate with unsafe code. What goes into a sandbox is decided elsewhere, as a
//! [`Plan`]; [`enter`] carries it out.

#![allow(unsafe_code)]

mod cell;
pub mod cgroup;
mod covers;
mod doorbell;
mod enter;
mod error;
pub mod held;
mod identity;
mod ids;
pub mod landlock;
mod loopback;
mod mounts;
mod name_services;
mod plan;
mod privileges;
pub mod process;
mod readiness;
mod refusals;
mod scout;
mod seccomp;
mod sieve;
mod subordinate;
mod sys;
mod warden;
mod writers;

pub use cell::confine_to;
pub use covers::Covers;
pub use doorbell::Doorbell;
pub use enter::{Inside, Outside, Side, enter};
pub use error::{Error, Mechanism};
pub use identity::Powers;
pub use ids::Owner;
pub use mounts::{Cover, Lid};
pub use name_services::use_built_in_name_services;
pub use plan::{Access, Entry, Mount, Overlay, Plan, Source, System};
pub use privileges::log_in;
pub use readiness::{watch, watch_shared};
pub use refusals::STAND_IN_ADDRESSES;
pub use seccomp::pretend_to_be_root;
pub use subordinate::Subordinates;
pub use warden::Warden;
pub use writers::{has_writers, while_alone};
