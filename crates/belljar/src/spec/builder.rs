//! The library's way to set each option.

use std::path::PathBuf;
use std::time::Duration;

use belljar_wire::Capability;

use super::{Mapping, Network, Pair, SandboxSpec};
use crate::Provider;
use crate::units::{Size, Time};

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

    /// Stops the sandbox when nothing has run or connected for this long.
    pub fn idle_timeout(self, period: Duration) -> Self {
        Self { idle_timeout: Some(Time(period)), ..self }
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
    #[doc(hidden)]
    pub fn take_variables(&mut self) -> Vec<Pair> {
        std::mem::take(&mut self.env)
    }

    /// Keeps the workload from changing a host file that directs Belljar.
    #[doc(hidden)]
    pub fn seal(mut self, file: impl Into<PathBuf>) -> Self {
        self.sealed.push(file.into());
        self
    }
}
