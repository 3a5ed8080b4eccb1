//! Rules that name methods and paths.

use super::on_internet;
use super::secrets::{CURL, PLACEHOLDER, VALUE, create};
use crate::events::recorded;
use crate::support::World;

for_each_isolating_provider!(only_the_requests_that_a_rule_names_reach_a_secrets_host);

fn only_the_requests_that_a_rule_names_reach_a_secrets_host(world: World) {
    on_internet(world, |world, internet| {
        create(
            world,
            internet,
            &["--allow-host", "GET api.test/repos/*", "--allow-host", "other.test"],
        );
        world.sh(&format!("{CURL} 'https://api.test/repos/a?q=/..' http://api.test/repos/b")).ok();
        internet.assert_saw(&format!("https://api.test/repos/a?q=/.. {VALUE}"));
        internet.assert_saw(&format!("http://api.test/repos/b {PLACEHOLDER}"));
        for request in [
            "https://api.test/repos/a https://api.test/closed?hush",
            "-d x https://api.test/repos/closed",
            "http://api.test/closed",
            "--http2-prior-knowledge http://api.test/closed",
            "--path-as-is https://api.test/repos/%2e%2e/closed",
            "-H 'X-HTTP-Method-Override: DELETE' https://api.test/repos/closed",
            "--connect-to api.test:443:other.test:443 https://api.test/closed",
        ] {
            let answer = world.sh(&format!("{CURL} {request}"));
            assert!(
                answer.stdout.contains("Belljar") && answer.stderr.contains("denied api.test"),
                "{answer:?}"
            );
        }
        world.sh("echo closed | socat - TCP:api.test:80");
        internet.assert_never_saw("closed");
        assert_eq!(
            recorded(world, "denied", &["request", "reason"])[0],
            "GET /closed request_not_allowed"
        );

        let post = "curl -sS -d x https://api.test/issues";
        assert!(world.sh(post).ok().contains("belljar allow dev 'POST api.test/issues'"));
        world.belljar(&["allow", "dev", "POST api.test/issues"]).ok();
        world.sh(post).ok();
        internet.assert_saw("post /issues");
        world.belljar(&["deny", "dev", "POST api.test/issues"]).ok();
        assert!(world.sh(post).ok().contains("Belljar"));
    });
}

#[test]
fn a_rule_needs_no_secret_and_a_whole_host_lifts_it() {
    on_internet(World::new(), |world, internet| {
        world.create(&["--allow-host", "get api.test/", "--ca-file", &internet.ca]);
        assert_eq!(world.sh("curl -sS https://api.test/").ok(), "hello");
        world.sh("curl -fsS https://api.test/more").fails_with("403");
        world.belljar(&["allow", "dev", "api.test"]).ok();
        world.sh("curl -sS https://api.test/more").ok();
        internet.assert_saw("https://api.test/more -");
    });
}
