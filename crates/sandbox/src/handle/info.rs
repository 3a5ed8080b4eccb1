//! What `ls` and `inspect` show.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use belljar_spec::{Options, Provider};
use belljar_wire::life::Totals;
use belljar_wire::{Call, Capability, Ready, Result, Usage};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Lifetime, Purpose, Sandbox};
use crate::keeper::KeeperCall;

/// Whether a sandbox's processes exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxState {
    /// It takes calls at once.
    Running,
    /// Only its files exist. Work starts it.
    Stopped,
}

/// A description of a sandbox.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SandboxInfo {
    /// Its name.
    pub name: String,
    /// What it runs on.
    pub provider: Provider,
    /// Whether it is running.
    pub state: SandboxState,
    /// The workspace's path, as its programs see it.
    pub workspace: PathBuf,
    /// Whether its programs are kept apart from the host.
    pub isolated: bool,
    /// When it was made, in milliseconds since 1970.
    pub created_at_ms: u64,
    /// When it was last used, and when it ends.
    #[serde(flatten)]
    pub lifetime: Lifetime,
    /// What it has used in all its runs, until at most 30 seconds ago.
    pub totals: Totals,
    /// Its tags.
    pub labels: BTreeMap<String, String>,
    /// What it can do.
    pub capabilities: Vec<Capability>,
    /// The options that are set, with the values of variables hidden.
    options: Map<String, Value>,
    /// What it uses now. Only [`Sandbox::inspect`] asks, and only a running sandbox answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Protections that it lacks, and why its engine stopped it. Only [`Sandbox::inspect`] gives them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why its latest connections failed. Only [`Sandbox::inspect`] gives them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub network_failures: Vec<String>,
}

impl fmt::Display for SandboxState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Sandbox {
    /// Describes it, without starting it.
    pub async fn inspect(&self) -> Result<SandboxInfo> {
        self.reload()?;
        let mut info = self.summary()?;
        info.usage = self.ask(&Call::Usage, Purpose::Running).await.ok();
        if info.usage.is_some() {
            info.lifetime = self.in_progress().await.unwrap_or(info.lifetime);
        }
        info.warnings = self.warnings().await;
        info.warnings.extend(self.cause_of_stop().map(|cause| format!("it stopped: {cause}")));
        info.network_failures = self.network_failures(Duration::MAX).await;
        Ok(info)
    }

    /// Protections that it lacks, although its options do not say so.
    pub async fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.provider() == Provider::Local {
            warnings.push("the local provider has no isolation: programs run as you, on the host");
        }
        if self.provider() == Provider::Native && self.record().spec.shares_network() {
            let status = self.call_keeper::<Option<Ready>>(&KeeperCall::Status, None).await;
            if let Ok(Some((Some(Ready { landlock_abstract_sockets: false, .. }), _))) = status {
                warnings.push(
                    "with --network host, programs can reach the host's abstract Unix sockets: \
                     closing those needs Landlock from Linux 6.12",
                );
            }
        }
        let unsaved =
            self.folder().and_then(|it| std::fs::read_to_string(it.snapshot_warning()).ok());
        warnings
            .into_iter()
            .map(str::to_owned)
            .chain(self.record().warnings.clone())
            .chain(unsaved)
            .collect()
    }

    pub fn summary(&self) -> Result<SandboxInfo> {
        let record = self.record();
        let options = record.spec.shown_options()?;
        let labels = record.spec.label.iter().cloned();
        let is_running = self.is_running()?;
        let at_rest = self.folder().filter(|_| !is_running).map(|folder| self.at_rest(folder));
        Ok(SandboxInfo {
            lifetime: at_rest.unwrap_or_default(),
            totals: self.totals().unwrap_or_default(),
            name: self.name().to_owned(),
            provider: self.provider(),
            state: if is_running { SandboxState::Running } else { SandboxState::Stopped },
            workspace: self.workspace(),
            isolated: self.supports(Capability::Isolation),
            created_at_ms: record.created_at_ms,
            labels: labels.map(|label| (label.name, label.value.unwrap_or_default())).collect(),
            capabilities: self.capabilities(),
            options,
            usage: None,
            warnings: Vec::new(),
            network_failures: Vec::new(),
        })
    }

    /// Those of its provider, less the limits that this host does not let the user set.
    fn capabilities(&self) -> Vec<Capability> {
        static MISSING: LazyLock<Vec<&str>> =
            LazyLock::new(belljar_jail::cgroup::missing_controllers);
        let is_refused = |capability: Capability| {
            let controller = if capability == Capability::Cpus { "cpu" } else { capability.name() };
            self.provider() == Provider::Native && MISSING.contains(&controller)
        };
        Capability::ALL
            .iter()
            .copied()
            .filter(|it| self.supports(*it) && !is_refused(*it))
            .collect()
    }

    /// Its options without the values of variables, and what its jobs let it reach.
    pub fn rights(&self) -> Result<Options> {
        let mut rights = self.record().spec.shown_options()?;
        rights.extend(self.folder().map(self.host().hooks.rights).transpose()?.unwrap_or_default());
        Ok(rights)
    }
}
