use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{denied, keeper_of, on_internet};
use crate::support::{World, eventually};

for_each_user!(
    an_allowed_host_is_reached_and_another_is_never_even_looked_up,
    localhost_reaches_one_service_on_the_host,
);
on_engines!(
    [docker, ssh, kubernetes],
    (an_allowed_host_is_reached_and_another_is_never_even_looked_up,)
);
for_each_isolating_provider!(
    git_pip_npm_and_fetch_work_with_the_hosts_own_authorities,
    a_wildcard_leads_only_to_public_addresses_and_an_exact_name_to_private_ones_too,
    tls_for_another_name_does_not_pass_through_an_allowed_host,
    what_a_program_sends_just_before_it_exits_arrives,
    update_changes_the_list_of_a_running_sandbox_and_ends_denied_connections,
);

fn an_allowed_host_is_reached_and_another_is_never_even_looked_up(world: World) {
    on_internet(world, |world, internet| {
        world.create(&["--allow-host", "API.test", "--ca-file", &internet.ca]);
        assert_eq!(world.sh("curl -sS http://api.test https://api.test").ok(), "hellohello");
        assert_eq!(
            denied(world, "curl other.test; curl a.api.test"),
            json!(["other.test", "a.api.test"])
        );
        // In a container the guest may not see the kernel refuse a port, so it cannot name it.
        let is_named = !["docker", "kubernetes"].contains(&world.provider);
        let named = Vec::from_iter(is_named.then_some("api.test:8080"));
        assert_eq!(denied(world, "curl api.test:8080"), json!(named));
        assert_eq!(denied(world, "curl 203.0.113.7"), json!([]));
        world.sh("curl -f other.test").fails_with("belljar: denied other.test");
        for text in ["other.test", "a.api.test", "8080", "203."] {
            internet.assert_never_saw(text);
        }
    });
}

