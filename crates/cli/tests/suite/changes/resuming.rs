//! `mcp --overlay`, when its client restarts.

use rustix::process::Signal;

use crate::support::{World, eventually};
use crate::tools::client::Client;

fn listing(client: &mut Client) -> String {
    client.sh("echo \"[$(ls)]\"").text
}

#[test]
fn a_restarted_client_goes_on_with_the_changes_until_they_are_applied() {
    let world = World::new();
    let mut first = Client::start(&world, &["--overlay"]);
    first.sh("touch one");
    first.close().ok();

    let mut killed = Client::start(&world, &["--overlay"]);
    assert!(listing(&mut killed).contains("[one]"));
    killed.sh("mv one two");
    killed.server.signal(Signal::KILL);
    let listed = || world.belljar(&["ls", "--json"]).json();
    eventually("it has stopped", || listed()[0]["state"] == "stopped");

    let mut last = Client::start(&world, &["--overlay"]);
    assert!(listing(&mut last).contains("[two]"));
    assert!(last.close().stderr.contains("going on with the changes"));
    assert_eq!(world.count_in_state("sandboxes"), 1);
    world.belljar(&["apply", listed()[0]["name"].as_str().unwrap()]).ok();
    assert!(world.exists("two"));
    Client::start(&world, &["--overlay"]).close().ok();
    assert_eq!(world.count_in_state("sandboxes"), 0);
}

#[test]
fn changes_are_not_resumed_while_in_use_or_with_other_options() {
    let world = World::new();
    let mut first = Client::start(&world, &["--overlay"]);
    first.sh("touch one");
    assert!(listing(&mut Client::start(&world, &["--overlay"])).contains("[]"));
    first.close().ok();
    let other = world.mkdir("../other");
    for options in [["--hide", ".env"], ["--workspace", other.to_str().unwrap()]] {
        let mut client = Client::start(&world, &["--overlay", options[0], options[1]]);
        assert!(listing(&mut client).contains("[]"), "{options:?}");
    }
    assert!(listing(&mut Client::start(&world, &["--overlay"])).contains("[one]"));
}
