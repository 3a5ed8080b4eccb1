use rustix::process::Signal;

use super::*;

const COUNT: &str = "echo >>~/installs";

fn installs(world: &World) -> String {
    world.sh("wc -l <~/installs").ok()
}

for_each_provider!(
    only_a_success_is_cached,
    npm_installs_a_package_json,
    pip_installs_into_a_virtual_environment
);

fn only_a_success_is_cached(world: World) {
    let install = format!("{COUNT}; ls; touch half; echo broken >&2; [ -e ~/fixed ] || exit 4");
    let options = ["--install", &install, "-e", "TOKEN=hunter2"];
    for _ in 0..2 {
        let failed = deploy_worker(&world, "w", &options, "true");
        let error = failed.error("INSTALL_FAILED");
        assert_eq!(
            (error["exit_code"].as_i64(), text(&error["output"])),
            (Some(4), "broken\n".into())
        );
        assert!(!format!("{failed:?}").contains("hunter2"));
    }
    let status = worker(&world, "status", &["w"]).json();
    assert_eq!([&status["state"], &status["phase"]], ["failed", "install"]);
    worker(&world, "logs", &["w"]).error("INSTALL_FAILED");
    world.sh("touch ~/fixed").ok();
    run_worker(&world, "w", &options, "true");
    run_worker(&world, "again", &options, "true");
    assert_eq!(installs(&world), "3");
}

