//! The generated pages of docs/reference, which are also the record of what the binary offers.

mod api;
mod commands;
mod tools;

use std::path::Path;

use serde_json::json;

use super::assert_snapshot;
use crate::http::client::Server;
use crate::support::World;
use crate::tools::client::Client;

#[track_caller]
fn assert_page(name: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(name);
    let notice = "<!-- Generated from the binary. To change it, see ../testing.md. -->";
    assert_snapshot(&file, &format!("{notice}\n\n{}\n", text.trim_end()));
}

fn table(columns: &[&str], rows: &[Vec<String>]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let row = |cells: &Vec<String>| {
        let escaped = |cell: &String| cell.replace('|', "\\|").replace('*', "\\*");
        let cells: Vec<_> = cells.iter().map(escaped).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let rows: String = rows.iter().map(row).collect();
    format!("| {} |\n{}|\n{rows}\n", columns.join(" | "), "|---".repeat(columns.len()))
}

#[test]
fn the_reference_shows_every_command_and_option() {
    assert_page("commands.md", &commands::page(&World::new()));
}

#[test]
fn the_reference_shows_every_tool_and_argument() {
    let world = World::new();
    let mut client = Client::start(&world, &["--overlay", "--interpreter"]);
    let id = client.request("tools/list", json!({}));
    assert_page("tools.md", &tools::page(&client.response(id)["result"]["tools"]));
}

#[test]
fn the_reference_shows_every_route_and_error_code() {
    let world = World::new();
    let document = Server::start(&world, &[]).ask("GET /openapi.json").ok();
    assert_page("routes.md", &api::routes(&document));
    assert_page("errors.md", &api::errors(&document));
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
