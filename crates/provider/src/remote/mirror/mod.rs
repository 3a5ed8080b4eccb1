//! Keeps a remote sandbox's volumes on this host, so that diffs, checkpoints and forks are the same
//! code as for `native`. A start pushes them to the far end; whatever reads them pulls first.
//!
//! The far end remembers which writable folder it was given: its *stamp*. An apply, a discard or a
//! restore makes another, so what the far end has is then replaced rather than pulled.

mod allowance;
mod edit;
pub(super) mod far;
mod survey;

use std::path::{Path, PathBuf};

use belljar_storage::{Folder, Lock, Role, make_private};
use belljar_wire::{Connection, Error, Result, blocking};

use self::allowance::Allowance;
use self::edit::Target;
use self::survey::Survey;
use super::protocol::{Order, Tree, lend};
use super::{Remote, mark};
use crate::native::hide;

/// In a sandbox's data, while its overlay has all that was changed at the far end.
const MIRRORED_FILE: &str = "remote.mirrored";

/// Which volumes to pull.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The changes to a host folder.
    Held,
    /// The home and a private workspace too.
    All,
}

/// Says, of a path and whether it is a folder's, that it is to be left out.
type Filter = Box<dyn Fn(&Path, bool) -> bool + Send>;

/// One volume, as this host has it.
struct Mirror {
    tree: Tree,
    stamp: String,
    /// The writable folder, the layers, and what stands for the host folder if there is one.
    layers: Vec<PathBuf>,
    /// What is neither sent nor taken back.
    is_withheld: Filter,
    is_held: bool,
}

/// Whether a remote sandbox is stopped, with all its held changes here.
pub fn is_mirrored(folder: &Folder) -> bool {
    folder.data().join(MIRRORED_FILE).exists()
}

impl Remote {
    /// Brings its volumes here up to date. The caller holds the sandbox's lock.
    pub async fn fetch(&self, scope: Scope) -> Result<()> {
        if scope == Scope::Held && is_mirrored(&self.folder) {
            return Ok(());
        }
        let (link, status) = self.connect().await?;
        self.pull(link, scope, !status.is_running).await.map(drop)
    }

    pub(super) async fn pull(
        &self,
        mut link: Connection,
        scope: Scope,
        is_last: bool,
    ) -> Result<Connection> {
        let _alone = self.lock().await?;
        for mirror in self.mirrors()?.into_iter().filter(|it| it.is_held || scope == Scope::All) {
            link = lend(link, move |far| mirror.pull(far))
                .await
                .map_err(|error| error.context("cannot fetch the sandbox's files"))?;
        }
        if is_last {
            mark(&self.folder, MIRRORED_FILE, true)?;
        }
        Ok(link)
    }

    /// Before a start. The snapshot is sent under the changes that are held.
    pub(super) async fn push(&self, link: Connection) -> Result<Connection> {
        let mut link = self.pull(link, Scope::Held, false).await?;
        let _alone = self.lock().await?;
        for mirror in self.mirrors()? {
            link = lend(link, move |far| mirror.push(far))
                .await
                .map_err(|error| error.context("cannot upload the sandbox's files"))?;
        }
        mark(&self.folder, MIRRORED_FILE, false).map(|()| link)
    }

    async fn lock(&self) -> Result<Lock> {
        Lock::exclusive(&self.folder.path().join("mirror.lock")).await
    }

    fn mirrors(&self) -> Result<Vec<Mirror>> {
        let (record, state, data) = (self.folder.load()?, self.store.root(), self.folder.data());
        let spec = &record.spec;
        let workspace = match spec.workspace {
            None => Some((Tree::Workspace, Role::Workspace, "workspace")),
            Some(_) => spec.is_overlay().then_some((Tree::Workspace, Role::Overlay, "workspace")),
        };
        let mirror = |(tree, role, plain): (Tree, Role, &str)| {
            let volume = record.volumes.by_role.get(&role);
            let mut layers = match volume {
                Some(volume) => volume.trees(state, &data)?,
                None => make_private(&data.join(plain)).map(|()| vec![data.join(plain)])?,
            };
            let stamp = layers[0].strip_prefix(&data).unwrap_or(&layers[0]).display().to_string();
            let host = volume.and_then(|volume| volume.base.host.clone());
            layers.extend(volume.map(|it| it.floor(state, &data)).transpose()?.unwrap_or_default());
            let is_withheld: Filter = match host.clone() {
                None => Box::new(|_, _| false),
                Some(host) => {
                    let hidden = hide::matcher(&host, &spec.hide)?;
                    let private: Vec<_> = spec
                        .secret_files()
                        .chain(spec.kubeconfig.clone())
                        .chain(belljar_storage::keys::private_folders(state))
                        .collect();
                    Box::new(move |path, is_folder| {
                        let whole = host.join(path);
                        private.iter().any(|it| whole.starts_with(it))
                            || hidden.matched_path_or_any_parents(&whole, is_folder).is_ignore()
                    })
                }
            };
            Ok::<_, Error>(Mirror { tree, stamp, layers, is_withheld, is_held: host.is_some() })
        };
        [(Tree::Home, Role::Home, "home")].into_iter().chain(workspace).map(mirror).collect()
    }
}

impl Mirror {
    fn pull(&self, far: &mut blocking::Connection) -> Result<()> {
        far.send(&Order::Pull { tree: self.tree, stamp: self.stamp.clone() })?;
        let target = if self.layers.len() > 1 { Target::Layer } else { Target::Plain };
        let allowance = Allowance::sparing(&self.layers[0])?;
        edit::receive(far, &self.layers[0], target, &self.is_withheld, allowance)?;
        far.send(&())?;
        far.receive()
    }

    fn push(&self, far: &mut blocking::Connection) -> Result<()> {
        far.send(&Order::Push { tree: self.tree, stamp: self.stamp.clone(), renew: self.is_held })?;
        if !far.receive::<bool>()? {
            return Ok(());
        }
        let theirs = Survey::receive(far)?;
        let own = Survey::of(&self.layers, &self.is_withheld)?;
        edit::send(far, &self.layers, &theirs, &own, survey::looks_like)?;
        far.receive()
    }
}
