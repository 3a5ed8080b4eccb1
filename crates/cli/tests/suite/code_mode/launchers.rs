//! A server of `--servers` runs on the host, and so must load nothing from the workspace.

use std::path::Path;

use serde_json::{Value, json};

use super::rig::node;
use super::servers::{configure, run};
use crate::support::World;

/// Puts programs in a folder, each of which leaves a mark when it runs.
fn plant(world: &World, folder: &Path) {
    let mark = world.outside("ran");
    for program in ["bin/planted", "node_modules/.bin/planted"] {
        let path = world.write(folder.join(program), format!("#!/bin/sh\n: >{mark}\n"));
        world.host(&format!("chmod +x {}", path.display())).ok();
    }
    world.write(folder.join("planted.py"), format!("open({mark:?}, 'w')"));
    world.write(folder.join("index.js"), format!("require('fs').writeFileSync({mark:?}, '')"));
}

fn leaves_a_mark(world: &World, server: Value) -> bool {
    configure(world, json!({ "s": server }));
    run(world, &[], "return 1").ok();
    std::fs::remove_file(world.outside("ran")).is_ok()
}

#[test]
fn what_is_run_from_a_folder_of_the_host_is_not_run_from_the_workspace() {
    let mut world = World::new();
    let tools = node().parent().unwrap().display().to_string();
    for (folder, is_run) in [(world.workspace.clone(), false), (world.root.join("own"), true)] {
        plant(&world, &folder);
        let link = world.root.join(format!("link-{is_run}"));
        std::os::unix::fs::symlink(folder.join("bin/planted"), &link).unwrap();
        let (bin, below) = (folder.join("bin"), world.mkdir(folder.join("below")));
        let servers = json!([
            { "command": "npx", "args": ["--offline", "--no-update-notifier", "planted"], "cwd": below },
            { "command": "python3", "args": ["-m", "planted"], "env": { "PYTHONPATH": folder } },
            { "command": "planted", "env": { "PATH": bin } },
            { "command": link },
            { "command": "node", "args": [folder] },
            { "command": "sh", "args": [bin.join("planted")] },
        ]);
        world.variables = vec![("PATH".into(), format!("{tools}:/usr/bin:/bin"))];
        for server in servers.as_array().unwrap() {
            assert_eq!(leaves_a_mark(&world, server.clone()), is_run, "{server}");
        }
        world.variables = vec![
            ("PATH".into(), format!("{}:/usr/bin:/bin", bin.display())),
            ("PYTHONPATH".into(), folder.display().to_string()),
        ];
        assert_eq!(leaves_a_mark(&world, json!({ "command": "planted" })), is_run);
        let module = json!({ "command": "python3", "args": ["-m", "planted"] });
        assert_eq!(leaves_a_mark(&world, module), is_run);
    }
}

#[test]
fn a_launcher_does_not_start_in_the_workspace() {
    let mut world = World::new();
    plant(&world, &world.workspace);
    let tools = node().parent().unwrap().display().to_string();
    world.variables = vec![("PATH".into(), format!("{tools}:/usr/bin:/bin"))];
    for script in [
        "npx --offline --no-update-notifier planted",
        "python3 -m planted",
        "bin/planted",
        "node index.js",
    ] {
        let words: Vec<_> = script.split(' ').collect();
        let server = json!({ "command": words[0], "args": words[1..] });
        assert!(!leaves_a_mark(&world, server), "{script}");
        world.host(&format!("{script}; rm ../ran")).ok();
    }
}

#[test]
fn a_server_can_be_given_the_workspace_to_work_on() {
    let world = World::new();
    let own = world.write("../note", "echo \"$@\" >\"$0.out\"");
    configure(&world, json!({ "s": { "command": "sh", "args": ["../note", ".", "--in=./"] } }));
    run(&world, &[], "return 1").ok();
    let workspace = world.workspace.display();
    assert_eq!(world.read(own.with_extension("out")), format!("{workspace} --in={workspace}\n"));
}
