//! The host's side of a session: all traffic with a remote, and the mirror that caches it.

mod access;
pub mod bundle;
mod failure;
mod github;
mod manifest;
mod mirror;
mod quarantine;
mod repository;
mod tips;

pub(super) use self::access::Access;
pub(super) use self::github::{GitHub, check_api_url};
pub(super) use self::manifest::{Manifest, Submodule};
pub(super) use self::mirror::Mirror;
pub(crate) use self::mirror::Mirrors;
pub(super) use self::quarantine::Quarantine;
pub(super) use self::repository::Repository;
pub(super) use self::tips::Tips;
