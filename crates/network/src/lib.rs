//! The host's side of a sandbox's network: allowed hosts, secrets and published ports. It is handed
//! options and a guest, and reads no sandbox's record.

mod capacity;
mod echo;
mod hosts;
pub mod http_client;
mod inside;
pub mod ports;
pub mod reverse_proxy;
mod secrets;
mod stores;
pub mod tls;
mod trust;

pub use self::hosts::{Gate, WaitingHost};

pub use self::inside::Inside;
pub use self::ports::{Lease, PublishedPort, Route};
pub use self::secrets::Supplied;
