//! Where the cgroups are, and that they go again.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use super::limited;
use crate::support::{World, eventually, processes_with, signal};

const ALL_LIMITS: [&str; 3] = ["--memory=64M", "--cpus=1", "--pids=32"];

/// The pid of a new program in `dev`, and the cgroups that Belljar made for it.
fn occupy(world: &World) -> (i32, Vec<PathBuf>) {
    let sleep = world.unique_sleep();
    world.spawn(&[], &format!("exec {sleep}"));
    let pid = processes_with(&sleep)[0];
    let memberships = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    let folder = |line: &str| {
        let (controllers, path) = line.split_once(':').unwrap().1.split_once(":/").unwrap();
        Path::new("/sys/fs/cgroup").join(controllers).join(path)
    };
    let made = memberships.lines().filter(|line| line.contains("/belljar-sandbox-"));
    let folders: Vec<_> = made.map(folder).collect();
    assert!(!folders.is_empty() && folders.iter().all(|folder| folder.is_dir()), "{memberships}");
    (pid, folders)
}

fn parent_of(pid: i32) -> i32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:\t")).unwrap().parse().unwrap()
}

#[test]
fn the_guest_is_outside_them_the_workload_cannot_change_them_and_a_stop_removes_them() {
    let Some(world) = limited(&ALL_LIMITS) else { return };
    let (program, folders) = occupy(&world);
    let guest = parent_of(parent_of(program));
    assert!(
        !fs::read_to_string(format!("/proc/{guest}/cgroup")).unwrap().contains("belljar-sandbox")
    );

    let reachable = world.sh("ls -l /proc/[0-9]*/fd/; true").ok();
    assert!(reachable.contains("/dev/null") && !reachable.contains("cgroup"), "{reachable}");
    let mounts = world.sh("grep ' /sys/fs/cgroup' /proc/mounts").ok();
    assert!(mounts.lines().all(|mount| mount.contains(" ro,")), "{mounts}");

    world.belljar(&["stop", "dev"]).ok();
    assert!(!folders.iter().any(|folder| folder.exists()), "{folders:?}");
}

#[test]
fn programs_see_their_own_limits_and_no_other_cgroup() {
    let Some(world) = limited(&["--memory=64M"]) else { return };
    let file = world.sh("find /sys/fs/cgroup -name memory.max -o -name memory.limit_in_bytes").ok();
    assert_eq!(world.sh(&format!("cat {file}")).ok(), (64 << 20).to_string());
    let memberships = world.sh("cat /proc/self/cgroup").ok();
    assert!(memberships.lines().all(|line| line.ends_with(":/")), "{memberships}");
    assert_ne!(world.sh(&format!("echo 1G >{file}")).status, 0);
    assert_eq!(world.sh("find /sys/fs/cgroup -name cgroup.procs").ok().lines().count(), 1);
}

#[test]
fn those_of_a_killed_launcher_are_swept_and_an_idle_sandbox_keeps_its_own() {
    let Some(idle) = limited(&ALL_LIMITS) else { return };
    let world = limited(&ALL_LIMITS).unwrap();
    for sweeper in [&["prune"][..], &["start", "dev"]] {
        let (program, folders) = occupy(&world);
        let guest = parent_of(parent_of(program));
        signal(parent_of(guest), Signal::KILL);
        eventually("the guest ended", || {
            fs::read_to_string(format!("/proc/{guest}/stat")).map_or(true, |it| it.contains(") Z"))
        });
        world.belljar(sweeper).ok();
        // systemd removes a scope in its own time.
        eventually("the cgroups went", || !folders.iter().any(|folder| folder.exists()));
    }
    occupy(&idle);
}

#[test]
fn limits_work_for_a_caller_with_a_bare_environment_and_after_an_update() {
    let Some(world) = limited(&["--pids=32"]) else { return };
    world.belljar(&["update", "dev", "--memory=32M"]).ok();
    world.belljar(&["stop", "dev"]).ok();
    let mut command = world.command(&["exec", "dev", "--", "sh", "-c", &super::hog(64)]);
    command.env_remove("XDG_RUNTIME_DIR").env_remove("DBUS_SESSION_BUS_ADDRESS");
    crate::support::Run::of(&mut command).fails_with("memory limit");
}
