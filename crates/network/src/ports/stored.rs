//! A sandbox's `ports.json`. Only its keeper writes it.

use std::fmt;
use std::net::SocketAddr;

use belljar_storage::{Folder, json};
use belljar_wire::Result;
use serde::{Deserialize, Serialize};

use super::{PublishedPort, url_of};

const FILE: &str = "ports.json";
const VERSION: u32 = 1;

/// What a route is found by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    Port(u16),
    Named(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub port: u16,
    pub address: SocketAddr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<Ports> {
    version: u32,
    ports: Ports,
}

impl Key {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Port(_) => None,
            Self::Named(name) => Some(name),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Port(port) => write!(formatter, "port {port}"),
            Self::Named(name) => write!(formatter, "the route {name}"),
        }
    }
}

impl Entry {
    pub fn key(&self) -> Key {
        self.route.clone().map_or(Key::Port(self.port), Key::Named)
    }

    pub fn describe(&self, listening: bool) -> PublishedPort {
        let Self { port, address, route } = self.clone();
        PublishedPort { port, address, url: url_of(address), listening, route }
    }
}

pub(super) fn load(folder: &Folder) -> Result<Vec<Entry>> {
    let repair = "repair or delete it, then stop the sandbox";
    let stored: Option<Stored<_>> = json::load(&folder.path().join(FILE), VERSION, repair)?;
    Ok(stored.map(|stored| stored.ports).unwrap_or_default())
}

pub(super) fn save(folder: &Folder, ports: &[Entry]) -> Result<()> {
    json::save(&folder.path().join(FILE), &Stored { version: VERSION, ports })
}

/// The published ports of a sandbox that has no keeper.
pub fn stored_ports(folder: &Folder) -> Result<Vec<PublishedPort>> {
    Ok(load(folder)?.iter().map(|entry| entry.describe(false)).collect())
}
