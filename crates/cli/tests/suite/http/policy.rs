//! Each refusal stands beside a request that the same policy allows.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::client::{Answer, DEV, Server, text};
use crate::session::origin::Origin;
use crate::support::{Run, World};

fn create(server: &Server, options: Value) -> Answer {
    server.call("POST /v1/sandboxes", json!({ "options": options }))
}

fn update(server: &Server, options: Value) -> Answer {
    server.call(&format!("PATCH {DEV}"), json!({ "options": options }))
}

#[test]
fn a_projects_file_narrows_a_clients_sandbox_and_grants_it_nothing() {
    let world = World::new();
    world.write("belljar.toml", "hide = ['.env']\nread-only = true\nenv = ['GRANTED=1']");
    world.write(".env", "private");
    world.write("open", "open");
    world.belljar(&["trust"]).ok();
    let server = Server::with_policy(&world, "[allow]\nwrite = ['ROOT/work']");
    server.create("dev", json!({ "workspace": world.workspace, "read_only": false }));
    assert_eq!(world.sh("touch made; cat .env open; echo $GRANTED").ok(), "open");
    assert!(!world.exists("made"));
}

#[test]
fn a_client_sees_nothing_of_the_checkout_around_its_workspace() {
    let world = World::new();
    world.host("git init -q; mkdir open; echo private >closed; git add .").ok();
    let server = Server::with_policy(&world, "[allow]\nwrite = ['ROOT/work/open']");
    server.create("dev", json!({ "workspace": world.workspace.join("open"), "overlay": true }));
    world.belljar(&["checkpoint", "create", "dev", "saved"]).ok();
    server.call("POST /v1/sandboxes", json!({ "name": "fork", "from": "saved" })).ok();
    for name in ["dev", "fork"] {
        world.belljar(&["exec", name, "--", "cat", "../closed"]).fails_with("No such file");
    }
    assert_eq!(world.run(&["--workspace", "open"], "cat ../closed").ok(), "private");
}

#[test]
fn a_client_hears_once_of_what_the_host_may_run() {
    let world = World::new();
    let server = Server::with_policy(&world, "[allow]\nwrite = ['ROOT/work']");
    server.create("dev", json!({ "workspace": world.workspace }));
    server.sh("touch .envrc");
    assert!(text(&server.ask("POST notices").ok()["notices"][0]).ends_with(": .envrc"));
    assert_eq!(server.ask("POST notices").ok()["notices"], json!([]));
}

