use serde_json::{Value, json};

use crate::support::World;

for_each_remote!(
    changes_come_back_through_diff_and_apply,
    a_checkpoint_is_restored_and_forked,
    run_keeps_a_sandbox_that_holds_changes,
    code_mode_edits_an_uploaded_file_through_the_tools,
);

fn changes(world: &World, name: &str) -> Vec<String> {
    let describe = |row: &Value| {
        format!("{} {}", row["change"].as_str().unwrap(), row["path"].as_str().unwrap())
    };
    world
        .belljar(&["diff", name, "--json"])
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn changes_come_back_through_diff_and_apply(world: World) {
    world.host("mkdir -p old/deep swap; touch old/deep/f swap/f same; echo 1 >edit; echo 1 >undo; ln -s same link").ok();
    world.create(&["--overlay"]);
    assert_eq!(changes(&world, "dev"), [""; 0]);
    world.sh("echo 2 >edit; echo 2 >undo; rm -r old swap; touch swap; mkdir 'a b'; echo x >'a b/é'; ln -sf edit link").ok();
    let all = [
        "added a b/é",
        "modified edit",
        "modified link",
        "deleted old/deep/f",
        "added swap",
        "deleted swap/f",
        "modified undo",
    ];
    assert_eq!(changes(&world, "dev"), all);
    assert_eq!(world.read("edit"), "1\n");
    world.belljar(&["rm", "dev", "--json"]).error("CONFLICT");

    world.belljar(&["discard", "dev", "undo"]).ok();
    assert_eq!(world.sh("cat undo edit; mkdir old; touch old/again").ok(), "1\n2");
    world.belljar(&["apply", "dev"]).ok();
    let tree = "find . | LC_ALL=C sort; cat link undo";
    assert_eq!(
        world.host(tree).ok(),
        ".\n./a b\n./a b/é\n./edit\n./link\n./old\n./old/again\n./same\n./swap\n./undo\n2\n1"
    );
    assert_eq!(world.sh(tree).ok(), world.host(tree).ok());
    world.belljar(&["rm", "dev"]).ok();
}

fn a_checkpoint_is_restored_and_forked(world: World) {
    world.create(&["--no-workspace"]);
    world.sh("echo one >file; echo home >~/note; mkdir shut; touch shut/f; chmod 500 shut").ok();
    world.belljar(&["checkpoint", "create", "dev", "first"]).ok();
    // The same size and time, as a build tool might leave it.
    world
        .sh("touch -r file ~/time; echo two >file; touch -r ~/time file; rm ~/note; touch later")
        .ok();
    world.belljar(&["checkpoint", "restore", "dev", "first"]).ok();
    let show = "cat file ~/note; ls; stat -c %a shut";
    assert_eq!(world.sh(show).ok(), "one\nhome\nfile\nshut\n500");

    for (name, provider) in [("twin", world.provider), ("near", "native")] {
        world.belljar(&["create", name, "--from", "first", "--provider", provider]).ok();
        assert_eq!(
            world.belljar(&["exec", name, "--", "sh", "-c", show]).ok(),
            world.sh(show).ok()
        );
    }
}

fn run_keeps_a_sandbox_that_holds_changes(world: World) {
    world.write("given", "text");
    assert_eq!(world.run(&["--overlay"], "cat given").ok(), "text");
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
    world.run(&["--overlay"], "cp given made").ok();
    let kept = world.belljar(&["ls", "--json"]).json()[0]["name"].take();
    world.belljar(&["apply", kept.as_str().unwrap()]).ok();
    assert_eq!(world.read("made"), "text");
}

fn code_mode_edits_an_uploaded_file_through_the_tools(world: World) {
    world.write("f", "a\r\nb\r\n");
    let edit = "await external_edit_file({ path: 'f', old_string: 'b', new_string: 'B' });";
    world.write(
        "../edit.ts",
        format!("{edit} return (await external_read_file({{ path: 'f' }})).content.includes('B')"),
    );
    world.create(&["--overlay"]);
    assert_eq!(world.belljar(&["code", "../edit.ts", "--sandbox", "dev"]).ok(), "true");
    world.belljar(&["apply", "dev"]).ok();
    assert_eq!(world.read("f"), "a\r\nB\r\n");
}

#[test]
fn a_sync_sends_only_what_the_host_has_changed() {
    let world = World::on("command");
    world.host("echo 1 >kept; echo 1 >edited; echo 1 >gone").ok();
    world.create(&[]);
    let inode = world.sh("echo own >held; stat -c %i.%z kept").ok();
    world.belljar(&["stop", "dev"]).ok();
    world.host("echo 22 >edited; rm gone").ok();
    world.belljar(&["sync", "dev"]).ok();
    assert_eq!(world.sh("ls; cat edited held").ok(), "edited\nheld\nkept\n22\nown");
    assert_eq!(world.sh("stat -c %i.%z kept").ok(), inode);
    assert_eq!(changes(&world, "dev"), ["added held"]);
}

#[test]
fn an_edit_on_both_sides_is_a_conflict() {
    let world = World::on("command");
    world.write("both", "old");
    world.create(&[]);
    world.write("both", "the user's");
    world.write("new", "the user's");
    world.sh("echo theirs >both").ok();
    assert_eq!(changes(&world, "dev"), ["modified both"]);
    world.belljar(&["apply", "dev", "--json"]).error("CONFLICT");
    world.belljar(&["stop", "dev"]).ok();
    world.sh("true").ok();
    world.belljar(&["apply", "dev", "--json"]).error("CONFLICT");
    assert_eq!(world.read("both"), "the user's");
}

#[test]
fn a_hidden_path_neither_leaves_the_host_nor_is_replaced() {
    let world = World::on("command");
    world.host("echo key >.env; echo text >shown").ok();
    world.create(&["--hide", ".env"]);
    assert_eq!(world.sh("ls -A; echo forged >.env; echo more >shown").ok(), "shown");
    assert_eq!(changes(&world, "dev"), ["modified shown"]);
}

#[test]
fn files_that_the_far_end_has_lost_are_not_taken_for_deletions() {
    let world = World::on("command");
    world.write("file", "text");
    world.create(&[]);
    world.sh("touch held").ok();
    world.belljar(&["stop", "dev"]).ok();
    world.host("rm -r ../far").ok();
    assert_eq!(world.sh("ls").ok(), "file\nheld");
    assert_eq!(changes(&world, "dev"), ["added held"]);
}

#[test]
fn holes_travel_as_holes_both_ways() {
    let world = World::on("command");
    let make = "truncate -s 100G $0; echo mid >>$0; truncate -s 200G $0";
    let look = "stat -c %s $0; tail -c +$((100 * 1024 * 1024 * 1024 + 1)) $0 | head -n 1";
    world.host(&make.replace("$0", "../sparse")).ok();
    world.host("mv ../sparse given").ok();
    world.create(&[]);
    world.sh(&make.replace("$0", "~/made")).ok();
    world.belljar(&["checkpoint", "create", "dev", "one"]).ok();
    world.belljar(&["checkpoint", "restore", "dev", "one"]).ok();
    for path in ["given", "~/made"] {
        assert_eq!(world.sh(&look.replace("$0", path)).ok(), format!("{}\nmid", 200_u64 << 30));
    }
}

#[test]
fn a_tree_too_deep_to_travel_holds_nothing_else_back() {
    let world = World::on("command");
    world.create(&["--no-workspace"]);
    world.sh("touch near; mkdir -p $(printf 'd/%.0s' $(seq 300))").ok();
    world.belljar(&["checkpoint", "create", "dev", "one"]).ok();
    world.belljar(&["create", "fork", "--from", "one"]).ok();
    let look = ["exec", "fork", "--", "sh", "-c", "ls; find d | wc -l"];
    assert_eq!(world.belljar(&look).ok(), "d\nnear\n256");
}

#[test]
fn a_file_that_the_sandbox_added_is_no_conflict_however_often_it_travels() {
    let world = World::on("command");
    world.create(&[]);
    for _ in 0..2 {
        world.sh("echo line >>added").ok();
        assert_eq!(changes(&world, "dev"), ["added added"]);
    }
    world.write("beside", "the user's");
    world.belljar(&["apply", "dev"]).ok();
    assert_eq!(world.read("added"), "line\nline\n");
}
