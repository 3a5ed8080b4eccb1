use serde_json::json;

use super::{assert_worker_is_lost, refusal};
use crate::support::World;

on_engines!(
    [kubernetes],
    (
        a_worker_in_a_deleted_pod_is_lost,
        a_worker_in_an_evicted_pod_is_lost,
        the_objects_follow_the_sandbox,
        without_a_volume_only_held_changes_outlast_a_stop,
        what_a_cluster_cannot_do_is_refused_by_name,
        what_keeps_a_pod_from_starting_is_named,
        an_unschedulable_pod_gives_its_cause,
    )
);

fn a_worker_in_a_deleted_pod_is_lost(world: World) {
    assert_worker_is_lost(&world, "its pod was deleted", |id| {
        drop(world.kubectl(&["delete", "pod", id]).ok())
    });
}

fn a_worker_in_an_evicted_pod_is_lost(world: World) {
    // The node evicts a pod that overfills a volume.
    let template = "spec:\n  volumes: [{name: small, emptyDir: {sizeLimit: 1M}}]\n  containers:\n  \
        - {name: sandbox, volumeMounts: [{name: small, mountPath: /small}]}";
    world.write("../pod.yaml", template);
    world.create(&["--no-workspace", "--pod-template", "../pod.yaml"]);
    assert_worker_is_lost(&world, "Evicted", |_| {
        drop(world.sh("head -c 2M /dev/zero >/small/full"))
    });
}

fn the_objects_follow_the_sandbox(world: World) {
    world.create(&["--image", "example.com/bare:test", "--memory", "256M", "--cpus", "0.25"]);
    assert_eq!(world.belljar(&["exec", "dev", "--", "/echo", "ran"]).ok(), "ran");
    let id = world.remote_id();
    let pod = world.kubectl(&["get", "pod", &id, "-o", "json"]).json()["spec"].take();
    assert_eq!(
        pod["containers"][0]["resources"]["limits"],
        json!({ "cpu": "250m", "memory": "268435456" })
    );
    assert_eq!(pod["automountServiceAccountToken"], false);
    let policy = world.kubectl(&["get", "networkpolicy", &id, "-o", "json"]).json()["spec"].take();
    let selector = json!({ "matchLabels": { "belljar.sandbox": id } });
    assert_eq!(policy, json!({ "podSelector": selector, "policyTypes": ["Ingress", "Egress"] }));

    let label = format!("belljar.sandbox={id}");
    let kinds = || {
        world
            .kubectl(&[
                "get",
                "pod,pvc,networkpolicy",
                "-l",
                &label,
                "-o",
                "jsonpath={.items[*].kind}",
            ])
            .ok()
    };
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(kinds(), "PersistentVolumeClaim NetworkPolicy");
    world.belljar(&["rm", "dev"]).ok();
    crate::support::eventually("nothing is left", || kinds().is_empty());
}

fn without_a_volume_only_held_changes_outlast_a_stop(world: World) {
    world.create(&["--volume-size", "0"]);
    world.sh("touch held ~/note").ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("ls; ls ~").ok(), "held");
}

fn what_a_cluster_cannot_do_is_refused_by_name(world: World) {
    for (option, capability) in [
        ("--trust-network-policy=false", "network_off"),
        ("--pids=9", "pids"),
        ("--write=.", "mounts"),
    ] {
        assert!(refusal(&world, &[option], "FEATURE_NOT_SUPPORTED").contains(capability));
    }
    for text in ["spec: [", "", "spec: {containers: {name: sandbox}}"] {
        world.write("../broken.yaml", text);
        let said = refusal(&world, &["--pod-template", "../broken.yaml"], "INVALID_ARGUMENT");
        assert!(said.contains("broken.yaml"), "{said}");
    }
}

fn what_keeps_a_pod_from_starting_is_named(world: World) {
    let said = |options: &[&str]| refusal(&world, options, "PROVIDER_UNAVAILABLE");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert!(said(&["--image", &format!("{closed}/missing:1")]).contains("ErrImagePull"));
    assert!(said(&["--runtime", "no-such-class"]).contains("no-such-class"));
    world.write("../misspelt.yaml", "spec: {nodeSelecter: {pool: agents}}");
    assert!(said(&["--pod-template", "../misspelt.yaml"]).contains("nodeSelecter"));
    assert!(said(&["--namespace", "default"]).contains("forbidden"));
}

fn an_unschedulable_pod_gives_its_cause(world: World) {
    let said = refusal(&world, &["--cpus", "4000"], "PROVIDER_UNAVAILABLE");
    assert!(said.contains("Insufficient cpu"), "{said}");
}
