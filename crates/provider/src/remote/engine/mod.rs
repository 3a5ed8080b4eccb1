//! What differs between the remote providers: how a pipe to `belljar guest` is come by.

#[cfg(feature = "docker")]
mod docker;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod pipe;
mod ssh;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_spec::{PRIVATE_WORKSPACE, Provider, SandboxSpec};
use belljar_storage::{Record, Store};
use belljar_wire::{Connection, Error, ErrorCode, Result};

use self::pipe::Pipe;
use super::bundle::{self, Bundle};
use super::protocol::{CONTAINER_BUNDLE, Ground, Hello, Order, Status, answer};

/// On each container and object: the sandbox's id, and which state folder made it.
#[cfg(any(feature = "docker", feature = "kubernetes"))]
const LABELS: [&str; 2] = ["belljar.sandbox", "belljar.installation"];
const LONGEST_WORKSPACE: usize = 4096;

#[cfg(any(feature = "docker", feature = "kubernetes"))]
type Labels = std::collections::HashMap<String, String>;

/// Whether a container that is not running is to be started for a link.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Up,
    IfUp,
}

#[cfg_attr(not(all(feature = "docker", feature = "kubernetes")), allow(dead_code))]
pub(super) struct Engine {
    id: String,
    spec: SandboxSpec,
    is_temporary: bool,
    store: Store,
    binary: PathBuf,
    /// Where a start says what it waits for.
    pub wait_file: Option<PathBuf>,
}

/// What an engine says of a sandbox's container.
#[derive(PartialEq)]
#[cfg_attr(not(any(feature = "docker", feature = "kubernetes")), allow(dead_code))]
pub(super) enum Life {
    Running,
    /// With the cause, unless it ended by itself.
    Ended(Option<String>),
}

pub(super) fn check(spec: &SandboxSpec) -> Result<()> {
    spec.guest_binary.as_deref().map(Bundle::of).transpose()?;
    match spec.chosen_provider() {
        #[cfg(feature = "docker")]
        Provider::Docker => docker::check(spec),
        #[cfg(feature = "kubernetes")]
        Provider::Kubernetes => kubernetes::check(spec),
        Provider::Ssh => ssh::check(spec),
        Provider::Command => Ok(()),
        other => Err(left_out(other)),
    }
}

pub(super) fn with_defaults(spec: SandboxSpec) -> Result<SandboxSpec> {
    match spec.chosen_provider() {
        #[cfg(feature = "kubernetes")]
        Provider::Kubernetes => kubernetes::with_defaults(spec),
        #[cfg(feature = "docker")]
        Provider::Docker if spec.host.is_none() => {
            Ok(SandboxSpec { host: Some(docker::daemon()?), ..spec })
        }
        _ => Ok(spec),
    }
}

fn left_out(provider: Provider) -> Error {
    Error::new(
        ErrorCode::FeatureNotSupported,
        format!("this Belljar was built without the {provider} provider"),
    )
    .with_provider(provider.to_string())
    .with_hint(format!("build it with the cargo feature {provider}"))
}

impl Engine {
    pub fn new(store: &Store, record: &Record, id: &str, binary: &Path) -> Self {
        let mut spec = record.spec.clone();
        spec.sealed.extend(crate::exposed_binary(binary, &record.spec));
        Self {
            id: id.to_owned(),
            spec,
            is_temporary: record.is_temporary,
            store: store.clone(),
            binary: record.spec.guest_binary.clone().unwrap_or_else(|| binary.to_owned()),
            wait_file: None,
        }
    }

    /// One that can find and remove containers, but start none.
    pub fn bare(store: &Store, spec: &SandboxSpec, id: &str) -> Self {
        let (id, spec, store) = (id.to_owned(), spec.clone(), store.clone());
        Self { id, spec, is_temporary: false, store, binary: PathBuf::new(), wait_file: None }
    }

    pub fn bundle(&self) -> Result<Bundle> {
        Bundle::of(&self.binary)
    }

    /// The words that run Belljar in the container. A guest image's needs no loader before it.
    pub fn container_program(&self) -> Result<Vec<OsString>> {
        let is_sent = self.spec.chosen_provider() == Provider::Docker;
        Ok(bundle::words(Path::new(CONTAINER_BUNDLE), is_sent && self.bundle()?.has_loader()))
    }

    /// The words that run `belljar guest` in the container.
    #[cfg(any(feature = "docker", feature = "kubernetes"))]
    fn guest_command(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let program = self.container_program()?.into_iter().map(|word| word.display().to_string());
        let arguments = [super::GUEST_ARGUMENT].iter().chain(arguments).map(|word| (*word).into());
        Ok(program.chain(arguments).collect())
    }

    #[cfg(any(feature = "docker", feature = "kubernetes"))]
    async fn labels(&self) -> Result<Labels> {
        let values = [self.id.clone(), super::installation::label(&self.store, &self.spec).await?];
        Ok(LABELS.map(str::to_owned).into_iter().zip(values).collect())
    }

