//! `--write` of a path that does not exist.

use crate::support::World;

#[test]
fn a_missing_folder_is_made_and_a_missing_file_is_refused() {
    let world = World::new();
    world.run(&["--write", "~/.cache/tool"], "echo kept >~/.cache/tool/note").ok();
    assert_eq!(world.read(world.home.join(".cache/tool/note")), "kept\n");

    world.run(&["--write", "../out.json"], "true").fails_with("make the file first");
    assert!(!world.exists("../out.json"));
    world.create(&[]);
    world.belljar(&["update", "dev", "--write", "../v1.2/"]).ok();
    assert!(world.root.join("v1.2").is_dir());
}

#[test]
fn neither_an_untrusted_file_nor_a_dangling_link_gets_a_folder_made() {
    let world = World::new();
    world.host("ln -s ../elsewhere out").ok();
    world.run(&["--write", "out"], "true").fails_with("No such file");
    world.write("belljar.toml", "write = ['../elsewhere']");
    world.run(&[], "true").fails_with("belljar trust");
    world.belljar(&["trust"]).ok();
    assert!(!world.exists("../elsewhere"));
    world.run(&[], "touch ../elsewhere/made").ok();
    assert!(world.exists("../elsewhere/made"));
}
