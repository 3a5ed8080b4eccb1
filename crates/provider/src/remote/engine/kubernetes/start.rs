//! Makes a sandbox's objects, and waits for its pod while the cluster gets on with it.

use std::fmt::Display;
use std::time::Duration;

use belljar_wire::{Error, Result};
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::Api;
use kube::api::{ListParams, PostParams};
use kube::core::Request;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::trouble::{self, Trouble};
use super::{Cluster, LONGEST_WAIT, Object, failed, is_up, objects};
use crate::remote::unavailable;

/// How long an autoscaler or a provisioner may take to notice a pod.
const LONGEST_NEGLECT: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MOST_TRIES: u32 = 10;

impl Cluster<'_> {
    pub(super) async fn start(&self) -> Result<()> {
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
        let started = tokio::select! {
            started = self.watch(has_started) => started,
            error = self.run_out_of_patience() => Err(error),
        };
        self.note_wait(None);
        started
    }

    /// Meanwhile it notes what the pod waits for.
    async fn run_out_of_patience(&self) -> Error {
        let (began, bound) = (Instant::now(), self.engine.spec.start_timeout.map(|time| time.0));
        let (patience, mut cause) = (bound.unwrap_or(LONGEST_WAIT), "no news".to_owned());
        while let Some(left) = patience.checked_sub(began.elapsed()) {
            sleep(GLANCE.min(left)).await;
            let (pod, events) = tokio::join!(self.find(), self.events());
            let trouble = pod.ok().flatten().as_ref().and_then(trouble::of);
            let room = events.as_deref().map(trouble::room_being_made);
            cause = match (trouble, room) {
                (Some(Trouble::Unschedulable(_)), Some(Some(news))) => news,
                (Some(Trouble::Unschedulable(cause)), Some(None))
                    if bound.is_none() && began.elapsed() >= LONGEST_NEGLECT =>
                {
                    return unavailable(format!("the pod cannot be scheduled: {cause}"))
                        .with_hint("to wait for room, set --start-timeout");
                }
                (Some(Trouble::Unschedulable(cause) | Trouble::Passing(cause)), _) => cause,
                _ => events.as_deref().and_then(trouble::latest_news).unwrap_or(cause),
            };
            self.note_wait(Some(&format!("waiting for the pod: {cause}")));
        }
        self.stuck(patience, &cause)
    }

    /// A start does not fail for want of this.
    fn note_wait(&self, what: Option<&str>) {
        let _ = self.engine.wait_file.as_ref().map(|file| match what {
            Some(what) => std::fs::write(file, what),
            None => std::fs::remove_file(file),
        });
    }

    /// Those of the pod and its claim, oldest first. Nothing, if the role may not list them.
    async fn events(&self) -> Option<Vec<Event>> {
        let own = ListParams::default().fields(&format!("involvedObject.name={}", self.engine.id));
        let listed = Api::<Event>::default_namespaced(self.client.clone()).list(&own).await;
        let mut events = listed.ok()?.items;
        events
            .sort_by_key(|it| it.last_timestamp.clone().or(it.metadata.creation_timestamp.clone()));
        Some(events)
    }

    async fn create<K: Object>(&self, object: Value) -> Result<()> {
        let place = Request::new(self.api::<K>().resource_url());
        let wrong = |cause: &dyn Display| Error::invalid(format!("cannot make a request: {cause}"));
        let mut tries = 0;
        loop {
            let request = place.create(&PostParams::default(), object.to_string().into());
            let mut request = request.map_err(|cause| wrong(&cause))?;
            // Otherwise a misspelt field of a template would be dropped without a word.
            let strict = format!("{}&fieldValidation=Strict", request.uri()).parse();
            *request.uri_mut() = strict.map_err(|cause| wrong(&cause))?;
            tries += 1;
            match self.client.request::<Value>(request).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => return Ok(()),
                Err(kube::Error::Api(status)) if tries < MOST_TRIES && trouble::passes(&status) => {
                }
                made => {
                    return made.map(drop).map_err(failed(&format!("create the {}", K::kind(&()))));
                }
            }
            // Starts that collided must not try again together.
            let spread = f64::from(self.engine.id.bytes().fold(0, u8::wrapping_add)) / 256.0;
            sleep((FIRST_PAUSE * (1 << tries)).min(GLANCE).mul_f64(0.5 + spread)).await;
        }
    }
}
