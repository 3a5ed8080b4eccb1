//! A user of the sandbox's own on the host's system, and commands that run as another.

use belljar::Command;

use super::*;
use crate::support::{block_on, with_many_users};

for_each_user!(a_new_user_works_in_its_home_and_so_does_a_fork);

fn a_new_user_works_in_its_home_and_so_does_a_fork(world: World) {
    let create = |options: &[&str]| world.belljar(&[&["create", "dev"], options].concat());
    create(&["--no-workspace", "--user=../../etc"]).fails_with("cannot be a user's name");
    create(&["--no-workspace", "--user=root"]).fails_with("names a new user");
    create(&["--no-workspace", "--user=worker"]).ok();
    world.sh("echo kept >~/note; ! touch /usr/note").ok();
    world.belljar(&["checkpoint", "create", "dev", "saved"]).ok();
    world.belljar(&["create", "fork", "--from=saved"]).ok();
    for name in ["dev", "fork"] {
        let script = "echo $(whoami) $USER $(id -u) $HOME $PWD $(cat note) $(stat -c %U note)";
        let expected = "worker worker 1000 /home/worker /home/worker kept worker";
        assert_eq!(world.belljar(&["exec", name, "--", "sh", "-c", script]).ok(), expected);
    }
}

fn run_as(world: &World, user: Option<&str>, script: &str) -> belljar::Result<String> {
    let command = belljar::with(Command::shell(script), user, Command::user);
    let output = block_on(world.library().open("dev")?.exec()?.run(command))?;
    Ok(String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

#[test]
fn on_the_hosts_system_root_is_only_a_name_and_only_for_its_command() {
    let world = World::new();
    world.create(&["--no-workspace", "--user=worker"]);
    let script = "echo $(whoami) $USER $HOME; touch /usr/note && echo wrote";
    assert_eq!(run_as(&world, Some("root"), script).unwrap(), "root root /home/worker");
    assert_eq!(run_as(&world, None, script).unwrap(), "worker worker /home/worker");
    let refusal = |user| run_as(&world, Some(user), "true").unwrap_err().to_string();
    assert!(refusal("nobody").contains("has one user"));
    assert!(refusal("absent").contains("no user \"absent\""));
}

#[test]
fn a_command_can_be_another_of_an_images_many_users() {
    with_many_users(|world| {
        load(&world, usual());
        world.create(&[IMAGE, "--no-workspace"]);
        assert_eq!(run_as(&world, Some("db"), "echo $USER; touch /tmp/made").unwrap(), "db");
        assert_eq!(run_as(&world, None, "id -u").unwrap(), "0");
        let files = world.library().open("dev").unwrap().files().unwrap();
        let made = block_on(files.stat("/tmp/made")).unwrap();
        assert_eq!(made.owner.unwrap(), "db");
    });
}
