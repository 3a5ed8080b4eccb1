use std::process::Stdio;

use serde_json::{Value, json};

use super::{assert_worker_is_lost, refusal};
use crate::http::client::Client;
use crate::support::{Background, Run, World, engines, eventually};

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
        the_shipped_server_finds_its_pods_again_after_it_is_rescheduled,
        a_start_waits_for_an_autoscaler_and_says_so,
        a_credential_plugin_runs_once_in_each_process,
        fifty_starts_at_once_all_succeed_under_a_quota,
        a_policy_that_opens_the_pod_is_refused_by_name_at_every_start,
        a_cluster_that_enforces_no_policy_is_refused_and_doctor_agrees,
        the_first_command_waits_until_the_policy_is_in_force,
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
    eventually("nothing is left", || kinds().is_empty());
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
    assert!(said.contains("Insufficient cpu") && said.contains("--start-timeout"), "{said}");
    let said =
        refusal(&world, &["--cpus", "4000", "--start-timeout", "3s"], "PROVIDER_UNAVAILABLE");
    assert!(said.contains("after 3s") && said.contains("Insufficient cpu"), "{said}");
}

fn a_start_waits_for_an_autoscaler_and_says_so(mut world: World) {
    world.variables.push(("TERM".into(), "xterm".into()));
    world.write(
        "../pod.yaml",
        world.read(engines().join("pod.yaml")) + "  nodeSelector: {new: node}",
    );
    let options = world.provider_options(&["--pod-template"]).join(" ");
    let create = format!(
        "stty cols 200; {} create dev --provider kubernetes {options} --pod-template ../pod.yaml",
        world.binary.display()
    );
    let mut start = world.host_command("script");
    let start =
        Background::start(start.args(["-qefc", &create, "../screen"]).stdin(Stdio::piped()));
    let shows = |text: &str| world.exists("../screen") && world.read("../screen").contains(text);
    eventually("it says what it waits for", || shows("waiting for the pod: Unschedulable"));
    let id = world.remote_id();
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": { "name": id },
        "involvedObject": { "kind": "Pod", "name": id, "namespace": "sandboxes" },
        "reason": "TriggeredScaleUp", "message": "pod triggered scale-up",
    });
    world.write("../event.json", event.to_string());
    world.kubectl(&["create", "--validate=false", "-f", "../event.json"]).ok();
    eventually("it says that a node is coming", || shows("pod triggered scale-up"));
    // Longer than a pod is waited for when nothing makes room.
    std::thread::sleep(std::time::Duration::from_secs(62));
    world.kubectl(&["label", "node", "node", "new=node"]).ok();
    start.finish().ok();
}

fn a_credential_plugin_runs_once_in_each_process(world: World) {
    let mut kubeconfig: Value =
        serde_json::from_str(&world.read(engines().join("belljar.json"))).unwrap();
    let version = "client.authentication.k8s.io/v1";
    let answer = json!({
        "apiVersion": version, "kind": "ExecCredential",
        "status": { "token": kubeconfig["users"][0]["user"]["token"], "expirationTimestamp": "2100-01-01T00:00:00Z" },
    });
    let script = format!("echo $PPID >>{}; echo '{answer}'", world.outside("runs"));
    kubeconfig["users"][0]["user"] = json!({
        "exec": { "apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never" },
    });
    world.write("../kubeconfig", kubeconfig.to_string());
    world.create(&["--kubeconfig", "../kubeconfig"]);
    world.sh("true").ok();
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(world.host("test -s ../runs; sort ../runs | uniq -d").ok(), "");
}

