use super::TREE;
use crate::support::{Run, User, World};

for_each_user!(an_apply_that_is_killed_tears_no_file_and_can_be_finished);

fn an_apply_that_is_killed_tears_no_file_and_can_be_finished(world: World) {
    for path in ["a", "b-swapped/x", "c-gone", "m-large", "z"] {
        world.write(path, "old\n");
    }
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "echo new | tee a z; rm -r b-swapped c-gone; touch b-swapped; mkdir -m 750 d; touch d/f
        echo z >.gitignore; head -c 3000000 /dev/urandom >m-large",
    );
    let inside = world.sh_in("dev", TREE);
    // The kernel kills it in the middle of its copy of the large file.
    let limited = format!("ulimit -c 0; ulimit -f 1000; exec {} apply dev", world.binary.display());
    assert_eq!(world.host(&limited).status, 128 + 25);
    assert_eq!(
        world.host("cat a m-large z; ls -A").ok(),
        "old\nold\nold\na\nb-swapped\nc-gone\nm-large\nz"
    );
    assert_eq!(world.sh_in("dev", TREE), inside);

    assert_eq!(world.apply(&[]), [""; 0]);
    assert_eq!(world.host(TREE).ok(), inside);
}

/// Runs shell text on the host, with a disk of 4 MiB at `small` that only it sees.
fn with_small_disk(world: &World, small: &std::path::Path, script: &str) -> Run {
    let script = format!(
        r#"belljar() {{ "$BINARY" "$@"; }}; trap 'belljar rm --force dev 2>/dev/null || true' EXIT
        mount -t tmpfs -o size=4m tmpfs "$0"; cd "$PWD"; {script}"#
    );
    let mut shell = world.host_command("unshare");
    Run::of(
        shell
            .env("BINARY", &world.binary)
            .args(["-Urm", "sh", "-ec", &script])
            .arg(world.mkdir(small)),
    )
}

#[test]
fn a_full_disk_fails_a_checkpoint_and_loses_nothing() {
    let Some(world) = World::of(User::Ordinary) else { return };
    let run = with_small_disk(
        &world,
        &world.state,
        "belljar create dev --no-workspace; belljar exec dev -- sh -c 'yes | head -c 3000000 >a'
        belljar checkpoint create dev one --json || true
        find ../state/scratch -mindepth 1; belljar checkpoint ls --json
        belljar exec dev -- sh -c 'wc -c <a; echo >a'; belljar checkpoint create dev one",
    );
    let lines: Vec<_> = run.ok().lines().map(str::to_owned).collect();
    assert!(
        lines[1].contains("LIMIT_EXCEEDED") && lines[1].contains("/workspace/a: No space"),
        "{run:?}"
    );
    assert_eq!(lines[2..], ["[]", "3000000", "one"]);
}

#[test]
fn a_restore_that_cannot_keep_the_present_files_replaces_nothing() {
    let Some(world) = World::of(User::Ordinary) else { return };
    let run = with_small_disk(
        &world,
        &world.state,
        "belljar create dev --no-workspace; belljar checkpoint create dev one
        belljar exec dev -- sh -c 'yes | head -c 3000000 >a'
        belljar checkpoint restore dev one --json || true
        belljar exec dev -- sh -c 'wc -c <a; rm a'; belljar checkpoint restore dev one >/dev/null",
    );
    assert!(
        run.ok().contains("nothing was restored") && run.ok().ends_with("\n3000000"),
        "{run:?}"
    );
}

#[test]
fn a_full_disk_fails_an_apply_and_loses_nothing() {
    let Some(world) = World::of(User::Ordinary) else { return };
    let run = with_small_disk(
        &world,
        &world.workspace,
        "echo old >b; yes | head -c 3000000 >filler; belljar create dev --overlay
        belljar exec dev -- sh -c 'echo new >a; yes | head -c 3000000 >b'
        belljar apply dev --json || true
        cat b; rm filler; belljar apply dev >/dev/null; ls -A; wc -c <b",
    );
    let lines: Vec<_> = run.ok().lines().map(str::to_owned).collect();
    assert!(lines[1].contains("LIMIT_EXCEEDED") && lines[1].contains("/b: No space"), "{run:?}");
    assert_eq!(lines[2..], ["old", "a", "b", "3000000"]);
}

#[test]
fn a_mount_inside_the_workspace_is_refused() {
    let Some(world) = World::of(User::Ordinary) else { return };
    with_small_disk(&world, "a mount".as_ref(), "belljar create dev --overlay")
        .fails_with("a mount");
    world.create(&["--overlay"]);
}

#[test]
fn folders_nested_too_deep_are_refused_and_can_be_discarded() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", "mkdir -p $(printf 'd/%.0s' $(seq 250))");
    assert_eq!(world.changes(&[]).len(), 1);
    world.checkpoint("create", "dev", "one");
    world.sh_in("dev", "mkdir -p $(printf 'd/%.0s' $(seq 300))");
    world.refused(&["diff", "dev"], "LIMIT_EXCEEDED");
    world.refused(&["checkpoint", "create", "dev", "two"], "LIMIT_EXCEEDED");
    world.belljar(&["discard", "dev"]).ok();
    assert_eq!(world.changes(&[]), [""; 0]);
}
