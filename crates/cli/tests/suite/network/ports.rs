use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use belljar::{ErrorCode, SandboxSpec};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{keeper_of, on_internet};
use crate::support::{PATIENCE, World, block_on, eventually};

/// Greets with its argument, then answers in capitals once the client has finished.
const SERVER: &str = r#"
import socket, sys, threading
address, port, greeting = sys.argv[1:]
server = socket.create_server((address, int(port)), family=socket.AF_INET6 if ":" in address else socket.AF_INET, backlog=2048)
print(server.getsockname()[1], flush=True)
def serve(client):
    with client:
        client.sendall(greeting.encode() + b"\n")
        client.sendall(client.makefile("rb").read().upper())
while True:
    threading.Thread(target=serve, args=(server.accept()[0],)).start()
"#;

for_each_provider!(
    a_port_on_either_loopback_is_reached_and_carries_a_half_close,
    a_url_outlasts_stops_and_keepers_and_a_client_wakes_the_sandbox,
    the_library_connects_without_publishing,
);

/// Returns the port, once it accepts.
fn serve(world: &World, sandbox: &str, address: &str, port: &str, greeting: &str) -> String {
    let spawn = ["spawn", sandbox, "--", "python3", "-c", SERVER, address, port, greeting];
    let id = world.belljar(&spawn).ok();
    world.belljar(&["wait", sandbox, &id, "--for-text", r"\d+\n"]).ok();
    world.belljar(&["logs", sandbox, &id, "--stream", "stdout"]).ok()
}

fn connect(url: &str) -> std::io::Result<TcpStream> {
    let client = TcpStream::connect(url.strip_prefix("http://").unwrap())?;
    client.set_read_timeout(Some(PATIENCE)).map(|()| client)
}

fn finish(mut client: TcpStream, text: &str) -> String {
    client.write_all(text.as_bytes()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    std::io::read_to_string(client).unwrap()
}

fn is_running(world: &World) -> bool {
    world.belljar(&["ls", "--json"]).json()[0]["state"] == "running"
}

fn a_port_on_either_loopback_is_reached_and_carries_a_half_close(world: World) {
    world.create(&[]);
    for address in ["127.0.0.1", "::1"] {
        let port = serve(&world, "dev", address, "0", address);
        let url = world.belljar(&["port", "dev", &port]).ok();
        assert!(url.starts_with("http://127.0.0.1:"));
        let long = "x".repeat(3 << 20);
        assert!(
            finish(connect(&url).unwrap(), &long) == format!("{address}\n{}", long.to_uppercase())
        );

        let mut open = BufReader::new(connect(&url).unwrap());
        open.read_line(&mut String::new()).unwrap();
        world.belljar(&["port", "dev", &port, "--close"]).ok();
        assert_eq!(open.read(&mut [0]).unwrap_or(0), 0);
        assert_eq!(world.belljar(&["port", "dev", "--json"]).json(), json!([]));
        world.belljar(&["port", "dev", &port, "--close", "--json"]).error("NOT_FOUND");
    }
}

fn a_url_outlasts_stops_and_keepers_and_a_client_wakes_the_sandbox(world: World) {
    world.create(&[]);
    let port = serve(&world, "dev", "127.0.0.1", "0", "first");
    let url = world.belljar(&["port", "dev", &port, "--json"]).json()["url"].take();
    let url = url.as_str().unwrap();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.belljar(&["port", "dev", "--json"]).json()[0]["listening"], true);
    assert!(!is_running(&world));
    let clients: Vec<_> = (0..20).map(|_| connect(url).unwrap()).collect();
    // Its server ended with the stop.
    assert!(clients.iter().all(|mut client| client.read(&mut [0]).is_err()));
    assert!(is_running(&world));

    crate::deploy::kill_keeper_and_standby(&world, "dev");
    eventually("only a remote sandbox works on", || is_running(&world) == world.is_remote());
    assert_eq!(world.belljar(&["port", "dev", "--json"]).json()[0]["listening"], false);
    serve(&world, "dev", "127.0.0.1", &port, "second");
    assert_eq!(finish(connect(url).unwrap(), "a"), "second\nA");
    assert_eq!(world.belljar(&["port", "dev", &port]).ok(), url);

    world.belljar(&["rm", "dev"]).ok();
    eventually("the keeper has gone", || keeper_of(&world).is_none());
}

fn the_library_connects_without_publishing(world: World) {
    world.create(&[]);
    let port = serve(&world, "dev", "127.0.0.1", "0", "hello").parse().unwrap();
    block_on(async {
        let ports = world.library().open("dev").unwrap().ports().unwrap();
        let (mut stream, mut heard) = (ports.connect(port).await.unwrap(), String::new());
        stream.write_all(b"there").await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_string(&mut heard).await.unwrap();
        assert_eq!(heard, "hello\nTHERE");
        assert_eq!(ports.list().await.unwrap(), []);
    });
}

#[test]
fn two_sandboxes_serve_on_one_port_and_each_has_its_own_url() {
    let world = World::new();
    let urls = ["one", "two"].map(|name| {
        world.belljar(&["create", name]).ok();
        serve(&world, name, "127.0.0.1", "8123", name);
        world.belljar(&["port", name, "8123"]).ok()
    });
    assert_eq!(urls.map(|url| finish(connect(&url).unwrap(), "")), ["one\n", "two\n"]);
}

