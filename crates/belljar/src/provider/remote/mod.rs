//! The providers whose guest is elsewhere. An engine gives a pipe to `belljar guest`; all the rest
//! is the same for each.

mod bundle;
mod closure;
mod ending;
mod engine;
mod far;
mod installation;
mod mirror;
mod mux;
mod options;
mod orphans;
mod protocol;
mod relay;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_wire::{Call, Connection, Error, ErrorCode, Result, VERSION};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::engine::report_progress_with;
use self::engine::{Engine, Need};
pub use self::far::{GUEST_ARGUMENT, serve_guest};
pub(crate) use self::mirror::{Scope, is_mirrored};
pub(super) use self::options::{check, copy_destination, has};
pub(crate) use self::orphans::{prune, remove};
use self::protocol::{Hello, Order, Start, Status};
pub(crate) use self::relay::launch;
use super::Site;
use crate::sandbox::Purpose;
use crate::spec::PRIVATE_WORKSPACE;
use crate::store::{Folder, Lock, Record, Store, json};
use crate::{Provider, Sandbox, name};

const ADDRESS_VERSION: u32 = 1;
/// In a sandbox's data, its [`Address`].
const ADDRESS_FILE: &str = "remote.json";
/// In a sandbox's data, while its guest is thought to run.
const RUNNING_FILE: &str = "remote.running";

/// How a sandbox is known at the far end. It is stored before anything is made there.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Address {
    version: u32,
    /// Unique among all the installations that share a host or a cluster.
    id: String,
    /// As programs see it, once the far end has said.
    workspace: Option<PathBuf>,
}

/// One sandbox's far end.
pub(crate) struct Remote {
    store: Store,
    folder: Folder,
    record: Record,
    address: Address,
    engine: Engine,
}

/// Whether its guest was running when it was last heard of.
pub(crate) fn was_running(folder: &Folder) -> bool {
    folder.data().join(RUNNING_FILE).exists()
}

pub(super) fn workspace(site: Site<'_>) -> PathBuf {
    let spec = &site.record.spec;
    let told = || Address::load(site.data?).ok()??.workspace;
    let known = if spec.chosen_provider() == Provider::Command { told() } else { None };
    known.or_else(|| spec.mounted_workspace().cloned()).unwrap_or(PRIVATE_WORKSPACE.into())
}

impl Address {
    fn load(data: &Path) -> Result<Option<Self>> {
        json::load(
            &data.join(ADDRESS_FILE),
            ADDRESS_VERSION,
            "remove the sandbox with `rm --force`",
        )
    }
}

impl Remote {
    pub fn open(store: &Store, folder: &Folder, binary: &Path) -> Result<Self> {
        let (record, data) = (folder.load()?, folder.data());
        let address = match Address::load(&data)? {
            Some(address) => address,
            None => {
                let id = name::random("belljar")?;
                let address = Address { version: ADDRESS_VERSION, id, workspace: None };
                json::save(&data.join(ADDRESS_FILE), &address).map(|()| address)?
            }
        };
        let engine = Engine::new(store, &record, &address.id, binary);
        Ok(Self { store: store.clone(), folder: folder.clone(), record, address, engine })
    }

    /// A link to the running guest's far end, if there is such a guest.
    async fn join(&self) -> Result<Option<Connection>> {
        if !was_running(&self.folder) {
            return Ok(None);
        }
        let reached = self.engine.connect(Need::IfUp).await?;
        Ok(reached.filter(|(_, status)| status.is_running).map(|(link, _)| link))
    }

    /// A link, for which the container or the pod is started if need be.
    async fn connect(&self) -> Result<(Connection, Status)> {
        let reached = self.engine.connect(Need::Up).await?;
        reached.ok_or_else(|| unavailable("the sandbox's container ended as it was reached"))
    }

    /// A link to a far end that has the sandbox's files, and is about to start its guest.
    async fn prepare(&self) -> Result<Connection> {
        let (link, status) = self.connect().await?;
        if self.address.workspace.as_ref() != Some(&status.workspace) {
            let address = Address { workspace: Some(status.workspace), ..self.address.clone() };
            json::save(&self.folder.data().join(ADDRESS_FILE), &address)?;
        }
        let mut link = self.push(link).await?;
        let spec = &self.record.spec;
        if spec.chosen_provider() == Provider::Kubernetes && !spec.shares_network() {
            closure::confirm(&self.engine, &mut link).await?;
        }
        mark(&self.folder, ending::CAUSE_FILE, false)?;
        mark(&self.folder, RUNNING_FILE, true).map(|()| link)
    }

