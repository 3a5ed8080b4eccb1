use super::{assert_ended, assert_exhausted, hog, limited, result};

#[test]
fn a_hog_is_named_the_sandbox_lives_on_and_a_plain_kill_is_not_blamed() {
    let Some(world) = limited(&["--memory=64M"]) else { return };
    let fitting = result(&world, &[], &hog(24));
    assert_ended(&fitting, "exited", None);
    let peak = fitting["peak_memory_bytes"].as_u64().unwrap();
    assert!((24 << 20..64 << 20).contains(&peak), "{fitting}");

    // Where the host has swap, this would succeed if the limit left swap out.
    let ended = result(&world, &[], &format!("exec {}", hog(96)));
    assert_exhausted(&ended, "memory");
    assert_eq!(ended["signal"], "SIGKILL");
    assert_eq!(world.sh("echo alive").ok(), "alive");
    assert_ended(&result(&world, &[], "kill -9 $$"), "signaled", None);
    world.belljar(&["stop", "dev"]).ok();
}

#[test]
fn a_parent_that_fails_in_turn_is_named_and_a_bystander_is_not() {
    let Some(world) = limited(&["--memory=64M"]) else { return };
    let bystander = world.spawn(&["--stdin"], "read line; kill -9 $$");

    let parent = result(&world, &[], &format!("{} || exit 2", hog(96)));
    assert_exhausted(&parent, "memory");
    assert_eq!(parent["exit_code"], 2);
    assert_ended(&result(&world, &[], &format!("{} || true", hog(96))), "exited", None);

    world.belljar(&["send", "dev", &bystander, "--close"]).ok();
    assert_ended(&world.belljar(&["wait", "dev", &bystander, "--json"]).json(), "signaled", None);
}

#[test]
fn files_in_memory_count_and_a_sandbox_that_is_full_of_them_still_stops() {
    let Some(world) = limited(&["--memory=32M"]) else { return };
    assert_exhausted(&result(&world, &[], "exec head -c 64M /dev/zero >/dev/shm/fill"), "memory");
    world.belljar(&["ps", "dev"]).ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("echo alive").ok(), "alive");
}

#[test]
fn address_space_that_is_only_reserved_does_not_count() {
    let Some(world) = limited(&["--memory=64M"]) else { return };
    // As Node does for WebAssembly.
    world.sh("python3 -Sc 'import mmap; mmap.mmap(-1, 10 << 30, mmap.MAP_PRIVATE, 0)'").ok();
}

#[test]
fn inspect_shows_current_use() {
    let Some(world) = limited(&["--memory=128M"]) else { return };
    let usage = || world.belljar(&["inspect", "dev", "--json"]).json()["usage"].take();
    assert!(usage()["memory_bytes"].as_u64().unwrap() < 16 << 20);

    let hold = "exec python3 -Suc 'held = b\"x\" * (32 << 20); print(\"full\"); input()'";
    let id = world.spawn(&["--stdin"], hold);
    world.belljar(&["wait", "dev", &id, "--for-text", "full"]).ok();
    let used = usage();
    assert!(used["memory_bytes"].as_u64().unwrap() >= 32 << 20, "{used}");
    assert_eq!(used["pids"], 1);
}
