//! A checkpoint's record.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use belljar_base::name;
use belljar_wire::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::{Base, Baseline, Layer, Role, Store, Volume, Volumes, json, list, make_private};

/// Version 1 has no snapshots.
pub const VERSION: u32 = 2;

/// Who a checkpoint is for. Each shelf has names of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shelf {
    User,
    /// Belljar's own, which users are not shown. Whatever makes one also prunes it.
    Internal,
}

/// What to do if a new checkpoint's name is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Taken {
    Refuse,
    Replace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub version: u32,
    pub created_at_ms: u64,
    pub sandbox: String,
    /// Tells the sandbox from a later one of the same name.
    pub sandbox_created_at_ms: u64,
    /// What its maker called it, which for an agent may not be its name.
    pub alias: String,
    pub hide: Vec<String>,
    pub volumes: BTreeMap<Role, Base>,
    pub baseline: Baseline,
    /// What the sandbox could reach, and so what its files may hold.
    #[serde(default)]
    pub rights: Option<belljar_spec::Options>,
    #[serde(default)]
    pub inheritance: Inheritance,
    /// What its root folder began as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<crate::images::Image>,
}

/// The variables and secrets that a checkpoint's forks get.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inheritance {
    pub env: BTreeMap<String, String>,
    pub secret: Vec<String>,
    /// The sealed files of the secrets that were given by value, which go with their sandbox.
    pub sealed: BTreeMap<PathBuf, Vec<u8>>,
}

impl Saved {
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.volumes.values().flat_map(Base::all_layers)
    }

    /// The host folder that it holds changes to.
    pub fn workspace(&self) -> Option<&Path> {
        self.volumes.get(&Role::Overlay)?.host.as_deref()
    }

    /// For a sandbox that starts from here.
    pub fn fresh_volumes(&self) -> Result<Volumes> {
        let volumes =
            self.volumes.iter().map(|(role, base)| Ok((*role, Volume::over(base.clone())?)));
        Ok(Volumes { by_role: volumes.collect::<Result<_>>()?, baseline: self.baseline.clone() })
    }
}

impl Shelf {
    pub fn load(self, store: &Store, name: &str) -> Result<Saved> {
        let path = self.path(store, name)?;
        let repair = format!("repair it, or run `belljar checkpoint rm {name}`");
        json::load(&path, VERSION, &repair)?
            .ok_or_else(|| failure("read", name, &path, io::ErrorKind::NotFound.into()))
    }

    /// Each checkpoint with its name, in no order.
    pub fn load_all(self, store: &Store) -> Result<Vec<Result<(String, Saved)>>> {
        let names = self.names(store)?.into_iter();
        let loaded = names.map(|name| self.load(store, &name).map(|saved| (name, saved)));
        let is_gone = |error: &Error| error.code() == ErrorCode::NotFound;
        Ok(loaded.filter(|saved| !saved.as_ref().is_err_and(is_gone)).collect())
    }

    pub fn names(self, store: &Store) -> Result<Vec<String>> {
        let name = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".json")?.into());
        Ok(list(&self.folder(store))?.into_iter().filter_map(name).collect())
    }

    pub fn check_free(self, store: &Store, name: &str, taken: Taken) -> Result<()> {
        let path = self.path(store, name)?;
        match taken == Taken::Refuse && path.exists() {
            true => Err(failure("write", name, &path, io::ErrorKind::AlreadyExists.into())),
            false => Ok(()),
        }
    }

    pub fn add(self, store: &Store, name: &str, saved: &Saved, taken: Taken) -> Result<()> {
        let path = self.path(store, name)?;
        make_private(&self.folder(store))?;
        match taken {
            Taken::Refuse => {
                json::save_new(&path, saved).map_err(|cause| failure("write", name, &path, cause))
            }
            Taken::Replace => json::save(&path, saved),
        }
    }

    pub fn remove(self, store: &Store, name: &str) -> Result<()> {
        let path = self.path(store, name)?;
        std::fs::remove_file(&path).map_err(|cause| failure("remove", name, &path, cause))
    }

    fn folder(self, store: &Store) -> PathBuf {
        store.root().join(match self {
            Self::User => "checkpoints",
            Self::Internal => "checkpoints/internal",
        })
    }

    fn path(self, store: &Store, name: &str) -> Result<PathBuf> {
        name::check("a checkpoint's name", name)?;
        Ok(self.folder(store).join(format!("{name}.json")))
    }
}

fn failure(operation: &str, name: &str, path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::new(ErrorCode::NotFound, format!("there is no checkpoint named {name}"))
                .with_hint("`belljar checkpoint ls` lists them")
        }
        io::ErrorKind::AlreadyExists => {
            Error::new(ErrorCode::AlreadyExists, format!("the checkpoint {name} exists already"))
                .with_hint("a checkpoint never changes: choose another name")
        }
        _ => Error::io(operation, path, cause),
    }
}

/// The layers that any checkpoint names.
pub fn layer_ids(store: &Store) -> Result<impl Iterator<Item = String>> {
    let mut ids = Vec::new();
    for shelf in [Shelf::User, Shelf::Internal] {
        for loaded in shelf.load_all(store)? {
            ids.extend(loaded?.1.layers().map(|layer| layer.id.clone()));
        }
    }
    Ok(ids.into_iter())
}
