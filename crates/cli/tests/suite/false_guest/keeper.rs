//! The keeper takes nothing on trust that a guest says about its connections.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use belljar::SandboxSpec;
use serde_json::{Value, json};

use crate::support::{World, block_on};

const LAUNCHER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/false_guest/launcher.py");

#[test]
fn it_dials_only_allowed_ports_for_real_connections() {
    let world = World::new();
    let [allowed, forbidden] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [allowed_port, forbidden_port] =
        [&allowed, &forbidden].map(|it| it.local_addr().unwrap().port());
    world.write("forbidden", forbidden_port.to_string());
    let server = std::thread::spawn(move || {
        let (mut client, mut heard) = (allowed.accept().unwrap().0, [0; 7]);
        client.read_exact(&mut heard).and_then(|()| client.write_all(b"hello")).unwrap();
        heard
    });

    block_on(async {
        let spec = SandboxSpec::new().workspace(&world.workspace);
        let spec = spec.allow_host(format!("localhost:{allowed_port}"));
        let _sandbox = world.library().with_binary(LAUNCHER).in_memory(spec).await.unwrap();
        while !world.exists("facts") {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    let expected = json!({
        "denied": format!("localhost:{forbidden_port}"), "refused a Unix socket": true,
        "heard": "hello", "refused a long name": true,
    });
    assert_eq!(serde_json::from_str::<Value>(&world.read("facts")).unwrap(), expected);
    assert_eq!(&server.join().unwrap(), b"allowed");
    forbidden.set_nonblocking(true).unwrap();
    assert_eq!(forbidden.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
