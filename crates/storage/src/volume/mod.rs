//! Volumes: a sandbox's home and workspace, each a list of shared layers under one writable folder.

pub mod curtain;
pub mod layers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_base::name;
use belljar_jail::{Overlay, Source};
use belljar_wire::{Error, OsText, Result};
use serde::{Deserialize, Serialize};

use crate::{Baseline, Curtain, Layer, list, make_private, remove_tree};

/// In a sandbox's data, the folder of the writable folders.
const WRITABLE: &str = "volumes";
/// A layer's or a writable folder's tree. It is one level down, since the workload picks its mode.
pub(crate) const FILES: &str = "files";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Home,
    /// A private workspace.
    Workspace,
    /// A host workspace whose changes are held.
    Overlay,
    /// The Git folder of a linked worktree whose changes are held.
    Repository,
    /// The root folder of a sandbox that runs an image, with its home and its private workspace.
    Root,
}

/// What lies under a writable folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// The topmost first.
    pub layers: Vec<Layer>,
    /// The folder beneath them all.
    pub host: Option<PathBuf>,
    /// It lies over the host folder, and stands in for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
    /// What has been applied since the snapshot, the latest first. The sandbox is compared with
    /// those [in force](Self::in_force) over the snapshot, so an apply need not touch what it has mounted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied: Vec<Layer>,
}

/// A host folder as it once was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The topmost first.
    pub layers: Vec<Layer>,
    /// The paths that it has no copy of, in order.
    pub shared: Vec<OsText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    /// The name of its writable folder. Saving a record with another swaps all its files at once.
    writable: String,
    #[serde(flatten)]
    pub base: Base,
}

/// The part of a sandbox's record that says where its files are. A home or a private workspace
/// that is not named here is a plain folder in the sandbox's data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Volumes {
    pub by_role: BTreeMap<Role, Volume>,
    pub baseline: Baseline,
}

impl Role {
    fn plain_folder(self) -> Option<&'static str> {
        match self {
            Self::Home => Some("home"),
            Self::Workspace => Some("workspace"),
            Self::Overlay | Self::Repository | Self::Root => None,
        }
    }
}

impl Snapshot {
    pub fn trees(&self, state: &Path) -> Vec<PathBuf> {
        self.layers.iter().map(|layer| layer.files(state)).collect()
    }

    pub fn shares(&self, path: &Path) -> bool {
        let find = |path: &Path| self.shared.binary_search_by(|it| (*it.0).cmp(path.as_os_str()));
        path.ancestors().any(|above| find(above).is_ok())
    }
}

impl Base {
    /// A host folder, as it is from moment to moment.
    pub fn of(host: &Path) -> Self {
        Self { host: Some(host.to_owned()), ..Self::default() }
    }

    pub fn all_layers(&self) -> impl Iterator<Item = &Layer> {
        let snapshot = self.snapshot.iter().flat_map(|snapshot| &snapshot.layers);
        self.layers.iter().chain(&self.applied).chain(snapshot)
    }
}

impl Volume {
    /// With nothing written yet.
    pub fn over(base: Base) -> Result<Self> {
        Ok(Self { writable: name::random("volume")?, base })
    }

    /// Its writable folder's, which no other volume has.
    pub fn name(&self) -> &str {
        &self.writable
    }

    /// Whether it has never been mounted.
    pub fn is_new(&self, data: &Path) -> bool {
        !data.join(self.in_data(FILES)).exists()
    }

    /// Whether it has no layer of any kind, and nothing is written in it.
    pub fn is_bare(&self, data: &Path) -> bool {
        let written = list(&data.join(self.in_data(FILES)));
        self.base.all_layers().next().is_none() && written.is_ok_and(|it| it.is_empty())
    }

    /// Its writable tree, which is made like the folder beneath it if it is missing.
    pub fn prepare(&self, state: &Path, data: &Path) -> Result<PathBuf> {
        let files = data.join(self.in_data(FILES));
        if !files.exists() {
            let Base { layers, snapshot, host, .. } = &self.base;
            let layer = layers.iter().chain(snapshot.iter().flat_map(|it| &it.layers)).next();
            let beneath = layer.map(|layer| layer.files(state)).or(host.clone());
            let mode = beneath.map(|path| {
                let metadata = path.metadata().map_err(|cause| Error::io("find", &path, cause))?;
                Ok(metadata.permissions())
            });
            let mode = mode.transpose()?;
            make_private(&files)?;
            let set = mode.map_or(Ok(()), |mode| std::fs::set_permissions(&files, mode));
            set.map_err(|cause| Error::io("set the mode of", &files, cause))?;
        }
        Ok(files)
    }

