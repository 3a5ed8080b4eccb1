//! Flags, config files and capabilities.

mod defaults;
mod init;
mod new_folders;
mod project;

use serde_json::json;

use crate::support::World;

#[test]
fn bad_input_gets_one_line_that_names_it_and_creates_nothing() {
    let world = World::new();
    world.write("typo.toml", "memroy = '1G'");
    world.write("value.toml", "ttl = 'soon'");
    world.write("syntax.toml", "\n\nttl = = 1");
    world.write("bad.env", "A=1\nwhat is this");
    let home = world.home.to_str().unwrap();
    let cases: [(&[&str], &str); 17] = [
        (&["dev", "--colour"], "--colour"),
        (&["dev", "--memory", "lots"], "lots"),
        (&["dev", "--ttl", "soon"], "soon"),
        (&["dev", "--cpus", "NaN"], "--cpus"),
        (&["dev", "--provider", "cloud"], "cloud"),
        (&["dev", "--without", "files"], "files"),
        (&["dev", "--read", "missing"], "missing"),
        (&["dev", "--workspace", "/"], "workspace"),
        (&["dev", "--workspace", home], "home"),
        (&["dev", "--hide", "[a"], "[a"),
        (&["dev", "-e", "UNSET"], "UNSET"),
        (&["dev", "--env-file", "bad.env"], "bad.env:2"),
        (&["dev", "--config", "typo.toml"], "memroy"),
        (&["dev", "--config", "value.toml"], "ttl"),
        (&["dev", "--config", "syntax.toml"], "syntax.toml:3"),
        (&["../dev"], "../dev"),
        (&[], "NAME"),
    ];
    for (arguments, named) in cases {
        let run = world.belljar(&[&["create"], arguments].concat());
        assert_eq!((run.status, run.stderr.lines().count()), (125, 1), "{run:?}");
        run.fails_with(named);
        let as_json = world.belljar(&[&["create", "--json"], arguments].concat()).json();
        assert!(as_json["error"]["message"].as_str().unwrap().contains(named), "{as_json}");
    }
    assert!(!world.state.exists());
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let world = World::new();
    world
        .write("conf/.env", "\u{feff}# keys\r\n\r\nexport A=\"one two\" # note\r\nB='b'\r\nC=file");
    let config = "\u{feff}# jar\r\nenv-file = '.env'\r\nread_only = true\r\n\r\n[env]\r\nD = 4\r\nE = 'file'\r\n";
    world.write("conf/jar.toml", config);
    let options = ["--config", "conf/jar.toml", "-e", "E=flag"];
    let script = "echo \"$A|$B|$C|$D|$E\"; test -w . && echo writable || :";
    assert_eq!(world.run(&options, script).ok(), "one two|b|file|4|flag");
    assert!(
        world
            .run(&[&options[..], &["--read-only=false"]].concat(), script)
            .ok()
            .ends_with("writable")
    );
}

#[test]
fn what_a_provider_lacks_is_refused_by_name() {
    let world = World::new();
    let cases: [(&[&str], &str, &str); 6] = [
        (&["--provider", "files"], "files", "exec"),
        (&["--provider", "local", "--read-only"], "local", "mounts"),
        (&["--provider", "local", "--hide", "a"], "local", "hide"),
        (&["--provider", "local", "--network", "off"], "local", "network_off"),
        (&["--provider", "local", "--memory", "1G"], "local", "memory"),
        (&["--without", "pty", "--tty"], "native", "pty"),
    ];
    for (options, provider, capability) in cases {
        let run = world
            .belljar(&[&["run", "--json", "--name", "dev"], options, &["--", "true"]].concat());
        let error = run.error("FEATURE_NOT_SUPPORTED");
        assert_eq!(
            (&error["provider"], &error["capability"]),
            (&json!(provider), &json!(capability))
        );
    }
    assert!(!world.state.exists());
}

#[test]
fn a_withheld_capability_is_refused_and_the_rest_work() {
    let world = World::new();
    world.create(&["--without", "processes"]);
    world.sh("true").ok();
    let error =
        world.belljar(&["spawn", "dev", "--json", "--", "true"]).error("FEATURE_NOT_SUPPORTED");
    let message = error["message"].as_str().unwrap();
    assert!(
        ["native", "processes", "background"].iter().all(|word| message.contains(word)),
        "{message}"
    );
}
