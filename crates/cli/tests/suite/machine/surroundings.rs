use super::{install_python, shell};
use crate::support::World;

for_each_user!(
    a_command_runs_in_the_folder_that_it_is_called_from,
    an_environment_activated_after_create_is_used,
    a_busy_sandbox_is_not_restarted_for_an_environment,
    paths_work_as_they_were_typed_through_links,
);

const PREFIX: &str = "python -c 'import sys; print(sys.prefix)'";

fn a_command_runs_in_the_folder_that_it_is_called_from(world: World) {
    world.create(&[]);
    let (top, below) = (world.workspace.display(), world.mkdir("~/a b"));
    let from_below = |command: &str| shell(&world, &format!("cd './~/a b'; {command}")).ok();
    for command in [
        "belljar exec dev -- pwd",
        "belljar run --name dev -- pwd",
        "id=$(belljar spawn dev -- pwd); belljar wait dev $id >/dev/null; belljar logs dev $id",
    ] {
        assert_eq!(from_below(command), below.to_str().unwrap(), "{command}");
    }
    assert_eq!(from_below("belljar exec dev --cwd . -- pwd"), top.to_string());
    assert_eq!(from_below("cd /; belljar exec dev -- pwd"), top.to_string());
}

fn an_environment_activated_after_create_is_used(world: World) {
    world.create(&[]);
    for (python, environment) in
        [("one", world.workspace.join(".venv")), ("two", world.home.join("envs/b"))]
    {
        install_python(&world, python);
        let environment = environment.to_str().unwrap();
        world.host(&format!("~/{python}/bin/python3 -m venv --without-pip {environment}")).ok();
        let activate = format!(". {environment}/bin/activate");
        let used = shell(&world, &format!("{activate}; belljar exec dev -- {PREFIX}"));
        assert_eq!((used.ok().as_str(), used.stderr.as_str()), (environment, ""));
        let elsewhere = format!("{activate}; cd /; belljar exec dev -- printenv VIRTUAL_ENV");
        assert_eq!(shell(&world, &elsewhere).status, 1);
    }
    assert_eq!(world.sh("echo ${VIRTUAL_ENV-none}").ok(), "none");
}

fn a_busy_sandbox_is_not_restarted_for_an_environment(world: World) {
    world.create(&[]);
    world.spawn(&[], "exec sleep 300");
    world.host("/usr/bin/python3 -m venv --without-pip ~/env").ok();
    let activated =
        |program| shell(&world, &format!(". ~/env/bin/activate; belljar exec dev -- {program}"));
    assert!(activated("true").stderr.contains("`belljar stop dev`"));
    assert_eq!(world.belljar(&["ps", "dev", "--json"]).json()[0]["state"], "running");
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(activated(PREFIX).ok(), world.home.join("env").to_str().unwrap());
}

fn paths_work_as_they_were_typed_through_links(world: World) {
    world.write("file", "here\n");
    world.write("../disk/data/file", "data\n");
    world.write("../disk/secret", "secret");
    world.host("ln -s ../work ~/project; ln -s disk ../mounted; ln -s home ../house").ok();
    let (mounted, house) = (world.outside("mounted"), world.outside("house"));
    let cases = [
        ("cd ~/project; belljar run -- cat \"$PWD/file\"".to_owned(), "here"),
        ("cd /; belljar run --workspace ~/project -- cat ~/project/file".to_owned(), "here"),
        (
            "belljar create dev --workspace ~/project >/dev/null; belljar stop dev >/dev/null
          belljar run --name dev --workspace . -- cat ~/project/file"
                .to_owned(),
            "here",
        ),
        (format!("belljar run --read {mounted}/data -- cat {mounted}/data/file"), "data"),
        (format!("HOME={house} belljar run -- sh -c 'echo own >~/a; cat {house}/a'"), "own"),
    ];
    for (script, expected) in cases {
        assert_eq!(shell(&world, &script).ok(), expected, "{script}");
    }
    world
        .run(&["--read", &format!("{mounted}/data")], &format!("cat {mounted}/secret"))
        .fails_with("No such file");
}
