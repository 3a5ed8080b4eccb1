use serde_json::json;

use super::{Internet, denied, keeper_of, on_internet};
use crate::support::{Run, World, eventually};

pub(super) const VALUE: &str = "s3cret/+value";
pub(super) const PLACEHOLDER: &str = "belljar-secret-TOKEN-placeholder";
pub(super) const CURL: &str = "curl -sS -H \"X-Key: $TOKEN\"";

for_each_user!(the_value_reaches_its_host_and_is_nowhere_inside_or_on_disk);
on_engines!(
    [docker, ssh, kubernetes],
    (the_value_reaches_its_host_and_is_nowhere_inside_or_on_disk,)
);
for_each_isolating_provider!(
    the_value_goes_to_no_other_host_and_never_without_tls,
    a_gateway_on_loopback_gets_the_value_without_tls,
    git_pip_npm_and_fetch_work_through_the_keepers_tls,
    answers_stream_and_uploads_and_upgrades_pass,
    update_adds_replaces_and_removes_a_secret_at_once,
);

mod on_debian {
    use super::*;

    #[test]
    fn an_images_apt_trusts_the_sandboxs_authority_and_sends_a_secret() {
        let Some(world) = World::on_debian() else { return };
        on_internet(world, |world, internet| {
            create(world, internet, &[]);
            let fetch = "/usr/lib/apt/apt-helper download-file";
            world.sh(&format!("{fetch} https://me:$TOKEN@api.test/ /tmp/answer")).ok();
            assert_eq!(world.sh("cat /tmp/answer").ok(), "hello");
            internet.assert_saw(&format!("https://api.test/ me:{VALUE}"));
            assert_ne!(world.sh(&format!("{fetch} https://other.test/ /tmp/other")).status, 0);
        });
    }
}

/// Only this command has the variable.
fn with_token(world: &World, value: &str, arguments: &[&str]) -> Run {
    Run::of(world.command(arguments).env("TOKEN", value))
}

pub(super) fn create(world: &World, internet: &Internet, more: &[&str]) {
    let arguments = ["create", "dev", "--secret", "TOKEN@api.test", "--ca-file", &internet.ca];
    with_token(world, VALUE, &[&arguments, &["--provider", world.provider][..], more].concat())
        .ok();
}

fn the_value_reaches_its_host_and_is_nowhere_inside_or_on_disk(world: World) {
    on_internet(world, |world, internet| {
        create(world, internet, &[]);
        assert_eq!(world.sh("echo $TOKEN").ok(), PLACEHOLDER);
        let both = "curl -sS -H \"Authorization: Bearer $TOKEN\" https://api.test \
                    --next -sS -u \"me:$TOKEN\" https://api.test";
        assert_eq!(world.sh(both).ok(), "hellohello");
        internet.assert_saw(&format!("https://api.test/ Bearer {VALUE}"));
        internet.assert_saw(&format!("https://api.test/ me:{VALUE}"));

        let inside = world.sh("env; cat /proc/*/environ /proc/*/cmdline /dev/shm/.belljar*").stdout;
        assert!(
            inside.contains("BEGIN CERTIFICATE")
                && !inside.contains(VALUE)
                && !inside.contains("PRIVATE")
        );
        assert!(!world.belljar(&["inspect", "dev", "--json"]).ok().contains(VALUE));
        let search = |text| world.host(&format!("grep -rlF -D skip '{text}' $BELLJAR_HOME")).stdout;
        assert!(search("TOKEN@api.test").contains("sandbox.json"));
        assert_eq!(search(VALUE), "");
    });
}

fn the_value_goes_to_no_other_host_and_never_without_tls(world: World) {
    on_internet(world, |world, internet| {
        create(world, internet, &["--allow-host", "other.test"]);
        world.sh(&format!("{CURL} http://api.test https://other.test")).ok();
        internet.assert_saw(&format!("http://api.test/ {PLACEHOLDER}"));
        world.sh(&format!("{CURL} -f http://api.test/no")).fails_with("not its value");
        for trick in ["-H 'Host: other.test'", "--request-target https://other.test/", "-X TRACE"] {
            let answer = world.sh(&format!("{CURL} {trick} https://api.test")).ok();
            assert!(answer.starts_with("belljar: "), "{trick}: {answer}");
        }
        internet.assert_never_saw(VALUE);

        assert_eq!(world.sh(&format!("{CURL} -L https://api.test/away")).ok(), "hello");
        internet.assert_saw(&format!("https://api.test/away {VALUE}"));
        internet.assert_never_saw(&format!("other.test/ {VALUE}"));
    });
}

fn a_gateway_on_loopback_gets_the_value_without_tls(world: World) {
    on_internet(world, |world, internet| {
        create(
            world,
            internet,
            &["--secret", "TOKEN@localhost:8080", "--allow-host", "localhost:80"],
        );
        for host in ["localhost", "127.0.0.1"] {
            assert_eq!(world.sh(&format!("{CURL} {host}:8080/echo/plain")).ok(), PLACEHOLDER);
            internet.assert_saw(&format!("http://{host}:8080/echo/plain {VALUE}"));
        }
        let other = world.sh(&format!("{CURL} -H 'Host: other.test' localhost:8080")).ok();
        assert!(other.contains("names another host"), "{other}");
        world.sh(&format!("{CURL} localhost")).ok();
        internet.assert_saw(&format!("http://localhost/ {PLACEHOLDER}"));
    });
}

