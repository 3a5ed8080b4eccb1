use std::net::TcpListener;

use serde_json::json;

use crate::support::World;
use crate::tools::client::Client;

for_each_user!(
    a_port_that_is_open_only_on_the_host_is_named,
    a_path_that_only_the_host_has_is_named,
    a_write_outside_the_workspace_points_to_write,
    a_hidden_file_is_not_called_empty,
    a_sealed_file_is_named,
    sudo_and_apt_point_to_an_image,
    a_failure_of_the_programs_own_gets_no_hint,
);

/// Shell text fails, and the user, a program and a model are all told `fix`.
#[track_caller]
pub fn assert_hinted(world: &World, script: &str, fix: &str) {
    let run = world.run(&[], script);
    let is_told = run.stderr.lines().any(|it| it.starts_with("belljar: ") && it.contains(fix));
    assert!(run.status != 0 && is_told, "{fix}: {run:#?}");
    let hints = world.run(&["--json"], script).json()["hints"].take();
    assert!(hints[0].as_str().is_some_and(|hint| hint.contains(fix)), "{fix}: {hints}");
    let mut client = Client::start(world, &[]);
    let id = client.begin("execute_command", json!({ "command": script }));
    let text = client.answer(id).text;
    assert!(text.contains(fix), "{fix}: {text}");
}

fn a_port_that_is_open_only_on_the_host_is_named(world: World) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let (connect, host) = (
        format!("bash -c ': </dev/tcp/localhost/{port}' 2>/dev/null"),
        format!("localhost:{port}"),
    );
    assert_hinted(&world, &connect, &format!("--allow-host {host}"));
    world.run(&["--allow-host", &host], &connect).ok();
    world.create(&[]);
    world.sh(&connect).fails_with(&host);
    assert!(world.belljar(&["events", "dev", "--denied"]).ok().contains(&host));
    // Only the host can have port 1, and nothing listens there.
    assert_eq!(world.run(&[], "bash -c ': </dev/tcp/localhost/1' 2>/dev/null").stderr, "");
}

fn a_path_that_only_the_host_has_is_named(world: World) {
    let data = world.write(world.home.join("data.csv"), "1");
    let spaced = world.write(world.home.join("my notes/a b.txt"), "1");
    let (data, spaced) = (data.to_str().unwrap(), spaced.to_str().unwrap());
    let fix = format!("--read {data}");
    for script in
        ["cat ~/data.csv", "cat ../home/data.csv", &format!("python3 -c \"open('{data}')\"")]
    {
        assert_hinted(&world, script, &fix);
    }
    assert_hinted(&world, &format!("cat '{spaced}'"), &format!("--read '{spaced}'"));
    world.run(&["--read", data], "cat ~/data.csv").ok();

    let mut client = Client::start(&world, &[]);
    let pid = client.spawn("cat ~/data.csv");
    let read = client.call("get_process_output", json!({ "pid": pid, "wait": true }));
    assert!(read.text.contains(&fix), "{read:?}");
    let refusal = client.fail("read_file", json!({ "path": data }), "NOT_FOUND");
    assert!(refusal.contains(&fix), "{refusal}");
}

fn a_write_outside_the_workspace_points_to_write(world: World) {
    let file = world.write(world.home.join("other/a"), "");
    let folder = file.parent().unwrap().to_str().unwrap();
    world.run(&[], "echo x >~/other/a").fails_with(&format!("--write {folder}/a"));
    // Bash has the same words for a read and a write.
    assert_hinted(&world, "bash -c 'echo x >~/other/a'", "or --write");
    assert_hinted(&world, "touch ~/other/new", &format!("--write {folder}"));
    world.run(&["--read", folder], "touch ~/other/new").fails_with(&format!("--write {folder}"));
    world.run(&["--write", folder], "touch ~/other/new").ok();
}

fn a_hidden_file_is_not_called_empty(world: World) {
    world.write(".env", "hush");
    world.write("empty", "");
    let mut client = Client::start(&world, &["--hide", ".env"]);
    for (path, said) in [(".env", "has hidden"), ("empty", "is empty")] {
        let read = client.call("read_file", json!({ "path": path }));
        assert!(read.text.contains(said), "{read:?}");
    }
}

fn a_sealed_file_is_named(world: World) {
    world.host("git init -q; mkdir web; echo {} >web/.mcp.json").ok();
    assert_hinted(&world, "echo >web/.mcp.json", "--write web/.mcp.json");
    assert_hinted(&world, "touch .git/hooks/pre-commit", "--write .git/hooks");
    let mut client = Client::start(&world, &[]);
    client.call("read_file", json!({ "path": "web/.mcp.json" }));
    let write = json!({ "path": "web/.mcp.json", "content": "[]" });
    let refusal = client.fail("write_file", write, "PERMISSION_DENIED");
    assert!(refusal.contains("--write web/.mcp.json"), "{refusal}");
    world.run(&["--write", "web/.mcp.json"], "echo >web/.mcp.json").ok();
    world.run(&["--write", ".git/hooks"], "touch .git/hooks/pre-commit").ok();
    world.run(&["--read-only"], "touch a.txt").fails_with("leave out --read-only");
}

fn sudo_and_apt_point_to_an_image(world: World) {
    for script in ["sudo true", "apt-get install -y make"] {
        assert_hinted(&world, script, "--image");
    }
    let piped = world.run(&[], "sudo ls | cat");
    assert!(piped.status == 0 && piped.stderr.contains("belljar: the sandbox has"), "{piped:?}");
    if std::path::Path::new("/usr/bin/sudo").exists() {
        assert_eq!(world.run(&[], "sudo ls 2>&1 | grep -c -e --image").ok(), "1");
    }
}

fn a_failure_of_the_programs_own_gets_no_hint(world: World) {
    world.write("gone.txt", "");
    let script = "rm gone.txt; cat $PWD/gone.txt ~/nowhere; echo /usr/bin/env: not found; exit 3";
    let result = world.run(&["--json"], script).json();
    assert_eq!((&result["exit_code"], result.get("hints")), (&json!(3), None), "{result:#}");
}
