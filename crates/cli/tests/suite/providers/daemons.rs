//! Docker Desktop, Podman and SELinux, as their daemons describe themselves.

use serde_json::{Value, json};

use super::mock::{Mock, Request};
use crate::support::{User, World};

const MADE: &str = "the mock makes no container";

/// One that says `info` of itself, and refuses at the last step to make a container.
fn daemon(world: &World, name: &str, info: Value) -> Mock {
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let engine = json!({ "Name": format!("{name} Engine"), "Version": "1" });
    let daemon = Mock::on_socket(world.outside(name), move |request: &Request| {
        match request.path.rsplit('/').next().unwrap() {
            "version" => (200, json!({ "ApiVersion": "1.41", "Components": [engine] })),
            "info" => (200, info.clone()),
            "create" => (500, json!({ "message": MADE })),
            _ if request.path.contains("/images/") => {
                (200, json!({ "Architecture": architecture }))
            }
            _ => (404, json!({ "message": "no such container" })),
        }
    });
    let anyone = std::os::unix::fs::PermissionsExt::from_mode(0o777);
    std::fs::set_permissions(&daemon.address, anyone).unwrap();
    daemon
}

fn create(world: &World, options: &[&str]) -> String {
    let create = ["create", "dev", "--provider=docker", "--image=example.com/a"];
    world.belljar(&[&create[..], options].concat()).stderr
}

/// What a container would be made with, or else the error.
fn container(name: &str, info: Value, options: &[&str]) -> Result<Value, String> {
    let world = World::of(User::Ordinary).unwrap();
    let daemon = daemon(&world, name, info);
    let said =
        create(&world, &[&["--host", &format!("unix://{}", daemon.address)], options].concat());
    let made = daemon.requests().into_iter().find(|it| it.path.ends_with("/create"));
    made.map(|it| serde_json::from_slice(&it.body).unwrap()).ok_or(said)
}

#[test]
fn the_daemon_is_the_one_that_docker_would_use() {
    let mut world = World::new();
    let [desktop, named] = ["Desktop", "Named"].map(|name| daemon(&world, name, json!({})));
    let context = |name: &str, host: &str| {
        let id = world.host(&format!("printf {name} | sha256sum | cut -c 1-64")).ok();
        let context = json!({ "Name": name, "Endpoints": { "docker": { "Host": host } } });
        world.write(
            world.home.join(format!(".docker/contexts/meta/{id}/meta.json")),
            context.to_string(),
        );
        id
    };
    context("desktop-linux", &format!("unix://{}", desktop.address));
    context("other", &format!("unix://{}", world.outside("absent")));
    let secure = context("secure", "tcp://127.0.0.1:1");
    world.mkdir(world.home.join(format!(".docker/contexts/tls/{secure}/docker")));
    world.write(world.home.join(".docker/config.json"), r#"{"currentContext": "desktop-linux"}"#);
    assert!(create(&world, &[]).contains(MADE) && !desktop.requests().is_empty());

    for (context, said) in [("other", "absent"), ("secure", "TLS"), ("gone", "context \"gone\"")] {
        world.variables.push(("DOCKER_CONTEXT".into(), context.into()));
        assert!(create(&world, &[]).contains(said), "{context}");
    }
    world.variables.push(("DOCKER_HOST".into(), format!("unix://{}", named.address)));
    assert!(create(&world, &[]).contains(MADE) && !named.requests().is_empty());
}

#[test]
fn podman_on_cgroup_v2_limits_cpus_whatever_it_reports() {
    let info = |version| json!({ "CpuCfsQuota": false, "CgroupVersion": version });
    let limited = container("Podman", info("2"), &["--cpus", "0.5"]).unwrap();
    assert_eq!(limited["HostConfig"]["NanoCpus"], 500_000_000);
    for (name, version) in [("Podman", "1"), ("Docker", "2")] {
        assert!(container(name, info(version), &["--cpus", "0.5"]).unwrap_err().contains("--cpus"));
    }
}

#[test]
fn the_container_runs_as_whoever_owns_the_workspace_there() {
    let user = |kernel| {
        let info = json!({ "OperatingSystem": "Docker Desktop", "KernelVersion": kernel });
        container("Docker", info, &[]).unwrap()["User"].take()
    };
    assert_eq!(user("6.10.14-linuxkit"), "0:0");
    assert_ne!(user("5.15.167.4-microsoft-standard-WSL2"), "0:0");

    let remapped = json!({ "SecurityOptions": ["name=userns"] });
    assert!(container("Docker", remapped.clone(), &[]).unwrap_err().contains("--overlay"));
    container("Docker", remapped, &["--overlay"]).unwrap();
}

#[test]
fn under_selinux_only_a_container_with_mounts_goes_unlabelled_and_no_folder_is_relabelled() {
    let info = json!({ "SecurityOptions": ["name=seccomp,profile=default", "name=selinux"] });
    let config = |options| container("Podman", info.clone(), options).unwrap()["HostConfig"].take();
    let mounted = config(&[]);
    assert_eq!(mounted["SecurityOpt"], json!(["no-new-privileges", "label=disable"]));
    assert!(mounted["Binds"].is_null() && mounted["Mounts"][0]["BindOptions"].is_null());
    assert_eq!(config(&["--overlay"])["SecurityOpt"], json!(["no-new-privileges"]));
}
