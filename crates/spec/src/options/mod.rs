//! Each option of a sandbox, declared once: its flag, its key in a config file and in the stored
//! record, its schema, its rule under a server's policy, and who supports it.

mod builder;
mod combine;
mod config;
mod confined;
mod declaration;
mod denial;
mod network;
pub mod project;
mod remote;
mod resolve;
mod support;

use std::path::{Path, PathBuf};

use belljar_base::units::{Size, Time};
use belljar_wire::Capability;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::config::parse_toml;
pub use self::declaration::{Access, Declaration, Rule};
use self::declaration::{IsSet, Place, Support, options};
pub use self::network::check_granted;
use crate::{Mapping, Network, Pair, Provider, values};

/// Where a private workspace is.
pub const PRIVATE_WORKSPACE: &str = "/workspace";
const REMOTE: &str = "Options of the remote providers";

// Each option ends with who supports it, the rule of a server's policy, and where it is carried out.
options! {
    /// What isolates the sandbox [default: native]
    #[arg(long, value_enum)]
    provider: Option<Provider> = (Everywhere, Choice, Here),

    /// Withhold a capability: exec, processes, pty, ports or checkpoints
    #[arg(long, value_name = "CAPABILITY", value_parser = values::parse_withheld)]
    without: Vec<Capability> = (Everywhere, Free, Here),

    /// The folder to work in, writable and at the same path inside [default: the current folder]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf> = (Everywhere, Workspace, Here),

    /// Work in an empty private folder, /workspace
    #[arg(long, conflicts_with = "workspace", num_args = 0, default_missing_value = "true")]
    no_workspace: Option<bool> = (Everywhere, Free, Here),

    /// Hold changes to the workspace back until `belljar apply`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    overlay: Option<bool> = (WithIf(Overlay, "--overlay", SandboxSpec::is_overlay), Free, Here),

    /// Take a snapshot at each start, for `belljar undo` [default: if named, in a Git repository]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    undo: Option<bool> = (Everywhere, Free, Here),

    /// Refuse changes to the workspace
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    read_only: Option<bool> =
        (WithIf(Mounts, "--read-only", SandboxSpec::mounts_read_only), Free, Here),

    /// One more host path to read
    #[arg(long, value_name = "PATH[:INSIDE]")]
    read: Vec<Mapping> = (With(Mounts), Path(Access::Read), Here),

    /// One more host path to read and write
    #[arg(long, value_name = "PATH[:INSIDE]")]
    write: Vec<Mapping> = (With(Mounts), Path(Access::Write), Here),

    /// A host path of which the sandbox gets a private copy
    #[arg(long, value_name = "PATH[:INSIDE]")]
    copy: Vec<Mapping> = (Everywhere, Path(Access::ReadByHost), Here),

    /// Workspace paths that can be neither read nor changed, as in .gitignore
    #[arg(long, value_name = "GLOB")]
    hide: Vec<String> = (With(Hide), Free, Here),

    /// An environment variable; without a value, your own
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    #[serde(with = "values::pairs")]
    #[schemars(with = "std::collections::BTreeMap<String, Option<String>>")]
    env: Vec<Pair> = (Everywhere, Variables, Sent),

    /// A file of environment variables
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf> = (Everywhere, Never, Here),

    /// No network, or the host's [default: off]
    #[arg(long, value_enum)]
    network: Option<Network> =
        (WithIf(NetworkOff, "--network off", |spec| !spec.shares_network()), Choice, Sent),

    /// A host that programs may connect to; *.example.com matches subdomains, and 'GET example.com/a/*' only such requests [default port: 80 and 443]
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String> = (With(AllowHosts), Hosts, Sent),

    /// Hold a connection to any other host until `belljar allow` or `belljar deny`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    ask: Option<bool> = (WithIf(AllowHosts, "--ask", SandboxSpec::asks), Free, Here),
    /// How long --ask holds a connection [default: 1m]
    #[arg(long, value_name = "TIME")]
    ask_timeout: Option<Time> = (Everywhere, Free, Here),
    /// A host whose denials are recorded, but not announced or asked about
    #[arg(long, value_name = "HOST")]
    quiet_host: Vec<String> = (Everywhere, Free, Here),
    /// Your variable NAME, or a file's text, for HTTPS requests to HOST; inside it is a placeholder
    #[arg(long, value_name = "NAME@HOST[:PORT][=FILE]")]
    secret: Vec<String> = (With(Secrets), Secret, Here),

    /// One more certificate authority to trust
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf> = (With(AllowHosts), Path(Access::ReadByHost), Here),

    /// Let programs make user namespaces, as a browser does for its own sandbox
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    allow_nesting: Option<bool> = (Only(&[Provider::Native]), Choice, Here),

    /// The most memory for the whole sandbox
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size> = (With(Memory), Limit, Sent),

    /// The most processors' worth of time for the whole sandbox
    #[arg(long, value_name = "N")]
    cpus: Option<f64> = (With(Cpus), Limit, Sent),

    /// The most processes and threads for the whole sandbox
    #[arg(long, value_name = "N")]
    pids: Option<u64> = (With(Pids), Limit, Sent),

    /// The most that the sandbox stores, in its own folders and in the host's
    #[arg(long, value_name = "SIZE")]
    disk: Option<Size> = (With(Disk), Limit, Here),

    /// Stop when nothing has run or connected for this long
    #[arg(long, value_name = "TIME")]
    idle_timeout: Option<Time> = (Everywhere, Limit, Sent),

    /// For --idle-timeout, a background process that nobody connects to counts as idle
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    idle_by_requests: Option<bool> = (Everywhere, Free, Sent),

    /// Have `prune` and `serve` remove it once it has been stopped this long, unless work would be lost
    #[arg(long, value_name = "TIME")]
    delete_after: Option<Time> = (Everywhere, Limit, Here),

    /// Stop this long after each start, whatever runs
    #[arg(long, value_name = "TIME")]
    ttl: Option<Time> = (Everywhere, Limit, Sent),

    /// How much of each stream a background process's log keeps [default: 64M]
    #[arg(long, value_name = "SIZE")]
    log_size: Option<Size> = (Everywhere, Limit, Sent),

    /// How much all logs keep together [default: 1G]
    #[arg(long, value_name = "SIZE")]
    total_log_size: Option<Size> = (Everywhere, Limit, Sent),

    /// How many finished processes are remembered [default: 1000]
    #[arg(long, value_name = "N")]
    finished_processes: Option<u32> = (Everywhere, Limit, Sent),

    /// A tag to find the sandbox by
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(with = "values::pairs")]
    #[schemars(with = "std::collections::BTreeMap<String, Option<String>>")]
    label: Vec<Pair> = (Everywhere, Free, Here),

    /// An OCI image to run, in place of the host's system
    #[arg(long, value_name = "IMAGE")]
    image: Option<String> = (Only(&[Native, Docker, Kubernetes]), Choice, Here),

    /// Take the image, variables and set-up commands from the workspace's devcontainer.json
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = ".")]
    devcontainer: Option<PathBuf> = (Only(&[Native]), Never, Here),

    /// The image's user to run as, by name or number [default: its USER, else root]; without an image, a new one who works in /home/USER
    #[arg(long, value_name = "USER[:GROUP]")]
    user: Option<String> = (Only(&[Native]), Free, Here),

    /// The image's folder that is the workspace under --no-workspace [default: its WORKDIR]
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf> = (Only(&[Native]), Free, Here),

    /// The Docker runtime or the Kubernetes RuntimeClass, for gVisor or Kata
    #[arg(long, value_name = "NAME", help_heading = REMOTE)]
    runtime: Option<String> = (Only(&[Docker, Kubernetes]), Choice, Here),

    /// The destination for ssh, or the Docker daemon's address [default for docker: as `docker`]
    #[arg(long, value_name = "HOST", help_heading = REMOTE)]
    host: Option<String> = (Only(&[Docker, Ssh]), Choice, Here),

    /// For the command provider: shell text whose stdin and stdout reach `belljar guest`
    #[arg(long, value_name = "COMMAND", help_heading = REMOTE)]
    via: Option<String> = (Only(&[Command]), Choice, Here),

    /// The build of Belljar to send to an ssh host or a container [default: this one]
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    guest_binary: Option<PathBuf> = (Only(&[Docker, Ssh]), FileChoice, Here),

    /// The image from which a pod gets Belljar
    #[arg(long, value_name = "IMAGE", help_heading = REMOTE)]
    guest_image: Option<String> = (Only(&[Kubernetes]), Choice, Here),

    /// A kubeconfig file [default: KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    kubeconfig: Vec<PathBuf> = (Only(&[Kubernetes]), FileChoice, Here),

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = REMOTE)]
    context: Option<String> = (Only(&[Kubernetes]), Choice, Here),

    /// The Kubernetes namespace [default: the context's]
    #[arg(long, value_name = "NAME", help_heading = REMOTE)]
    namespace: Option<String> = (Only(&[Kubernetes]), Choice, Here),

    /// The size of a pod's volume claim, or 0 for none [default: 10G, and 0 if temporary]
    #[arg(long, value_name = "SIZE", help_heading = REMOTE)]
    volume_size: Option<Size> = (Only(&[Kubernetes]), Choice, Here),

    /// How long a pod may take to start [default: 10m, or 1m if no node has or makes room]
    #[arg(long, value_name = "TIME", help_heading = REMOTE)]
    start_timeout: Option<Time> = (Only(&[Kubernetes]), Choice, Here),

    /// A pod in YAML or JSON, to which Belljar adds its own settings
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    pod_template: Option<PathBuf> = (Only(&[Kubernetes]), FileChoice, Here),

    /// The cluster's network plugin enforces NetworkPolicy
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true, help_heading = REMOTE)]
    trust_network_policy: Option<bool> = (Only(&[Kubernetes]), Choice, Here),

    /// A TOML file of these options; flags win
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf> = (Everywhere, Never, Here),

    /// Host files that direct Belljar, which the workload must not change.
    #[arg(skip)]
    #[schemars(skip)]
    sealed: Vec<PathBuf> = (Everywhere, Free, Here),

    /// Host paths as they were typed, where that was through a link.
    #[arg(skip)]
    #[schemars(skip)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    spellings: Vec<PathBuf> = (Everywhere, Free, Here),
}

