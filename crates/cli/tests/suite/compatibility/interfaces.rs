use serde_json::json;

use super::{assert_snapshot, committed};
use crate::support::World;
use crate::tools::client::Client;

/// The help of a command, and of each command beneath it.
fn all_help(world: &World, words: &[&str]) -> String {
    let help = world.belljar(&[words, &["--help"]].concat()).ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let beneath = listed.map_while(|line| line.split_whitespace().next());
    let beneath = beneath.filter(|name| *name != "help");
    let beneath: String = beneath.map(|name| all_help(world, &[words, &[name]].concat())).collect();
    let help: Vec<_> = help.lines().map(str::trim_end).collect();
    format!(
        "$ {} --help\n{}\n\n{beneath}",
        [&["belljar"], words].concat().join(" "),
        help.join("\n")
    )
}

#[test]
fn the_commands_and_flags_are_those_on_record() {
    assert_snapshot(&committed("snapshots/help.txt"), &all_help(&World::new(), &[]));
}

#[test]
fn the_tools_and_their_schemas_are_those_on_record() {
    let world = World::new();
    let mut client = Client::start(&world, &["--overlay"]);
    let id = client.request("tools/list", json!({}));
    let tools = client.response(id)["result"]["tools"].take();
    assert_snapshot(&committed("snapshots/tools.json"), &format!("{tools:#}\n"));
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let world = World::new();
    world.write("completions", world.belljar(&["completions", "bash"]).ok());
    let complete = |words: &str, count: usize| {
        let script = format!(
            "source completions; COMP_WORDS=({words}) COMP_CWORD={count}
             _belljar belljar \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[*]}}"
        );
        crate::support::Run::of(world.host_command("bash").args(["-c", &script])).ok()
    };
    assert_eq!(complete("belljar sess", 1), "session");
    assert_eq!(complete("belljar app deploy --health-t", 3), "--health-timeout");
    assert_eq!(complete("belljar _", 1), "");
}
