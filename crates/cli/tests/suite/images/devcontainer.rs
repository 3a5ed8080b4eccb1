//! `--devcontainer`.

use super::{BASE, count, with_base};
use crate::support::{Run, World};

fn describe(world: &World, text: &str) {
    world.write(".devcontainer/devcontainer.json", text.replace("BASE", BASE));
}

fn run(world: &World, options: &[&str], script: &str) -> Run {
    world.run(&[&["--devcontainer"], options].concat(), script)
}

#[test]
fn the_image_variables_user_and_commands_come_from_the_file() {
    let world = with_base(World::new());
    let file = r#"// As an editor saves it.
        {
          "image": "BASE",
          "containerEnv": { "A": "${containerWorkspaceFolderBasename}", "B": "file" },
          "remoteEnv": { "PATH": "${containerEnv:PATH}:/${containerEnv:A}" },
          "remoteUser": "app",
          "onCreateCommand": ["touch", "/first"],
          "postCreateCommand": "test -e /first && echo ${A} >>/once && echo noise",
        }"#;
    describe(&world, &format!("\u{feff}{}", file.replace('\n', "\r\n")));
    let script = "echo $(cat /once) $B $PATH $(id -u)";
    for options in [&["-e", "B=flag"][..], &["--name", "dev", "-e", "B=flag"], &["--name", "dev"]] {
        let ran = run(&world, options, script);
        assert_eq!((&*ran.ok(), &*ran.stderr), ("work flag /bin:/work 1000", ""));
    }
}

#[test]
fn its_dockerfile_is_built_and_a_failed_command_leaves_no_sandbox() {
    let world = with_base(World::new());
    world.write("copied", "copied");
    world.write(".devcontainer/Dockerfile", format!("FROM {BASE}\nARG A\nCOPY copied /$A"));
    let build = r#""build": { "dockerfile": "Dockerfile", "context": "..", "args": { "A": "a" } }"#;
    describe(&world, &format!("{{ {build} }}"));
    assert_eq!(run(&world, &[], "cat /a").ok(), "copied");
    describe(
        &world,
        &format!(r#"{{ {build}, "postCreateCommand": {{ "a": "echo why; false" }} }}"#),
    );
    let error = world.belljar(&["create", "dev", "--devcontainer", "--json"]).error("SETUP_FAILED");
    assert_eq!(error["output"], "why\n");
    assert_eq!(count(&world, "sandboxes"), 0);
}

#[test]
fn nothing_of_it_runs_on_the_host_or_reads_what_the_sandbox_could_not() {
    let mut world = with_base(World::new());
    world.variables.push(("TOKEN".into(), "secret".into()));
    let file = r#"{ "image": "BASE", "initializeCommand": "touch ran", "runArgs": ["--privileged"],
        "mounts": [], "containerEnv": { "GOT": "${localEnv:TOKEN:nothing}" } }"#;
    describe(&world, file);
    let ran = run(&world, &[], "echo $GOT");
    assert!(ran.stderr.contains("devcontainer.json: initializeCommand, runArgs\n"), "{ran:?}");
    assert_eq!((&*ran.ok(), world.exists("ran")), ("nothing", false));
    assert_eq!(run(&world, &["-e", "TOKEN"], "echo $GOT").ok(), "secret");

    world.write(".env", "secret");
    world.write(".devcontainer/Dockerfile", format!("FROM {BASE}\nCOPY .env /got"));
    describe(&world, r#"{ "dockerFile": "Dockerfile", "context": ".." }"#);
    assert_eq!(run(&world, &[], "cat /got").ok(), "secret");
    run(&world, &["--hide", ".env"], "cat /got").fails_with(".env is not in the context");
    world.write(world.home.join(".env"), "secret");
    describe(&world, r#"{ "dockerFile": "Dockerfile", "context": "../../home" }"#);
    run(&world, &[], "cat /got").fails_with("is not in the workspace");
}

#[test]
fn a_file_that_cannot_be_used_is_explained() {
    let world = with_base(World::new());
    run(&world, &[], "true").fails_with("has no devcontainer.json");
    for (text, said) in [
        ("{", "devcontainer.json: "),
        ("{}", "names neither an image nor a Dockerfile"),
        (r#"{ "dockerComposeFile": "a.yml" }"#, "dockerComposeFile is not supported"),
    ] {
        describe(&world, text);
        run(&world, &[], "true").fails_with(said);
    }
    world.write("other.json", format!(r#"{{ "image": "{BASE}" }}"#));
    world.run(&["--devcontainer=other.json"], "test -e /old").ok();
    world.run(&["--devcontainer=other.json", "--image", BASE], "true").fails_with("no --image");
}
