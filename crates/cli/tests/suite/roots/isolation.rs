//! What the administrator of an image still cannot do.

use std::path::Path;

use super::*;
use crate::support::with_many_users;

for_each_user!(
    a_set_id_mode_is_set_without_those_bits,
    sealed_and_hidden_paths_stay_closed,
    the_way_to_the_workspace_cannot_be_changed,
    an_images_links_lead_nowhere_on_the_host,
    the_supervisor_and_its_binary_are_out_of_reach,
);

fn a_set_id_mode_is_set_without_those_bits(world: World) {
    load(&world, usual());
    let mut archive = Layer::new().entry(tar::EntryType::Regular, "opened", 0o6751, "", b"text");
    archive = archive.entry(tar::EntryType::Directory, "folder", 0o2770, "", b"");
    world.write("archive.tar", archive.bytes());
    world.create(&[IMAGE]);
    for folder in [Path::new("/etc"), &world.workspace] {
        let script = format!(
            "here=$PWD; cd {}; touch file; chmod 4711 file; tar -xf $here/archive.tar
             echo $(stat -c %a file opened folder) $(cat opened)",
            folder.display()
        );
        assert_eq!(world.sh(&script).ok(), "711 751 770 text");
    }
    world.sh("chmod 4755 absent").fails_with("No such file");
    assert_eq!(world.host("find . $BELLJAR_HOME -name work -prune -o -perm /6000 -print").ok(), "");
}

#[test]
fn no_user_of_many_sets_an_id() {
    with_many_users(|world| {
        load(&world, usual());
        let script =
            "sudo -u db sh -c 'touch /tmp/file; chmod 6755 /tmp/file; stat -c %a:%u /tmp/file'";
        assert_eq!(world.run(&[IMAGE], script).ok(), "755:70");
    });
}

fn sealed_and_hidden_paths_stay_closed(world: World) {
    load(&world, usual());
    world
        .host("git init -q; echo secret >key; mkdir vault; echo secret >vault/key; echo open >open")
        .ok();
    let shown = world.write(world.outside("shown"), "shown").display().to_string();
    world.create(&[
        IMAGE,
        "--hide=key",
        "--hide=vault",
        "--hide=later",
        &format!("--read={shown}"),
    ]);
    assert_eq!(world.sh(&format!("cat open {shown}")).ok(), "open\nshown");
    assert_eq!(world.sh("cat key").ok(), "");
    world.sh("echo [planted] >>.git/config").ok();
    assert!(!world.read(".git/config").contains("planted"));
    assert_eq!(world.sh("ls -A vault; ls -A /dev/.closed").ok(), "");
    for path in ["key", ".git/hooks/new", "vault/new", "/dev/new", "/dev/.closed/new", &shown] {
        world.sh(&format!("echo >>{path}")).fails_with("Read-only");
    }
    world.write("later", "secret");
    crate::support::eventually("a new file is hidden", || world.sh("cat later").ok().is_empty());
    world.sh("mknod /null c 1 3").fails_with("not permitted");
    world.sh("busybox mount -t tmpfs none /tmp").fails_with("denied");
}

fn the_way_to_the_workspace_cannot_be_changed(world: World) {
    let top = world.workspace.iter().nth(1).unwrap().to_str().unwrap();
    let real = Layer::new().folder("real").link("between", "real").link(top, "between");
    load(&world, Image::with_shell([real.link("free", "real")]));
    world.create(&[IMAGE]);
    world.sh("rm /free; touch file").ok();
    assert!(world.exists("file"));
    for link in [top, "between"] {
        world.sh(&format!("rm /{link}")).fails_with("busy");
    }
    world.sh(&format!("mv {0} {0}-moved", world.root.display())).fails_with("busy");
}

fn an_images_links_lead_nowhere_on_the_host(world: World) {
    let outside = world.mkdir(world.outside("outside"));
    world.write(outside.join("passwd"), PASSWD);
    let target = outside.to_str().unwrap();
    let passwd = Layer::new().link("etc/passwd", &format!("{target}/passwd"));
    load(&world, Image::with_shell([passwd.link("etc/hosts", &format!("{target}/hosts"))]));
    world.run(&[IMAGE, "--user=db"], "true").fails_with("no user");
    assert!(world.run(&[IMAGE], "cat /etc/hosts").ok().contains("localhost"));
    assert!(!world.exists(outside.join("hosts")));

    load(&world, Image::with_shell([Layer::new().link("proc", "tmp")]));
    world.run(&[IMAGE], "true").fails_with("/proc is not a folder");
}

fn the_supervisor_and_its_binary_are_out_of_reach(world: World) {
    load(&world, usual());
    let mode = || std::fs::metadata(&world.binary).unwrap().permissions();
    let before = mode();
    world.create(&[IMAGE]);
    world.sh("cat /proc/self/environ").ok();
    for path in ["/proc/1/environ", "/proc/1/exe", "/proc/$PPID/exe"] {
        world.sh(&format!("cat {path}")).fails_with("denied");
    }
    // To the supervisor, who sets such a mode, this link leads to its own binary.
    world.sh("ln -s /proc/self/exe /link; chmod 4775 /link").fails_with("not permitted");
    world.sh("chmod 4775 /dev/.belljar/belljar").fails_with("Read-only");
    assert_eq!(mode(), before);
}
