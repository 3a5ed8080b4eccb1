//! A project's `belljar.toml`, and `belljar trust`.

use serde_json::json;

use crate::support::{Run, World};
use crate::tools::client::Client;

fn in_folder(world: &World, folder: &str, script: &str) -> Run {
    let mut command = world.command(&["run", "--", "sh", "-c", script]);
    Run::of(command.current_dir(world.workspace.join(folder)))
}

fn hiding_project() -> World {
    let world = World::new();
    for file in [".env", "open", "sub/.env", "sub/key", "sub/open"] {
        world.write(file, if file.ends_with("open") { "open" } else { "private" });
    }
    world.write("belljar.toml", "hide = ['.env', 'sub/key']");
    world
}

#[test]
fn every_command_that_makes_a_sandbox_on_the_project_hides_what_it_names() {
    let world = hiding_project();
    let script = "cat .env open; :";
    assert_eq!(world.run(&[], script).ok(), "open");
    let mut from_outside = world.command(&["run", "--workspace", "work", "--", "sh", "-c", script]);
    assert_eq!(Run::of(from_outside.current_dir(&world.root)).ok(), "open");
    world.create(&[]);
    assert_eq!(world.sh(script).ok(), "open");
    assert_eq!(Client::start(&world, &[]).sh(script).data["stdout"], "open");
    let program =
        format!("return (await external_execute_command({{ command: '{script}' }})).stdout");
    world.write("program.ts", program);
    assert_eq!(world.belljar(&["code", "program.ts", "--timeout", "2m"]).ok(), "open");
}

#[test]
fn from_a_subfolder_the_same_files_are_hidden_and_an_inner_file_uncovers_none() {
    let world = hiding_project();
    let script = "cat .env key open ../open; :";
    assert_eq!(in_folder(&world, "sub", script).ok(), "open");
    world.write("sub/belljar.toml", "");
    assert_eq!(in_folder(&world, "sub", script).ok(), "open");
    world.write("sub/belljar.toml", "hide = ['!key']");
    in_folder(&world, "sub", script).fails_with("belljar trust");
    world.write("sub/belljar.toml", "");
    world.write("belljar.toml", "hide = ['sub']");
    in_folder(&world, "sub", script).fails_with("the workspace");
}

#[test]
fn what_widens_is_refused_until_it_has_been_shown_and_again_when_it_changes() {
    let world = World::new();
    let notes = world.write("../notes/a", "noted");
    world.write("../other/a", "other");
    let read = || world.run(&["--json"], &format!("cat {}", notes.display()));
    world.write("belljar.toml", "read = ['../notes']");
    let error = read().error("PERMISSION_DENIED");
    assert!(error["message"].as_str().unwrap().contains("(read)"), "{error}");
    assert!(!world.state.exists());

    let shown = world.belljar(&["trust"]).ok();
    assert!(shown.contains(&format!("--read {:?}", world.outside("notes"))), "{shown}");
    assert_eq!(read().json()["stdout"], "noted");
    world.write("belljar.toml", "# Narrower\nread = '../notes'\nread-only = true");
    assert_eq!(read().json()["stdout"], "noted");

    world.write("belljar.toml", "read = ['../notes', '../other']");
    read().error("PERMISSION_DENIED");
    world.belljar(&["trust"]).ok();
    read().ok();
    world.belljar(&["trust", "--revoke"]).ok();
    read().error("PERMISSION_DENIED");
}

#[test]
fn trust_ends_when_a_link_or_an_env_file_changes_what_the_options_mean() {
    let mut world = World::new();
    world.variables.push(("TOKEN".into(), "sesame".into()));
    world.write("belljar.toml", "read = ['data:/data']\nenv-file = '.env'");
    world.write(".env", "A=1");
    world.mkdir("data");
    world.belljar(&["trust"]).ok();
    world.write(".env", "A=2");
    assert_eq!(world.run(&[], "echo $A; echo TOKEN >.env").ok(), "2");
    world.run(&[], "echo $TOKEN").fails_with("has changed");

    let shown = world.belljar(&["trust"]).ok();
    assert!(shown.contains("TOKEN") && !shown.contains("sesame"), "{shown}");
    assert_eq!(world.run(&[], "echo $TOKEN").ok(), "sesame");
    world.host("rmdir data; ln -s ../home data").ok();
    world.run(&[], "true").fails_with("has changed");
}

#[test]
fn a_file_that_is_named_needs_no_trust_and_flags_win() {
    let world = World::new();
    world.write("belljar.toml", "read-only = true\nenv = ['A=file']");
    world.run(&[], "true").fails_with("belljar trust");
    assert_eq!(world.run(&["--config", "belljar.toml"], "echo $A").ok(), "file");
    assert_eq!(world.run(&["--no-workspace"], "echo $A; touch made").ok(), "");
    world.belljar(&["trust"]).ok();
    world.write("other.toml", "");
    world.run(&["--config", "other.toml"], "touch made").fails_with("Read-only");
    assert_eq!(world.run(&["--read-only=false", "-e", "A=flag"], "echo $A; >made").ok(), "flag");
}

#[test]
fn a_sandbox_that_lacks_what_the_project_has_come_to_hide_is_a_conflict() {
    let world = World::new();
    world.write("belljar.toml", "read-only = true");
    world.create(&["--read-only=false"]);
    let run = || world.run(&["--name", "dev", "--json"], "touch made");
    run().ok();
    world.write("belljar.toml", "read-only = true\nhide = ['.env']");
    assert!(run().error("CONFLICT")["message"].as_str().unwrap().contains("--hide"));
    world.belljar(&["update", "dev", "--hide", ".env"]).ok();
    run().ok();
}

#[test]
fn a_file_that_cannot_be_obeyed_is_named_and_nothing_runs() {
    let world = hiding_project();
    world.belljar(&["run", "--provider", "local", "--", "true"]).fails_with("belljar.toml");
    world.write("belljar.toml", "hid = ['.env']");
    world.run(&[], "true").fails_with("belljar.toml");
    world.host("rm belljar.toml; mkfifo belljar.toml").ok();
    world.run(&[], "true").fails_with("not a regular file");
}

#[test]
fn an_agent_is_told_that_the_user_must_trust_the_file() {
    let world = World::new();
    world.write("belljar.toml", "network = 'host'");
    let call = json!({ "command": "true" });
    let said = Client::start(&world, &[]).fail("execute_command", call, "PERMISSION_DENIED");
    assert!(said.contains("belljar trust"), "{said}");
}

#[test]
fn an_option_that_has_slipped_into_a_table_is_refused() {
    let world = World::new();
    for (table, option) in [("env", "read-only = true"), ("label", "hide = ['a']")] {
        world.write("jar.toml", format!("[{table}]\nA = 'a'\n{option}"));
        world.run(&["--config", "jar.toml"], "true").fails_with(&format!("above [{table}]"));
    }
    world.write("jar.toml", "label = ['image=meant']\n[env]\nHOST = 'h'");
    assert_eq!(world.run(&["--config", "jar.toml"], "echo $HOST").ok(), "h");
}
