//! Belljar's own binary, where a package manager has put it in the workspace.

use super::assert_refused;
use crate::support::World;

const PLACES: [&str; 2] = [".venv/bin/belljar", "node_modules/belljar/bin/belljar"];

for_each_user!(
    the_binary_cannot_be_changed_or_replaced,
    it_is_sealed_in_a_sandbox_that_another_binary_made,
    an_overlay_or_a_written_folder_does_not_open_it,
    a_link_to_it_that_the_sandbox_could_change_is_refused,
);

fn install(world: &mut World, place: &str) {
    world.host(&format!("install -D {} {place}", world.binary.display())).ok();
    world.binary = world.workspace.join(place);
}

/// Running programs cannot be written anyway, so the mode shows whether it is sealed.
fn assert_sealed(world: &World, place: &str) {
    let (folder, top) = (place.rsplit_once('/').unwrap().0, place.split('/').next().unwrap());
    world.sh(&format!("test -x {place} && touch {folder}/other && rm {folder}/other")).ok();
    world.sh(&format!("chmod 777 {place}")).fails_with("Read-only");
    let attempts = [
        format!("rm {place}"),
        format!("touch new; mv new {place}"),
        format!("ln {place} link"),
        format!("mv {folder} aside"),
        format!("mv {top} aside"),
    ];
    assert_refused(world, &attempts.each_ref().map(String::as_str));
}

fn the_binary_cannot_be_changed_or_replaced(mut world: World) {
    for place in PLACES {
        install(&mut world, place);
        world.run(&[], &format!("rm {place}")).fails_with("busy");
        world.create(&[]);
        assert_sealed(&world, place);
        world.belljar(&["rm", "dev"]).ok();
    }
}

fn it_is_sealed_in_a_sandbox_that_another_binary_made(mut world: World) {
    world.create(&[]);
    world.belljar(&["stop", "dev"]).ok();
    install(&mut world, PLACES[0]);
    assert_sealed(&world, PLACES[0]);
}

fn an_overlay_or_a_written_folder_does_not_open_it(mut world: World) {
    install(&mut world, PLACES[0]);
    world.run(&["--overlay"], "rm -r .venv").ok();
    let written = ["--read-only", "--write", ".venv"];
    world.run(&written, "touch .venv/other && rm .venv/bin/belljar").fails_with("busy");
    assert!(world.exists(PLACES[0]) && world.exists(".venv/other"));
}

fn a_link_to_it_that_the_sandbox_could_change_is_refused(mut world: World) {
    world.host(&format!("ln -s {} link", world.binary.display())).ok();
    let link = world.workspace.join("link").display().to_string();
    world.variables.push(("BELLJAR_BIN".into(), link));
    world.run(&[], "true").fails_with("a link on the way to the belljar binary");
    world.run(&["--read-only"], "true").ok();
}
