//! Sandboxes, as E2B describes them.

use belljar::{Options, Sandbox};
use serde_json::{Value, json};

use crate::call::{Call, timestamp};
use crate::life::{self, Turn};
use crate::network::{self, ALL_TRAFFIC};
use crate::record::{Ending, Keys, Record};
use crate::refusal::Answer;
use crate::tenant::Tenant;

/// The SDKs refuse by themselves what later versions added, such as metadata on files.
const ENVD_VERSION: &str = "0.5.7";
/// Without any, the SDKs would make names beneath E2B's own.
const NO_DOMAIN: &str = "set-preview-url.invalid";

/// A sandbox's limits or, where it has none, the host's.
pub struct Resources {
    pub cpus: f64,
    pub memory: u64,
    /// Zero, if there is no limit.
    pub disk: u64,
}

impl Resources {
    pub fn of(rights: &Options) -> Self {
        let (host, limit) = (rustix::system::sysinfo(), |name| rights.get(name)?.as_u64());
        let cpus = || std::thread::available_parallelism().map_or(1, usize::from) as f64;
        Self {
            cpus: rights.get("cpus").and_then(Value::as_f64).unwrap_or_else(cpus),
            memory: limit("memory").unwrap_or(host.totalram * u64::from(host.mem_unit)),
            disk: limit("disk").unwrap_or(0),
        }
    }

    pub fn cpu_count(&self) -> u64 {
        self.cpus.ceil() as u64
    }
}

/// What a client needs in order to work in it.
pub fn access(call: &Call, turn: &mut Turn) -> Answer<Value> {
    let keys = turn.keys_of(&call.holder)?;
    Ok(with_keys(&*call.tenant, &turn.known.id, &turn.record, &keys))
}

pub fn with_keys(tenant: &dyn Tenant, id: &str, record: &Record, keys: &Keys) -> Value {
    let tokens = json!({ "envdAccessToken": keys.access, "trafficAccessToken": keys.traffic });
    identified(tenant, id, record, tokens)
}

/// It has no token, since a read-only client may see it.
pub fn detail(tenant: &dyn Tenant, id: &str, record: &Record) -> Answer<Value> {
    let sandbox = tenant.held(id)?;
    let (rights, state) = (sandbox.rights()?, state(&sandbox, record)?);
    let bound = tenant.longest("delete_after").and(sandbox.describe()?.lifetime.deletes_at_ms);
    let expiry = record.due_at_ms().filter(|_| record.is_paused).into_iter().chain(bound).min();
    let (resources, is_open) = (Resources::of(&rights), network::is_the_hosts(&rights));
    let more = json!({
        "state": state,
        "metadata": record.metadata,
        "startedAt": timestamp(record.started_at_ms),
        "endAt": timestamp(record.ends_at_ms),
        "expiresAt": expiry.map(timestamp),
        "pausedRetentionSeconds": record.kept_for,
        "cpuCount": resources.cpu_count(),
        "memoryMB": resources.memory >> 20,
        "diskSizeMB": resources.disk >> 20,
        "allowInternetAccess": is_open,
        "network": {
            "allowPublicTraffic": record.is_public,
            "allowOut": network::hosts(&rights)?,
            "denyOut": if is_open { &[][..] } else { &[ALL_TRAFFIC] },
        },
        "lifecycle": {
            "autoResume": record.resumes_for.is_some(),
            "onTimeout": if record.on_timeout == Ending::Kill { "kill" } else { "pause" },
        },
    });
    Ok(identified(tenant, id, record, more))
}

/// One that something else has stopped is as if it had been paused without its memory.
pub fn state(sandbox: &Sandbox, record: &Record) -> Answer<&'static str> {
    Ok(if record.is_paused || !life::is_running(sandbox)? { "paused" } else { "running" })
}

fn identified(tenant: &dyn Tenant, id: &str, record: &Record, mut fields: Value) -> Value {
    fields["sandboxID"] = id.into();
    fields["templateID"] = record.template.as_str().into();
    fields["alias"] = record.template.as_str().into();
    fields["clientID"] = "belljar".into();
    fields["envdVersion"] = ENVD_VERSION.into();
    fields["domain"] = tenant.preview_domain().unwrap_or(NO_DOMAIN.into()).into();
    fields
}