fn fifty_starts_at_once_all_succeed_under_a_quota(world: World) {
    let run = ["run", "--provider", "kubernetes", "--no-workspace", "--network", "host"];
    let run = [&run[..], &["--image", "example.com/bare:test", "--", "/echo", "ran"]].concat();
    let start =
        || world.command(&run).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for started in Vec::from_iter((0..50).map(|_| start())) {
        let output = started.wait_with_output().unwrap();
        assert_eq!(output.stdout, b"ran\n", "{}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Succeeds if the pod can connect to its own cluster's API server.
const KNOCK: &str = "socat -u /dev/null TCP:$KUBERNETES_SERVICE_HOST:443,connect-timeout=1";

/// A template for pods that only this test has, and their label. `more` is more of their metadata.
fn labelled_pods(world: &World, more: &str) -> (String, String) {
    let label = world.root.file_name().unwrap().to_str().unwrap().to_owned();
    let usual = world.read(engines().join("pod.yaml"));
    world.write("../pod.yaml", format!("metadata: {{labels: {{test: {label}}}, {more}}}\n{usual}"));
    (format!("--pod-template={}", world.outside("pod.yaml")), label)
}

fn unenforced_pods(world: &World) -> (String, String) {
    labelled_pods(world, "annotations: {example.com/unenforced: 'true'}")
}

fn a_policy_that_opens_the_pod_is_refused_by_name_at_every_start(world: World) {
    let (template, label) = labelled_pods(&world, "");
    let name = label.to_lowercase();
    let allow_egress = |label: &str| {
        let policy = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": { "name": name },
            "spec": { "podSelector": { "matchLabels": { "test": label } }, "egress": [{}] },
        });
        world.write("../policy.json", policy.to_string());
        world.kubectl(&["apply", "--validate=false", "-f", "../policy.json"]).ok();
    };
    allow_egress("other-pods");
    world.create(&[&template]);
    world.sh(KNOCK).fails_with("Permission denied");
    world.belljar(&["stop", "dev"]).ok();

    allow_egress(&label);
    let error = world.exec(&["--json"], "touch ran").error("CAPABILITY_UNAVAILABLE").to_string();
    assert!(
        error.contains(&format!("NetworkPolicy {name}")) && error.contains("network_off"),
        "{error}"
    );
    world.kubectl(&["delete", "networkpolicy", &name]).ok();
    assert_eq!(world.sh("ls").ok(), "");
}

fn a_cluster_that_enforces_no_policy_is_refused_and_doctor_agrees(world: World) {
    let (template, _) = unenforced_pods(&world);
    let doctor = world.background(&["doctor", "--json", "--provider", "kubernetes", &template]);
    let create = ["create", "dev", "--json", "--provider", "kubernetes", &template];
    let error = world.belljar(&create).error("CAPABILITY_UNAVAILABLE");
    assert_eq!(error["capability"], "network_off");
    assert!(error.to_string().contains("still reaches the API server at 10.79.0.1:443"), "{error}");
    assert!(!world.state.join("sandboxes/dev").exists());
    world.run(&[&template, "--network", "host"], KNOCK).ok();

    let findings = doctor.finish().json()["capabilities"].take();
    for capability in ["network_off", "allow_hosts", "secrets"] {
        assert_eq!(findings[capability]["available"], false);
        assert_eq!(findings[capability]["detail"], error["message"]);
    }
    assert_eq!(findings["exec"]["available"], true);
}

fn the_first_command_waits_until_the_policy_is_in_force(world: World) {
    let (template, label) = unenforced_pods(&world);
    let run =
        world.background(&["run", "--provider", "kubernetes", &template, "--", "sh", "-c", KNOCK]);
    let mut pod = json!(null);
    eventually("the pod has reached the API server", || {
        let pods = world.kubectl(&["get", "pods", "-l", &format!("test={label}"), "-o", "json"]);
        pod = pods.json()["items"].get(0).cloned().unwrap_or_default();
        let visits = world.read(engines().join("visits"));
        pod["status"]["podIP"].as_str().is_some_and(|ip| visits.contains(&format!(" {ip}:")))
    });
    // From here on its packets are lost without a word, as most plugins have it.
    let network = engines().join("pods").join(pod["metadata"]["name"].as_str().unwrap());
    let lose = "ip neighbour replace 10.78.0.1 lladdr 02:00:00:00:00:99 dev eth0";
    let mut enter = world.host_command("nsenter");
    Run::of(enter.arg(format!("--net={}", network.display())).args(lose.split(' '))).ok();
    run.finish().fails_with("timed out");
}

fn the_shipped_server_finds_its_pods_again_after_it_is_rescheduled(world: World) {
    let manifest = include_str!("../../../../../packaging/kubernetes/server.yaml");
    let manifest =
        manifest.replace("belljar:0.1.0", "guest:test").replace("sandbox:1", "full:test");
    world.write("../server.yaml", manifest);
    world.kubectl(&["create", "secret", "generic", "belljar", "--from-literal=token=sesame"]).ok();
    world.kubectl(&["apply", "--validate=false", "-f", "../server.yaml"]).ok();
    let ready = || {
        let mut pod = json!(null);
        eventually("the server is ready", || {
            let found = world.kubectl(&["get", "pod", "belljar-0", "-o", "json"]).stdout;
            pod = serde_json::from_str(&found).unwrap_or_default();
            pod["status"]["containerStatuses"][0]["ready"] == true
        });
        Client {
            address: format!("{}:2355", pod["status"]["podIP"].as_str().unwrap()),
            token: "sesame".into(),
        }
    };
    let server = ready();
    server.create("dev", json!({}));
    let id = server.spawn("echo before >file; sleep 300");
    world.kubectl(&["delete", "pod", "belljar-0"]).ok();

    let server = ready();
    assert_eq!(server.sh("cat file"), "before");
    assert_eq!(server.ask(&format!("GET processes/{id}")).ok()["state"], "running");
    server.ask("DELETE /v1/sandboxes/dev").ok();
    world.kubectl(&["delete", "--wait=false", "-f", "../server.yaml"]).ok();
}
