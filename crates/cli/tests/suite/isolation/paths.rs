use std::os::unix::fs::MetadataExt;

use crate::support::{User, World};

for_each_user!(
    only_the_workspace_and_the_private_folders_are_writable,
    the_home_and_tmp_are_private_and_last,
    only_the_listed_variables_are_inherited,
    read_write_and_read_only_mean_what_they_say,
    a_copy_is_private_and_made_once,
    hidden_paths_can_be_neither_read_nor_changed,
    the_state_folder_is_never_visible,
    the_config_file_cannot_be_changed,
    a_mount_source_that_became_a_link_is_refused,
    ordinary_programs_find_what_they_expect,
);

fn only_the_workspace_and_the_private_folders_are_writable(world: World) {
    world.write("../beside", "secret");
    world.create(&[]);
    world.sh("echo made >file; touch ~/a /tmp/a /var/tmp/a /dev/shm/a").ok();
    assert_eq!(world.read("file"), "made\n");
    assert_eq!(
        world.workspace.join("file").metadata().unwrap().uid(),
        world.home.metadata().unwrap().uid()
    );
    for path in ["/usr/a", "/etc/a", "/a", "/etc/passwd", "/dev/a"] {
        assert_ne!(world.sh(&format!("echo >>{path}")).status, 0, "{path}");
    }
    world.sh("touch /usr/a").fails_with("Read-only file system");
    world.sh("cat ../beside").fails_with("No such file");
}

fn the_home_and_tmp_are_private_and_last(world: World) {
    world.write(world.home.join(".ssh/id"), "key");
    world.create(&[]);
    assert_eq!(world.sh("echo $HOME").ok(), world.home.to_str().unwrap());
    world.sh("cat ~/.ssh/id").fails_with("No such file");
    world.sh("mktemp && echo k >/tmp/k && echo h >~/h").ok();
    world.belljar(&["stop", "dev"]).ok();

    assert_eq!(world.sh("cat /tmp/k ~/h").ok(), "k\nh");
    assert!(!world.exists(world.home.join("h")));
    world.run(&[], "cat ~/h").fails_with("No such file");
}

fn only_the_listed_variables_are_inherited(mut world: World) {
    let given = [("TOKEN", "hunter2"), ("WANTED", "yes"), ("TZ", "UTC"), ("LC_TIME", "C")];
    world.variables = given.map(|(name, value)| (name.into(), value.into())).into();
    world.create(&["-e", "WANTED"]);
    assert_eq!(world.sh("echo $WANTED $TZ $LC_TIME").ok(), "yes UTC C");
    let everything = world.sh("env; cat /proc/*/environ /proc/*/cmdline").stdout;
    assert!(everything.contains("WANTED=yes") && !everything.contains("hunter2"));

    // A file call runs in a copy of the guest, which is a copy of the keeper.
    world.belljar(&["cp", "dev:/proc/self/cmdline", "../cmdline"]).ok();
    assert_eq!(world.read("../cmdline").trim_end_matches('\0'), "belljar __jail");
    let keeper = crate::support::processes_with(&format!("__keeper {}", world.state.display()));
    let launcher = world.host(&format!("pgrep -P {}", keeper[0])).ok();
    let variables = |pid: &str| world.read(format!("/proc/{pid}/environ"));
    assert!(variables(&keeper[0].to_string()).contains("hunter2"));
    assert!(!variables(&launcher).contains("hunter2"));
}

fn read_write_and_read_only_mean_what_they_say(world: World) {
    world.write("../in/a", "a");
    world.write("../single", "s");
    world.mkdir(world.outside("out"));
    let moved = format!("{}:/data/in", world.outside("in"));
    world.create(&["--read-only", "--read", &moved, "--read", "../single", "--write", "../out"]);

    assert_eq!(world.sh("cat /data/in/a ../single; echo b >../out/b").ok(), "as");
    assert_eq!(world.read("../out/b"), "b\n");
    for path in ["/data/in/a", "../single", "new"] {
        world.sh(&format!("echo >{path}")).fails_with("Read-only file system");
    }
    world.belljar(&["cp", "../single", "dev:new", "--json"]).error("PERMISSION_DENIED");
}

