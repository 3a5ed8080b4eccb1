use rustix::process::Signal;

use crate::support::{World, eventually};

fn names(world: &World) -> Vec<String> {
    let listed = world.belljar(&["ls", "--json"]).json();
    listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_run_is_kept_only_if_something_changed() {
    let world = World::new();
    world.write("a", "old\n");
    world.commit_all();
    let idle = world.run(&["--overlay"], "touch a ~/h; git status -s");
    assert_eq!((idle.ok(), idle.stderr, names(&world)), (String::new(), String::new(), vec![]));

    let busy = world.run(&["--overlay"], "echo new >a; exit 3");
    let [name] = &names(&world)[..] else { panic!("{busy:?}") };
    assert!(
        busy.status == 3 && busy.stderr.contains(&format!("`belljar diff {name}`")),
        "{busy:?}"
    );
    world.belljar(&["prune"]).ok();
    assert_eq!((world.sh_in(name, "cat a"), world.read("a")), ("new".into(), "old\n".into()));
    world.belljar(&["apply", name]).ok();
    world.belljar(&["rm", name]).ok();
    assert_eq!(world.read("a"), "new\n");
}

#[test]
fn changes_outlive_an_owner_that_is_killed() {
    let world = World::new();
    let mut run = world.background(&[
        "run",
        "--overlay",
        "--",
        "sh",
        "-c",
        "echo new >a; echo up; sleep 300",
    ]);
    assert_eq!(run.line(), "up");
    let name = names(&world).remove(0);
    run.signal(Signal::KILL);
    let record = world.state.join("sandboxes").join(&name).join("sandbox.json");
    eventually("it is kept", || world.read(&record).contains("\"is_temporary\": false"));
    world.belljar(&["prune"]).ok();
    assert!(world.belljar(&["diff", &name]).ok().contains("+new"));

    // As after a power cut, which leaves no keeper to decide.
    world.write(
        &record,
        world.read(&record).replace("\"is_temporary\": false", "\"is_temporary\": true"),
    );
    world.belljar(&["prune"]).ok();
    assert_eq!(names(&world), [name]);
}

#[test]
fn rm_and_update_refuse_to_lose_changes() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a");
    assert!(world.refused(&["rm", "dev"], "CONFLICT").contains("--force"));
    world.refused(&["update", "dev", "--overlay=false"], "CONFLICT");
    world.refused(
        &["update", "dev", "--workspace", &world.mkdir("../other").to_string_lossy()],
        "CONFLICT",
    );
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "running");

    world.belljar(&["discard", "dev"]).ok();
    world.belljar(&["update", "dev", "--overlay=false"]).ok();
    world.sh_in("dev", "touch direct");
    world.belljar(&["update", "dev", "--overlay"]).ok();
    world.belljar(&["stop", "dev"]).ok();
    world.sh_in("dev", "touch held");
    assert_eq!(world.changes(&[]), ["added held"]);
    world.belljar(&["rm", "dev", "--force"]).ok();
    assert_eq!(world.host("ls").ok(), "direct");
}

#[test]
fn mcp_keeps_its_sandbox_when_something_changed() {
    let world = World::new();
    let mut server = crate::support::Background::start(
        world.command(&["mcp", "--overlay"]).stdin(std::process::Stdio::piped()),
    );
    eventually("it has a sandbox", || !names(&world).is_empty());
    let name = names(&world).remove(0);
    world.sh_in(&name, "touch a");
    drop(server.child.stdin.take());
    let ended = server.finish();
    assert!(ended.stderr.contains(&format!("`belljar diff {name}`")), "{ended:?}");
    assert_eq!(world.sh_in(&name, "ls"), "a");
}
