//! Commits whose files are in Git LFS.

use crate::support::World;

for_each_user!(fetch_brings_the_contents_of_large_files);

const EDIT: &str = "echo v2 >m.bin; git commit -qam v2";
const RENAME: &str = "git mv m.bin n.bin; git commit -qm rename";
/// Sets `$object` to the place of what [`EDIT`] writes.
const OBJECT: &str = "object=.git/lfs/objects/81/db/$(echo v2 | sha256sum | cut -c-64)";

fn project(world: &World) {
    world.commit_all();
    world.host("git lfs install --local; git lfs track '*.bin'; echo v1 >m.bin").ok();
    world.host("git add .; git commit -qm v1").ok();
    world.create(&["--overlay"]);
}

fn fetch_brings_the_contents_of_large_files(world: World) {
    project(&world);
    world.sh_in("dev", EDIT);
    world.host("git commit -q --allow-empty -m mine").ok();
    world.belljar(&["sync", "dev"]).ok();
    world.refused(&["rm", "dev"], "CONFLICT");
    world.belljar(&["fetch", "dev"]).ok();
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(world.host("git merge -q belljar/dev; cat m.bin").ok(), "v2");
}

#[test]
fn an_apply_brings_earlier_contents_too_and_root_gives_them_to_the_owner() {
    let world = World::new();
    project(&world);
    world.sh_in("dev", &format!("{EDIT}; echo v3 >m.bin; git commit -qam v3"));
    world.host("[ $(id -u) != 0 ] || chown -R 65534 .git").ok();
    world.apply(&[]);
    let strangers = "find .git/lfs ! -uid $(stat -c %u .git)";
    assert_eq!(world.host(&format!("{OBJECT}; cat m.bin $object; {strangers}")).ok(), "v3\nv2");
}

#[test]
fn an_object_is_taken_only_if_it_is_new_and_what_its_name_says() {
    let world = World::new();
    project(&world);
    let spoil = "for it in $(find .git/lfs/objects -type f); do rm $it; echo bad >$it; done";
    world.sh_in("dev", &format!("{EDIT}; {spoil}"));
    let stored = || world.host("find .git/lfs/objects ! -type d -exec cat {} + | sort").ok();
    assert!(world.refused(&["fetch", "dev"], "IO_ERROR").contains("is damaged"));
    world.refused(&["apply", "dev", "--all"], "IO_ERROR");
    world.sh_in("dev", &format!("{OBJECT}; ln -sf $PWD/m.bin $object"));
    world.belljar(&["fetch", "dev"]).ok();
    assert_eq!(stored(), "v1");
    world.refused(&["rm", "dev"], "CONFLICT");

    world.sh_in("dev", &format!("{OBJECT}; rm $object; cp m.bin $object"));
    world.apply(&["--all"]);
    assert_eq!(stored(), "v1\nv2");
}

#[test]
fn an_edit_of_a_large_file_follows_its_rename() {
    for (host, sandbox) in [(RENAME, EDIT), (EDIT, RENAME)] {
        let world = World::new();
        project(&world);
        world.sh_in("dev", sandbox);
        world.host(host).ok();
        world.apply(&["--all"]);
        assert_eq!(world.host("ls; cat n.bin; git status -s").ok(), "n.bin\nv2");
    }
}
