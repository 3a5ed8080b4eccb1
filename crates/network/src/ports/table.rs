//! The keeper's routes, kept in step with the stored ones.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use belljar_base::locked;
use belljar_storage::Folder;
use belljar_wire::{Error, ErrorCode, Result};
use tokio::net::TcpListener;

use super::listener::{self, Listening};
use super::stored::{self, Entry, Key};
use super::{Owner, PublishedPort, Route};
use crate::capacity::Capacity;

const MOST_ROUTES: usize = 100;

#[derive(Default)]
pub struct Table {
    /// Where the lasting routes are stored.
    folder: Option<Folder>,
    rows: Mutex<Rows>,
    /// Why the stored routes could not be read. They must not be written over then.
    damage: OnceLock<Error>,
    capacity: OnceLock<Arc<Capacity>>,
}

type Rows = BTreeMap<Key, Row>;

struct Row {
    route: Arc<Route>,
    address: SocketAddr,
    /// Nothing, if another program took the address while no keeper ran.
    listening: Option<Listening>,
    lasts: bool,
    /// The callers that want it only while they stay.
    borrowers: usize,
}

impl Row {
    fn entry(&self) -> Entry {
        let route = self.route.name().map(str::to_owned);
        Entry { port: self.route.port(), address: self.address, route }
    }

    /// Its socket, if that is to outlast the keeper.
    fn guarded(&self) -> Option<Weak<TcpListener>> {
        self.listening.as_ref().filter(|_| self.lasts).map(|listening| listening.socket.clone())
    }

    fn describe(&self) -> PublishedPort {
        self.entry().describe(self.listening.as_ref().is_some_and(Listening::is_open))
    }
}

impl Table {
    pub fn new(folder: Option<Folder>) -> Self {
        Self { folder, ..Self::default() }
    }

    /// Listens where the last owner did, unless ports are withheld.
    pub fn restore(
        &self,
        owner: &Arc<dyn Owner>,
        mut inherited: HashMap<SocketAddr, std::net::TcpListener>,
        is_withheld: bool,
    ) {
        let Some(folder) = &self.folder else { return };
        let entries = match stored::load(folder) {
            Ok(entries) => entries,
            Err(error) => return drop(self.damage.set(error)),
        };

        for entry in entries {
            let route = Route::new(entry.key(), entry.port);
            let socket = inherited.remove(&entry.address);
            let listening = (!is_withheld)
                .then(|| listener::start(owner, self.capacity(), &route, entry.address, socket));
            let listening = listening.and_then(Result::ok);
            let row = Row { route, address: entry.address, listening, lasts: true, borrowers: 0 };
            locked(&self.rows).insert(entry.key(), row);
        }
        guard(owner, &locked(&self.rows));
    }

    pub(super) fn open(
        &self,
        owner: &Arc<dyn Owner>,
        key: &Key,
        port: u16,
        wanted: Option<SocketAddr>,
        lasts: bool,
    ) -> Result<PublishedPort> {
        let mut rows = self.rows()?;
        let mut row = match rows.remove(key) {
            Some(row) => row,
            None if rows.len() >= MOST_ROUTES => {
                let message = format!("a sandbox can publish at most {MOST_ROUTES} ports");
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
            None => Row {
                route: Route::new(key.clone(), port),
                address: wanted.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()),
                listening: None,
                lasts: false,
                borrowers: 0,
            },
        };
        let was_guarded = row.guarded().is_some();
        let opened = self.listen(owner, &mut row, wanted).and_then(|()| {
            if lasts && !row.lasts {
                self.save(lasting(&rows).chain([row.entry()]))?;
            }
            row.lasts |= lasts;
            row.borrowers += usize::from(!lasts);
            Ok(row.describe())
        });
        let is_guarded = row.guarded().is_some();
        if row.lasts || row.borrowers > 0 {
            rows.insert(key.clone(), row);
        }
        if is_guarded != was_guarded {
            guard(owner, &rows);
        }
        opened
    }

    pub(super) fn give_back(&self, key: &Key, address: SocketAddr) {
        let mut rows = locked(&self.rows);
        let Some(row) = rows.get_mut(key).filter(|row| row.address == address) else { return };
        row.borrowers = row.borrowers.saturating_sub(1);
        if !row.lasts && row.borrowers == 0 {
            rows.remove(key);
        }
    }

    pub(super) fn list(&self) -> Result<Vec<PublishedPort>> {
        Ok(self.rows()?.values().map(Row::describe).collect())
    }

    pub(super) async fn close(&self, owner: &Arc<dyn Owner>, key: &Key) -> Result<()> {
        let row = {
            let mut rows = self.rows()?;
            rows.get(key).ok_or_else(|| unpublished(key))?;
            self.save(lasting(&rows).filter(|entry| entry.key() != *key))?;
            let row = rows.remove(key);
            guard(owner, &rows);
            row
        };
        if let Some(listening) = row.and_then(|row| row.listening) {
            listening.end().await;
        }
        Ok(())
    }

    pub fn route(&self, key: &Key) -> Result<Arc<Route>> {
        self.rows()?.get(key).map(|row| row.route.clone()).ok_or_else(|| unpublished(key))
    }

    pub(super) fn store_target(&self, key: &Key, port: u16) -> Result<()> {
        let retarget =
            |entry: Entry| if entry.key() == *key { Entry { port, ..entry } } else { entry };
        self.save(lasting(&*self.rows()?).map(retarget))
    }

    fn listen(
        &self,
        owner: &Arc<dyn Owner>,
        row: &mut Row,
        wanted: Option<SocketAddr>,
    ) -> Result<()> {
        let Row { route, address, .. } = row;
        let is_elsewhere = |wanted: SocketAddr| {
            wanted.ip() != address.ip() || ![0, address.port()].contains(&wanted.port())
        };
        if wanted.is_some_and(is_elsewhere) {
            let message = format!("{} is published at {address} already", route.key);
            return Err(Error::new(ErrorCode::Conflict, message).with_hint("close it first"));
        }
        if row.listening.is_none() {
            let listening = listener::start(owner, self.capacity(), route, *address, None)
                .map_err(|error| {
                    if row.lasts {
                        error.with_hint("free the address, or close the port")
                    } else {
                        error
                    }
                })?;
            (row.address, row.listening) = (listening.address, Some(listening));
        }
        Ok(())
    }

    fn save(&self, entries: impl Iterator<Item = Entry>) -> Result<()> {
        match &self.folder {
            Some(folder) => stored::save(folder, &entries.collect::<Vec<_>>()),
            None => Ok(()),
        }
    }

    fn capacity(&self) -> Arc<Capacity> {
        self.capacity.get_or_init(|| Arc::new(Capacity::new())).clone()
    }

    fn rows(&self) -> Result<MutexGuard<'_, Rows>> {
        self.damage.get().cloned().map_or_else(|| Ok(locked(&self.rows)), Err)
    }
}

fn guard(owner: &Arc<dyn Owner>, rows: &Rows) {
    owner.clone().guard(rows.values().filter_map(Row::guarded).collect());
}

fn lasting(rows: &Rows) -> impl Iterator<Item = Entry> {
    rows.values().filter(|row| row.lasts).map(Row::entry)
}

fn unpublished(key: &Key) -> Error {
    Error::new(ErrorCode::NotFound, format!("{key} is not published"))
}
