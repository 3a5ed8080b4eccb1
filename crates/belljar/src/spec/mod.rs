//! What a sandbox is made of. One type serves flags, the config file and the stored record.

mod builder;
mod combine;
mod config;
pub(crate) mod env_file;
pub(crate) mod project;
mod resolve;
mod values;

use std::path::{Path, PathBuf};

use belljar_wire::Capability;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::project::Grant;
pub(crate) use self::values::Mapping;
pub use self::values::{Network, Pair};
use crate::Provider;
use crate::units::{Size, Time};

/// Where a private workspace is.
pub(crate) const PRIVATE_WORKSPACE: &str = "/workspace";
const REMOTE: &str = "Options of the remote providers";

/// The options of a sandbox. One that is left out has its default or, on a sandbox that exists,
/// keeps its value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args, JsonSchema)]
#[serde(default)]
#[command(next_help_heading = "Sandbox options", about = None, long_about = None)]
pub struct SandboxSpec {
    /// What isolates the sandbox [default: native]
    #[arg(long, value_enum)]
    pub(crate) provider: Option<Provider>,

    /// Withhold a capability: exec, processes, pty, ports or checkpoints
    #[arg(long, value_name = "CAPABILITY", value_parser = values::parse_withheld)]
    pub(crate) without: Vec<Capability>,

    /// The folder to work in, writable and at the same path inside [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub(crate) workspace: Option<PathBuf>,

    /// Work in an empty private folder, /workspace
    #[arg(long, conflicts_with = "workspace", num_args = 0, default_missing_value = "true")]
    pub(crate) no_workspace: Option<bool>,

    /// Hold changes to the workspace back until `belljar apply`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    pub(crate) overlay: Option<bool>,

    /// Refuse changes to the workspace
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    pub(crate) read_only: Option<bool>,

    /// One more host path to read
    #[arg(long, value_name = "PATH[:INSIDE]")]
    pub(crate) read: Vec<Mapping>,

    /// One more host path to read and write
    #[arg(long, value_name = "PATH[:INSIDE]")]
    pub(crate) write: Vec<Mapping>,

    /// A host path of which the sandbox gets a private copy
    #[arg(long, value_name = "PATH[:INSIDE]")]
    pub(crate) copy: Vec<Mapping>,

    /// Workspace paths that can be neither read nor changed, as in .gitignore
    #[arg(long, value_name = "GLOB")]
    pub(crate) hide: Vec<String>,

    /// An environment variable; without a value, your own
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    #[serde(with = "values::pairs")]
    #[schemars(with = "std::collections::BTreeMap<String, Option<String>>")]
    pub(crate) env: Vec<Pair>,

    /// A file of environment variables
    #[arg(long, value_name = "FILE")]
    pub(crate) env_file: Vec<PathBuf>,

    /// No network, or the host's [default: off]
    #[arg(long, value_enum)]
    pub(crate) network: Option<Network>,

    /// A host that programs may connect to; *.example.com matches subdomains [default port: 80 and 443]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(crate) allow_host: Vec<String>,

    /// Your variable NAME, or a file's text, for HTTPS requests to HOST; inside it is a placeholder
    #[arg(long, value_name = "NAME@HOST[:PORT][=FILE]")]
    pub(crate) secret: Vec<String>,

    /// One more certificate authority to trust
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_file: Vec<PathBuf>,

    /// The most memory for the whole sandbox
    #[arg(long, value_name = "SIZE")]
    pub(crate) memory: Option<Size>,

    /// The most processors' worth of time for the whole sandbox
    #[arg(long, value_name = "N")]
    pub(crate) cpus: Option<f64>,

    /// The most processes and threads for the whole sandbox
    #[arg(long, value_name = "N")]
    pub(crate) pids: Option<u64>,

    /// Stop when nothing has run or connected for this long
    #[arg(long, value_name = "TIME")]
    pub(crate) idle_timeout: Option<Time>,

    /// Stop this long after each start, whatever runs
    #[arg(long, value_name = "TIME")]
    pub(crate) ttl: Option<Time>,

    /// How much of each stream a background process's log keeps [default: 64M]
    #[arg(long, value_name = "SIZE")]
    pub(crate) log_size: Option<Size>,

    /// How much all logs keep together [default: 1G]
    #[arg(long, value_name = "SIZE")]
    pub(crate) total_log_size: Option<Size>,

    /// How many finished processes are remembered [default: 1000]
    #[arg(long, value_name = "N")]
    pub(crate) finished_processes: Option<u32>,

