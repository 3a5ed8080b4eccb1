use serde_json::json;

use super::*;
use crate::support::Run;

for_each_user!(
    the_image_takes_the_place_of_the_hosts_system,
    the_entry_point_runs_when_no_command_is_given,
    an_image_with_no_shell_and_no_library_has_commands_files_and_code_mode,
    a_root_is_private_and_lasts_as_long_as_its_sandbox,
    host_paths_are_found_from_the_images_home_and_workspace,
);

fn the_image_takes_the_place_of_the_hosts_system(world: World) {
    let variables = json!(["PATH=/bin", "A=image", "B=a=b", "C=image"]);
    load(&world, usual().set("Env", variables).set("WorkingDir", json!("/app")));
    let script = "echo $A $B $C $HOME $USER $(id -u) $(cat /etc/motd) $PWD; test ! -e /usr/lib";
    let expected = "image a=b mine /root root 0 hello";
    let found = world.run(&[IMAGE, "-eC=mine"], &format!("{script}; echo made >file")).ok();
    assert_eq!(found, format!("{expected} {}", world.workspace.display()));
    assert_eq!(world.host("test -O file; cat file").ok(), "made");
    assert_eq!(
        world.run(&[IMAGE, "-eC=mine", "--no-workspace"], script).ok(),
        format!("{expected} /app")
    );
    assert_eq!(world.run(&[IMAGE, "--no-workspace", "--workdir=/new"], "pwd").ok(), "/new");
}

fn the_entry_point_runs_when_no_command_is_given(world: World) {
    let image = usual().set("Entrypoint", json!(["sh", "-c"])).set("WorkingDir", json!("/etc"));
    load(&world, image.set("Cmd", json!(["cat motd; exit 3"])));
    let run = world.belljar(&["run", IMAGE]);
    assert_eq!((run.status, &*run.stdout), (3, "hello"), "{run:?}");
    assert_eq!(world.belljar(&["run", IMAGE, "--", "echo", "own"]).ok(), "own");
}

fn an_image_with_no_shell_and_no_library_has_commands_files_and_code_mode(world: World) {
    let program = std::fs::read("/bin/busybox").unwrap();
    load(
        &world,
        Image::of([Layer::new().entry(tar::EntryType::Regular, "cat", 0o755, "", &program)]),
    );
    world.create(&[IMAGE, "--no-workspace"]);
    let source = "await external_write_file({ path: 'note', content: 'written' }); return 1";
    Run::with_input(&mut world.command(&["code", "-", "--sandbox", "dev"]), source.as_bytes()).ok();
    assert_eq!(world.belljar(&["exec", "dev", "--", "/cat", "/workspace/note"]).ok(), "written");
    world.belljar(&["cp", "dev:note", "."]).ok();
    assert_eq!(world.read("note"), "written");
    world.sh("true").fails_with("command not found");
}

fn a_root_is_private_and_lasts_as_long_as_its_sandbox(world: World) {
    load(&world, usual());
    let change = "echo changed >/etc/motd; rm -r /etc/group /tmp; mkdir /tmp; echo new >/new";
    world.run(&[IMAGE], change).ok();
    world.create(&[IMAGE]);
    assert_eq!(world.sh("cat /etc/motd; test ! -e /new").ok(), "hello");
    world.sh(change).ok();
    assert_eq!(world.run(&[IMAGE], "cat /etc/motd").ok(), "hello");
    world.belljar(&["stop", "dev"]).ok();
    world.belljar(&["image", "rm", "localhost/test"]).ok();
    assert_eq!(world.sh("cat /etc/motd /new; test ! -e /etc/group").ok(), "changed\nnew");
    world.belljar(&["update", "dev", "--image=localhost/other"]).fails_with("cannot be changed");
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(world.host("ls $BELLJAR_HOME/layers").ok(), "");
}

fn host_paths_are_found_from_the_images_home_and_workspace(world: World) {
    load(&world, usual().set("WorkingDir", json!("/app")).set("User", json!("db")));
    let settings = world.write(world.home.join(".config/tool"), "settings ").display().to_string();
    let (copy, read) = (format!("--copy={settings}"), format!("--read={settings}:near"));
    let options = [IMAGE, "--no-workspace", &copy, &read, &format!("{copy}:/etc/tool")];
    let found = world.run(&options, "cat ~/.config/tool /app/near /etc/tool; echo ~").ok();
    assert_eq!(found, "settings settings settings /var/db");
}

#[test]
fn a_sandbox_in_memory_keeps_its_image_from_being_deleted() {
    let world = World::new();
    load(&world, usual());
    let script = "echo up; read _; cat /etc/motd";
    let mut command = world.command(&["run", IMAGE, "--", "sh", "-c", script]);
    let mut running =
        crate::support::Background::start(command.stdin(std::process::Stdio::piped()));
    running.line();
    world.belljar(&["image", "rm", "localhost/test"]).ok();
    drop(running.child.stdin.take());
    assert_eq!(running.finish().ok(), "hello");
}

#[test]
fn a_worker_is_deployed_to_an_image() {
    let world = World::new();
    load(&world, usual());
    world.write("src/file", " shipped");
    let deploy = ["worker", "deploy", "dev", "src", IMAGE, "--id=w", "--wait", "--", "cat"];
    world.belljar(&[&deploy[..], &["/etc/motd", "file"]].concat()).ok();
    assert_eq!(world.belljar(&["worker", "logs", "dev", "w"]).ok(), "hello shipped");
}

#[test]
fn a_wrong_option_is_named_and_leaves_nothing() {
    let world = World::new();
    load(&world, usual());
    let create = |options: &[&str]| world.belljar(&[&["create", "dev"], options].concat());
    create(&[IMAGE, "--user=absent"]).fails_with("no user \"absent\"");
    create(&[IMAGE, "--user=db:absent"]).fails_with("no group \"absent\"");
    create(&[IMAGE, "--workdir=app"]).fails_with("absolute");
    create(&["--user=db"]).fails_with("--user needs --image");
    create(&["--image=localhost/absent"]).fails_with("localhost/absent");
    assert_eq!(world.belljar(&["ls", "--json"]).ok(), "[]");
}

#[test]
fn from_a_subfolder_an_images_git_is_told_to_look_above_the_workspace() {
    let world = World::new();
    load(&world, usual());
    world.host("git init -q; mkdir inner").ok();
    let script = "ls ../.git/HEAD; echo $GIT_DISCOVERY_ACROSS_FILESYSTEM";
    assert_eq!(world.run(&[IMAGE, "--workspace=inner"], script).ok(), "../.git/HEAD\n1");
}
