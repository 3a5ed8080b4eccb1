//! Finds out what works on this host, by trying it.

mod basics;
mod layers;
mod limits;
mod neighbours;
mod network;
pub mod peer;
mod trial;

use std::collections::BTreeMap;

use belljar_sandbox::Host;
use belljar_spec::{Caller, Declaration, Network, Provider, SandboxSpec};
use belljar_wire::{Capability, Error, ErrorCode, Result};
use futures_util::future::join_all;
use serde::Serialize;

use self::trial::Trial;

/// What a provider can do on this host.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The provider that was tried.
    pub provider: Provider,
    /// Every capability, available or not.
    pub capabilities: BTreeMap<Capability, Finding>,
}

/// The result of trying one capability.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it worked.
    pub available: bool,
    /// What was seen to work, or the message of the error that using it gives.
    pub detail: String,
    /// The narrowest change that would make it work, if one is known.
    pub fix: Option<String>,
}

impl Report {
    /// Whether sandboxes start at all.
    pub fn is_usable(&self) -> bool {
        self.capabilities.values().any(|finding| finding.available)
    }
}

pub async fn doctor(host: &Host, spec: SandboxSpec) -> Result<Report> {
    let host = &Host { takes_user_defaults: false, ..host.clone() };
    let spec = provider_options(spec)?;
    let provider = spec.chosen_provider();
    let mut begun = Trial::begin(host, spec.clone()).await;
    // All that does not depend on a closed network can still be tried.
    let is_open = |error: &&Error| error.capability() == Some(Capability::NetworkOff);
    let left_open = begun.as_ref().err().filter(is_open).cloned();
    if left_open.is_some() {
        begun = Trial::begin(host, spec.clone().network(Network::Host)).await;
    }
    let trial = match begun {
        Err(error) if provider.is_remote() && error.code() == ErrorCode::InvalidArgument => {
            return Err(error);
        }
        begun => begun,
    };
    let examine = async |&capability: &Capability| {
        use Capability::{AllowHosts, NetworkOff, Secrets};
        let refusal =
            left_open.as_ref().filter(|_| matches!(capability, NetworkOff | AllowHosts | Secrets));
        let tried = match (refusal.map_or(trial.as_ref(), Err), spec.require(capability, "this")) {
            (_, Err(error)) => Err(lacking(provider, &error)),
            (Err(error), _) => Err(error.clone()),
            (Ok(trial), _) => trial::bounded(probe(capability, trial)).await,
        };
        (capability, Finding::of(tried))
    };
    let capabilities = join_all(Capability::ALL.iter().map(examine)).await;
    if let Ok(trial) = trial {
        trial.end().await?;
    }
    Ok(Report { provider, capabilities: capabilities.into_iter().collect() })
}

fn provider_options(spec: SandboxSpec) -> Result<SandboxSpec> {
    let spec = spec.resolve(&Caller::current())?.only(Declaration::is_of_provider)?;
    // Whether the trust is deserved is among the things to find out.
    let is_cluster = spec.chosen_provider() == Provider::Kubernetes;
    Ok(if is_cluster { spec.trust_network_policy(true) } else { spec })
}

/// Returns what was seen to work.
async fn probe(capability: Capability, trial: &Trial) -> Result<String> {
    match capability {
        Capability::Exec => basics::exec(trial).await,
        Capability::Processes => basics::processes(trial).await,
        Capability::Pty => basics::pty(trial).await,
        Capability::Files => basics::files(trial).await,
        Capability::Ports => network::ports(trial).await,
        Capability::Isolation => basics::isolation(trial).await,
        Capability::Mounts => basics::mounts(trial).await,
        Capability::Hide => basics::hide(trial).await,
        Capability::NetworkOff if trial.plain.record().spec.trust_network_policy.is_some() => {
            neighbours::network_off(trial).await
        }
        Capability::NetworkOff => basics::network_off(trial).await,
        Capability::AllowHosts => network::allow_hosts(trial).await,
        Capability::Secrets => network::secrets(trial).await,
        Capability::Overlay => layers::overlay(trial).await,
        Capability::Checkpoints => layers::checkpoints(trial).await,
        Capability::Memory => limits::memory(trial).await,
        Capability::Cpus => limits::cpus(trial).await,
        Capability::Pids => limits::pids(trial).await,
        Capability::Disk => limits::disk(trial).await,
        Capability::CpuTime => limits::cpu_time(trial).await,
        Capability::AddressSpace => limits::address_space(trial).await,
        Capability::FileSize => limits::file_size(trial).await,
        Capability::OpenFiles => limits::open_files(trial).await,
        _ => Err(trial::failure("there is no way to try it")),
    }
}

/// The same words for all that a provider lacks, so that a table can show them once.
fn lacking(provider: Provider, refusal: &Error) -> Error {
    let error = Error::new(refusal.code(), format!("the {provider} provider lacks it"));
    refusal.hint().into_iter().fold(error, Error::with_hint)
}

impl Finding {
    fn of(tried: Result<String>) -> Self {
        match tried {
            Ok(detail) => Self { available: true, detail, fix: None },
            Err(error) => Self {
                available: false,
                detail: error.message().to_owned(),
                fix: error.hint().map(str::to_owned),
            },
        }
    }
}
