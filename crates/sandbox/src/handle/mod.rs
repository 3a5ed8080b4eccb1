//! The one handle that every feature works through.

mod admission;
mod calls;
mod copies;
mod custody;
mod events;
mod host_folders;
mod hosts;
mod image;
mod info;
mod lifecycle;
mod lifetime;
mod making;
mod notices;
mod remote;
mod reservation;
mod resuming;
mod upload;
mod visit;
mod volumes;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use belljar_base::host_path::is_under_any;
use belljar_base::locked;
use belljar_provider::Site;
use belljar_spec::Provider;
use belljar_storage::images::Pinned;
use belljar_storage::{Folder, Lock, Record};
use belljar_wire::{Capability, Connection, Error, ErrorCode, Result};

pub use self::calls::Purpose;
pub use self::events::{EventOptions, Events};
pub use self::hosts::Grant;
pub use self::info::{SandboxInfo, SandboxState};
pub use self::lifecycle::destroy;
pub use self::lifetime::Lifetime;
pub use self::making::{Origin, keep, new_record};
pub use self::reservation::is_reserved;
pub use self::upload::on_a_thread;
use crate::Host;
use crate::keeper::Keeper;

/// A sandbox. Clones are handles to the same one. Work starts it if it is stopped; looking does not.
#[derive(Clone)]
pub struct Sandbox {
    shared: Arc<Shared>,
    /// Off for a handle that works while the sandbox's lock is held, which a start would wait for.
    may_start: bool,
    reservation: Option<Arc<Lock>>,
}

struct Shared {
    host: Host,
    name: String,
    backing: Backing,
    /// Keeps the image of a sandbox in memory, whose layers no stored record names.
    image: OnceLock<Pinned>,
}

enum Backing {
    Memory(Arc<Keeper>),
    Folder {
        folder: Folder,
        record: Mutex<Arc<Record>>,
        /// The call whose end tells the keeper to remove a temporary sandbox.
        ownership: Mutex<Option<Box<Connection>>>,
    },
}

impl Sandbox {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// What it runs on.
    pub fn provider(&self) -> Provider {
        self.record().spec.chosen_provider()
    }

    /// The workspace's path, as its programs see it.
    pub fn workspace(&self) -> PathBuf {
        let (record, data) = (self.record(), self.folder().map(Folder::data));
        let state = self.host().store.root();
        let site = Site { name: self.name(), record: &record, data: data.as_deref(), state };
        belljar_provider::workspace(site)
    }

    /// Whether its provider has a capability that was not withheld.
    pub fn supports(&self, capability: Capability) -> bool {
        self.record().spec.supports(capability)
    }

    pub fn open(host: &Host, name: &str) -> Result<Self> {
        let folder = host.store.folder(name)?;
        let record = Mutex::new(Arc::new(folder.load()?));
        Ok(Self::new(host, name, Backing::Folder { folder, record, ownership: Mutex::default() }))
    }

    pub fn require(&self, capability: Capability, needed_by: &str) -> Result<()> {
        self.record().spec.require(capability, needed_by)
    }

    pub fn host(&self) -> &Host {
        &self.shared.host
    }

    /// A sandbox in memory has none.
    pub fn folder(&self) -> Option<&Folder> {
        match &self.shared.backing {
            Backing::Memory(_) => None,
            Backing::Folder { folder, .. } => Some(folder),
        }
    }

    /// As it was when this handle last opened, started, inspected or changed the sandbox.
    pub fn record(&self) -> Arc<Record> {
        match &self.shared.backing {
            Backing::Memory(keeper) => keeper.record(),
            Backing::Folder { record, .. } => locked(record).clone(),
        }
    }

    pub fn reload(&self) -> Result<Arc<Record>> {
        if let Backing::Folder { folder, record, .. } = &self.shared.backing {
            *locked(record) = Arc::new(folder.load()?);
        }
        Ok(self.record())
    }

    /// The caller must hold the sandbox's lock, and have reloaded the record under it.
    pub fn save(&self, changed: Record) -> Result<()> {
        match &self.shared.backing {
            Backing::Memory(keeper) => keeper.set_record(changed),
            Backing::Folder { folder, record, .. } => {
                folder.save(&changed)?;
                *locked(record) = Arc::new(changed);
            }
        }
        Ok(())
    }

    fn new(host: &Host, name: &str, backing: Backing) -> Self {
        let shared =
            Shared { host: host.clone(), name: name.to_owned(), backing, image: OnceLock::new() };
        Self { shared: Arc::new(shared), may_start: true, reservation: None }
    }

    /// For a capability that its provider has, but that its options rule out.
    pub fn lacks(&self, capability: Capability, message: String) -> Error {
        Error::new(ErrorCode::FeatureNotSupported, message)
            .with_provider(self.provider().to_string())
            .with_capability(capability)
    }

    /// Whether a host file lies where its programs write, and was not sealed when it was made.
    pub fn can_change(&self, host_file: &Path) -> bool {
        let spec = &self.record().spec;
        let is_exposed = |real: PathBuf| {
            !spec.sealed.contains(&real) && is_under_any(&real, &spec.writable_host_paths())
        };
        host_file.canonicalize().is_ok_and(is_exposed)
    }
}

impl AsRef<Self> for Sandbox {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Sandbox").field(&self.name()).finish()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Backing::Memory(keeper) = &self.backing {
            keeper.guest().inspect(|guest| guest.kill());
        }
    }
}