fn localhost_reaches_one_service_on_the_host(world: World) {
    let [allowed, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [port, other_port] = [&allowed, &other].map(|it| it.local_addr().unwrap().port());
    let host = format!("localhost:{port}");
    world
        .run(&["--allow-host", &host], &format!("curl -sS localhost:{other_port}"))
        .fails_with("onnect");

    let script = format!("bash -c 'exec 3<>/dev/tcp/localhost/{port}; echo ping >&3; cat <&3'");
    let mut client = world.background(&["run", "--allow-host", &host, "--", "sh", "-c", &script]);
    let (mut connection, mut heard) = (allowed.accept().unwrap().0, [0; 5]);
    connection.read_exact(&mut heard).unwrap();
    connection.write_all(b"pong\n").unwrap();
    assert_eq!((&heard, client.line().as_str()), (b"ping\n", "pong"));
}

#[test]
fn a_sandbox_with_no_network_lists_what_it_was_denied() {
    on_internet(World::new(), |world, internet| {
        let result = world.run(&["--json"], "getent ahosts $(hostname); curl other.test").json();
        assert_eq!(result["denied_hosts"], json!(["other.test"]));
        assert_eq!(internet.events(), "");
    });
}

fn git_pip_npm_and_fetch_work_with_the_hosts_own_authorities(world: World) {
    on_internet(world, |world, internet| {
        let options = ["--allow-host", "api.test"];
        world.run(&options, "curl -sS https://api.test").fails_with("certificate");
        world.variables.push(("SSL_CERT_FILE".into(), internet.ca.clone()));
        world.create(&options);
        internet.install_packages(world, "");
    });
}

fn a_wildcard_leads_only_to_public_addresses_and_an_exact_name_to_private_ones_too(world: World) {
    on_internet(world, |world, internet| {
        world.create(&["--allow-host", "*.wild.test"]);
        assert_eq!(world.sh("curl -sS a.b.wild.test").ok(), "hello");
        for name in ["wild.test", "inner.wild.test", "home.wild.test"] {
            assert_eq!(denied(world, &format!("curl {name}")), json!([name]));
            internet.assert_never_saw(&format!("http://{name}"));
        }
        world.belljar(&["update", "dev", "--allow-host", "inner.wild.test"]).ok();
        assert_eq!(world.sh("curl -sS inner.wild.test").ok(), "hello");
    });
}

fn tls_for_another_name_does_not_pass_through_an_allowed_host(world: World) {
    on_internet(world, |world, internet| {
        world.create(&["--allow-host", "api.test", "--ca-file", &internet.ca]);
        let disguised = "curl -sS --connect-to other.test:443:api.test:443 https://other.test";
        assert_eq!(denied(world, disguised), json!(["other.test"]));
        internet.assert_never_saw("other.test");
        world.belljar(&["update", "dev", "--allow-host", "other.test"]).ok();
        assert_eq!(world.sh(disguised).ok(), "hello");
    });
}

#[test]
fn a_server_may_speak_first_and_answer_a_half_closed_connection() {
    on_internet(World::new(), |world, _| {
        for host in ["db.test:5432", "10.1.2.3:5432"] {
            let said = world
                .run(&["--allow-host", host], &format!("echo query | socat -t 60 - TCP:{host}"));
            assert_eq!(said.ok(), "ready\nQUERY");
        }
    });
}

fn what_a_program_sends_just_before_it_exits_arrives(world: World) {
    on_internet(world, |world, internet| {
        world
            .run(&["--allow-host", "db.test:5432"], "bash -c 'echo bye >/dev/tcp/db.test/5432'")
            .ok();
        eventually("the server hears it", || internet.events().contains("heard bye"));
    });
}

fn update_changes_the_list_of_a_running_sandbox_and_ends_denied_connections(world: World) {
    on_internet(world, |world, _| {
        world.create(&[]);
        assert_eq!(denied(world, "curl api.test"), json!(["api.test"]));
        let updated = world.belljar(&["update", "dev", "--allow-host", "api.test,other.test"]);
        assert_eq!((updated.status, updated.stderr.as_str()), (0, ""));

        let mut stream =
            world.background(&["exec", "dev", "--", "curl", "-sSN", "api.test/events"]);
        assert_eq!(stream.line(), "1");
        world.belljar(&["update", "dev", "--deny-host", "api.test"]).ok();
        stream.finish().fails_with("reset");
        for _ in ["before a restart", "after it"] {
            assert_eq!(denied(world, "curl api.test"), json!(["api.test"]));
            assert_eq!(world.sh("curl -sS other.test").ok(), "hello");
            world.belljar(&["stop", "dev"]).ok();
        }
    });
}

#[test]
fn the_cause_of_a_failed_connection_is_told() {
    on_internet(World::new(), |world, _| {
        world.create(&["--allow-host", "missing.test,api.test:81"]);
        world.sh("curl missing.test").fails_with("belljar: cannot look up missing.test");
        world
            .sh("curl api.test:81")
            .fails_with("cannot connect to api.test:81: Connection refused");
        let both = world.exec(&["--json"], "curl -f other.test; curl api.test:81").json();
        assert_eq!(both["denied_hosts"], json!(["other.test"]));
        assert!(both["hints"][0].as_str().unwrap().contains("cannot connect to api.test:81"));
        let info = world.belljar(&["inspect", "dev", "--json"]).json();
        assert_eq!(info["network_failures"].as_array().unwrap().len(), 2);
    });
}

#[test]
fn stalls_resets_bad_packets_and_a_crowd_leave_the_keeper_sound_and_small() {
    const CLIENTS: &str = r#"
import asyncio, random, resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
random.seed(6)
with socket.socket(type=socket.SOCK_DGRAM) as resolver:
    for size in range(100):
        resolver.sendto(b"\0\0\1\0\0\1\0\0\0\0\0\0"[:size] + random.randbytes(size), ("127.0.0.1", 53))
address = socket.gethostbyname("api.test")
async def ask():
    reader, writer = await asyncio.open_connection(address, 80)
    writer.write(b"GET /crowd HTTP/1.0\r\n\r\n")
    return (await reader.read()).endswith(b"hello")
async def main():
    print(sum(await asyncio.gather(*(ask() for _ in range(1000)))))
asyncio.run(main())
"#;
    on_internet(World::new(), |world, internet| {
        let create =
            format!("ulimit -Sn 1024; {} create dev --allow-host api.test", world.binary.display());
        world.host(&create).ok();
        let keeper = keeper_of(world).unwrap();
        let descriptors = || std::fs::read_dir(format!("/proc/{keeper}/fd")).unwrap().count();

        let _stalled = world.background(&["exec", "dev", "--", "curl", "api.test/stall"]);
        eventually("the server stalls", || internet.events().contains("/stall"));
        let with_one = descriptors();
        world.sh("curl -sS api.test/cut").fails_with("reset");
        // The server answers none of them until all are connected.
        assert_eq!(world.belljar(&["exec", "dev", "--", "python3", "-c", CLIENTS]).ok(), "1000");

        eventually("only the stalled connection is left", || descriptors() <= with_one);
        let peak = world.host(&format!("awk '/VmHWM/ {{ print $2 }}' /proc/{keeper}/status")).ok();
        assert!(peak.parse::<u64>().unwrap() < 96 << 10, "{peak} KiB");
        assert_eq!(world.sh("curl -sS api.test").ok(), "hello");
    });
}

#[test]
fn belljars_own_requests_trust_the_authorities_that_sandboxes_trust() {
    on_internet(World::new(), |world, internet| {
        world.write(
            "../servers.json",
            r#"{ "mcpServers": { "a": { "url": "https://api.test/mcp" } } }"#,
        );
        let list = ["code", "--types", "--servers", "../servers.json"];
        world.belljar(&list);
        internet.assert_never_saw("post /mcp");
        world.variables.push(("NODE_EXTRA_CA_CERTS".into(), internet.ca.clone()));
        world.belljar(&list);
        internet.assert_saw("post /mcp");
    });
}
