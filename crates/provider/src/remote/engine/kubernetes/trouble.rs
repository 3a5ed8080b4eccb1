//! Reads from a pod's status why it does not run.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// The reasons for waiting that pass by themselves.
const ON_THE_WAY: [&str; 2] = ["ContainerCreating", "PodInitializing"];

pub(super) enum Trouble {
    Lasting(String),
    /// The cluster may yet make room.
    Unschedulable(String),
}

pub(super) fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten()
}

pub(super) fn of(pod: &Pod) -> Option<Trouble> {
    let status = pod.status.as_ref()?;
    if status.reason.is_some() && super::is_over(pod) {
        return Some(Trouble::Lasting(describe(&status.reason, &status.message)));
    }
    if let Some(cause) = containers(pod).find_map(of_container) {
        return Some(Trouble::Lasting(cause));
    }
    if super::is_over(pod) {
        return Some(Trouble::Lasting("it has ended".to_owned()));
    }
    let unscheduled = status
        .conditions
        .iter()
        .flatten()
        .find(|it| it.type_ == "PodScheduled" && it.status == "False");
    unscheduled.map(|it| Trouble::Unschedulable(describe(&it.reason, &it.message)))
}

/// Why a pod that ran does so no more. Nothing, if it ended by itself.
pub(super) fn cause_of_end(pod: Option<&Pod>) -> Option<String> {
    let Some(pod) = pod else { return Some("its pod was deleted".to_owned()) };
    let status = pod.status.as_ref()?;
    let mut conditions = status.conditions.iter().flatten();
    let disruption = conditions.find(|it| it.type_ == "DisruptionTarget" && it.status == "True");
    let cause = match disruption {
        _ if status.reason.is_some() => describe(&status.reason, &status.message),
        Some(disruption) => describe(&disruption.reason, &disruption.message),
        None if pod.metadata.deletion_timestamp.is_some() => return cause_of_end(None),
        None => containers(pod).find_map(of_container)?,
    };
    Some(format!("its pod was ended: {cause}"))
}

fn of_container(container: &ContainerStatus) -> Option<String> {
    let state = container.state.as_ref()?;
    let stuck = state
        .waiting
        .as_ref()
        .filter(|it| it.reason.as_deref().is_some_and(|reason| !ON_THE_WAY.contains(&reason)));
    let failed = state.terminated.as_ref().filter(|it| it.exit_code != 0);
    let cause = stuck
        .map(|it| describe(&it.reason, &it.message))
        .or(failed.map(|it| describe(&it.reason, &it.message)))?;
    Some(format!("{}: {cause}", container.image))
}

fn describe(reason: &Option<String>, message: &Option<String>) -> String {
    [reason, message].into_iter().flatten().map(|text| text.trim()).collect::<Vec<_>>().join(": ")
}