#[test]
fn a_server_that_cannot_be_verified_gets_nothing() {
    on_internet(World::new(), |world, internet| {
        world.variables.push(("TOKEN".into(), VALUE.into()));
        let ask = |host: &str, more: &[&str]| {
            let secret = format!("TOKEN@{host}");
            world
                .run(&[&["--secret", &secret], more].concat(), &format!("{CURL} -k https://{host}"))
                .ok()
        };
        assert!(ask("api.test", &[]).contains("cannot verify api.test:443"));
        assert!(ask("misnamed.test", &["--ca-file", &internet.ca]).contains("cannot verify"));
        internet.assert_never_saw(VALUE);
        assert_eq!(ask("api.test", &["--ca-file", &internet.ca]), "hello");
    });
}

fn git_pip_npm_and_fetch_work_through_the_keepers_tls(world: World) {
    on_internet(world, |world, internet| {
        create(world, internet, &[]);
        internet.install_packages(world, "me:$TOKEN@");
        internet.assert_saw(&format!("https://api.test/simple/tiny/ me:{VALUE}"));
    });
}

fn answers_stream_and_uploads_and_upgrades_pass(world: World) {
    const UPGRADE: &str = r#"
import os, socket, ssl
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
stream = context.wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test").makefile("rwb")
head = ["GET /socket HTTP/1.1", "Host: api.test", "Connection: Upgrade", "Upgrade: websocket",
        "Sec-WebSocket-Extensions: permessage-deflate", "X-Key: " + os.environ["TOKEN"], "", ""]
stream.write("\r\n".join(head).encode()); stream.flush()
while stream.readline().strip(): pass
stream.write(b"\x81\x85\0\0\0\0frame"); stream.flush()
for _ in range(4):
    kind, length = stream.read(2)
    print(f"{kind:02x}:{stream.read(length).decode()}", end=" ")
"#;
    on_internet(world, |world, internet| {
        create(world, internet, &[]);
        let mut events =
            world.background(&["exec", "dev", "--", "curl", "-sSN", "https://api.test/events"]);
        assert_eq!(events.line(), "1");
        world.sh("curl -sS https://api.test/next").ok();
        assert_eq!(events.finish().ok(), "2");

        let upload = "head -c 3000000 /dev/urandom >/tmp/f; sha256sum </tmp/f | cut -c-64
                      curl -sS --data-binary @/tmp/f https://api.test";
        let sums = world.sh(upload).ok();
        assert_eq!(sums[..64], sums[65..]);

        let frames = world.belljar(&["exec", "dev", "--", "python3", "-c", UPGRADE]).ok();
        assert_eq!(frames, format!("81:FRAME 01: 89:{PLACEHOLDER} 80:{PLACEHOLDER} "));
        internet.assert_saw(&format!("https://api.test/socket {VALUE}"));
    });
}

#[test]
fn a_new_keeper_reads_the_variable_again_and_says_if_it_is_missing() {
    on_internet(World::new(), |world, internet| {
        create(world, internet, &[]);
        world.belljar(&["stop", "dev"]).ok();
        eventually("the keeper has gone", || keeper_of(world).is_none());
        world.sh("true").fails_with("the secret TOKEN@api.test: the variable TOKEN is not set");
        with_token(world, "second", &["start", "dev"]).ok();
        world.sh(&format!("{CURL} https://api.test")).ok();
        internet.assert_saw("https://api.test/ second");
    });
}

fn update_adds_replaces_and_removes_a_secret_at_once(world: World) {
    on_internet(world, |world, internet| {
        world.create(&["--ca-file", &internet.ca]);
        let add = ["update", "dev", "--secret", "TOKEN@api.test"];
        world.belljar(&add).fails_with("TOKEN is not set");
        assert_eq!(denied(world, "curl api.test"), json!(["api.test"]));
        for value in ["first", "second"] {
            with_token(world, value, &add).ok();
            world.sh(&format!("{CURL} https://api.test")).ok();
            internet.assert_saw(&format!("https://api.test/ {value}"));
        }
        world.belljar(&["update", "dev", "--deny-host", "api.test"]).ok();
        assert_eq!(
            denied(world, "test -z \"$TOKEN\" && curl https://api.test"),
            json!(["api.test"])
        );
    });
}

#[test]
fn a_secrets_file_is_read_however_it_was_saved_and_is_hidden_inside() {
    on_internet(World::new(), |world, internet| {
        world.write("token", format!("\u{feff}{VALUE}\r\n"));
        world.write("other", "visible");
        world.create(&["--secret", "TOKEN@api.test=token", "--ca-file", &internet.ca]);
        world.sh(&format!("{CURL} https://api.test")).ok();
        internet.assert_saw(&format!("https://api.test/ {VALUE}"));
        assert_eq!(world.sh("cat other token").stdout, "visible");
    });
}
