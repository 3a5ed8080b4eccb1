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
mod progress;
mod protocol;
mod relay;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_base::name;
use belljar_spec::{PRIVATE_WORKSPACE, Provider};
use belljar_storage::{Folder, Lock, Record, Store, json};
use belljar_wire::{Connection, Error, ErrorCode, Guest, Result};
use serde::{Deserialize, Serialize};

pub use self::ending::cause_of_stop;
use self::engine::{Engine, Need};
pub use self::far::{GUEST_ARGUMENT, serve_guest};
pub use self::mirror::{Scope, is_mirrored};
pub use self::options::with_defaults;
pub(super) use self::options::{check, copy_destination};
pub use self::orphans::{prune, remove};
pub use self::progress::show_waits;
use self::protocol::{Order, Start, Status};
pub use self::relay::{Keeper, launch};
use super::Site;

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

type NamedFiles = Vec<(String, PathBuf)>;

/// One sandbox's far end.
pub struct Remote {
    store: Store,
    folder: Folder,
    record: Record,
    address: Address,
    engine: Engine,
}

/// Whether its guest was running when it was last heard of.
pub fn was_running(folder: &Folder) -> bool {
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
        let mut engine = Engine::new(store, &record, &address.id, binary);
        engine.wait_file = Some(data.join(progress::WAIT_FILE));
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

    /// The files of the binary that the far end lacks, by name, and the words that run it there once
    /// they are in `folder`.
    pub fn binary(&self, folder: &Path) -> Result<(NamedFiles, Vec<OsString>)> {
        if self.engine.is_container() {
            return Ok((Vec::new(), self.engine.container_program()?));
        }
        let bundle = self.engine.bundle()?;
        Ok((bundle.files()?, bundle::words(folder, bundle.has_loader())))
    }

    /// What has to happen in the caller's own process before a start, where it can be seen.
    pub async fn fetch_image(&self) -> Result<()> {
        Box::pin(self.engine.fetch_image()).await
    }

    /// Stops a guest that has no keeper. The caller holds the sandbox's lock.
    pub async fn stop(&self) -> Result<()> {
        if !was_running(&self.folder) {
            return Ok(());
        }
        if let Some(link) = self.join().await? {
            order(link, &Order::Stop).await?;
        }
        self.wind_up().await
    }

    /// The running guest, on a link of its own. Nothing is started.
    pub async fn running_guest(&self) -> Result<Option<Guest>> {
        if let Some(link) = self.join().await? {
            return relay::lend_guest(order(link, &Order::Join).await?).map(Some);
        }
        // Whoever has the lock is starting or stopping it, and will leave the mark right.
        if let Some(_at_rest) = Lock::try_shared(&self.folder.running_lock())?
            && was_running(&self.folder)
        {
            let _ = self.note_cause().await;
            mark(&self.folder, RUNNING_FILE, false)?;
        }
        Ok(None)
    }

    /// A guest that can only read the records of the stopped sandbox.
    pub async fn reader(&self) -> Result<Guest> {
        let connected = self.connect().await;
        // It takes no lock, so it may have made again what a removal had just taken away.
        if self.engine.is_container() && !self.folder.path().exists() {
            Box::pin(self.engine.remove()).await?;
            return Err(Error::new(ErrorCode::NotFound, "the sandbox was removed meanwhile"));
        }
        relay::lend_guest(order(connected?.0, &Order::Read).await?)
    }
}

/// Gives an order whose answer is `()`.
async fn order(mut link: Connection, order: &Order) -> Result<Connection> {
    link.send(order).await?;
    protocol::answer::<()>(&mut link).await.map(|()| link)
}

fn unavailable(message: impl AsRef<str>) -> Error {
    Error::new(ErrorCode::ProviderUnavailable, belljar_base::text::printable(message.as_ref()))
}

/// Makes or removes an empty file in the sandbox's data.
fn mark(folder: &Folder, name: &str, is_set: bool) -> Result<()> {
    let path = folder.data().join(name);
    match is_set {
        true => std::fs::write(&path, "").map_err(|cause| Error::io("write", &path, cause)),
        false => belljar_storage::remove_tree(&path),
    }
}
