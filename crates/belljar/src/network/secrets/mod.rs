//! Secrets: a placeholder inside, and the value only in the keeper's memory.

mod authority;
mod intercept;
pub(crate) mod keys;
pub(crate) mod sealed;
mod source;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use belljar_wire::network::HostRule;
use belljar_wire::{Connection, Error, Result};
use rustix::process::{Resource, Rlimit};
use serde::{Deserialize, Serialize};

use self::authority::Authority;
pub(super) use self::intercept::intercept;
pub(crate) use self::source::Secret;
pub(super) use self::source::Value;
use super::Request;
use crate::keeper::{Keeper, KeeperCall, locked};
use crate::store::Lock;
use crate::{Sandbox, SandboxSpec};

#[derive(Default)]
pub(super) struct Vault {
    /// By the secret's whole text in the options.
    values: Mutex<HashMap<String, Value>>,
    /// Those that the options named when last seen. A value can arrive before its option does.
    in_use: Mutex<HashSet<String>>,
    authority: OnceLock<Result<Authority>>,
}

/// A secret that is ready for use.
pub(super) struct Bound {
    pub rule: HostRule,
    placeholder: String,
    value: Value,
}

/// What a caller found when it read a secret.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Supplied {
    secret: String,
    value: Result<Value>,
}

impl Vault {
    /// The secrets with their values. The values of secrets that have been dropped are forgotten.
    pub fn bind(&self, secrets: impl Iterator<Item = Secret>) -> Vec<Bound> {
        let secrets: Vec<_> = secrets.collect();
        let (mut values, mut in_use) = (locked(&self.values), locked(&self.in_use));
        let before =
            std::mem::replace(&mut *in_use, secrets.iter().map(Secret::to_string).collect());
        values.retain(|secret, _| in_use.contains(secret) || !before.contains(secret));
        let bind = |secret: Secret| {
            let value = values.get(&secret.to_string())?.clone();
            Some(Bound { placeholder: secret.placeholder(), rule: secret.rule, value })
        };
        secrets.into_iter().filter_map(bind).collect()
    }

    /// Made when it is first needed. Its key is never stored.
    pub fn authority(&self, sandbox: &str) -> Result<&Authority> {
        self.authority.get_or_init(|| Authority::new(sandbox)).as_ref().map_err(Error::clone)
    }
}

/// Takes values from a caller. One that the caller lacks is an error, unless the keeper has it.
pub(super) fn store(keeper: &Keeper, supplied: Vec<Supplied>) -> Result<()> {
    if keeper.folder.is_some() {
        // A core dump would put the values on disk.
        let maximum = rustix::process::getrlimit(Resource::Core).maximum;
        let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum });
    }
    // The caller is then the keeper itself, whose environment may be older than what it holds.
    let is_waking = keeper.network.ports.is_waking();
    let mut values = locked(&keeper.network.secrets.values);
    for Supplied { secret, value } in supplied {
        if !values.contains_key(&secret) || value.is_ok() && !is_waking {
            values.insert(secret, value?);
        }
    }
    Ok(())
}

/// For a start that no caller has supplied.
pub(super) fn read_missing(keeper: &Keeper) -> Result<()> {
    let mut values = locked(&keeper.network.secrets.values);
    for secret in keeper.record().spec.secrets() {
        if let Entry::Vacant(missing) = values.entry(secret.to_string()) {
            missing.insert(secret.read(keeper.store.root())?);
        }
    }
    Ok(())
}

impl Sandbox {
    /// Hands the keeper the secrets for a start. The result keeps a new keeper alive until then.
    pub(crate) async fn supply_secrets(&self, lock: Option<&Lock>) -> Result<Option<Connection>> {
        let state = self.belljar().store.root();
        let read =
            |secret: Secret| Supplied { secret: secret.to_string(), value: secret.read(state) };
        self.supply(self.record().spec.secrets().map(read).collect(), lock).await
    }

    /// Hands a keeper that runs the secrets that an update names, all of which must be readable.
    pub(crate) async fn supply_new_secrets(&self, changes: &SandboxSpec) -> Result<()> {
        let state = self.belljar().store.root();
        let read = |secret: Secret| {
            Ok(Supplied { value: Ok(secret.read(state)?), secret: secret.to_string() })
        };
        self.supply(changes.secrets().map(read).collect::<Result<_>>()?, None).await.map(drop)
    }

    async fn supply(
        &self,
        values: Vec<Supplied>,
        lock: Option<&Lock>,
    ) -> Result<Option<Connection>> {
        if values.is_empty() {
            return Ok(None);
        }
        let answered =
            self.call_keeper(&KeeperCall::Network(Request::Supply(values)), lock).await?;
        Ok(answered.map(|((), connection)| connection))
    }
}
