//! Secrets over HTTP/2 and gRPC.

use std::process::Command;

use super::secrets::{CURL, PLACEHOLDER, VALUE};
use super::{Internet, on_internet};
use crate::support::{Background, World};

const RPC: &str = include_str!("rpc.py");

/// Starts a server, and makes `dev` with a secret for it.
fn serve(world: &mut World, internet: &Internet, [program, flag, text]: [&str; 3]) -> Background {
    let mut server = Command::new(program);
    let mut server = Background::start(server.args([flag, text]).current_dir(&internet.folder));
    assert_eq!(server.line(), "ready");
    world.variables.push(("TOKEN".into(), VALUE.into()));
    let secrets = ["--secret", "TOKEN@api.test:8443", "--secret", "TOKEN@localhost:8081"];
    world.create(&[&secrets[..], &["--ca-file", &internet.ca]].concat());
    server
}

#[test]
fn http2_carries_the_value_out_and_the_placeholder_back() {
    on_internet(World::new(), |world, internet| {
        let _server = serve(world, internet, ["node", "-e", include_str!("http2.js")]);
        for (path, target) in
            [("tls", "https://api.test:8443"), ("plain", "--http2-prior-knowledge localhost:8081")]
        {
            let reply = world.sh(&format!("{CURL} -D - {target}/{path}")).ok();
            internet.assert_saw(&format!("HTTP/2.0 /{path} {VALUE}"));
            assert!(reply.starts_with("HTTP/2 200"), "{reply}");
            // In a header, the body and a trailer.
            assert_eq!(reply.matches(PLACEHOLDER).count(), 3, "{reply}");
        }
        let other = world.sh(&format!("{CURL} -H 'Host: other.test' https://api.test:8443/other"));
        assert!(other.ok().contains("names another host"));
        internet.assert_never_saw("/other");

        // The server retires its connection in between, and the program keeps its own.
        let urls = "-w %{num_connects} https://api.test:8443/last https://api.test:8443/next";
        assert_eq!(
            world.sh(&format!("{CURL} {urls}")).ok(),
            format!("{PLACEHOLDER}1{PLACEHOLDER}0")
        );
    });
}

#[test]
fn grpc_streams_both_ways_and_no_message_or_status_holds_the_value() {
    on_internet(World::new(), |world, internet| {
        let _server = serve(world, internet, ["/usr/bin/python3", "-c", RPC]);
        let said = world.belljar(&["exec", "dev", "--", "python3", "-c", RPC, "api.test:8443"]);
        internet.assert_saw(&format!("call {VALUE}"));
        let message = format!("{} s3c", &PLACEHOLDER[..VALUE.len()]);
        let failure = format!("UNAUTHENTICATED bad {PLACEHOLDER} b'elljar-'");
        assert_eq!(said.ok(), format!("{message}\n{message}\n[] OK\n{failure}"));
    });
}
