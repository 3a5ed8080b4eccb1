//! The `kubernetes` provider: a pod while the sandbox runs, and an exec for each link.

mod client;
mod config;
mod exec;
mod objects;
mod policies;
mod start;
mod trouble;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use belljar_spec::SandboxSpec;
use belljar_wire::{Error, Result};
use futures_util::StreamExt;
use humantime::format_duration;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{DeleteParams, ListParams, WatchEvent, WatchParams};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

pub(super) use self::config::with_defaults;
use super::pipe::Pipe;
use super::{Engine, LABELS, Life, Need, root_cause};
use crate::remote::unavailable;

/// Long enough to add a node and pull a large image.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// In a row, a second apart. Long enough for a cluster to elect a new leader.
const MOST_FAILURES: u32 = 30;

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
        kube::Error::Api(status) => {
            if status.code == 401 {
                client::forget_all();
            }
            unavailable(format!("cannot {operation}: {}", status.message))
        }
        other => unavailable(format!("cannot {operation}: {}", root_cause(other))),
    }
}

/// Nothing, after a pause, if the cluster may answer the next time.
async fn unless_passing<T>(answer: kube::Result<T>, failures: &mut u32) -> Result<Option<T>> {
    let may_pass = |error: &kube::Error| match error {
        kube::Error::Api(status) => status.code >= 500,
        other => matches!(other, kube::Error::Service(_) | kube::Error::HyperError(_)),
    };
    if *failures < MOST_FAILURES && answer.as_ref().is_err_and(may_pass) {
        *failures += 1;
        tokio::time::sleep(Duration::from_secs(1)).await;
        return Ok(None);
    }
    answer.map(Some).map_err(failed("watch the pod"))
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
        Ok(Self { client: client::of(&engine.spec).await?, engine })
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
        let is_going = |pod: &Pod| pod.metadata.deletion_timestamp.is_some();
        let gone = tokio::time::timeout(LONGEST_WAIT, async {
            // A reader of its records can make another of the same name.
            while self.find().await?.is_some() {
                self.delete::<Pod>().await?;
                self.watch(|pod| Ok(!pod.is_some_and(is_going))).await?;
            }
            Ok(())
        });
        gone.await.unwrap_or_else(|_| Err(self.stuck(LONGEST_WAIT, "it is still being deleted")))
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

    async fn delete<K: Object>(&self) -> Result<()> {
        match self.api::<K>().delete(&self.engine.id, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop).map_err(failed(&format!("delete the {}", K::kind(&())))),
        }
    }

    fn stuck(&self, period: Duration, cause: &str) -> Error {
        unavailable(format!("the pod is stuck after {}: {cause}", format_duration(period)))
            .with_hint(format!("`kubectl get events` says more, for {}", self.engine.id))
    }

    /// Shows `is_done` the pod now and after each change.
    async fn watch(&self, is_done: impl Fn(Option<&Pod>) -> Result<bool>) -> Result<()> {
        let own = format!("metadata.name={}", self.engine.id);
        let parameters = WatchParams::default().fields(&own).timeout(30);
        let mut failures = 0;
        loop {
            let found = self.api::<Pod>().get_opt(&self.engine.id).await;
            let Some(pod) = unless_passing(found, &mut failures).await? else { continue };
            if is_done(pod.as_ref())? {
                return Ok(());
            }
            let version =
                pod.and_then(|pod| pod.metadata.resource_version).unwrap_or_else(|| "0".to_owned());
            let events = self.api::<Pod>().watch(&parameters, &version).await;
            let Some(events) = unless_passing(events, &mut failures).await? else { continue };
            failures = 0;
            let mut events = Box::pin(events);
            while let Some(Ok(event)) = events.next().await {
                match event {
                    WatchEvent::Added(pod) | WatchEvent::Modified(pod) if is_done(Some(&pod))? => {
                        return Ok(());
                    }
                    WatchEvent::Deleted(_) | WatchEvent::Error(_) => break,
                    _ => {}
                }
            }
        }
    }
}
