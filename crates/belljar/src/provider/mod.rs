//! Providers: what each can do, and how its guest is started.

mod caller;
mod diagnosis;
pub(crate) mod git_config;
mod native;
pub(crate) mod remote;
mod unconfined;

use std::fmt;
use std::path::{Path, PathBuf};

use belljar_jail::Plan;
use belljar_wire::{Capability, Error, ErrorCode, GuestConfig, Launch, LogLimits, OsText, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::caller::Caller;
pub(crate) use self::diagnosis::explain;
pub use self::native::guard::Guard;
pub(crate) use self::native::guard::{Sources, run_by_host, settings_depth, take_stored_notices};
pub(crate) use self::native::{hidden_paths, limits, overlays};
use crate::SandboxSpec;
use crate::spec::{Mapping, PRIVATE_WORKSPACE};
use crate::store::Record;

/// What a sandbox runs on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Provider {
    /// Linux namespaces, seccomp and Landlock
    #[default]
    Native,
    /// The host itself, with no isolation
    Local,
    /// File operations within the workspace, and no programs
    Files,
    /// A container of a Docker or Podman daemon
    Docker,
    /// A native sandbox on another host
    Ssh,
    /// A pod in a cluster
    Kubernetes,
    /// Wherever a command of yours reaches `belljar guest`
    Command,
}

/// All that a provider needs to know to start one sandbox.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub name: &'a str,
    pub record: &'a Record,
    /// The folder for its private files. Without one they are in memory.
    pub data: Option<&'a Path>,
    /// Belljar's state folder, which it must not see.
    pub state: &'a Path,
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Provider {
    /// Whether its guest is reached through a link.
    pub(crate) fn is_remote(self) -> bool {
        !matches!(self, Self::Native | Self::Local | Self::Files)
    }

    pub(crate) fn has(self, capability: Capability) -> bool {
        use Capability::*;
        match capability {
            _ if self.is_remote() => remote::has(self, capability),
            Files => true,
            Overlay | Checkpoints => self == Self::Native,
            Exec | Processes | Pty | Ports | CpuTime | AddressSpace | FileSize | OpenFiles => {
                self != Self::Files
            }
            AllowHosts | Secrets => self == Self::Native,
            Isolation | Mounts | Hide | NetworkOff | Memory | Cpus | Pids => self == Self::Native,
            _ => false,
        }
    }

    /// Refuses what this provider could not honour, before anything is made.
    pub(crate) fn check(self, spec: &SandboxSpec, caller: &Caller) -> Result<()> {
        remote::check(spec, caller)?;
        match self {
            Self::Native => native::check(spec, caller),
            Self::Local | Self::Files => unconfined::check(spec, caller),
            _ => Ok(()),
        }
    }

    pub(crate) fn launch(self, site: Site<'_>) -> Result<Launch<Plan>> {
        match self {
            Self::Native => native::launch(site),
            Self::Local | Self::Files => unconfined::launch(site),
            _ => Err(Error::invalid(format!("a {self} sandbox needs a state folder"))),
        }
    }

    /// The workspace's path as programs see it.
    pub(crate) fn workspace(self, site: Site<'_>) -> PathBuf {
        match (&site.record.spec.workspace, site.data) {
            _ if self.is_remote() => remote::workspace(site),
            (Some(workspace), _) => workspace.clone(),
            (None, Some(data)) if self != Self::Native => data.join("workspace"),
            (None, _) => PRIVATE_WORKSPACE.into(),
        }
    }

    /// The path to upload a `--copy` to.
    pub(crate) fn copy_destination(self, record: &Record, copy: &Mapping) -> Result<PathBuf> {
        match self {
            Self::Native => native::copy_destination(&record.spec, &record.caller, copy),
            _ if self.is_remote() => remote::copy_destination(&record.spec, &record.caller, copy),
            _ => unconfined::copy_destination(&record.spec, &record.caller, copy),
        }
    }
}

impl SandboxSpec {
    /// Refuses a sandbox that is wanted for a command before it is made, rather than afterwards.
    #[doc(hidden)]
    pub fn check_can_run(&self, in_terminal: bool) -> Result<()> {
        self.require(Capability::Exec, "running a command")?;
        if in_terminal { self.require(Capability::Pty, "a terminal") } else { Ok(()) }
    }

    pub(crate) fn supports(&self, capability: Capability) -> bool {
        self.chosen_provider().has(capability) && self.withholder(capability).is_none()
    }

    /// `needed_by` is what the user asked for, such as "--hide" or "running a command".
    pub(crate) fn require(&self, capability: Capability, needed_by: &str) -> Result<()> {
        if self.supports(capability) {
            return Ok(());
        }
        let provider = self.chosen_provider();
        let message = format!(
            "{needed_by} needs the capability {capability}, which this {provider} sandbox lacks"
        );
        let error = Error::new(ErrorCode::FeatureNotSupported, message)
            .with_provider(provider.to_string())
            .with_capability(capability);
        Err(match self.withholder(capability) {
            Some(withheld) => error.with_hint(format!("it was made with --without {withheld}")),
            None if Provider::Native.has(capability) => {
                error.with_hint("the native provider has it")
            }
            None => error,
        })
    }

    /// Withholding `exec` would mean nothing if programs could still be spawned.
    fn withholder(&self, capability: Capability) -> Option<Capability> {
        let runs_programs = matches!(capability, Capability::Processes | Capability::Pty);
        let covers = |withheld: &Capability| {
            *withheld == capability || runs_programs && *withheld == Capability::Exec
        };
        self.without.iter().copied().find(covers)
    }
}

/// The part of a guest's configuration that is the same on every provider.
fn guest_config(site: Site<'_>, home: PathBuf, more: &[(&str, &Path)]) -> GuestConfig {
    let Record { spec, caller, .. } = site.record;
    let mut environment: Vec<(OsText, OsText)> =
        caller.variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let user = Path::new(&caller.user);
    let own = [("HOME", home.as_path()), ("USER", user), ("LOGNAME", user)];
    environment.extend(own.iter().chain(more).map(|(name, value)| (name.into(), value.into())));
    let given = spec.env.iter().filter_map(|pair| Some((&pair.name, pair.value.as_ref()?)));
    environment.extend(given.map(|(name, value)| (name.into(), value.into())));
    let usual = LogLimits::default();
    let log_limits = LogLimits {
        stream_bytes: spec.log_size.map_or(usual.stream_bytes, |size| size.0),
        total_bytes: spec.total_log_size.map_or(usual.total_bytes, |size| size.0),
        finished_processes: spec
            .finished_processes
            .map_or(usual.finished_processes, |count| count as usize),
    };
    GuestConfig {
        log_limits,
        workspace: spec.chosen_provider().workspace(site),
        home,
        environment,
        seeds: caller.seeds(),
        idle_timeout: spec.idle_timeout.map(|time| time.0),
        ttl: spec.ttl.map(|time| time.0),
        ..GuestConfig::default()
    }
}
