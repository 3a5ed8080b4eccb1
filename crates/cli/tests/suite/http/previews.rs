//! Ports at origins of their own, on the server.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::client::{Answer, Client, DEV, Server, TOKEN, text};
use crate::support::{World, eventually};

/// Has `dev` serve on port 8000, and returns its preview.
fn mirror(client: &Client) -> Value {
    client.create("dev", json!({}));
    let command = json!(["python3", "-c", include_str!("mirror.py")]);
    client.call("POST processes", json!({ "command": command, "autostart": true })).ok();
    client.call("POST previews", json!({ "port": 8000 })).ok()
}

fn begin(client: &Client, url: &str, lines: &str) -> TcpStream {
    let address = url.split_once("://").unwrap().1;
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    client.begin_with_only(&format!("GET /{path}"), &format!("Host: {host}\r\n{lines}"))
}

fn visit(client: &Client, url: &Value, lines: &str) -> Answer {
    begin(client, text(url), lines).into()
}

#[test]
fn only_a_signed_link_opens_a_preview_and_the_sandbox_sees_no_key_or_token() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let red = server.client(&world, &["red"]);
    let preview = mirror(&red);
    let (origin, key) = (&preview["origin"], text(&preview["key"]));
    let status = |lines: &str| visit(&red, origin, lines).status;
    assert_eq!(status(&format!("Authorization: Bearer {}\r\n", red.token)), 403);
    let other = red.call("POST previews", json!({ "port": 8001 })).ok();
    assert_ne!(other["origin"], *origin);
    for wrong in [text(&other["key"]), &format!("9{key}")] {
        assert_eq!(status(&format!("Belljar-Preview-Key: {wrong}\r\n")), 403);
    }

    let url = json!(format!("{}&a=1", text(&preview["url"])));
    let lines = format!("Authorization: Bearer {TOKEN}\r\nCookie: a=1; belljar-preview={key}\r\n");
    let answer = visit(&red, &url, &lines);
    assert!(answer.head.contains("set-cookie: theme=dark; path=/\r\n"), "{}", answer.head);
    assert!(answer.head.contains(&format!("location: {}/next", text(origin))));
    let seen = answer.text();
    assert!(seen.starts_with("/?a=1\n") && seen.contains("cookie: a=1\n"), "{seen}");
    assert!(seen.contains("host: localhost:8000") && !seen.contains(key) && !seen.contains(TOKEN));

    let lines = format!("X-API-Key: {}\r\nReferer: {}\r\n", red.token, text(&url));
    let seen = visit(&red, &url, &lines).text();
    assert!(seen.contains(&format!("referer: {}/?a=1\n", text(origin))), "{seen}");
    assert!(!seen.contains(key) && !seen.contains(&red.token), "{seen}");
    assert!(visit(&red, &url, "X-API-Key: its-own\r\n").text().contains("x-api-key: its-own"));

    for line in ["Sec-Fetch-Dest: document", "Sec-Fetch-Dest: iframe", "Accept: text/html,*/*"] {
        let page = visit(&red, &url, &format!("{line}\r\n"));
        assert!(
            page.status == 303 && page.head.contains("/?a=1\r\n") && page.head.contains("httponly")
        );
    }
    let cookie = format!("Cookie: belljar-preview={key}\r\n");
    assert_eq!(status(&cookie), 200);
    assert_eq!(status(&format!("{cookie}Origin: {}\r\n", text(&other["origin"]))), 403);
    assert_eq!(
        status(&format!("{cookie}Sec-Fetch-Site: same-site\r\nSec-Fetch-Mode: no-cors\r\n")),
        403
    );
    Answer::from(red.begin("GET /healthz", &format!("Origin: {}\r\n", text(origin)))).denied();

    let brief = red.call("POST previews", json!({ "port": 8000, "expires_in": "1s" })).ok();
    eventually("it has expired", || visit(&red, &brief["url"], "").status == 403);
    red.call("POST previews", json!({ "port": 8000, "public": true })).ok();
    assert_eq!(status(""), 200);
}

#[test]
fn a_preview_carries_an_upgrade_outlasts_the_server_wakes_its_sandbox_and_ends_when_it_is_removed()
{
    let world = World::new();
    let preview = mirror(&Server::start(&world, &[]));
    let server = Server::start(&world, &[]);
    let lines = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
    let mut stream = begin(&server, text(&preview["url"]), lines);
    assert_eq!(Answer::from(stream.try_clone().unwrap()).status, 101);
    let mut echo = [0; 5];
    stream.write_all(b"ping\n").and_then(|()| stream.read_exact(&mut echo)).unwrap();
    assert_eq!(&echo, b"ping\n");

    server.ask("DELETE previews/8000").ok();
    assert_eq!(stream.read(&mut echo).map_err(|it| it.kind()), Ok(0));
    let again = server.call("POST previews", json!({ "port": 8000 })).ok();
    assert_eq!(visit(&server, &preview["url"], "").status, 404);

    server.ask("POST stop").ok();
    assert_eq!(visit(&server, &again["url"], "").status, 200);
    let id = server.ask("GET processes").ok()[1]["id"].take();
    server.ask(&format!("POST processes/{}/kill", text(&id))).ok();
    assert_eq!(visit(&server, &again["url"], "").status, 502);
    server.ask(&format!("DELETE {DEV}")).ok();
    mirror(&server);
    assert_eq!(visit(&server, &again["url"], "").status, 404);
}

#[test]
fn with_a_certificate_the_api_and_previews_speak_tls_and_a_renewal_needs_no_restart() {
    let world = World::new();
    let certify = || {
        let names = "subjectAltName=IP:127.0.0.1,DNS:*.preview.example.com";
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem";
        world
            .host(&format!("openssl req -x509 {key} -subj /CN=a -addext '{names}' -out cert.pem"))
            .ok()
    };
    certify();
    mirror(&Server::start(&world, &[]));
    world.write("../policy.toml", "preview-url = 'https://*.preview.example.com'");
    let options = ["--policy=../policy.toml", "--tls-cert=cert.pem", "--tls-key=key.pem"];
    let server = Server::start(&world, &options);
    let address = &server.address;
    let curl = |words: String| {
        world.host(&format!("curl -fsS --cacert cert.pem --connect-to ::{address} {words}"))
    };
    let ask =
        format!("https://{address}{DEV}/previews --oauth2-bearer {TOKEN} -d '{{\"port\": 8000}}'");
    let url = curl(ask).json()["url"].take();
    assert!(
        text(&url).starts_with("https://8000-") && text(&url).contains(".preview.example.com/?")
    );
    certify();
    let seen = curl(format!("-i {url}")).ok();
    assert!(
        seen.contains("x-forwarded-proto: https") && seen.contains("__Host-belljar-preview="),
        "{seen}"
    );
}