#[test]
fn another_address_is_taken_only_when_asked_for_and_with_a_warning() {
    on_internet(World::new(), |world, _| {
        world.create(&[]);
        serve(world, "dev", "127.0.0.1", "3000", "hello");
        let published = world.belljar(&["port", "dev", "3000", "--listen", "10.1.2.3:4000"]);
        assert!(published.stderr.contains("no authentication"));
        assert_eq!(finish(connect(&published.ok()).unwrap(), ""), "hello\n");
        assert_eq!(
            world.belljar(&["port", "dev", "3001", "--listen", "127.0.0.1:4001"]).stderr,
            ""
        );

        world.belljar(&["port", "dev", "3000", "--listen", "4002", "--json"]).error("CONFLICT");
        world.belljar(&["port", "dev", "3002", "--listen", "4001", "--json"]).error("CONFLICT");
        world.belljar(&["port", "dev", "3000", "--close"]).ok();
        assert!(connect("http://10.1.2.3:4000").is_err());
    });
}

#[test]
fn an_open_connection_counts_as_activity() {
    let world = World::new();
    world.create(&["--idle-timeout", "2s"]);
    let url = world.belljar(&["port", "dev", "3000"]).ok();
    // The server ends, and the client leaves its half of the connection open.
    let server =
        "import socket; s = socket.create_server(('', 3000)); print(1, flush=True); s.accept()";
    let mut server = world.background(&["exec", "dev", "--", "python3", "-c", server]);
    server.line();
    let client = connect(&url).unwrap();
    server.finish().ok();
    // A twin with the same timeout, started later, stops meanwhile.
    world.belljar(&["create", "twin", "--idle-timeout", "2s"]).ok();
    eventually("the twin stops", || {
        world.belljar(&["ls", "--json"]).json()[1]["state"] == "stopped"
    });
    assert!(is_running(&world));
    drop(client);
    eventually("it stops", || !is_running(&world));
}

#[test]
fn wait_for_port_returns_when_the_server_accepts_and_fails_when_none_will() {
    let world = World::new();
    world.create(&[]);
    let id = world.spawn(&["--stdin"], "read go; socat TCP-LISTEN:3000,fork EXEC:cat &");
    let wait = |id: &str, more: &[&str]| {
        world.belljar(&[&["wait", "dev", id, "--json", "--for-port"], more].concat())
    };
    wait(&id, &["3000", "--timeout", "100ms"]).error("TIMEOUT");
    world.belljar(&["send", "dev", &id, "--close"]).ok();
    wait(&id, &["3000"]).ok();
    wait(&world.spawn(&[], "exit 3"), &["3001"]).error("CONFLICT");
}

#[test]
fn run_publishes_for_one_command_and_its_last_answer_arrives_whole() {
    let world = World::new();
    let server = "import socket; s = socket.create_server(('127.0.0.1', 3000)); print(1, flush=True); \
                  s.accept()[0].sendall(b'x' * 3000000)";
    for name in [&[][..], &["--name", "dev"]] {
        let mut run = world.background(
            &[&["run", "--publish", "3000"], name, &["--", "python3", "-c", server]].concat(),
        );
        let mut note = String::new();
        BufReader::new(run.child.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
        run.line();
        let url = note.trim().strip_prefix("belljar: port 3000 is at ").unwrap();
        assert_eq!(finish(connect(url).unwrap(), "").len(), 3_000_000);
        run.finish().ok();
    }
    assert_eq!(world.belljar(&["port", "dev", "--json"]).json(), json!([]));
}

#[test]
fn a_thousand_clients_at_once_are_all_served() {
    const CLIENTS: &str = "import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
clients = [socket.create_connection(('127.0.0.1', int(sys.argv[1]))) for _ in range(1000)]
print(sum(client.recv(3) == b'hi\\n' for client in clients))";
    let world = World::new();
    world.create(&[]);
    let server = [
        "spawn",
        "dev",
        "--open-files",
        "2048",
        "--",
        "python3",
        "-c",
        SERVER,
        "127.0.0.1",
        "3000",
        "hi",
    ];
    world.belljar(&["wait", "dev", &world.belljar(&server).ok(), "--for-port", "3000"]).ok();
    let url = world.belljar(&["port", "dev", "3000"]).ok();
    let mut clients = world.host_command("python3");
    let served =
        crate::support::Run::of(clients.args(["-c", CLIENTS, url.rsplit(':').next().unwrap()]));
    assert_eq!(served.ok(), "1000");
}

#[test]
fn a_sandbox_in_memory_takes_its_ports_with_it() {
    let world = World::new();
    block_on(async {
        let sandbox = world.library().in_memory(SandboxSpec::new().no_workspace()).await.unwrap();
        let ports = sandbox.ports().unwrap();
        assert_eq!(ports.connect(3000).await.err().unwrap().code(), ErrorCode::NotFound);
        let address = ports.publish(3000).await.unwrap().address;
        assert!(TcpListener::bind(address).is_err());
        drop((sandbox, ports));
        while TcpListener::bind(address).is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    });
}

#[test]
fn ports_can_be_withheld_and_a_newer_record_is_not_written_over() {
    let world = World::new();
    world.belljar(&["create", "closed", "--without", "ports"]).ok();
    world.belljar(&["port", "closed", "3000", "--json"]).error("FEATURE_NOT_SUPPORTED");

    world.create(&[]);
    world.belljar(&["stop", "dev"]).ok();
    let record = world.write(world.state.join("sandboxes/dev/ports.json"), r#"{"version":99}"#);
    world.belljar(&["rm", "closed"]).ok();
    eventually("the keeper has gone", || keeper_of(&world).is_none());
    world.belljar(&["port", "dev", "3000"]).fails_with("newer Belljar");
    assert_eq!(world.read(record), r#"{"version":99}"#);
}