    /// Its writable tree and its layers, the topmost first.
    pub fn trees(&self, state: &Path, data: &Path) -> Result<Vec<PathBuf>> {
        let layers = self.base.layers.iter().map(|layer| layer.files(state));
        Ok([self.prepare(state, data)?].into_iter().chain(layers).collect())
    }

    /// What lies under its [`trees`](Self::trees): its snapshot, and what shows of the host folder.
    pub fn floor(&self, state: &Path, data: &Path) -> Result<Vec<PathBuf>> {
        let Some(snapshot) = &self.base.snapshot else {
            return Ok(Vec::from_iter(self.base.host.clone()));
        };
        let mut floor = snapshot.trees(state);
        if let Some(curtain) = self.curtain(state, data) {
            curtain.draw()?;
            floor.extend([curtain.top, curtain.host]);
        }
        Ok(floor)
    }

    /// Nothing, unless its snapshot shares a path with the host.
    pub fn curtain(&self, state: &Path, data: &Path) -> Option<Curtain> {
        let snapshot = self.base.snapshot.as_ref().filter(|it| !it.shared.is_empty())?;
        Some(Curtain {
            top: data.join(self.in_data("curtain")),
            host: self.base.host.clone()?,
            trees: snapshot.trees(state),
            shared: snapshot.shared.clone(),
        })
    }

    /// Readies it to be mounted.
    pub fn source(&self, state: &Path, data: &Path, is_volatile: bool) -> Result<Source> {
        let lower = [&self.trees(state, data)?[1..], &self.floor(state, data)?].concat();
        let (upper, work) = (self.in_data(FILES), self.in_data("work"));
        if lower.is_empty() {
            return Ok(Source::Private { name: upper, mode: 0o700 });
        }
        // The kernel refuses a folder that a volatile mount has used.
        remove_tree(&data.join(&work))?;
        make_private(&data.join(&work))?;
        Ok(Source::Overlay(Overlay { lower, upper, work, is_volatile }))
    }

    fn in_data(&self, part: &str) -> PathBuf {
        Path::new(WRITABLE).join(&self.writable).join(part)
    }
}

impl Volumes {
    pub fn is_empty(&self) -> bool {
        self.by_role.is_empty()
    }

    pub fn has_layers(&self) -> bool {
        self.layers().next().is_some()
    }

    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.by_role.values().flat_map(|volume| volume.base.all_layers())
    }

    pub fn curtains(&self, state: &Path, data: &Path) -> Vec<Curtain> {
        self.by_role.values().filter_map(|volume| volume.curtain(state, data)).collect()
    }

    /// The volumes over host folders, each with its folder.
    pub fn held(&self) -> impl Iterator<Item = (Role, &Volume, &Path)> {
        let volumes = self.by_role.iter();
        volumes.filter_map(|(role, volume)| Some((*role, volume, volume.base.host.as_deref()?)))
    }

    /// An overlay cannot lie over the folder that holds its own changes.
    pub fn check_apart_from(&self, state: &Path) -> Result<()> {
        let Some((.., host)) = self.held().find(|(.., host)| state.starts_with(host)) else {
            return Ok(());
        };
        let message =
            format!("--overlay: {} holds Belljar's state, {}", host.display(), state.display());
        Err(Error::invalid(message).with_hint("set BELLJAR_HOME to a folder outside it"))
    }

    /// A role's writable tree, and what is under it.
    pub fn parts(&self, role: Role, state: &Path, data: &Path) -> Result<Option<(PathBuf, Base)>> {
        Ok(match self.by_role.get(&role) {
            Some(volume) => Some((volume.prepare(state, data)?, volume.base.clone())),
            None => {
                let plain = role.plain_folder().map(|name| data.join(name));
                plain.filter(|path| path.exists()).map(|path| (path, Base::default()))
            }
        })
    }

    /// The writable folders in `data` that these volumes have replaced.
    pub fn stale_folders(&self, data: &Path) -> Result<Vec<PathBuf>> {
        let mut stale = list(&data.join(WRITABLE))?;
        stale.retain(|path| !self.by_role.values().any(|volume| path.ends_with(&volume.writable)));
        let plain = self.by_role.keys().filter_map(|role| role.plain_folder());
        stale.extend(plain.map(|name| data.join(name)));
        Ok(stale)
    }
}
