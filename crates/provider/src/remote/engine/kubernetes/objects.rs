//! The objects that a sandbox has in a cluster. All three have its id for a name.

use belljar_base::text::read_settings;
use belljar_spec::{PRIVATE_WORKSPACE, SandboxSpec};
use belljar_wire::{Error, Result};
use serde_json::{Map, Value, json};

use crate::remote::engine::{Engine, LABELS};
use crate::remote::far::container::{INIT_OPTION, INSTALL_OPTION, VOLUME_FOLDERS};
use crate::remote::protocol::{CONTAINER_BUNDLE, CONTAINER_HOME, CONTAINER_STATE};

pub(super) const CONTAINER: &str = "sandbox";
const USUAL_USER: u32 = 1000;

pub(super) fn template(spec: &SandboxSpec) -> Result<Value> {
    let Some(file) = &spec.pod_template else { return Ok(json!({})) };
    let wrong = |cause: &str| {
        Error::invalid(format!(
            "--pod-template {}: {}",
            file.display(),
            cause.lines().next().unwrap_or_default()
        ))
    };
    let template: Value =
        serde_saphyr::from_str(&read_settings(file)?).map_err(|cause| wrong(&cause.to_string()))?;
    if !template["spec"].is_object() && !template["metadata"].is_object() {
        return Err(wrong("it is not a pod: it has neither `spec` nor `metadata`"));
    }
    // Belljar's own would replace them.
    let is_wrong = |name: &&str| !matches!(template["spec"][name], Value::Null | Value::Array(_));
    match ["containers", "initContainers", "volumes"].into_iter().find(is_wrong) {
        Some(name) => Err(wrong(&format!("`spec.{name}` must be a list"))),
        None => Ok(template),
    }
}

pub(super) async fn metadata(engine: &Engine) -> Result<Value> {
    let mut labels = engine.labels().await?;
    labels.insert("app.kubernetes.io/managed-by".into(), "belljar".into());
    Ok(json!({ "name": engine.id, "labels": labels }))
}

pub(super) fn policy(engine: &Engine, metadata: &Value) -> Value {
    json!({
        "metadata": metadata,
        "spec": { "podSelector": { "matchLabels": { LABELS[0]: engine.id } }, "policyTypes": ["Ingress", "Egress"] },
    })
}

pub(super) fn claim(engine: &Engine, metadata: &Value) -> Option<Value> {
    let bytes = Some(engine.spec.volume_bytes(engine.is_temporary)).filter(|bytes| *bytes > 0)?;
    Some(json!({
        "metadata": metadata,
        "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": bytes.to_string() } } },
    }))
}

/// Belljar's defaults, then the template, then what the sandbox depends on.
pub(super) fn pod(engine: &Engine, metadata: &Value) -> Result<Value> {
    let spec = &engine.spec;
    let small = json!({ "requests": { "cpu": "100m", "memory": "128Mi" } });
    let mut pod = json!({ "spec": {
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USUAL_USER, "runAsGroup": USUAL_USER, "fsGroup": USUAL_USER,
            "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": { "type": "RuntimeDefault" },
        },
        "enableServiceLinks": false,
        "initContainers": [{ "name": "belljar", "resources": { "requests": { "cpu": "10m", "memory": "32Mi" } } }],
        "containers": [{ "name": CONTAINER, "resources": small }],
    }});
    merge(&mut pod, template(spec)?);

    let restricted = json!({ "allowPrivilegeEscalation": false, "privileged": false, "capabilities": { "drop": ["ALL"] } });
    let mut limits = Map::new();
    limits.extend(spec.memory.map(|size| ("memory".to_owned(), size.0.to_string().into())));
    limits.extend(
        spec.cpus.map(|cpus| ("cpu".to_owned(), format!("{}m", (cpus * 1000.0).round()).into())),
    );
    let places = [&format!("{CONTAINER_STATE}/state"), CONTAINER_HOME, PRIVATE_WORKSPACE];
    let kept = VOLUME_FOLDERS.iter().zip(places).map(
        |(folder, place)| json!({ "name": "belljar-data", "subPath": folder, "mountPath": place }),
    );
    let mounts: Vec<_> = kept
        .chain([json!({ "name": "belljar-bin", "mountPath": CONTAINER_BUNDLE, "readOnly": true })])
        .collect();
    let data = match claim(engine, metadata) {
        Some(_) => {
            json!({ "name": "belljar-data", "persistentVolumeClaim": { "claimName": engine.id } })
        }
        None => json!({ "name": "belljar-data", "emptyDir": {} }),
    };
    merge(
        &mut pod,
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 1,
            "runtimeClassName": spec.runtime,
            "volumes": [{ "name": "belljar-bin", "emptyDir": {} }, data],
            "initContainers": [{
                "name": "belljar",
                "image": spec.guest_image,
                "command": engine.guest_command(&[INSTALL_OPTION, "/mnt"])?,
                "securityContext": restricted,
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "volumeMounts": [{ "name": "belljar-bin", "mountPath": "/mnt/bin" }, { "name": "belljar-data", "mountPath": "/mnt/data" }],
            }],
            "containers": [{
                "name": CONTAINER,
                "image": spec.image,
                "command": engine.guest_command(&[INIT_OPTION])?,
                "securityContext": restricted,
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "resources": { "requests": limits, "limits": limits },
                "volumeMounts": mounts,
            }],
        }}),
    );
    if !spec.shares_network() {
        // The guest is the resolver, and listens on the ports of allowed hosts.
        merge(
            &mut pod,
            json!({ "spec": {
                "hostNetwork": false,
                "dnsPolicy": "None",
                "dnsConfig": { "nameservers": ["127.0.0.1"] },
                "securityContext": { "sysctls": [{ "name": "net.ipv4.ip_unprivileged_port_start", "value": "0" }] },
            }}),
        );
    }
    Ok(pod)
}

/// As Kubernetes merges: the items of a list are matched by their place or their name.
fn merge(base: &mut Value, over: Value) {
    let key = |item: &Value| item.get("mountPath").or(item.get("name")).cloned();
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(name, value)| merge(base.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(over)) if over.iter().all(|item| key(item).is_some()) => {
            for item in over {
                match base.iter_mut().find(|own| key(own) == key(&item)) {
                    Some(own) => merge(own, item),
                    None => base.push(item),
                }
            }
        }
        (base, over) => *base = over,
    }
}
