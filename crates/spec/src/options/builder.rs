//! The library's way to set each option.

use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_base::units::{Size, Time};
use belljar_wire::Capability;

use super::SandboxSpec;
use crate::{Mapping, Network, Pair, Provider};

impl SandboxSpec {
    /// Every option at its default: a `native` sandbox around the current folder, with no network.
    pub fn new() -> Self {
        Self::default()
    }

    /// What isolates the sandbox.
    pub fn provider(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Withholds a capability, as if the provider lacked it.
    pub fn without(mut self, capability: Capability) -> Self {
        self.without.push(capability);
        self
    }

    /// The host folder to work in. It is writable, at the same path inside.
    pub fn workspace(self, folder: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(folder.into()), no_workspace: None, ..self }
    }

    /// Works in an empty private folder, `/workspace`.
    pub fn no_workspace(self) -> Self {
        Self { workspace: None, no_workspace: Some(true), ..self }
    }

    /// Whether changes to the workspace are held back for review, and the host folder left as it is.
    pub fn overlay(self, overlay: bool) -> Self {
        Self { overlay: Some(overlay), ..self }
    }

    /// Whether each start takes a snapshot of a host workspace that is written directly, for an
    /// undo. By default a sandbox that lasts does, in a Git repository.
    pub fn undo(self, undo: bool) -> Self {
        Self { undo: Some(undo), ..self }
    }

