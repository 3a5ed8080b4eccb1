//! Presets, the choice of a sandbox, and what is said at the end.

use std::process::Stdio;

use serde_json::json;

use super::{agent, offline_world, with_model, write_home};
use crate::conformance::terminal::Person;
use crate::support::{Background, Run, processes_with};

#[test]
fn the_list_has_the_five_and_the_users_own_which_can_be_started() {
    let world = offline_world();
    let file = write_home(
        &world,
        ".config/belljar/agents/mine.toml",
        "command = ['sh', '-c']\nenv = { A = '{workspace}' }",
    );
    let listed = world.belljar(&["agent", "--json"]).json();
    let names: Vec<_> = listed.as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(json!(names), json!(["aider", "claude", "codex", "gemini", "mine", "opencode"]));
    let run = agent(&world, &["mine"], "echo $A; exit 3");
    assert_eq!((run.status, run.stdout.trim()), (3, world.workspace.to_str().unwrap()));

    world.belljar(&["agent", "claude", "-p", "Mend it"]).fails_with("arguments go after --");
    agent(&world, &["other"], "").fails_with("claude, codex");
    for (text, cause) in [
        ("command = ['sh']\ncomand = 1", "mine.toml:2: unknown field `comand`"),
        ("command = []", "command is empty"),
        ("command = ['sh']\ncopy = ['~/../x']", "stay in the home folder"),
        ("command = ['no-such-program']\ninstall = 'get it'", "run `get it`"),
    ] {
        world.write(&file, text);
        agent(&world, &["mine"], "").fails_with(cause);
    }
}

#[test]
fn a_projects_sandbox_keeps_only_its_home_and_a_named_one_its_options_too() {
    let world = offline_world();
    let sleep = world.unique_sleep();
    let first = format!("echo kept >~/note; setsid {sleep} >/dev/null 2>&1 &");
    for (name, seen) in [(&[][..], "kept"), (&["--name", "a"], "kept\nonce")] {
        agent(&world, &[&["claude", "-e", "A=once"], name].concat(), &first).ok();
        assert!(processes_with(&sleep).is_empty());
        assert_eq!(
            agent(&world, &[&["claude"], name].concat(), "cat ~/note; printenv A; :").ok(),
            seen
        );
    }
    let other = world.mkdir(world.outside("other/work"));
    let elsewhere = |words: &[&str]| Run::of(world.command(words).current_dir(&other));
    elsewhere(&["agent", "claude", "--", "cat ~/note"]).fails_with("No such file");
    elsewhere(&["agent", "claude", "--name", "a", "--", "true"]).fails_with("works in");
}

#[test]
fn overlays_with_different_names_work_at_once_and_each_says_what_it_holds() {
    let world = offline_world();
    let start = |name| {
        let script = format!("echo {name} >{name}.txt; echo ready; cat; ls");
        let mut command =
            world.command(&["agent", "claude", "--overlay", "--name", name, "--", &script]);
        let mut running = Background::start(command.stdin(Stdio::piped()));
        assert_eq!(running.line(), "ready");
        running
    };
    let both = [("a", start("a")), ("b", start("b"))];
    agent(&world, &["claude", "--name", "a", "--hide", "x"], "true").fails_with("is in use");
    agent(&world, &["claude", "--name", "a"], "cat a.txt").ok();
    for (name, mut running) in both {
        running.child.stdin.take();
        let run = running.finish();
        assert_eq!(run.ok(), format!("{name}.txt"));
        for said in [
            format!("added    {name}.txt"),
            format!("belljar diff {name}"),
            format!("belljar apply {name}"),
        ] {
            assert!(run.stderr.contains(&said), "{run:?}");
        }
    }
    assert_eq!(world.host("ls").ok(), "");
}

#[test]
fn held_changes_are_not_lost_when_overlay_is_left_out() {
    let world = offline_world();
    agent(&world, &["claude", "--overlay"], "touch held").ok();
    agent(&world, &["claude"], "true").fails_with("holds changes");
    assert_eq!(agent(&world, &["claude", "--overlay"], "ls").ok(), "held");
}

#[test]
fn denials_of_telemetry_are_recorded_and_only_others_are_announced() {
    let world = offline_world();
    let script = "curl -s http://logs.datadoghq.com http://other.test";
    with_model(world, |world, _| {
        let said = agent(world, &["claude", "--name", "a"], script).stderr;
        assert!(said.contains("other.test") && !said.contains("datadoghq"), "{said}");
        assert!(world.belljar(&["events", "a", "--denied"]).ok().contains("logs.datadoghq.com"));
    });
}

#[test]
fn at_the_end_it_says_what_this_run_changed_and_how_to_undo_that() {
    let world = offline_world();
    world.write("old", "old");
    let run = |script| agent(&world, &["claude", "--name", "a"], script).stderr;
    assert!(run("true").contains("add --undo"));
    world.host("git init -q").ok();
    assert!(run("echo first >first").contains("added    first"));
    assert!(run("true").contains("nothing has changed"));

    world.belljar(&["exec", "a", "touch", "between"]).ok();
    let said = run("echo new >old");
    assert!(said.contains("modified old") && said.contains("`belljar undo a`"), "{said}");
    assert!(!said.contains("first") && !said.contains("between"), "{said}");
    world.belljar(&["undo", "a"]).ok();
    assert_eq!(world.host("cat old first between").ok(), "oldfirst");
}

#[test]
fn an_agent_that_ends_while_detached_is_still_accounted_for() {
    let world = offline_world();
    let options = ["claude", "--name", "dev", "--undo"];
    let work_detached = |file: &str| {
        let script = format!(
            "echo ready; until rm go 2>/dev/null; do sleep 0.05; done; touch {file}; exit 3"
        );
        let mut person = Person::at(&world, &[&["agent"], &options[..], &["--", &script]].concat());
        person.sees("ready");
        person.types("\x1c");
        person.sees("belljar attach dev ");
        let id = person.sees("`");
        assert!(person.client.wait().unwrap().success());
        world.write("go", "");
        assert_eq!(world.belljar(&["wait", "dev", &id]).status, 3);
    };
    work_detached("first");
    // The second time, the sandbox has stopped.
    for _ in 0..2 {
        let attached = world.belljar(&["attach", "dev"]);
        let has = |text| attached.stderr.contains(text);
        assert!(attached.status == 3 && has("has ended") && has("added    first"), "{attached:?}");
    }
    work_detached("second");
    let next = agent(&world, &options, "true").stderr;
    assert!(next.contains("added    second") && !next.contains("first"), "{next}");
}
