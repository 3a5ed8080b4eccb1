//! The records that lead from a name to an image.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::{Digest, Name, Pinned, REPAIR, VERSION, folder, ids, pin};
use crate::{Store, json, list, make_private};

/// Each shelf has names of its own.
#[derive(Clone, Copy, Debug)]
pub enum Shelf {
    User,
    /// What the steps of builds have made.
    Cache,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    version: u32,
    pub name: String,
    pub id: Digest,
    /// What a registry knows it by.
    pub digest: Option<Digest>,
    pub created_at_ms: u64,
}

/// The image that a user calls `name`, if it is stored.
pub fn find(store: &Store, name: &str) -> Result<Option<Pinned>> {
    match name.parse()? {
        Name::Reference(reference) => Shelf::User.find(store, &reference.to_string()),
        Name::Id(start) => {
            let mut matching = match Digest::from_hex(&start) {
                Some(whole) => vec![whole],
                None => ids(store)?,
            };
            matching.retain(|id| id.hex().starts_with(&start));
            match &matching[..] {
                [] => Ok(None),
                [id] => pin(store, id),
                _ => Err(Error::invalid(format!("several images' ids begin with {start}"))),
            }
        }
    }
}

pub fn missing(name: &str) -> Error {
    Error::new(ErrorCode::NotFound, format!("there is no image named {name}"))
        .with_hint("`belljar image ls` lists them")
}

pub(super) fn named_ids(store: &Store) -> Result<HashSet<Digest>> {
    let all = Shelf::User.load_all(store)?.into_iter().chain(Shelf::Cache.load_all(store)?);
    all.map(|named| Ok(named?.id)).collect()
}

impl Shelf {
    pub fn find(self, store: &Store, name: &str) -> Result<Option<Pinned>> {
        let mut tried = None;
        loop {
            // Meanwhile the name may pass to another image, and this one be removed.
            let named = self.load(store, name)?.filter(|named| Some(&named.id) != tried.as_ref());
            let Some(Named { id, .. }) = named else { return Ok(None) };
            match pin(store, &id)? {
                None => tried = Some(id),
                pinned => return Ok(pinned),
            }
        }
    }

    pub fn load(self, store: &Store, name: &str) -> Result<Option<Named>> {
        load(&self.path(store, name))
    }

    /// In no order.
    pub fn load_all(self, store: &Store) -> Result<Vec<Result<Named>>> {
        let mut paths = list(&self.folder(store))?;
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "json"));
        Ok(paths.iter().filter_map(|path| load(path).transpose()).collect())
    }

    /// Takes the name from any image that has it.
    pub fn give(
        self,
        store: &Store,
        name: &str,
        pinned: &Pinned,
        digest: Option<Digest>,
    ) -> Result<Named> {
        let (id, created_at_ms) = (pinned.image.id.parse()?, json::now_ms());
        let named = Named { version: VERSION, name: name.to_owned(), id, digest, created_at_ms };
        let path = self.path(store, name);
        make_private(&self.folder(store))?;
        json::save(&path, &named)?;
        store.flush_name(&path).map(|()| named)
    }

    /// Says whether there was such a name.
    pub fn remove(self, store: &Store, name: &str) -> Result<bool> {
        let path = self.path(store, name);
        match std::fs::remove_file(&path) {
            Ok(()) => store.flush_name(&path).map(|()| true),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Error::io("remove", &path, cause)),
        }
    }

    pub fn folder(self, store: &Store) -> PathBuf {
        folder(store).join(match self {
            Self::User => "names",
            Self::Cache => "cache",
        })
    }

    /// A name can be longer than a file's.
    fn path(self, store: &Store, name: &str) -> PathBuf {
        self.folder(store).join(format!("{}.json", Digest::of(name.as_bytes()).hex()))
    }
}

fn load(path: &Path) -> Result<Option<Named>> {
    json::load(path, VERSION, REPAIR)
}
