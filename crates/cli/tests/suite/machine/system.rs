use crate::support::{Run, User, World};

for_each_user!(
    the_package_database_and_the_runtime_folders_are_there,
    fakeroot_gives_files_away,
    the_shell_the_editor_and_colours_are_the_callers,
);

fn the_package_database_and_the_runtime_folders_are_there(world: World) {
    world.create(&[]);
    assert_eq!(world.sh("dpkg -s dpkg").ok(), world.host("dpkg -s dpkg").ok());
    world.sh("touch /var/lib/dpkg/a").fails_with("Read-only");
    assert_eq!(
        world.sh("cd /var/run; find . /var/log/ | sort").ok(),
        ".\n./lock\n./log\n/var/log/"
    );
    world.sh("flock /var/lock/x true && touch /run/a.pid /var/log/a.log").ok();
    world.belljar(&["stop", "dev"]).ok();
    world.sh("ls /run/a.pid").fails_with("No such file");
}

fn fakeroot_gives_files_away(world: World) {
    let script = "touch a; fakeroot sh -ec 'chown 5:6 a; stat -c %u:%g a'";
    assert_eq!(world.run(&[], script).ok(), "5:6");
    assert_eq!(world.host("stat -c %u a").ok(), world.host("id -u").ok());
}

fn the_shell_the_editor_and_colours_are_the_callers(mut world: World) {
    assert_eq!(world.run(&[], "$SHELL -c 'echo usable'").ok(), "usable");
    let own = super::program(&world, "shells/bin/fish", "#!/bin/sh\necho fish");
    let given = [("SHELL", own.to_str().unwrap()), ("EDITOR", "nano"), ("COLORTERM", "truecolor")];
    world.variables.extend(given.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(world.run(&[], "$SHELL; echo $EDITOR $COLORTERM").ok(), "fish\nnano truecolor");
}

/// The files are root's, in a mount namespace of the test's own.
#[test]
fn ssh_takes_the_systems_included_files_and_roots_private_ones_stay_closed() {
    let Some(root) = World::of(User::Root) else { return };
    let user = World::of(User::Ordinary).unwrap();
    root.write("ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n");
    root.write("ssh/ssh_config.d/a.conf", "Port 2201\ninclude \"/etc/ssh/linked\"\n");
    root.write("ssh/policy", "User deploy\n");
    root.write("ssh/ssh_config.d/private", "secret");
    root.host("ln -s policy ssh/linked; chmod 600 ssh/ssh_config.d/private").ok();
    for (world, id) in [(&root, 0), (&user, 65534)] {
        let script = format!(
            "mount --bind ssh /etc/ssh; cd {}; export HOME={}
            exec setpriv --reuid={id} --regid={id} --clear-groups env -u BELLJAR_HOME {} run -- sh -c \
              'ssh -G example.com | grep -E \"^(port|user) \"; cat /etc/ssh/ssh_config.d/private'",
            world.workspace.display(),
            world.home.display(),
            world.binary.display()
        );
        let run = Run::of(root.host_command("unshare").args(["--mount", "sh", "-ec", &script]));
        assert_eq!(run.stdout, "user deploy\nport 2201\n", "{run:#?}");
        run.fails_with("Permission denied");
    }
}