    /// A tag to find the sandbox by
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(with = "values::pairs")]
    #[schemars(with = "std::collections::BTreeMap<String, Option<String>>")]
    pub(crate) label: Vec<Pair>,

    /// The image of a docker or kubernetes sandbox
    #[arg(long, value_name = "IMAGE", help_heading = REMOTE)]
    pub(crate) image: Option<String>,

    /// The Docker runtime or the Kubernetes RuntimeClass, for gVisor or Kata
    #[arg(long, value_name = "NAME", help_heading = REMOTE)]
    pub(crate) runtime: Option<String>,

    /// The destination for ssh, or the Docker daemon's address [default for docker: DOCKER_HOST]
    #[arg(long, value_name = "HOST", help_heading = REMOTE)]
    pub(crate) host: Option<String>,

    /// For the command provider: shell text whose stdin and stdout reach `belljar guest`
    #[arg(long, value_name = "COMMAND", help_heading = REMOTE)]
    pub(crate) via: Option<String>,

    /// The build of Belljar to send to an ssh host or a container [default: this one]
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    pub(crate) guest_binary: Option<PathBuf>,

    /// The image from which a pod gets Belljar
    #[arg(long, value_name = "IMAGE", help_heading = REMOTE)]
    pub(crate) guest_image: Option<String>,

    /// A kubeconfig file [default: KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    pub(crate) kubeconfig: Vec<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = REMOTE)]
    pub(crate) context: Option<String>,

    /// The Kubernetes namespace [default: the context's]
    #[arg(long, value_name = "NAME", help_heading = REMOTE)]
    pub(crate) namespace: Option<String>,

    /// The size of a pod's volume claim, or 0 for none [default: 10G, and 0 if temporary]
    #[arg(long, value_name = "SIZE", help_heading = REMOTE)]
    pub(crate) volume_size: Option<Size>,

    /// A pod in YAML or JSON, to which Belljar adds its own settings
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    pub(crate) pod_template: Option<PathBuf>,

    /// The cluster's network plugin enforces NetworkPolicy
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true, help_heading = REMOTE)]
    pub(crate) trust_network_policy: Option<bool>,

    /// A TOML file of these options; flags win
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub(crate) config: Option<PathBuf>,

    /// Host files that direct Belljar, which the workload must not change.
    #[arg(skip)]
    #[schemars(skip)]
    pub(crate) sealed: Vec<PathBuf>,
}

impl SandboxSpec {
    /// Whether, as an update, it changes something that a running sandbox cannot.
    #[doc(hidden)]
    pub fn takes_effect_at_start(&self) -> bool {
        Self { label: Vec::new(), ..self.clone() }.without_live_network() != Self::default()
    }

    pub(crate) fn chosen_provider(&self) -> Provider {
        self.provider.unwrap_or_default()
    }

    pub(crate) fn is_overlay(&self) -> bool {
        self.overlay == Some(true)
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    pub(crate) fn shares_network(&self) -> bool {
        self.network == Some(Network::Host)
    }

    /// The host paths in which the workload could have left links.
    pub(crate) fn writable_host_paths(&self) -> Vec<&Path> {
        let written = self.write.iter().map(|mapping| mapping.host.as_path());
        self.workspace.as_deref().into_iter().chain(written).collect()
    }

    /// The capabilities that these options need, each with the option that needs it.
    pub(crate) fn needs(&self) -> impl Iterator<Item = (Capability, &'static str)> {
        let guards_files_itself = self.chosen_provider() == Provider::Files;
        [
            (self.is_read_only() && !guards_files_itself, Capability::Mounts, "--read-only"),
            (self.is_overlay(), Capability::Overlay, "--overlay"),
            (!self.read.is_empty(), Capability::Mounts, "--read"),
            (!self.write.is_empty(), Capability::Mounts, "--write"),
            (!self.hide.is_empty(), Capability::Hide, "--hide"),
            (self.network == Some(Network::Off), Capability::NetworkOff, "--network off"),
            (!self.allow_host.is_empty(), Capability::AllowHosts, "--allow-host"),
            (!self.secret.is_empty(), Capability::Secrets, "--secret"),
            (!self.ca_file.is_empty(), Capability::AllowHosts, "--ca-file"),
            (self.memory.is_some(), Capability::Memory, "--memory"),
            (self.cpus.is_some(), Capability::Cpus, "--cpus"),
            (self.pids.is_some(), Capability::Pids, "--pids"),
        ]
        .into_iter()
        .filter_map(|(is_used, capability, option)| is_used.then_some((capability, option)))
    }
}
