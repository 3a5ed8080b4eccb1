//! The `kubernetes` provider: a pod while the sandbox runs, and an exec for each link.

mod objects;
mod trouble;

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use belljar_wire::{Error, Result};
use futures_util::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{AttachParams, DeleteParams, PostParams, WatchEvent, WatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader, copy_buf};
use tokio::time::{Instant, timeout_at};

use self::trouble::Trouble;
use super::pipe::{Pipe, last_words};
use super::{Engine, Need, root_cause};
use crate::SandboxSpec;
use crate::provider::Caller;
use crate::provider::remote::far::LINK_OPTION;
use crate::provider::remote::unavailable;

/// Long enough to pull a large image.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How long a volume or a new node may take to turn up.
const LONGEST_UNSCHEDULABLE: Duration = Duration::from_secs(60);
const BUFFER_BYTES: usize = 256 << 10;

pub(super) struct Cluster<'a> {
    client: Client,
    engine: &'a Engine,
}

trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
{
}
impl Object for Pod {}
impl Object for PersistentVolumeClaim {}
impl Object for NetworkPolicy {}

pub(super) fn check(spec: &SandboxSpec) -> Result<()> {
    let is_plain = |symbol| matches!(symbol, 'a'..='z' | '0'..='9' | '-');
    if let Some(namespace) = spec.namespace.as_ref().filter(|name| !name.chars().all(is_plain)) {
        return Err(Error::invalid(format!(
            "--namespace {namespace:?} is not the name of a namespace"
        )));
    }
    objects::template(spec).map(drop)
}

/// With no kubeconfig, Belljar is taken to run in the cluster.
pub(super) fn with_defaults(mut spec: SandboxSpec) -> Result<SandboxSpec> {
    if spec.kubeconfig.is_empty() {
        let named = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let usual = || vec![Caller::current().home.join(".kube/config")];
        let files: Vec<PathBuf> =
            named.map_or_else(usual, |paths| std::env::split_paths(&paths).collect());
        spec.kubeconfig = files.iter().filter_map(|file| file.canonicalize().ok()).collect();
    }
    if let Some(kubeconfig) = read_kubeconfig(&spec)? {
        spec.context = spec.context.or(kubeconfig.current_context);
        let context =
            kubeconfig.contexts.into_iter().find(|it| Some(&it.name) == spec.context.as_ref());
        let namespace = context.and_then(|it| it.context?.namespace);
        spec.namespace.get_or_insert(namespace.unwrap_or_else(|| "default".to_owned()));
    }
    Ok(spec)
}

fn read_kubeconfig(spec: &SandboxSpec) -> Result<Option<Kubeconfig>> {
    spec.kubeconfig.iter().try_fold(None, |earlier: Option<Kubeconfig>, file| {
        let merged =
            Kubeconfig::read_from(file).and_then(|next| earlier.unwrap_or_default().merge(next));
        // The parser's own message quotes the file, which holds credentials.
        let wrong = |error| {
            let cause = root_cause(&error);
            Error::invalid(format!(
                "cannot read {}: {}",
                file.display(),
                cause.lines().next().unwrap_or_default()
            ))
        };
        merged.map(Some).map_err(wrong)
    })
}

fn failed(operation: &str) -> impl Fn(kube::Error) -> Error {
    move |error| match &error {
        kube::Error::Api(status) => unavailable(format!("cannot {operation}: {}", status.message)),
        other => unavailable(format!("cannot {operation}: {}", root_cause(other))),
    }
}

fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

fn is_over(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some() || matches!(phase(pod), Some("Succeeded" | "Failed"))
}

fn is_up(pod: &Pod) -> bool {
    let own = trouble::containers(pod).find(|it| it.name == objects::CONTAINER);
    !is_over(pod)
        && own.is_some_and(|it| it.state.as_ref().is_some_and(|state| state.running.is_some()))
}

impl<'a> Cluster<'a> {
    pub async fn of(engine: &'a Engine) -> Result<Self> {
        let spec = &engine.spec;
        let config = match read_kubeconfig(spec)? {
            Some(kubeconfig) => {
                let options =
                    KubeConfigOptions { context: spec.context.clone(), ..Default::default() };
                let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
                config.map_err(|error| {
                    Error::invalid(format!("cannot use the kubeconfig: {error}"))
                })?
            }
            None => Config::incluster().map_err(|_| {
                unavailable("there is no kubeconfig, and this is not a pod")
                    .with_hint("set KUBECONFIG or --kubeconfig")
            })?,
        };
        let default_namespace = spec.namespace.clone().unwrap_or(config.default_namespace.clone());
        let mut config = config;
        config.default_namespace = default_namespace;
        let client = Client::try_from(config).map_err(failed("reach the cluster"))?;
        Ok(Self { client, engine })
    }

    pub async fn open(&self, need: Need) -> Result<Option<Pipe>> {
        let found = self.find().await?;
        if !found.as_ref().is_some_and(is_up) {
            if need == Need::IfUp {
                return Ok(None);
            }
            if found.as_ref().is_some_and(is_over) {
                self.halt().await?;
            }
            if let Err(error) = self.start().await {
                // It would hold its place in the cluster, and try on for ever.
                let _ = self.delete::<Pod>().await;
                return Err(error);
            }
        }
        self.exec().await.map(Some)
    }

