//! What passes between an app's URL and its server.

use super::http::Client;
use super::*;

#[test]
fn a_large_body_and_its_headers_arrive_as_they_were_sent() {
    let world = World::new();
    let url = serve(&world, "one", &[], NODE);
    world.write("body", (0..3 << 20).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    let digest = world.host("sha256sum body | cut -d' ' -f1").ok();
    for framing in ["Expect: 100-continue", "Transfer-Encoding: chunked"] {
        let curl =
            format!("curl -sS -H '{framing}' -H 'x-ODD-case: é' --data-binary @body {url}/digest");
        let answer = world.host(&curl).ok();
        assert!(answer.starts_with(&digest) && answer.contains("|x-ODD-case|"), "{answer}");
    }
    assert_eq!(world.host(&format!("curl -sS --http1.0 {url}")).ok(), "one");
    assert!(world.host(&format!("curl -sS --head {url}")).ok().starts_with("HTTP/1.1 200"));
}

#[test]
fn an_upgraded_connection_carries_bytes_both_ways() {
    let world = World::new();
    let mut client = Client::new(&serve(&world, "one", &[], NODE));
    assert_eq!(client.begin("GET /", "Connection: Upgrade\r\nUpgrade: echo\r\n", "").0, 101);
    for line in ["first", "second"] {
        client.write(&format!("{line}\n"));
        assert_eq!(client.line(), line);
    }
}

#[test]
fn http_2_passes_through_untouched() {
    let world = World::new();
    let server = "require('http2').createServer((_, it) => it.end('two')).listen(process.env.PORT)";
    let url = serve(&world, "", &[], &["node", "-e", server]);
    assert_eq!(world.host(&format!("curl -sS --http2-prior-knowledge {url}")).ok(), "two");
}
