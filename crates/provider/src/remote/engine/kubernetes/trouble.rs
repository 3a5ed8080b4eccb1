//! Reads from what a cluster says why a pod does not run, and whether that will pass.

use k8s_openapi::api::core::v1::{ContainerStatus, Event, Pod};
use kube::core::Status;

/// The reasons for waiting that pass by themselves.
const ON_THE_WAY: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// What a node says of a failure that its next try may not meet.
const PASSING: [&str; 9] = [
    "pull QPS exceeded",
    "toomanyrequests",
    "429 Too Many Requests",
    "502 Bad Gateway",
    "503 Service Unavailable",
    "TLS handshake timeout",
    "connection reset",
    "failed to reserve container name",
    "failed to sync",
];
/// The events of the cluster autoscaler, of Karpenter and of volume provisioners.
const MAKING_ROOM: [&str; 4] =
    ["TriggeredScaleUp", "Nominated", "Provisioning", "ExternalProvisioning"];
/// What admission says in a namespace whose controllers have yet to catch up.
const TOO_EARLY: [&str; 2] = ["status unknown for quota", "error looking up service account"];

#[derive(Debug, PartialEq)]
pub(super) enum Trouble {
    Lasting(String),
    Passing(String),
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
        // An older node names the cause of a back-off only at each try.
        let is_between_tries =
            cause.contains("ImagePullBackOff") && !cause.contains("ErrImagePull");
        let will_pass = is_between_tries || PASSING.iter().any(|sign| cause.contains(sign));
        let trouble =
            if will_pass && !super::is_over(pod) { Trouble::Passing } else { Trouble::Lasting };
        return Some(trouble(cause));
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

/// Whether the same request to create may succeed soon. Requests race to update a quota.
pub(super) fn passes(refusal: &Status) -> bool {
    refusal.reason == "Conflict" || TOO_EARLY.iter().any(|sign| refusal.message.contains(sign))
}

pub(super) fn room_being_made(events: &[Event]) -> Option<String> {
    let is_sign =
        |event: &&Event| event.reason.as_deref().is_some_and(|it| MAKING_ROOM.contains(&it));
    events.iter().rfind(is_sign).map(|event| describe(&event.reason, &event.message))
}

pub(super) fn latest_news(events: &[Event]) -> Option<String> {
    events.last().map(|event| describe(&event.reason, &event.message))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn passes_by_itself(reason: &str, message: &str) -> bool {
        let container = json!({
            "name": "sandbox", "image": "example.com/a", "imageID": "", "ready": false,
            "restartCount": 0, "state": { "waiting": { "reason": reason, "message": message } },
        });
        let pod = json!({ "metadata": {}, "status": { "containerStatuses": [container] } });
        matches!(of(&serde_json::from_value(pod).unwrap()).unwrap(), Trouble::Passing(_))
    }

    #[test]
    fn a_throttled_pull_is_waited_for_and_a_missing_image_is_not() {
        let back_off = "Back-off pulling image \"example.com/a\"";
        assert!(passes_by_itself("ImagePullBackOff", back_off));
        for (cause, passes) in [("pull QPS exceeded", true), ("example.com/a: not found", false)] {
            assert_eq!(passes_by_itself("ErrImagePull", cause), passes);
            let said = format!("{back_off}: ErrImagePull: {cause}");
            assert_eq!(passes_by_itself("ImagePullBackOff", &said), passes);
        }
    }
}
