//! The `kubernetes` provider: a pod while the sandbox runs, and an exec for each link.

mod config;
mod exec;
mod objects;
mod policies;
mod trouble;

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::time::Duration;

use belljar_spec::SandboxSpec;
use belljar_wire::{Error, Result};
use futures_util::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{DeleteParams, ListParams, PostParams, WatchEvent, WatchParams};
use kube::core::Request;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

pub(super) use self::config::with_defaults;
use self::trouble::Trouble;
use super::pipe::Pipe;
use super::{Engine, LABELS, Life, Need, root_cause};
use crate::remote::unavailable;

/// Long enough to pull a large image.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How long a volume or a new node may take to turn up.
const LONGEST_UNSCHEDULABLE: Duration = Duration::from_secs(60);

pub(super) struct Cluster<'a> {
    client: Client,
    engine: &'a Engine,
}

trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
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
        let config = config::load(&engine.spec).await?;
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

    pub async fn life(&self) -> Result<Life> {
        Ok(match self.find().await? {
            Some(pod) if !is_over(&pod) => Life::Running,
            pod => Life::Ended(trouble::cause_of_end(pod.as_ref())),
        })
    }

    pub async fn labelled(&self, installation: &str) -> Result<BTreeSet<String>> {
        let own = ListParams::default().labels(&format!("{}={installation}", LABELS[1]));
        let (pods, claims, policies) = tokio::try_join!(
            self.names::<Pod>(&own),
            self.names::<PersistentVolumeClaim>(&own),
            self.names::<NetworkPolicy>(&own),
        )?;
        Ok([pods, claims, policies].into_iter().flatten().collect())
    }

    pub async fn opening_policies(&self) -> Result<Vec<String>> {
        // From the cluster, since a template or a webhook can add labels.
        let pod = self.find().await?.ok_or_else(|| unavailable("the pod was deleted"))?;
        let labels = pod.metadata.labels.unwrap_or_default();
        let all = self.api::<NetworkPolicy>().list(&ListParams::default()).await;
        let all = all.map_err(failed("list the networkpolicies"))?.into_iter();
        Ok(all
            .filter(|it| policies::opens(it, &labels))
            .filter_map(|it| it.metadata.name)
            .collect())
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

    async fn names<K: Object>(&self, parameters: &ListParams) -> Result<Vec<String>> {
        let listed = self.api::<K>().list_metadata(parameters).await;
        let listed = listed.map_err(failed(&format!("list the {}", K::plural(&()))))?;
        Ok(listed.into_iter().filter_map(|object| object.metadata.name).collect())
    }

    async fn create<K: Object>(&self, object: Value) -> Result<()> {
        let (place, body) = (self.api::<K>().resource_url().to_owned(), object.to_string().into());
        let wrong = |cause: &dyn Display| Error::invalid(format!("cannot make a request: {cause}"));
        let request = Request::new(place).create(&PostParams::default(), body);
        let mut request = request.map_err(|cause| wrong(&cause))?;
        // Otherwise a misspelt field of a template would be dropped without a word.
        let strict = format!("{}&fieldValidation=Strict", request.uri()).parse();
        *request.uri_mut() = strict.map_err(|cause| wrong(&cause))?;
        match self.client.request::<Value>(request).await {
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
        let metadata = objects::metadata(self.engine).await?;
        match self.engine.spec.shares_network() {
            true => self.delete::<NetworkPolicy>().await?,
            false => self.create::<NetworkPolicy>(objects::policy(self.engine, &metadata)).await?,
        }
        if let Some(claim) = objects::claim(self.engine, &metadata) {
            self.create::<PersistentVolumeClaim>(claim).await?;
        }
        self.create::<Pod>(objects::pod(self.engine, &metadata)?).await?;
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
}
