use serde_json::json;

use crate::support::World;

#[test]
fn wrong_options_are_refused_with_their_cause_and_nothing_is_made() {
    let mut world = World::new();
    world.variables.push(("TOKEN".into(), "hunter2".into()));
    world.write("two-lines", "hunter2\nhunter2\n");
    world.write("empty", "\n");
    for (options, cause) in [
        ("--allow-host https://a.test/", "no scheme"),
        ("--allow-host a.test --network host", "--network host"),
        ("--allow-host a.test --provider local", "allow_hosts"),
        ("--secret TOKEN@a.test --provider local", "secrets"),
        ("--secret TOKEN=hunter2@a.test", "expected NAME@HOST"),
        ("--secret UNSET@a.test", "UNSET is not set"),
        ("--secret TOKEN@a.test --env TOKEN", "would put its value inside"),
        ("--secret TOKEN@a.test=absent", "cannot find absent"),
        ("--secret TOKEN@a.test=two-lines", "several lines"),
        ("--secret TOKEN@a.test=empty", "is empty"),
        ("--ca-file two-lines", "holds no certificate"),
    ] {
        let arguments: Vec<_> = ["create", "dev"].into_iter().chain(options.split(' ')).collect();
        let refused = world.belljar(&arguments);
        refused.fails_with(cause);
        assert!(
            refused.stderr.lines().count() == 1 && !refused.stderr.contains("hunter2"),
            "{refused:#?}"
        );
        assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
    }
}

#[test]
fn an_authority_is_read_in_every_usual_form_and_its_key_stays_outside() {
    let world = World::new();
    world
        .host(
            "cd ..; openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout key -out plain
         openssl x509 -in plain -outform der -out binary
         { printf '\\357\\273\\277'; sed 's/$/\\r/' plain; } >windows
         cat key plain >joined",
        )
        .ok();
    let plain = world.read("../plain");
    for file in ["../plain", "../binary", "../windows", "../joined"] {
        let trusted = world.run(&["--ca-file", file], "cat $SSL_CERT_FILE").stdout;
        assert!(trusted.contains(&plain) && !trusted.contains("PRIVATE"), "{file}");
    }
}

#[test]
fn a_config_file_takes_the_same_options() {
    let world = World::new();
    world.write("../settings/token", "value");
    world.write("../settings/belljar.toml", "allow-host = ['A.test']\nsecret = 'KEY@b.test=token'");
    world.create(&["--config", "../settings/belljar.toml"]);
    let options = world.belljar(&["inspect", "dev", "--json"]).json()["options"].take();
    assert_eq!(options["allow_host"], json!(["a.test"]));
    assert_eq!(
        options["secret"],
        json!([format!("KEY@b.test={}", world.outside("settings/token"))])
    );
}