impl SandboxSpec {
    /// Whether, as an update, it changes something that a running sandbox cannot.
    pub fn takes_effect_at_start(&self) -> bool {
        Self { label: Vec::new(), delete_after: None, ..self.clone() }.without_live_network()
            != Self::default()
    }

    pub fn chosen_provider(&self) -> Provider {
        self.provider.unwrap_or_default()
    }

    /// The image that Belljar itself is to run.
    pub fn native_image(&self) -> Option<&str> {
        self.image.as_deref().filter(|_| self.chosen_provider() == Provider::Native)
    }

    /// The user that it adds to the host's system.
    pub fn own_user(&self) -> Option<&str> {
        self.user.as_deref().filter(|_| self.image.is_none() && self.devcontainer.is_none())
    }

    /// Where its workspace is if that is private, unless its image says otherwise.
    pub fn private_workspace(&self) -> PathBuf {
        self.own_user().map_or(PRIVATE_WORKSPACE.into(), |name| Path::new("/home").join(name))
    }

    pub fn is_overlay(&self) -> bool {
        self.overlay == Some(true)
    }

    pub fn allows_nesting(&self) -> bool {
        self.allow_nesting == Some(true)
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    /// The `files` provider refuses changes by itself.
    fn mounts_read_only(&self) -> bool {
        self.is_read_only() && self.chosen_provider() != Provider::Files
    }

    /// What is declared of the option that has this key.
    pub fn declared(name: &str) -> Option<&'static Declaration> {
        DECLARED.iter().find(|option| option.name == name)
    }

    /// Whether a sandbox in memory can do all that these options ask of the tools. It can neither
    /// take checkpoints nor start again.
    pub fn needs_no_folder(&self) -> bool {
        let can_stop = self.idle_timeout.is_some() || self.ttl.is_some();
        self.without.contains(&Capability::Checkpoints)
            && !(can_stop || self.config.is_some() || self.may_have_project_file())
    }

    pub fn shares_network(&self) -> bool {
        self.network == Some(Network::Host)
    }

    /// The host paths in which the workload could have left links.
    pub fn writable_host_paths(&self) -> Vec<&Path> {
        let written = self.write.iter().map(|mapping| mapping.host.as_path());
        self.workspace.as_deref().into_iter().chain(written).collect()
    }
}