fn npm_installs_a_package_json(world: World) {
    world.write(
        "package/package.json",
        r#"{ "name": "packed", "version": "1.0.0", "bin": "tool.js" }"#,
    );
    world.write("package/index.js", "module.exports = 'packed'");
    world.write("package/tool.js", "#!/usr/bin/env node\nconsole.log('tool')");
    world.write("src/own/package.json", r#"{ "name": "@my/own", "version": "1.0.0" }"#);
    world.host("tar czf src/packed.tgz package").ok();
    let scripts = format!(r#""scripts": {{ "postinstall": "{COUNT}" }}"#);
    let dependencies = r#""dependencies": { "packed": "file:packed.tgz", "@my/own": "file:own" }"#;
    world.write("src/package.json", format!("{{ {scripts}, {dependencies} }}"));
    for version in ["1", "2"] {
        // A package of the project itself must be this release's, not the install's.
        world.write("src/own/index.js", format!("module.exports = {version}"));
        let script = "packed; node -p \"require('packed') + require('@my/own')\"";
        assert_eq!(run_worker(&world, version, &[], script).1, format!("tool\npacked{version}"));
    }
    assert_eq!(installs(&world), "1");
}

fn pip_installs_into_a_virtual_environment(world: World) {
    world.write("wheel/greet.py", "def main(): print('hello')");
    let info =
        |name: &str, text: &str| world.write(format!("wheel/greet-1.dist-info/{name}"), text);
    info("METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n");
    info("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    info("entry_points.txt", "[console_scripts]\ngreet = greet:main\n");
    info("RECORD", "");
    world.write("src/requirements.txt", "./greet-1-py3-none-any.whl\n");
    world.host("cd wheel; python3 -m zipfile -c ../src/greet-1-py3-none-any.whl *").ok();
    for id in ["one", "two"] {
        world.write("src/main.py", format!("import greet; greet.main(); print('{id}')"));
        assert_eq!(
            run_worker(&world, id, &[], "greet; python3 main.py").1,
            format!("hello\nhello\n{id}")
        );
    }
}

#[test]
fn an_install_runs_again_only_when_it_or_a_manifest_changes() {
    let world = World::new();
    let install = format!("{COUNT}; mkdir out; cp package.json out/made");
    let mut ids = ["a", "b", "c", "d", "e"].into_iter();
    let mut deploy = |install: &str| {
        let script = "cat out/made; echo spoilt >out/made";
        (
            run_worker(&world, ids.next().unwrap(), &["--install", install], script).1,
            installs(&world),
        )
    };
    world.write("src/package.json", "first");
    assert_eq!(deploy(&install), ("first".into(), "1".into()));
    world.write("src/main.js", "");
    assert_eq!(deploy(&install), ("first".into(), "1".into()));
    world.write("src/package.json", "second");
    assert_eq!(deploy(&install), ("second".into(), "2".into()));
    world.write("src/yarn.lock", "");
    assert_eq!(deploy(&install).1, "3");
    assert_eq!(deploy(&format!("{install};")).1, "4");
}

#[test]
fn old_installs_are_pruned_unless_something_uses_them() {
    let world = World::new();
    let install =
        |name: &str| format!("mkdir -p node_modules/it; echo {name} >node_modules/it/name");
    let script = "cp node_modules/it/name version && exec python3 server.py";
    let url = serve(&world, "", &["--install", &install("app")], &["sh", "-c", script]);
    let waits = "until [ -e ~/go ]; do sleep .05; done; cat node_modules/it/name";
    deploy_worker(&world, "waits", &["--install", &install("worker")], waits).ok();
    for id in ["a", "b", "c", "d", "e"] {
        run_worker(&world, id, &["--install", &install(id)], "cat node_modules/it/name");
    }
    assert_eq!(world.sh("touch ~/go; ls ~/.belljar-deploy/installs | wc -l").ok(), "5");
    app(&world, "restart").ok();
    worker(&world, "relaunch", &["a", "--id", "again"]).ok();
    ["waits", "again"].iter().for_each(|id| drop(worker(&world, "wait", &[id]).ok()));
    assert_eq!(
        [http::get(&url), stdout_of(&world, "waits"), stdout_of(&world, "again")],
        ["app\n", "worker", "a"]
    );
}

#[test]
fn a_deployer_that_is_killed_in_its_install_leaves_no_lock_and_no_cache() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    let install = format!("trap '' TERM; {COUNT}; [ -e ~/fixed ] || {}", world.unique_sleep());
    let deploy = world.background(&worker_words(&world, "w", &["--install", &install], "true"));
    eventually("it installs", || world.sh("test -s ~/installs").status == 0);
    let status = worker(&world, "status", &["w"]).json();
    assert_eq!([&status["state"], &status["phase"]], ["starting", "install"]);
    let waiting = world.background(&["worker", "wait", "dev", "w", "--json"]);
    deploy.signal(Signal::KILL);
    let status = waiting.finish().json();
    assert_eq!([&status["state"], &status["phase"]], ["failed", "install"]);
    world.sh("touch ~/fixed").ok();
    run_worker(&world, "w", &["--install", &install], "true");
    assert_eq!((installs(&world), processes_with(&world.unique_sleep())), ("2".into(), vec![]));
}

#[test]
fn an_apps_failed_install_leaves_the_old_release_as_it_was() {
    let world = World::new();
    let url = serve(&world, "one", &[], PYTHON);
    deploy_app(&world, "two", &["--install", "echo spoilt >server.py; false"], PYTHON)
        .error("INSTALL_FAILED");
    app(&world, "restart").ok();
    assert_eq!(http::get(&url), "one");
}

#[test]
fn an_install_reaches_an_allowed_host_and_its_program_does_not() {
    let (world, registry) = (World::new(), World::new());
    let url = serve(&registry, "package", &[], PYTHON);
    let host = url.replace("http://127.0.0.1", "localhost");
    // The host's own loopback, by a name that the sandbox must look up.
    let named = url.replace("127.0.0.1", "registry.localhost");
    let install = format!("python3 -c 'import urllib.request as it; it.urlopen(\"{named}\")'");
    let denied = deploy_worker(&world, "w", &["--install", &install], "true");
    assert_has(&denied.error("INSTALL_FAILED")["hint"], "--install-allow-host registry.localhost");

    let fetch = format!("curl -sS http://{host}");
    let install = format!("{fetch} >fetched");
    deploy_worker(&world, "w", &["--install", &install], "true").error("INSTALL_FAILED");
    let options = ["--install", &install, "--install-allow-host", &host];
    let script = format!("cat fetched; {fetch} || echo ' refused'");
    assert_eq!(run_worker(&world, "w", &options, &script).1, "package refused");
}

#[test]
fn a_bad_host_or_a_variable_that_would_reveal_a_secret_is_refused() {
    let mut world = World::new();
    let error = deploy_worker(&world, "w", &["--install-allow-host", "a b"], "true");
    assert_has(&error.error("INVALID_ARGUMENT")["message"], "--install-allow-host");
    world.variables.push(("KEY".into(), "hunter2".into()));
    assert_ne!(
        run_worker(&world, "w", &["--secret", "KEY@registry.localhost"], "echo $KEY").1,
        "hunter2"
    );
    let error = deploy_worker(&world, "other", &["-e", "KEY"], "true").error("INVALID_ARGUMENT");
    assert_has(&error["message"], "KEY is a secret");
}
