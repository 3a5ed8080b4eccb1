use super::*;
use crate::support::with_many_users;

for_each_user!(a_checkpoint_holds_the_root_for_restores_and_forks);

fn inside(world: &World, name: &str, script: &str) -> String {
    world.belljar(&["exec", name, "--", "sh", "-ec", script]).ok()
}

fn a_checkpoint_holds_the_root_for_restores_and_forks(world: World) {
    load(&world, usual());
    world.create(&[IMAGE, "--overlay", "--user=db"]);
    world.sh("echo saved >/etc/motd; rm /etc/group; echo home >~/file; echo held >file").ok();
    world.belljar(&["checkpoint", "create", "dev", "saved"]).ok();
    world.sh("echo later >/etc/motd; touch /etc/group").ok();
    // Neither needs the name any more.
    world.belljar(&["image", "rm", "localhost/test"]).ok();
    world.belljar(&["create", "fork", "--from=saved"]).ok();
    world.belljar(&["checkpoint", "restore", "dev", "saved"]).ok();
    for name in ["dev", "fork"] {
        let found =
            inside(&world, name, "echo $USER $(cat /etc/motd ~/file file); ls /etc/g* || :");
        assert_eq!(found, "db saved home held");
        inside(&world, name, "echo own >/etc/motd");
    }
    assert!(!world.exists("file"));
}

#[test]
fn a_checkpoint_fits_only_its_own_image() {
    let world = World::new();
    load(&world, usual());
    world.create(&[IMAGE, "--no-workspace"]);
    world.belljar(&["checkpoint", "create", "dev", "saved"]).ok();
    let fork = ["create", "fork", "--from=saved"];
    world.belljar(&[&fork[..], &["--image=localhost/other"]].concat()).fails_with("localhost/test");
    world.belljar(&[&fork[..], &[IMAGE]].concat()).ok();

    world.belljar(&["create", "plain", "--no-workspace"]).ok();
    world.belljar(&["checkpoint", "restore", "plain", "saved"]).fails_with("no image");
    load(&world, Image::with_shell([]));
    world.belljar(&["create", "newer", IMAGE, "--no-workspace"]).ok();
    world.belljar(&["checkpoint", "restore", "newer", "saved"]).fails_with("another version");
}

#[test]
fn a_checkpoint_keeps_owners_and_a_fork_can_be_one_of_them() {
    with_many_users(|world| {
        load(&world, usual());
        world.create(&[IMAGE, "--no-workspace"]);
        let make = "mkdir -m 700 /data; echo rows >/data/table; chmod 600 /data/table";
        world.sh(&format!("{make}; chown -R 70:71 /data")).ok();
        world.belljar(&["checkpoint", "create", "dev", "saved"]).ok();
        for (name, user) in [("same", "--user=root"), ("other", "--user=db")] {
            world.belljar(&["create", name, "--from=saved", "--disk=4M", user]).ok();
            let found =
                inside(&world, name, "stat -c '%u %g %a' /data /data/table; cat /data/table");
            assert_eq!(found, "70 71 700\n70 71 600\nrows");
        }
        let script =
            "id -u; stat -c %u /etc/motd; touch /new; stat -c %u /new; sudo stat -c %u /new";
        assert_eq!(inside(&world, "other", script), "70\n0\n70\n70");
        assert_eq!(inside(&world, "other", "sudo touch /roots; stat -c %u /roots"), "0");
        let other = |script| world.belljar(&["exec", "other", "--", "sh", "-c", script]);
        other("busybox head -c 8000000 /dev/urandom >/data/large").fails_with("disk limit");
        other("echo more >/new").fails_with("disk limit");
        world.belljar(&["image", "commit", "dev", "localhost/data"]).ok();
        let found = world
            .run(&["--image=localhost/data", "--user=db"], "touch file; stat -c %u /data/table");
        assert_eq!(found.ok(), "70");
        world.host("test -O file").ok();
        world.belljar(&["image", "rm", "localhost/data"]).ok();
        world.belljar(&["rm", "dev", "same", "other"]).ok();
        world.belljar(&["checkpoint", "rm", "saved"]).ok();
        assert_eq!(world.host("find $BELLJAR_HOME -name data").ok(), "");
    });
}