    /// The ids of the sandboxes of which an installation has something here.
    #[cfg_attr(not(any(feature = "docker", feature = "kubernetes")), allow(unused_variables))]
    pub async fn labelled(&self, installation: &str) -> Result<BTreeSet<String>> {
        match self.spec.chosen_provider() {
            #[cfg(feature = "docker")]
            Provider::Docker => docker::Container::of(self).await?.labelled(installation).await,
            #[cfg(feature = "kubernetes")]
            Provider::Kubernetes => {
                kubernetes::Cluster::of(self).await?.labelled(installation).await
            }
            other => Err(left_out(other)),
        }
    }

    pub async fn life(&self) -> Result<Life> {
        match self.spec.chosen_provider() {
            #[cfg(feature = "docker")]
            Provider::Docker => Box::pin(docker::Container::of(self).await?.life()).await,
            #[cfg(feature = "kubernetes")]
            Provider::Kubernetes => Box::pin(kubernetes::Cluster::of(self).await?.life()).await,
            _ => Ok(Life::Ended(None)),
        }
    }

    /// The names of the network policies that let the sandbox's pod connect or be connected to.
    pub async fn opening_policies(&self) -> Result<Vec<String>> {
        match self.spec.chosen_provider() {
            #[cfg(feature = "kubernetes")]
            Provider::Kubernetes => {
                Box::pin(kubernetes::Cluster::of(self).await?.opening_policies()).await
            }
            other => Err(left_out(other)),
        }
    }

    pub fn is_container(&self) -> bool {
        matches!(self.spec.chosen_provider(), Provider::Docker | Provider::Kubernetes)
    }

    pub async fn fetch_image(&self) -> Result<()> {
        match self.spec.chosen_provider() {
            #[cfg(feature = "docker")]
            Provider::Docker => docker::Container::of(self).await?.fetch_image().await.map(drop),
            _ => Ok(()),
        }
    }

    pub async fn connect(&self, need: Need) -> Result<Option<(Connection, Status)>> {
        match Box::pin(self.connect_once(need)).await {
            // A container that was ending by itself took the link with it.
            Err(Failure::Silent(_)) if self.is_container() => {
                Box::pin(self.connect_once(need)).await
            }
            connected => connected,
        }
        .map_err(|(Failure::Silent(error) | Failure::Refused(error))| error)
    }

    /// Ends the container, and keeps its files.
    pub async fn halt(&self) -> Result<()> {
        match self.spec.chosen_provider() {
            #[cfg(feature = "docker")]
            Provider::Docker => Box::pin(docker::Container::of(self).await?.halt()).await,
            #[cfg(feature = "kubernetes")]
            Provider::Kubernetes => Box::pin(kubernetes::Cluster::of(self).await?.halt()).await,
            _ => Ok(()),
        }
    }

    pub async fn remove(&self) -> Result<()> {
        match self.spec.chosen_provider() {
            #[cfg(feature = "docker")]
            Provider::Docker => docker::Container::of(self).await?.remove().await,
            #[cfg(feature = "kubernetes")]
            Provider::Kubernetes => kubernetes::Cluster::of(self).await?.remove().await,
            _ => match self.connect(Need::Up).await? {
                Some((link, _)) => super::order(link, &Order::Remove).await.map(drop),
                None => Ok(()),
            },
        }
    }

    async fn connect_once(&self, need: Need) -> Result<Option<(Connection, Status)>, Failure> {
        let Some((pipe, ground)) = self.open(need).await.map_err(Failure::Refused)? else {
            return Ok(None);
        };
        let mut link = pipe.greeted().await.map_err(Failure::Silent)?;
        link.send(&Hello::new(&self.id, ground)).await.map_err(Failure::Silent)?;
        let status: Status = answer(&mut link).await.map_err(Failure::Refused)?;
        if status.workspace.is_relative() || status.workspace.as_os_str().len() > LONGEST_WORKSPACE
        {
            return Err(Failure::Refused(Error::protocol("an impossible workspace")));
        }
        Ok(Some((link, status)))
    }

    #[cfg_attr(not(any(feature = "docker", feature = "kubernetes")), allow(unused_variables))]
    async fn open(&self, need: Need) -> Result<Option<(Pipe, Ground)>> {
        let workspace = self.spec.mounted_workspace().cloned().unwrap_or(PRIVATE_WORKSPACE.into());
        let contained = |pipe: Pipe| (pipe, Ground::Container { workspace });
        Ok(match self.spec.chosen_provider() {
            #[cfg(feature = "docker")]
            Provider::Docker => docker::Container::of(self).await?.open(need).await?.map(contained),
            #[cfg(feature = "kubernetes")]
            Provider::Kubernetes => {
                kubernetes::Cluster::of(self).await?.open(need).await?.map(contained)
            }
            Provider::Ssh => Some((ssh::open(self).await?, Ground::Jail)),
            Provider::Command => {
                let mut shell = tokio::process::Command::new("/bin/sh");
                shell.arg("-c").arg(self.spec.via.as_deref().unwrap_or_default());
                Some((Pipe::to(shell.env("BELLJAR_ID", &self.id), "--via")?, Ground::Bare))
            }
            other => return Err(left_out(other)),
        })
    }
}

enum Failure {
    /// There was a pipe, but no `belljar guest` at its end.
    Silent(Error),
    Refused(Error),
}

/// A client library's own message often says no more than that a request failed.
#[cfg(any(feature = "docker", feature = "kubernetes"))]
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
