use serde_json::json;

use super::{denied, on_internet};
use crate::support::World;

fn behind_proxy(world: &mut World, credentials: &str) {
    let proxy = format!("http://{credentials}@proxy.test:3128");
    world.variables.extend(["HTTPS_PROXY", "http_proxy"].map(|name| (name.into(), proxy.clone())));
}

#[test]
fn connections_leave_by_the_hosts_proxies_unless_they_are_exempt() {
    on_internet(World::new(), |world, internet| {
        behind_proxy(world, "me:p%40ss");
        world.variables.push(("NO_PROXY".into(), "other.test".into()));
        let hosts = "far.test,far.test:8080,far.test:5432,other.test,*.wild.test";
        world.create(&["--allow-host", hosts, "--ca-file", &internet.ca]);

        assert_eq!(world.sh("env | grep -ci proxy").stdout, "0\n");
        assert_eq!(world.sh("curl -sS https://far.test").ok(), "hello");
        internet.assert_saw("proxy CONNECT far.test:443");
        assert_eq!(world.sh("curl -sS far.test/a far.test:8080/b").ok(), "proxiedproxied");
        internet.assert_saw("proxy GET http://far.test/a");
        internet.assert_saw("proxy GET http://far.test:8080/b");
        assert_eq!(world.sh("bash -c 'head -1 </dev/tcp/far.test/5432'").ok(), "ready");

        assert_eq!(world.sh("curl -sS https://other.test").ok(), "hello");
        internet.assert_never_saw("CONNECT other.test");
        assert_eq!(denied(world, "curl inner.wild.test"), json!(["inner.wild.test"]));
        let elsewhere = world.sh("curl -sS --request-target http://api.test/ far.test").ok();
        assert!(elsewhere.contains("another host"), "{elsewhere}");
        internet.assert_never_saw("api.test");
    });
}

#[test]
fn real_clients_and_a_secret_work_behind_a_proxy_and_a_private_authority() {
    on_internet(World::new(), |world, internet| {
        behind_proxy(world, "me:p%40ss");
        world.variables.push(("TOKEN".into(), "value".into()));
        world.create(&[
            "--allow-host",
            "api.test",
            "--secret",
            "TOKEN@far.test",
            "--ca-file",
            &internet.ca,
        ]);
        internet.install_packages(world, "");
        internet.assert_saw("proxy CONNECT api.test:443");
        world.sh("curl -sS -H \"X-Key: $TOKEN\" https://far.test").ok();
        internet.assert_saw("https://far.test/ value");
    });
}

#[test]
fn a_proxys_refusal_is_told_without_its_password() {
    on_internet(World::new(), |world, _| {
        behind_proxy(world, "me:mistyped");
        let refused = world.run(&["--allow-host", "far.test"], "curl -sS https://far.test");
        refused.fails_with("the proxy answered 407");
        assert!(!refused.stderr.contains("mistyped"));
    });
}
