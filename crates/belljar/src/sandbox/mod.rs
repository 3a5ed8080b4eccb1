//! The one handle that every feature works through.

mod calls;
mod copies;
mod fallback;
mod info;
mod lifecycle;
mod notices;
mod reservation;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use belljar_wire::{Capability, Connection, Result};

pub(crate) use self::calls::Purpose;
pub(crate) use self::fallback::FallbackLimits;
pub use self::info::{SandboxInfo, SandboxState};
pub(crate) use self::lifecycle::destroy;
pub(crate) use self::reservation::is_reserved;
use crate::keeper::{Keeper, locked};
use crate::provider::Site;
use crate::store::{Folder, Lock, Record};
use crate::{Belljar, Exec, Files, Processes, Provider};

/// A sandbox. Clones are handles to the same one. Work starts it if it is stopped; looking does not.
#[derive(Clone)]
pub struct Sandbox {
    shared: Arc<Shared>,
    /// Off for a handle that works while the sandbox's lock is held, which a start would wait for.
    may_start: bool,
    reservation: Option<Arc<Lock>>,
}

struct Shared {
    belljar: Belljar,
    name: String,
    backing: Backing,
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
        let state = self.belljar().store.root();
        let site = Site { name: self.name(), record: &record, data: data.as_deref(), state };
        self.provider().workspace(site)
    }

    /// Whether its provider has a capability that was not withheld.
    pub fn supports(&self, capability: Capability) -> bool {
        self.record().spec.supports(capability)
    }

    /// The right to run commands.
    pub fn exec(&self) -> Result<Exec> {
        self.require(Capability::Exec, "running a command").map(|()| Exec::new(self.clone()))
    }

    /// The right to start and watch background processes.
    pub fn processes(&self) -> Result<Processes> {
        self.require(Capability::Processes, "a background process")?;
        Ok(Processes::new(self.clone()))
    }

    /// The right to read and change files.
    pub fn files(&self) -> Result<Files> {
        self.require(Capability::Files, "a file operation").map(|()| Files::new(self.clone()))
    }

    pub(crate) fn open(belljar: &Belljar, name: &str) -> Result<Self> {
        let folder = belljar.store.folder(name)?;
        let record = Mutex::new(Arc::new(folder.load()?));
        Ok(Self::new(
            belljar,
            name,
            Backing::Folder { folder, record, ownership: Mutex::default() },
        ))
    }

    pub(crate) fn require(&self, capability: Capability, needed_by: &str) -> Result<()> {
        self.record().spec.require(capability, needed_by)
    }

    pub(crate) fn belljar(&self) -> &Belljar {
        &self.shared.belljar
    }

    /// A sandbox in memory has none.
    pub(crate) fn folder(&self) -> Option<&Folder> {
        match &self.shared.backing {
            Backing::Memory(_) => None,
            Backing::Folder { folder, .. } => Some(folder),
        }
    }

    /// As it was when this handle last opened, started, inspected or changed the sandbox.
    pub(crate) fn record(&self) -> Arc<Record> {
        match &self.shared.backing {
            Backing::Memory(keeper) => keeper.record(),
            Backing::Folder { record, .. } => locked(record).clone(),
        }
    }

    pub(crate) fn reload(&self) -> Result<Arc<Record>> {
        if let Backing::Folder { folder, record, .. } = &self.shared.backing {
            *locked(record) = Arc::new(folder.load()?);
        }
        Ok(self.record())
    }

    /// The caller must hold the sandbox's lock, and have reloaded the record under it.
    pub(crate) fn save(&self, changed: Record) -> Result<()> {
        match &self.shared.backing {
            Backing::Memory(keeper) => keeper.set_record(changed),
            Backing::Folder { folder, record, .. } => {
                folder.save(&changed)?;
                *locked(record) = Arc::new(changed);
            }
        }
        Ok(())
    }

    fn new(belljar: &Belljar, name: &str, backing: Backing) -> Self {
        let shared = Shared { belljar: belljar.clone(), name: name.to_owned(), backing };
        Self { shared: Arc::new(shared), may_start: true, reservation: None }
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