    /// Whether changes to the workspace are refused.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only: Some(read_only), ..self }
    }

    /// Shows a host path at `inside`, read-only.
    pub fn read(mut self, host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        self.read.push(Mapping::new(host, inside));
        self
    }

    /// Shows a host path at `inside`, writable.
    pub fn write(mut self, host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        self.write.push(Mapping::new(host, inside));
        self
    }

    /// Puts a private copy of a host path at `inside`, once.
    pub fn copy(mut self, host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        self.copy.push(Mapping::new(host, inside));
        self
    }

    /// Hides the workspace paths that match a `.gitignore` pattern when the sandbox starts.
    pub fn hide(mut self, pattern: impl Into<String>) -> Self {
        self.hide.push(pattern.into());
        self
    }

    /// Sets an environment variable for every command.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push(Pair { name: name.into(), value: Some(value.into()) });
        self
    }

    /// Reads environment variables from a `.env` file.
    pub fn env_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.env_file.push(file.into());
        self
    }

    /// No network, or the host's.
    pub fn network(self, network: Network) -> Self {
        Self { network: Some(network), ..self }
    }

    /// Whether programs may make user namespaces, as a browser does for its own sandbox.
    pub fn allow_nesting(self, allow: bool) -> Self {
        Self { allow_nesting: Some(allow), ..self }
    }

    /// Limits the whole sandbox's memory.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(Size(bytes)), ..self }
    }

    /// Limits the whole sandbox to this many processors' worth of time.
    pub fn cpus(self, cpus: f64) -> Self {
        Self { cpus: Some(cpus), ..self }
    }

    /// Limits the whole sandbox's processes and threads.
    pub fn pids(self, count: u64) -> Self {
        Self { pids: Some(count), ..self }
    }

    /// Limits what the sandbox stores, in bytes.
    pub fn disk(self, bytes: u64) -> Self {
        Self { disk: Some(Size(bytes)), ..self }
    }

    /// Stops the sandbox when nothing has run or connected for this long.
    pub fn idle_timeout(self, period: Duration) -> Self {
        Self { idle_timeout: Some(Time(period)), ..self }
    }

    /// Whether a background process that nobody connects to counts as idle.
    pub fn idle_by_requests(self, is_on: bool) -> Self {
        Self { idle_by_requests: Some(is_on), ..self }
    }

    /// Has `prune` and a server remove it once it has been stopped this long, unless work would be lost.
    pub fn delete_after(self, period: Duration) -> Self {
        Self { delete_after: Some(Time(period)), ..self }
    }

    /// Stops the sandbox this long after each start, whatever runs.
    pub fn ttl(self, period: Duration) -> Self {
        Self { ttl: Some(Time(period)), ..self }
    }

    /// How many bytes of each stream a background process's log keeps; 64 MiB by default.
    pub fn log_size(self, bytes: u64) -> Self {
        Self { log_size: Some(Size(bytes)), ..self }
    }

    /// How many bytes all logs keep together; 1 GiB by default.
    pub fn total_log_size(self, bytes: u64) -> Self {
        Self { total_log_size: Some(Size(bytes)), ..self }
    }

    /// How many finished processes are remembered; 1,000 by default.
    pub fn finished_processes(self, count: u32) -> Self {
        Self { finished_processes: Some(count), ..self }
    }

    /// Tags the sandbox.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.label.push(Pair { name: key.into(), value: Some(value.into()) });
        self
    }

    /// Reads more options from a TOML file. Those that are set here win.
    pub fn config(self, file: impl Into<PathBuf>) -> Self {
        Self { config: Some(file.into()), ..self }
    }

    /// Removes the variables that were set one by one, and returns them.
    pub fn take_variables(&mut self) -> Vec<Pair> {
        std::mem::take(&mut self.env)
    }

    /// Keeps the workload from changing a host file that directs Belljar.
    pub fn seal(mut self, file: impl Into<PathBuf>) -> Self {
        self.sealed.push(file.into());
        self
    }

    /// Lets programs connect to `HOST` or `HOST:PORT`. `*.example.com` matches subdomains, and no
    /// port means 80 and 443. `GET example.com/repos/*` allows only such requests.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.allow_host.push(host.into());
        self
    }

    /// Holds a connection to a host that is not allowed for this long, so that it can be.
    pub fn ask(self, timeout: Duration) -> Self {
        Self { ask: Some(true), ask_timeout: Some(Time(timeout)), ..self }
    }

    /// Records this host's denials, but leaves them out of outcomes and asks about none.
    pub fn quiet_host(mut self, host: impl Into<String>) -> Self {
        self.quiet_host.push(host.into());
        self
    }

    /// Lets programs use this process's variable `name` in HTTPS requests to `host`, which it
    /// allows, without seeing it. Inside, the variable holds a placeholder.
    pub fn secret(mut self, name: &str, host: &str) -> Self {
        self.secret.push(format!("{name}@{host}"));
        self
    }

    /// As [`secret`](Self::secret), with the value from a file.
    pub fn secret_file(mut self, name: &str, host: &str, file: impl AsRef<Path>) -> Self {
        self.secret.push(format!("{name}@{host}={}", file.as_ref().display()));
        self
    }

    /// Trusts the certificate authorities in a file, inside and for hosts that have a secret.
    pub fn ca_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.ca_file.push(file.into());
        self
    }

    /// An OCI image to run, in place of the host's system.
    pub fn image(self, image: impl Into<String>) -> Self {
        Self { image: Some(image.into()), ..self }
    }

    /// Takes the image, variables and set-up commands from a `devcontainer.json` in the workspace.
    /// `"."` finds it in the usual places.
    pub fn devcontainer(self, file: impl Into<PathBuf>) -> Self {
        Self { devcontainer: Some(file.into()), ..self }
    }

    /// The image's user to run as: `USER[:GROUP]`, each a name or a number. Without an image, the
    /// name of a new user, whose home `/home/USER` is the private workspace.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// Takes the place of the image's `WORKDIR`.
    pub fn workdir(self, folder: impl Into<PathBuf>) -> Self {
        Self { workdir: Some(folder.into()), ..self }
    }

    /// The Docker runtime or the Kubernetes RuntimeClass, such as gVisor's.
    pub fn runtime(self, runtime: impl Into<String>) -> Self {
        Self { runtime: Some(runtime.into()), ..self }
    }

    /// The destination for `ssh`, or the address of the Docker daemon.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Shell text, run on this host, whose stdin and stdout reach `belljar guest`.
    pub fn via(self, command: impl Into<String>) -> Self {
        Self { via: Some(command.into()), ..self }
    }

    /// The build of Belljar to send to an `ssh` host or a `docker` container.
    pub fn guest_binary(self, binary: impl Into<PathBuf>) -> Self {
        Self { guest_binary: Some(binary.into()), ..self }
    }

    /// The image from which a pod gets Belljar.
    pub fn guest_image(self, image: impl Into<String>) -> Self {
        Self { guest_image: Some(image.into()), ..self }
    }

    /// One more kubeconfig file, in place of those that `KUBECONFIG` names.
    pub fn kubeconfig(mut self, file: impl Into<PathBuf>) -> Self {
        self.kubeconfig.push(file.into());
        self
    }

    /// The kubeconfig context.
    pub fn context(self, context: impl Into<String>) -> Self {
        Self { context: Some(context.into()), ..self }
    }

    /// The Kubernetes namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// The size of a pod's volume claim. With 0 it has none, and its files end with each stop.
    pub fn volume_size(self, bytes: u64) -> Self {
        Self { volume_size: Some(Size(bytes)), ..self }
    }

    /// How long a pod may take to start.
    pub fn start_timeout(self, period: Duration) -> Self {
        Self { start_timeout: Some(Time(period)), ..self }
    }

    /// A pod in YAML or JSON, to which Belljar adds its own settings.
    pub fn pod_template(self, file: impl Into<PathBuf>) -> Self {
        Self { pod_template: Some(file.into()), ..self }
    }

    /// Whether the cluster's network plugin is known to enforce NetworkPolicy.
    pub fn trust_network_policy(self, is_trusted: bool) -> Self {
        Self { trust_network_policy: Some(is_trusted), ..self }
    }
}
