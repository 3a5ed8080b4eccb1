//! Secrets: a placeholder inside, and the value only in the keeper's memory.

mod authority;
mod fill;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use belljar_base::locked;
use belljar_spec::{SandboxSpec, Secret, SecretValue};
use belljar_storage::sealed;
use belljar_wire::network::HostRule;
use belljar_wire::{Error, Result};
use serde::{Deserialize, Serialize};

use self::authority::Authority;
pub use self::fill::fill_request;

#[derive(Default)]
pub struct Vault {
    /// By the secret's whole text in the options.
    values: Mutex<HashMap<String, SecretValue>>,
    /// Those that the options named when last seen. A value can arrive before its option does.
    in_use: Mutex<HashSet<String>>,
    authority: OnceLock<Result<Authority>>,
}

/// A secret that is ready for use.
pub struct Bound {
    pub rule: HostRule,
    pub(crate) placeholder: String,
    pub(crate) value: SecretValue,
}

/// What a caller found when it read a secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct Supplied {
    pub secret: String,
    pub value: Result<SecretValue>,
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

    pub fn values(&self) -> Vec<String> {
        locked(&self.values).values().map(|value| value.0.clone()).collect()
    }

    /// Made when it is first needed. Its key is never stored.
    pub fn authority(&self, sandbox: &str) -> Result<&Authority> {
        self.authority.get_or_init(|| Authority::new(sandbox)).as_ref().map_err(Error::clone)
    }

    /// Takes values from a caller. One that the caller lacks is an error, unless the vault has it.
    /// Only with `replaces` does a value take the place of one that is held.
    pub fn store(&self, supplied: Vec<Supplied>, replaces: bool) -> Result<()> {
        let mut values = locked(&self.values);
        for Supplied { secret, value } in supplied {
            if !values.contains_key(&secret) || value.is_ok() && replaces {
                values.insert(secret, value?);
            }
        }
        Ok(())
    }

    /// For a start that no caller has supplied.
    pub(super) fn read_missing(&self, state: &Path, spec: &SandboxSpec) -> Result<()> {
        let mut values = locked(&self.values);
        for secret in spec.secrets() {
            if let Entry::Vacant(missing) = values.entry(secret.to_string()) {
                missing.insert(sealed::value_of(state, &secret)?);
            }
        }
        Ok(())
    }
}
