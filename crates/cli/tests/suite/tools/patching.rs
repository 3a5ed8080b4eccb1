use serde_json::json;

use super::client::{Client, assert_has};
use super::saved_ways;
use crate::support::World;

for_each_provider!(
    a_diff_from_git_is_applied_exactly,
    the_begin_patch_form_adds_moves_and_deletes,
    a_patch_keeps_the_way_that_a_file_was_saved,
);

fn a_diff_from_git_is_applied_exactly(world: World) {
    let mut client = Client::start(&world, &[]);
    let made = client.sh(
        r#"set -e; git init -q; seq 50 >edited; seq 100 150 >'old name'; echo x >gone; echo y >run
        printf 'a\r\nb\r\n' >dos; printf 'no end' >unended; git add -A; git commit -qm one
        sed -i 's/^3$/three/; /^40$/d' edited; mkdir d; git mv 'old name' 'd/é "new"'; echo 151 >>'d/é "new"'
        rm gone; chmod +x run; : >empty; printf 'c\r\n' | tee -a dos >new-dos; echo >>unended
        git add -A; git commit -qm two; git format-patch -1 --stdout; git tag two; git reset -q --hard HEAD~"#,
    );
    let applied = client.call("apply_patch", json!({ "patch": made.data["stdout"] }));
    assert_eq!(applied.data["files"].as_array().unwrap().len(), 9, "{}", applied.text);
    assert_eq!(client.sh("git add -A; git diff --cached two").text, "[exit code 0]");
}

fn the_begin_patch_form_adds_moves_and_deletes(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    world.put("a", "one\ntwo\n");
    world.put("gone", "x");
    let patch = "*** Begin Patch\n*** Add File: d/new\n+hello\n*** Update File: a\n*** Move to: b\n@@\n one\n-two\n+2\n\
        *** Delete File: gone\n*** End Patch\n";
    let applied = client.call("apply_patch", json!({ "patch": patch }));
    assert_eq!(
        applied.text,
        "Applied the patch to 4 files.\nDeleted a\nAdded b\nAdded d/new\nDeleted gone"
    );
    assert_eq!(world.sh("cat b d/new").stdout, "one\n2\nhello\n");
    assert_eq!(world.sh("ls -A").ok(), "b\nd");
}

fn a_patch_keeps_the_way_that_a_file_was_saved(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    let patch = "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n un\n-café\n+thé\n+fin\n";
    for ((way, before), (_, after)) in
        saved_ways("un\ncafé\n").into_iter().zip(saved_ways("un\nthé\nfin\n"))
    {
        for patch in ["\n", "\r\n", "\r"].map(|end| format!("{patch}   \n").replace('\n', end)) {
            world.put("f", &before);
            client.call("apply_patch", json!({ "patch": patch }));
            assert_eq!(world.get("f"), after, "{way}");
        }
    }
}

#[test]
fn a_patch_lands_whole_or_not_at_all() {
    let world = World::new();
    ["a", "b", "gone"].iter().for_each(|name| drop(world.write(name, "one\n")));
    let sealed = world.write("z/sealed", "one\n");
    let mut client = Client::start(&world, &["--read", sealed.to_str().unwrap()]);
    let patch = |last: &str| {
        let start = "*** Begin Patch\n*** Update File: a\n-one\n+1\n*** Add File: d/e/new\n+x\n*** Delete File: gone";
        json!({ "patch": format!("{start}\n{last}\n*** End Patch") })
    };
    let failures = [
        (
            "*** Update File: b\n-One\n+1",
            "CONFLICT",
            "cannot patch b: hunk 1: its lines were not found",
        ),
        ("*** Add File: b\n+1", "ALREADY_EXISTS", "cannot add b"),
        ("*** Update File: missing\n-one\n+1", "NOT_FOUND", "missing"),
        ("*** Update File: b\none", "INVALID_ARGUMENT", "line 9 of the patch"),
        ("*** Update File: z/sealed\n-one\n+1", "PERMISSION_DENIED", "read-only in the sandbox"),
        ("*** Delete File: z/sealed", "CONFLICT", "the sandbox protects this path"),
    ];
    for (last, code, cause) in failures {
        assert_has(&client.fail("apply_patch", patch(last), code), cause);
        assert_eq!(
            world.host("ls -A; cat a b gone").ok(),
            "a\nb\ngone\nz\none\none\none",
            "{last}"
        );
    }
    client.call("apply_patch", patch("*** Update File: b\n-one\n+1"));
    assert_eq!(world.host("ls -A; cat a b").ok(), "a\nb\nd\nz\n1\n1");
}