#[test]
fn by_default_no_route_takes_anything_of_the_host() {
    let mut world = World::new();
    world.variables.push(("OWN".into(), "the server's".into()));
    let (file, folder) = (world.write("file", "A=1"), &world.workspace);
    let origin = Origin::new(&world);
    let server = Server::with_dev(&world);
    let marker = world.outside("ran");
    let options = json!([
        { "workspace": folder }, { "workspace": ".", "read_only": true }, { "workspace": "~/a" },
        { "read": [folder] }, { "write": folder }, { "copy": [{ "host": file, "inside": "a" }] },
        { "env_file": [file] }, { "env-file": file }, { "ca_file": [file] },
        { "env": { "OWN": null } }, { "env": ["OWN"] }, { "env": "OWN" },
        { "secret": ["OWN@api.test"] }, { "secret": [format!("A@api.test={}", file.display())] },
        { "network": "host" }, { "allow_host": ["localhost:1"] }, { "allow_host": "*.api.test" },
        { "provider": "local" }, { "provider": "files" },
        { "provider": "command", "via": format!("touch {marker}") },
        { "host": format!("unix://{marker}") }, { "image": "a" }, { "runtime": "a" },
        { "guest_binary": file }, { "guest_image": "a" }, { "kubeconfig": [file] },
        { "context": "a" }, { "namespace": "a" }, { "pod_template": file },
        { "volume_size": 1 }, { "trust_network_policy": true },
    ]);
    for options in options.as_array().unwrap() {
        create(&server, options.clone()).denied();
        update(&server, options.clone()).denied();
        for name in ["dev", "new"] {
            server
                .call(&format!("PUT /v1/sandboxes/{name}"), json!({ "options": options }))
                .denied();
        }
    }
    let requests = json!({
        "POST exec": { "command": "env", "env": { "OWN": null } },
        "POST exec/stream": { "command": "env", "env": { "OWN": null } },
        "POST processes": { "command": "env", "env": { "OWN": null } },
        "PUT ports/80": { "listen": "127.0.0.1:0" },
        "PUT /v1/sandboxes/new": { "secrets": { "A@api.test": "a" } },
        "PUT /v1/sandboxes/a/session": { "repo": origin.path },
        "PUT /v1/sandboxes/b/session": { "repo": format!("file://{}", origin.path) },
        "PUT /v1/sandboxes/a/app": { "folder": folder, "command": "true" },
        "PUT /v1/sandboxes/b/app": { "upload": "a", "command": "true", "listen": "127.0.0.1:0" },
        "PUT workers/a": { "folder": folder, "command": "true" },
        "PUT workers/b": { "upload": "a", "command": "true", "install_allow_host": ["api.test"] },
        "PUT workers/c": { "upload": "a", "command": "true", "env": { "OWN": null } },
    });
    for (route, body) in requests.as_object().unwrap() {
        server.call(route, body.clone()).denied();
    }
    let mut socket = server.socket("exec");
    socket.say(json!({ "type": "start", "command": "env", "env": { "OWN": null } }));
    assert_eq!(socket.expect("error")["error"]["code"], "PERMISSION_DENIED");
    assert_eq!(world.host("ls $BELLJAR_HOME/sandboxes").ok(), "dev");
    assert!(!world.exists(&marker) && !server.sh("env").contains("BELLJAR_TOKEN"));

    let trusting = Server::start(&world, &["--unrestricted"]);
    trusting.create("open", json!({ "provider": "local", "workspace": folder, "env": ["OWN"] }));
    let output =
        trusting.call("POST /v1/sandboxes/open/exec", json!({ "command": "echo $OWN; cat file" }));
    assert_eq!(output.ok()["stdout"], "the server's\nA=1");
}

#[test]
fn a_path_is_judged_by_where_it_leads() {
    let world = World::new();
    let [data, private] = ["data", "data-private"].map(|name| world.mkdir(world.outside(name)));
    let settings = world.write(data.join("settings"), "text");
    symlink(&private, world.workspace.join("out")).unwrap();
    symlink(&settings, world.workspace.join("swappable")).unwrap();
    let server = Server::with_policy(&world, "[allow]\nread = ['data']\nwrite = ['ROOT/work']");
    let work = |rest: &str| world.workspace.join(rest);
    for options in [
        json!({ "workspace": work("out") }),
        json!({ "workspace": work("../data-private") }),
        json!({ "workspace": work("out/missing") }),
        json!({ "workspace": private }),
        json!({ "workspace": data }),
        json!({ "write": [data] }),
        json!({ "read": [format!("{}:/in", work("out").display())] }),
        json!({ "copy": [{ "host": work("swappable"), "inside": "a" }] }),
    ] {
        assert!(create(&server, options).denied().contains("policy"));
    }
    create(&server, json!({ "workspace": work(""), "read": [data] })).ok();
    create(&server, json!({ "copy": [{ "host": settings, "inside": "a" }] })).ok();

    server.create("dev", json!({ "workspace": data, "overlay": true }));
    update(&server, json!({ "overlay": false })).denied();
    server.sh("echo changed >settings");
    server.ask("POST changes/apply").denied();
    assert_eq!(world.read(&settings), "text");
}

#[test]
fn the_state_folder_is_out_of_reach_even_beneath_an_allowed_one() {
    let world = World::new();
    let server = Server::with_policy(&world, "allow.read = ['.']");
    server.create("dev", json!({ "read": [world.workspace] }));
    let record = world.state.join("sandboxes/dev/sandbox.json");
    create(&server, json!({ "copy": [{ "host": record, "inside": "a" }] })).denied();
    server.call("PUT workers/a", json!({ "folder": world.state, "command": "true" })).denied();
    server.call("PUT workers/a", json!({ "folder": world.workspace, "command": "true" })).ok();
}

