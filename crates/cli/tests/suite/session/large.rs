//! Large repositories: Git LFS, and shallow clones.

use super::origin::{Answer, Origin, Sessions, served, text};
use crate::support::World;

fn with_large_file(world: &World) -> Origin<'_> {
    world.host("git lfs install --skip-repo").ok();
    let origin = Origin::new(world);
    origin.change("trunk", "git lfs track '*.bin' >/dev/null; echo first >a.bin");
    origin
}

#[test]
fn large_files_come_in_and_go_out_with_the_token_on_the_host() {
    let (world, server) = served(World::new());
    let origin = with_large_file(&world).served_by(&server);
    assert_eq!(origin.start(&[]).value()["warnings"], serde_json::json!([]));
    assert_eq!(world.sh("cat a.bin; git status --porcelain").ok(), "first");

    origin.change("trunk", "echo second >a.bin");
    world.session("sync", &[]).value();
    world.commit("echo own >b.bin");
    world.session("push", &[]).value();
    assert!(origin.git("show belljar/dev:b.bin").starts_with("version https://git-lfs"));
    let clone = format!("git clone -q -b belljar/dev {} ../c; cat ../c/*.bin", origin.path);
    assert_eq!(world.host(&clone).ok(), "second\nown");
    world.belljar(&["rm", "dev"]).ok();
}

#[test]
fn large_files_that_were_not_pushed_are_saved_beside_the_bundle() {
    let world = World::new();
    with_large_file(&world).start(&[]).value();
    world.sh("git rm -q a.bin; echo unsaved >b.bin").ok();
    world.belljar(&["rm", "dev"]).fails_with("unpushed work");
    let bundle = text(&world.session("retire", &["--delete"]).value()["bundle"]);
    let clone = format!("git clone -q -c lfs.storage=$(dirname {bundle})/lfs {bundle} ../c");
    assert_eq!(world.host(&format!("{clone}; cat ../c/b.bin")).ok(), "unsaved");
}

#[test]
fn a_large_file_that_the_server_lacks_stays_a_pointer_with_a_warning() {
    let world = World::new();
    let origin = with_large_file(&world);
    world.host(&format!("rm -r {}/lfs", origin.path)).ok();
    assert!(text(&origin.start(&[]).value()["warnings"][0]).contains("only pointers"));
    assert!(world.sh("cat a.bin").ok().starts_with("version https://git-lfs"));
}

#[test]
fn a_shallow_session_syncs_pushes_and_leaves_other_sessions_their_history() {
    let world = World::new();
    let origin = Origin::new(&world);
    let change = |text| origin.change("trunk", &format!("echo {text} >a.txt"));
    let count = |name| world.inside(name, "git rev-list --count HEAD").ok();
    change("two");
    origin.start(&["--depth", "1"]).value();
    origin.start_as("whole", &[]).value();
    assert_eq!([count("dev"), count("whole")], ["1", "2"]);
    origin.start(&["--depth", "2"]).refused("CONFLICT", "another depth");

    world.commit("echo own >b.txt");
    change("three");
    change("four");
    world.belljar(&["prune"]).ok();
    assert_eq!(world.session("sync", &[]).value()["commits"], 2);
    world.session("push", &[]).value();
    assert_eq!(origin.git("rev-list --count belljar/dev"), "6");
}
