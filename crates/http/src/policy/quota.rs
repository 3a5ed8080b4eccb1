//! How much each tenant may have.

use std::collections::HashMap;

use belljar::units::Size;
use belljar::{Error, Options, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The sums of a tenant's limits, or the most that they may be.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quota {
    /// Running or not.
    pub sandboxes: Option<usize>,
    /// Of the sandboxes that run, or that a published port can start.
    pub memory: Option<Size>,
    /// Of the same sandboxes.
    pub cpus: Option<f64>,
    /// Of all sandboxes, with the size of the checkpoints and images.
    pub disk: Option<Size>,
    pub connections: Option<usize>,
}

#[derive(Default)]
pub struct Quotas {
    usual: Quota,
    named: HashMap<String, Quota>,
}

impl Quotas {
    /// A sandbox without a limit of its own could take all of a quota.
    pub fn new(usual: Quota, named: HashMap<String, Quota>, defaults: &Options) -> Result<Self> {
        for quota in named.values().chain([&usual]) {
            if quota.cpus.is_some_and(|count| !count.is_finite() || count < 0.0) {
                return Err(Error::invalid("a quota of cpus must be a number, 0 or more"));
            }
            let set = [
                ("memory", quota.memory.is_some()),
                ("cpus", quota.cpus.is_some()),
                ("disk", quota.disk.is_some()),
            ];
            if let Some((name, _)) =
                set.iter().find(|(name, is_set)| *is_set && !defaults.contains_key(*name))
            {
                return Err(Error::invalid(format!(
                    "a quota of {name} needs a limit for each sandbox"
                ))
                .with_hint(format!("set {name} in [defaults] or [highest]")));
            }
        }
        Ok(Self { usual, named })
    }

    pub fn of(&self, tenant: &str) -> Quota {
        let (own, usual) = (self.named.get(tenant).copied().unwrap_or_default(), self.usual);
        Quota {
            sandboxes: own.sandboxes.or(usual.sandboxes),
            memory: own.memory.or(usual.memory),
            cpus: own.cpus.or(usual.cpus),
            disk: own.disk.or(usual.disk),
            connections: own.connections.or(usual.connections),
        }
    }
}
