//! Git sessions, against real Git: `git http-backend` with a token, and local bare repositories.

mod formats;
mod github;
mod interruptions;
mod large;
mod library;
pub mod origin;
mod pull_requests;
mod retire;
pub mod server;
mod setup;
mod start;
mod submodules;
mod trust;
mod unsaved;
mod warm;
mod work;