#[test]
fn variables_secrets_hosts_and_addresses_are_allowed_one_by_one() {
    let mut world = World::new();
    world
        .variables
        .extend(["OPEN", "KEY"].map(|name| (name.to_owned(), format!("{name}'s value"))));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = format!("localhost:{}", listener.local_addr().unwrap().port());
    let policy = format!(
        "[allow]\nvariables = ['OPEN']\nsecrets = ['KEY@api.test']\nlisten = ['127.0.0.1']
        hosts = ['{own}', '*.wide.test', 'other.test']"
    );
    let server = Server::with_policy(&world, &policy);
    for options in [
        json!({ "env": ["KEY"] }),
        json!({ "secret": ["KEY@other.test"] }),
        json!({ "secret": ["KEY@api.test:8443"] }),
        json!({ "allow_host": ["localhost"] }),
        json!({ "allow_host": [format!("{own},localhost:1")] }),
        json!({ "allow_host": ["*.notwide.test"] }),
        // By its exact name it could lead to a private address, which the wildcard cannot.
        json!({ "allow_host": ["inner.wide.test"] }),
    ] {
        create(&server, options).denied();
    }
    let hosts = [&own, "*.inner.wide.test:443"];
    server
        .create("dev", json!({ "env": ["OPEN"], "secret": ["KEY@api.test"], "allow_host": hosts }));
    assert_eq!(server.sh("echo $OPEN $KEY"), "OPEN's value belljar-secret-KEY-placeholder");
    server.sh(&format!("echo hello >/dev/tcp/{}", own.replace(':', "/")));
    listener.accept().unwrap();
    server.call(&format!("PATCH {DEV}"), json!({ "deny_host": [own] })).ok();

    server.call("PUT ports/80", json!({ "listen": "127.0.0.2:0" })).denied();
    server.call("PUT ports/80", json!({ "listen": "127.0.0.1:0" })).ok();
}

#[test]
fn limits_have_defaults_and_cannot_pass_the_highest() {
    let world = World::new();
    let policy = "[defaults]\nidle-timeout = '10m'\nenv = { CI = '1' }\n[highest]\nidle-timeout = '1h'\nlog-size = '1M'";
    let server = Server::with_policy(&world, policy);
    let options = server.create("dev", json!({}))["options"].take();
    assert_eq!([&options["idle_timeout"], &options["log_size"]], [&json!("10m"), &json!(1 << 20)]);
    assert_eq!(server.sh("echo $CI"), "1");
    assert!(create(&server, json!({ "log_size": "1025K" })).denied().ends_with("at most 1M"));
    update(&server, json!({ "idle_timeout": "61m" })).denied();
    update(&server, json!({ "idle_timeout": 3600 })).ok();
    // The defaults are only for a new one.
    assert_eq!(server.ask(&format!("PUT {DEV}")).ok()["options"]["idle_timeout"], "1h");
}

#[test]
fn choosing_providers_leaves_out_the_rest() {
    let world = World::new();
    let server =
        Server::with_policy(&world, "defaults.provider = 'files'\nchoices.provider = ['local']");
    assert_eq!(create(&server, json!({})).ok()["provider"], "files");
    create(&server, json!({ "provider": "local" })).ok();
    create(&server, json!({ "provider": "native" })).denied();
}

