//! A sandbox's `ports.json`. Only its keeper writes it.

use std::fmt;
use std::io::{self, Write};
use std::net::SocketAddr;

use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::{PublishedPort, url_of};
use crate::store::Folder;

const FILE: &str = "ports.json";
const VERSION: u32 = 1;

/// What a route is found by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Key {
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
    let path = folder.path().join(FILE);
    let bytes = match std::fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(|cause| Error::io("read", &path, cause))?,
    };
    let version = serde_json::from_slice::<serde_json::Value>(&bytes).ok();
    if version.and_then(|found| found["version"].as_u64()) > Some(VERSION.into()) {
        let message = format!("{} was written by a newer Belljar", path.display());
        return Err(Error::new(ErrorCode::Conflict, message).with_hint("upgrade Belljar"));
    }
    serde_json::from_slice(&bytes).map(|stored: Stored<_>| stored.ports).map_err(|cause| {
        Error::io("read", &path, io::Error::other(cause))
            .with_hint("repair or delete it, then stop the sandbox")
    })
}

pub(super) fn save(folder: &Folder, ports: &[Entry]) -> Result<()> {
    let path = folder.path().join(FILE);
    let write = || {
        let mut file = AtomicFile::create(&path)?;
        file.set_mode(0o600)?;
        file.file().write_all(&serde_json::to_vec_pretty(&Stored { version: VERSION, ports })?)?;
        file.file().sync_data()?;
        file.commit()
    };
    write().map_err(|cause| Error::io("write", &path, cause))
}