    /// Ends the guest if it runs, fetches the changes that it holds, and lets its container go.
    async fn wind_up(&self) -> Result<()> {
        if self.engine.is_container() && !self.record.spec.is_overlay() {
            self.engine.halt().await?;
        } else if let Some((link, _)) = self.engine.connect(Need::IfUp).await? {
            self.pull(order(link, &Order::Stop).await?, Scope::Held, true).await?;
            self.engine.halt().await?;
        }
        mark(&self.folder, RUNNING_FILE, false)
    }
}

impl Sandbox {
    /// Nothing, for a sandbox on this host.
    pub(crate) fn remote(&self) -> Result<Option<Remote>> {
        let record = self.record();
        let Some(folder) = self.folder().filter(|_| record.spec.is_remote()) else {
            return Ok(None);
        };
        let binary = self.belljar().binary(&record.spec)?;
        Remote::open(&self.belljar().store, folder, &binary).map(Some)
    }

    /// Not so for a pod that has no volume.
    pub(crate) fn keeps_files_when_stopped(&self) -> bool {
        let record = self.record();
        record.spec.chosen_provider() != Provider::Kubernetes
            || record.spec.volume_bytes(record.is_temporary) > 0
    }

    /// The words that run Belljar in a remote sandbox, from its home folder.
    pub(crate) async fn bring_binary(&self) -> Result<Vec<OsString>> {
        let Remote { engine, .. } = self.remote()?.ok_or_else(|| self.stopped())?;
        if engine.is_container() {
            return engine.container_program();
        }
        let (bundle, files) = (engine.bundle()?, self.files()?);
        let folder = Path::new(".belljar-bin");
        let place = Path::new("~").join(folder);
        files.mkdir(&place).await?;
        for (name, path) in bundle.files()? {
            files.upload(path, place.join(name), |_| {}).await?;
        }
        Ok(bundle::words(folder, bundle.has_loader()))
    }

    /// What has to happen in the caller's own process before a start, where it can be seen.
    pub(crate) async fn fetch_image(&self) -> Result<()> {
        match self.remote()? {
            Some(remote) => Box::pin(remote.engine.fetch_image()).await,
            None => Ok(()),
        }
    }

    /// Stops a guest that has no keeper. The caller holds the sandbox's lock.
    pub(crate) async fn stop_unkept(&self) -> Result<()> {
        let Some(remote) = self.remote()?.filter(|it| was_running(&it.folder)) else {
            return Ok(());
        };
        Box::pin(async {
            if let Some(link) = remote.join().await? {
                order(link, &Order::Stop).await?;
            }
            remote.wind_up().await
        })
        .await
    }

    /// Makes a call that starts nothing, on a link of its own.
    pub(crate) async fn call_unkept<T: DeserializeOwned>(
        &self,
        call: &Call,
        purpose: Purpose,
    ) -> Result<(T, Connection)> {
        let remote = self.remote()?.ok_or_else(|| self.stopped())?;
        let link = match remote.join().await? {
            Some(link) => order(link, &Order::Join).await?,
            None => {
                // Whoever has the lock is starting or stopping it, and will leave the mark right.
                if let Some(_at_rest) = Lock::try_shared(&remote.folder.running_lock())?
                    && was_running(&remote.folder)
                {
                    let _ = remote.note_cause().await;
                    mark(&remote.folder, RUNNING_FILE, false)?;
                }
                if purpose != Purpose::Look {
                    return Err(self.stopped());
                }
                order(remote.connect().await?.0, &Order::Read).await?
            }
        };
        let guest = relay::lend_guest(link)?;
        let (reply, connection) = guest.call(call).await?;
        Ok((reply, connection.keeping(guest)))
    }
}

impl Hello {
    fn new(id: &str, ground: protocol::Ground) -> Self {
        Self { version: VERSION, id: id.to_owned(), ground }
    }
}

/// Gives an order whose answer is `()`.
async fn order(mut link: Connection, order: &Order) -> Result<Connection> {
    link.send(order).await?;
    protocol::answer::<()>(&mut link).await.map(|()| link)
}

fn unavailable(message: impl AsRef<str>) -> Error {
    Error::new(ErrorCode::ProviderUnavailable, crate::text::printable(message.as_ref()))
}

/// Makes or removes an empty file in the sandbox's data.
fn mark(folder: &Folder, name: &str, is_set: bool) -> Result<()> {
    let path = folder.data().join(name);
    match is_set {
        true => std::fs::write(&path, "").map_err(|cause| Error::io("write", &path, cause)),
        false => crate::store::remove_tree(&path),
    }
}