#[test]
fn the_operators_sandboxes_and_checkpoints_are_served_only_within_the_policy() {
    let world = World::new();
    let credentials = format!("{}:a", world.write("credentials", "private").display());
    let origin = Origin::new(&world);
    let server = Server::with_dev(&world);
    world.belljar(&["create", "plain", "--no-workspace"]).ok();
    world.belljar(&["create", "copied", "--no-workspace", "--copy", &credentials]).ok();
    world.belljar(&["create", "variables", "--no-workspace", "-e", "KEY=private"]).ok();
    origin.start_as("session", &[]).ok();
    for name in ["plain", "copied", "variables", "session"] {
        world.belljar(&["checkpoint", "create", name, name]).ok();
    }
    world.belljar(&["create", "mounted"]).ok();
    let names = |route| -> Vec<String> {
        let listed = server.ask(route).ok();
        listed.as_array().unwrap().iter().map(|it| text(&it["name"]).to_owned()).collect()
    };
    assert_eq!((names("GET /v1/sandboxes").len(), names("GET /v1/checkpoints").len()), (6, 4));
    assert!(!server.ask("GET /v1/sandboxes/variables").text().contains("private"));

    let document = server.ask("GET /openapi.json").ok();
    let upload = world.host("tar c credentials").bytes.0;
    let deploy =
        json!({ "upload": server.send("POST /v1/uploads", &upload).ok()["id"], "command": "true" });
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in
            methods.as_object().unwrap().iter().filter(|_| path.contains("{name}"))
        {
            let body = match text(&operation["operationId"]) {
                "deployApp" | "deployWorker" => deploy.clone(),
                "startSession" => json!({ "repo": origin.path }),
                "getSandbox" | "stopSandbox" | "removeSandbox" | "removePreview" => continue,
                "listPorts" | "closePort" => continue,
                "updateSandbox" => json!({ "options": { "env": { "A": "b" } } }),
                _ => json!({}),
            };
            for name in ["mounted", "copied", "variables", "session"] {
                let path = path.replace("{name}", name).replace(['{', '}'], "");
                server.call(&format!("{} {path}", method.to_uppercase()), body.clone()).denied();
            }
        }
    }
    server.ask("DELETE /v1/sandboxes/mounted?force=true").ok();
    for name in ["copied", "variables", "session"] {
        server.call("POST /v1/sandboxes", json!({ "from": name })).denied();
        server.call("POST restore", json!({ "checkpoint": name })).denied();
        server.ask(&format!("DELETE /v1/checkpoints/{name}")).ok();
    }
    server.call("POST restore", json!({ "checkpoint": "plain" })).ok();

    world.belljar(&["update", "variables", "--label", "belljar.served=true"]).ok();
    server.ask("GET /v1/sandboxes/variables/processes").ok();
    let mut socket = server.socket("exec");
    world.belljar(&["update", "dev", "--read", "."]).ok();
    socket.say(json!({ "type": "start", "command": "true" }));
    assert_eq!(socket.expect("error")["error"]["code"], "PERMISSION_DENIED");
}

#[test]
fn local_repositories_are_allowed_by_their_folder() {
    let world = World::new();
    let origin = Origin::new(&world);
    world.host(&format!("git clone -q --bare {} elsewhere.git", origin.path)).ok();
    let server = Server::with_policy(&world, "allow.git-servers = ['remotes']");
    for body in [
        json!({ "repo": world.outside("remotes/../work/elsewhere.git") }),
        json!({ "repo": origin.path, "allow_submodule": ["git.test"] }),
        json!({ "repo": origin.path, "setup_allow_host": ["git.test"] }),
    ] {
        server.call("PUT session", body).denied();
    }
    server.call("PUT session", json!({ "repo": origin.path })).ok();
    assert_eq!(server.sh("cat a.txt"), "one");
}

#[test]
fn a_policy_that_is_wrong_or_unsafe_keeps_the_server_from_starting() {
    let world = World::new();
    let file = world.outside("policy.toml");
    for (policy, cause) in [
        ("[allow]\nwirte = []", "policy.toml:2: unknown field `wirte`"),
        ("allow.read = ['missing']", "missing"),
        ("allow.write = ['.']", "lets clients change"),
        ("allow.write = ['work']\nallow.git-servers = ['work']", "lets clients change"),
        ("allow.git-servers = ['https://git.test/acme']", "without a path"),
        ("allow.hosts = ['*']", "every host"),
        ("choices.memory = ['1G']", "has choices"),
        ("highest.image = 'a'", "not a limit"),
        ("defaults.pids = 9\nhighest.pids = 8", "at most 8"),
        ("defaults.workspace = 'work'", "does not allow workspace"),
        ("caps.connections = 0", "policy.toml:1"),
    ] {
        world.write(&file, policy);
        world.belljar(&["serve", "--listen", "127.0.0.1:0", "--policy", &file]).fails_with(cause);
    }
    world.write(&file, "allow.write = ['work']");
    world.write("servers.json", "{}");
    let outside = world.outside("api.sock");
    for options in [
        &["--socket", "api.sock"][..],
        &["--socket", &outside, "--servers", "servers.json"],
        &["--socket", &outside, "--audit", "audit.jsonl"],
    ] {
        let refused = world.belljar(&[&["serve", "--policy", &file], options].concat());
        refused.fails_with("lets clients change");
    }
    let mut serve = world.command(&["serve", "--policy", &file, "--socket", &outside]);
    Run::of(serve.env("PATH", world.workspace.join("bin"))).fails_with("lets clients change");
}
