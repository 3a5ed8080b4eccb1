//! The manual's table, held against what each provider claims and what `doctor` finds to work.

use std::collections::BTreeSet;

use crate::support::World;

on_engines!([command, docker, ssh, kubernetes], (what_the_manual_promises_is_claimed_and_works));

/// The capabilities whose cell in a provider's column begins with "yes".
fn promised(provider: &str) -> BTreeSet<String> {
    let manual = include_str!("../../../../../docs/reference/providers.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| Capability"));
    let cells = |row: &str| row.split('|').map(|cell| cell.trim().replace('`', "")).collect();
    let rows: Vec<Vec<String>> =
        table.take_while(|line| line.starts_with('|')).map(cells).collect();
    let column = rows[0].iter().position(|name| name == provider).unwrap();
    let had = rows.iter().filter(|row| row[column].starts_with("yes"));
    had.flat_map(|row| row[1].split(", ")).map(str::to_owned).collect()
}

fn claimed(world: &World) -> BTreeSet<String> {
    world.create(&["--no-workspace"]);
    let mut info = world.belljar(&["inspect", "dev", "--json"]).json();
    serde_json::from_value(info["capabilities"].take()).unwrap()
}

#[test]
fn the_providers_on_this_host_claim_what_the_manual_promises() {
    for provider in ["native", "local", "files"] {
        assert_eq!(claimed(&World::on(provider)), promised(provider), "{provider}");
    }
}

fn what_the_manual_promises_is_claimed_and_works(world: World) {
    let promised = promised(world.provider);
    assert_eq!(claimed(&world), promised);
    world.belljar(&["rm", "dev"]).ok();

    let report = world.belljar(&["doctor", "--json", "--provider", world.provider]).json();
    let findings = report["capabilities"].as_object().unwrap_or_else(|| panic!("{report}"));
    let working = findings.iter().filter(|(_, finding)| finding["available"] == true);
    let working: BTreeSet<_> = working.map(|(name, _)| name.clone()).collect();
    assert_eq!(working, promised, "{report:#}");
    assert_eq!(world.belljar(&["ls", "--json"]).ok(), "[]");
}
