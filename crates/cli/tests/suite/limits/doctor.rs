use belljar::Capability;

use super::limited;
use crate::support::{Run, World};

#[test]
fn every_capability_works_where_limits_do_and_nothing_is_left() {
    let Some(mut world) = limited(&["--pids=8"]) else { return };
    let promised = world.belljar(&["inspect", "dev", "--json"]).json()["capabilities"].take();
    world.belljar(&["rm", "dev"]).ok();
    let temporary = world.mkdir(world.outside("tmp"));
    world.variables.push(("TMPDIR".into(), temporary.display().to_string()));

    let doctor = world.belljar(&["doctor", "--json"]);
    let report = doctor.json();
    assert_eq!((doctor.status, &report["provider"]), (0, &"native".into()));
    for capability in Capability::ALL {
        let is_promised = promised.as_array().unwrap().contains(&capability.name().into());
        let finding = &report["capabilities"][capability.name()];
        assert_eq!(finding["available"], is_promised, "{capability}: {finding}");
    }
    assert_eq!(world.belljar(&["ls", "--json"]).ok(), "[]");
    assert_eq!(world.host("grep -rl -e before -e changed \"$BELLJAR_HOME\" || true").ok(), "");
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}

#[test]
fn the_table_gives_a_shared_cause_and_its_fix_once() {
    let table = World::new().belljar(&["doctor", "--provider", "files"]).ok();
    let row = |name: &str| {
        let row = table.lines().find(|line| line.starts_with(name)).unwrap();
        row.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
    };
    assert!(row("files ").starts_with("yes "), "{table}");
    assert_eq!([row("exec "), row("memory ")], ["no see [1]"; 2]);
    let note = "[1] the files provider lacks it\n    fix: the native provider has it";
    assert_eq!(table.matches(note).count(), 1, "{table}");
}

#[test]
fn a_binary_under_another_name_is_its_own_helper() {
    let mut world = World::new();
    let renamed = world.root.join("belljar-linux-x86_64");
    Run::of(world.host_command("cp").args([&world.binary, &renamed])).ok();
    world.binary = renamed;
    world.belljar(&["doctor", "--provider", "files"]).ok();
}
