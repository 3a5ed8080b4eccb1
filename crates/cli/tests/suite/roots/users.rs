use serde_json::json;

use super::*;
use crate::support::{with_many_users, with_one_user};

for_each_user!(
    the_sandboxs_user_owns_its_root_and_writes_the_workspace_as_the_caller,
    sudo_makes_any_user_root,
);

fn the_sandboxs_user_owns_its_root_and_writes_the_workspace_as_the_caller(world: World) {
    load(&world, usual().set("User", json!("db")));
    let script = "touch ~/own /etc/motd file; echo $(id -u) $(id -g) $USER $(stat -c %u /etc/motd)";
    assert_eq!(world.run(&[IMAGE], script).ok(), "70 71 db 70");
    world.host("test -O file -a -G file").ok();
    assert_eq!(world.run(&[IMAGE, "--user=root:staff"], script).ok(), "0 50 root 0");
    assert_eq!(world.run(&[IMAGE, "--user=123456:7"], script).ok(), "123456 7 123456 123456");
}

fn sudo_makes_any_user_root(world: World) {
    load(&world, usual());
    for (user, id) in [("--user=root", 0), ("--user=db", 70)] {
        let script = "sudo -n A=1 sh -c 'echo $(id -u) $A $HOME $SUDO_UID $B'; id -u";
        let found = world.run(&[IMAGE, user, "-eB=kept"], script).ok();
        assert_eq!(found, format!("0 1 /root {id} kept\n{id}"));
    }
    world.run(&[IMAGE], "sudo absent").fails_with("sudo: cannot run absent");
}

#[test]
fn with_one_user_a_change_of_owner_succeeds_and_does_nothing() {
    with_one_user(|world| {
        load(&world, usual());
        assert_eq!(world.run(&[IMAGE], "chown db /etc/motd && stat -c %u /etc/motd").ok(), "0");
        world.run(&[IMAGE], "sudo -u db id").fails_with("--user db");
    });
}

#[test]
fn with_many_users_each_owns_its_files_in_the_root_and_none_in_the_workspace() {
    with_many_users(|world| {
        load(&world, usual());
        world.create(&[IMAGE]);
        let script = "mkdir -m 700 /data; touch file; chown db /data file; stat -c %u /data file
            sudo -u db sh -c 'id -u; touch /data/own; ! touch /etc/motd'";
        assert_eq!(world.sh(script).ok(), "70\n0\n70");
        world.host("test -O file").ok();

        let sleep = world.unique_sleep();
        world.exec(&["--timeout=200ms"], &format!("sudo -u db {sleep}")).fails_with("timed out");
        assert!(crate::support::processes_with(&sleep).is_empty());
        world.belljar(&["rm", "dev"]).ok();
        assert_eq!(world.host("cd $BELLJAR_HOME; find sandboxes scratch -mindepth 1").ok(), "");
    });
}