    pub async fn halt(&self) -> Result<()> {
        self.delete::<Pod>().await?;
        self.watch(|pod| Ok(pod.is_none())).await
    }

    pub async fn remove(&self) -> Result<()> {
        // First, because a pod that outlived its policy would have the network.
        self.halt().await?;
        self.delete::<PersistentVolumeClaim>().await?;
        self.delete::<NetworkPolicy>().await
    }

    fn api<K: Object>(&self) -> Api<K> {
        Api::default_namespaced(self.client.clone())
    }

    async fn find(&self) -> Result<Option<Pod>> {
        self.api().get_opt(&self.engine.id).await.map_err(failed("ask the cluster for the pod"))
    }

    async fn create<K: Object>(&self, object: Value) -> Result<()> {
        let wrong = |cause| Error::invalid(format!("--pod-template: {cause}"));
        let object: K = serde_json::from_value(object).map_err(wrong)?;
        match self.api().create(&PostParams::default(), &object).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            made => made.map(drop).map_err(failed(&format!("create the {}", K::kind(&())))),
        }
    }

    async fn delete<K: Object>(&self) -> Result<()> {
        match self.api::<K>().delete(&self.engine.id, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop).map_err(failed(&format!("delete the {}", K::kind(&())))),
        }
    }

    async fn start(&self) -> Result<()> {
        match self.engine.spec.shares_network() {
            true => self.delete::<NetworkPolicy>().await?,
            false => self.create::<NetworkPolicy>(objects::policy(self.engine)).await?,
        }
        if let Some(claim) = objects::claim(self.engine) {
            self.create::<PersistentVolumeClaim>(claim).await?;
        }
        self.create::<Pod>(objects::pod(self.engine)?).await?;
        let has_started = |pod: Option<&Pod>| match pod.map(|pod| (pod, trouble::of(pod))) {
            None => Err(unavailable("the pod was deleted while it was starting")),
            Some((_, Some(Trouble::Lasting(cause)))) => {
                Err(unavailable(format!("the pod cannot start: {cause}")))
            }
            Some((pod, _)) => Ok(is_up(pod)),
        };
        let stays_unscheduled = async {
            tokio::time::sleep(LONGEST_UNSCHEDULABLE).await;
            match self.find().await?.as_ref().and_then(trouble::of) {
                Some(Trouble::Unschedulable(cause)) => {
                    Err(unavailable(format!("the pod cannot be scheduled: {cause}")))
                }
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            started = self.watch(has_started) => started,
            failed = stays_unscheduled => failed,
        }
    }

    /// Shows `is_done` the pod now and after each change.
    async fn watch(&self, is_done: impl Fn(Option<&Pod>) -> Result<bool>) -> Result<()> {
        let (deadline, id) = (Instant::now() + LONGEST_WAIT, &self.engine.id);
        let parameters = WatchParams::default().fields(&format!("metadata.name={id}")).timeout(30);
        let watch = async {
            loop {
                let pod = self.find().await?;
                if is_done(pod.as_ref())? {
                    return Ok(());
                }
                let version = pod
                    .and_then(|pod| pod.metadata.resource_version)
                    .unwrap_or_else(|| "0".to_owned());
                let events = self.api::<Pod>().watch(&parameters, &version).await;
                let mut events = Box::pin(events.map_err(failed("watch the pod"))?);
                while let Some(Ok(event)) = events.next().await {
                    match event {
                        WatchEvent::Added(pod) | WatchEvent::Modified(pod)
                            if is_done(Some(&pod))? =>
                        {
                            return Ok(());
                        }
                        WatchEvent::Deleted(_) | WatchEvent::Error(_) => break,
                        _ => {}
                    }
                }
            }
        };
        timeout_at(deadline, watch).await.unwrap_or_else(|_| {
            Err(unavailable(format!(
                "the pod has been stuck for {} minutes",
                LONGEST_WAIT.as_secs() / 60
            ))
            .with_hint(format!("`kubectl get events` says why, for {id}")))
        })
    }

    async fn exec(&self) -> Result<Pipe> {
        let parameters = AttachParams::default().container(objects::CONTAINER).stdin(true);
        let parameters =
            parameters.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let started = self
            .api::<Pod>()
            .exec(&self.engine.id, objects::guest_command(&[LINK_OPTION]), &parameters)
            .await;
        Pipe::through("the pod", move |mut socket| async move {
            let mut process = match started {
                Ok(process) => process,
                Err(error) => return failed("enter it")(error).message().to_owned(),
            };
            let (Some(mut input), Some(output), Some(errors)) =
                (process.stdin(), process.stdout(), process.stderr())
            else {
                return String::new();
            };
            let (source, mut sink) = socket.split();
            let send = async {
                let _ =
                    copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, source), &mut input).await;
                let _ = input.shutdown().await;
                std::future::pending().await
            };
            let receive = async {
                let mut output = BufReader::with_capacity(BUFFER_BYTES, output);
                if copy_buf(&mut output, &mut sink).await.is_err() {
                    let _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
                }
            };
            tokio::select! {
                said = send => said,
                ((), said) = async { tokio::join!(receive, last_words(errors)) } => said,
            }
        })
    }
}