fn a_copy_is_private_and_made_once(world: World) {
    let settings = world.write(world.home.join(".agent/settings"), "first");
    world.write("../elsewhere", "far");
    world.create(&["--copy", "~/.agent", "--copy", "../elsewhere:/srv/far"]);
    assert_eq!(
        world.sh("cat ~/.agent/settings /srv/far; echo mine >~/.agent/settings").ok(),
        "firstfar"
    );
    assert_eq!(world.read(&settings), "first");
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("cat ~/.agent/settings").ok(), "mine");
    world.run(&["--copy", "../elsewhere:here", "--json"], "true").error("INVALID_ARGUMENT");
}

fn hidden_paths_can_be_neither_read_nor_changed(world: World) {
    for path in [".env", "app/.env", "conf/keys/a", "shown"] {
        world.write(path, "text");
    }
    world.create(&["--hide", ".env", "--hide", "conf/keys"]);
    assert_eq!(world.sh("cat shown").ok(), "text");
    assert_eq!(world.sh("cat .env app/.env && ls -A conf/keys").ok(), "");
    let attempts = ["touch conf/keys/b", "echo >.env", "rm .env", "mv conf c", "chmod 644 .env"];
    for attempt in attempts {
        assert_ne!(world.sh(attempt).status, 0, "{attempt}");
    }
    world.belljar(&["cp", "dev:.env", "../copy"]).ok();
    assert_eq!(world.read("../copy"), "");
    assert_eq!(world.read(".env"), "text");
}

fn the_state_folder_is_never_visible(mut world: World) {
    world.state = world.mkdir("deep").join("state");
    world.create(&[]);
    world.sh("ls deep").ok();
    world.sh("ls deep/state").fails_with("Permission denied");
    world.sh("mv deep other").fails_with("busy");
    world.run(&["--read", "deep/state/sandboxes", "--json"], "true").error("INVALID_ARGUMENT");
}

fn the_config_file_cannot_be_changed(world: World) {
    world.write("conf/jar.toml", "workspace = '..'");
    world.create(&["--config", "conf/jar.toml"]);
    world.sh("cat conf/jar.toml; touch conf/other").ok();
    for attempt in ["echo >>conf/jar.toml", "mv conf/other conf/jar.toml", "mv conf c"] {
        assert_ne!(world.sh(attempt).status, 0, "{attempt}");
    }
}

fn a_mount_source_that_became_a_link_is_refused(world: World) {
    world.write("data/a", "a");
    world.create(&["--read", "data:/data"]);
    world.sh(&format!("cat /data/a; mv data old; ln -s {} data", world.home.display())).ok();
    world.belljar(&["stop", "dev"]).ok();
    world.sh("true").fails_with("it is now a link");
}

fn ordinary_programs_find_what_they_expect(world: World) {
    world.create(&[]);
    world.sh("python3 -c 'import multiprocessing as m, os; m.Lock(); os.openpty()'").ok();
    world.sh("touch a; tar --owner 1234 -cf a.tar a; tar -xf a.tar").ok();
    assert_eq!(world.sh("whoami").ok(), world.host("whoami").ok());
    world.sh("head -c1 /dev/urandom /dev/zero >/dev/null; echo | cat /dev/stdin; getent hosts $(uname -n)").ok();
}

#[test]
fn roots_workload_has_a_strangers_rights_to_the_system() {
    let Some(world) = World::of(User::Root) else { return };
    world.host("head -c1 /etc/shadow").ok();
    world.run(&[], "cat /etc/shadow").fails_with("Permission denied");
    world.run(&[], "touch file; chmod 755 file").ok();
    world.run(&[], "chmod u+s file").fails_with("not permitted");
}

#[test]
fn roots_workload_makes_files_for_the_workspaces_owner() {
    let Some(world) = World::of(User::Root) else { return };
    world.host("git init -q; chown -R 4242:4343 .").ok();
    world.run(&[], "touch new; git add new; git commit -qm new").ok();
    assert_eq!(world.host("stat -c %u:%g new").ok(), "4242:4343");
}
