//! Serves a registry of tools over the Model Context Protocol.

mod approval;
mod convert;
mod input;
mod output;
mod progress;
mod server;
pub mod stdio;

pub use self::server::Server;
