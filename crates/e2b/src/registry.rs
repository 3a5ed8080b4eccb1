//! All tenants' sandboxes by id, for the requests that name no tenant. The records are the truth.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use belljar::Watcher;
use tokio::sync::{Mutex as AsyncMutex, watch};

use crate::locked;
use crate::record::{Keys, Record};

#[derive(Default)]
pub struct Registry {
    sandboxes: Mutex<HashMap<String, Arc<Known>>>,
    /// The tenants and the keys of the repeatable requests that are making a sandbox.
    pub requests: Mutex<HashSet<(Option<String>, String)>>,
}

pub struct Known {
    pub id: String,
    pub tenant: Option<String>,
    pub file: PathBuf,
    /// As it was last read or written.
    pub record: watch::Sender<Record>,
    pub turn: Arc<AsyncMutex<()>>,
    pub watchers: Mutex<HashMap<String, Arc<AsyncMutex<Watcher>>>>,
    /// The id of the process that was last asked for.
    pub latest_process: Mutex<Option<String>>,
}

/// Whom a sandbox's own token stands for.
pub struct Claim {
    pub sandbox: String,
    pub tenant: Option<String>,
    pub holder: String,
}

impl Registry {
    pub fn get(&self, id: &str) -> Option<Arc<Known>> {
        locked(&self.sandboxes).get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Known>> {
        locked(&self.sandboxes).values().cloned().collect()
    }

    /// Also says whether it is new.
    pub fn add(
        &self,
        tenant: Option<&str>,
        id: &str,
        file: PathBuf,
        record: Record,
    ) -> (Arc<Known>, bool) {
        let new = Arc::new(Known {
            id: id.to_owned(),
            tenant: tenant.map(str::to_owned),
            file,
            record: watch::Sender::new(record),
            turn: Arc::default(),
            watchers: Mutex::default(),
            latest_process: Mutex::default(),
        });
        let known = locked(&self.sandboxes).entry(id.to_owned()).or_insert(new.clone()).clone();
        let is_new = Arc::ptr_eq(&known, &new);
        (known, is_new)
    }

    pub fn forget(&self, id: &str) {
        locked(&self.sandboxes).remove(id);
    }
}

impl Known {
    pub fn claim(&self, fits: impl Fn(&Keys) -> bool) -> Option<Claim> {
        let holder = self.record.borrow().keys.iter().find(|keys| fits(keys))?.holder.clone();
        Some(Claim { sandbox: self.id.clone(), tenant: self.tenant.clone(), holder })
    }
}
