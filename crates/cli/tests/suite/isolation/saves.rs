//! Covers outlast what the host does while a sandbox runs.

use super::{assert_refused, assert_stays_inside, named, repository, settle};
use crate::support::{World, eventually, processes_with};

for_each_user!(
    seals_outlast_the_hosts_saves,
    hiding_outlasts_saves_and_takes_in_new_files,
    a_running_program_loses_sight_of_a_new_file_with_no_command_to_prompt_it,
    an_overlay_hides_a_file_that_it_has_looked_for_in_vain,
    a_setting_that_the_host_removed_is_named_when_it_comes_back,
    a_launcher_sleeps_while_nothing_changes,
);

fn seals_outlast_the_hosts_saves(world: World) {
    repository(&world, ".");
    world.write(".vscode/tasks.json", "");
    world.write("jar.toml", "");
    world.create(&["--config", "jar.toml"]);
    for round in ["1", "2"] {
        let save = "git config a.b $r; echo \"# $r\" >new; mv new jar.toml
            rm -r .vscode; mkdir .vscode; echo $r >.vscode/tasks.json";
        world.host(&format!("r={round}; {save}")).ok();
        settle(&world);
        let read = world.sh("git config a.b; cat .vscode/tasks.json").ok();
        assert_eq!(read, format!("{round}\n{round}"));
        for path in ["jar.toml", ".vscode/tasks.json"] {
            world.sh(&format!("echo >>{path}")).fails_with("Read-only");
        }
        assert_stays_inside(&world, ".git/config", &format!("echo c = {round} >>.git/config"));
        world.sh("mv .vscode v").fails_with("busy");
    }
}

fn hiding_outlasts_saves_and_takes_in_new_files(world: World) {
    world.write(".env", "old");
    world.write("token", "old");
    let secret = "KEY@example.com=token";
    world.create(&["--hide", ".env", "--hide", "conf/keys", "--secret", secret]);
    let script = "for f in .env token; do echo new >n; mv n $f; done
        mkdir -p a/b conf/keys; echo new | tee a/b/.env a/b/shown conf/keys/k";
    world.host(script).ok();
    settle(&world);
    assert_eq!(world.sh("cat a/b/shown").ok(), "new");
    assert_eq!(world.sh("cat .env token a/b/.env && mv a z && cat z/b/.env").ok(), "");
    assert_refused(&world, &["mv conf c", "cat conf/keys/k"]);
    world.host("echo newer >n; mv n z/b/.env").ok();
    settle(&world);
    assert_eq!(world.sh("cat z/b/.env").ok(), "");
}

fn a_running_program_loses_sight_of_a_new_file_with_no_command_to_prompt_it(world: World) {
    world.mkdir("conf");
    let script = "cd conf; echo ready; for i in 1 2; do
        until [ -e $i ] && [ -e key ] && [ ! -s key ]; do sleep 0.01; done; echo hidden; done";
    let mut program = world.background(&["run", "--hide", "conf/key", "--", "sh", "-c", script]);
    assert_eq!(program.line(), "ready");
    for round in 1..=2 {
        world.host(&format!("echo secret >n; mv n conf/key; touch conf/{round}")).ok();
        assert_eq!(program.line(), "hidden");
    }
    program.finish().ok();
}

fn an_overlay_hides_a_file_that_it_has_looked_for_in_vain(world: World) {
    world.host("mkdir shared; echo shared >.gitignore").ok();
    world.create(&["--overlay", "--hide", ".env"]);
    world.sh("cat shared/.env").fails_with("No such file");
    world.host("echo new | tee shared/.env shared/shown").ok();
    settle(&world);
    assert_eq!(world.sh("cat shared/shown").ok(), "new");
    assert_eq!(world.sh("cat shared/.env").ok(), "");
}

fn a_setting_that_the_host_removed_is_named_when_it_comes_back(world: World) {
    world.write(".envrc", "");
    world.create(&[]);
    world.host("rm .envrc").ok();
    assert_eq!(settle(&world).stderr, "");
    assert_eq!(named(&world.sh("echo x >.envrc"), "may run"), [".envrc"]);
}

fn a_launcher_sleeps_while_nothing_changes(world: World) {
    repository(&world, ".");
    world.create(&["--hide", ".env"]);
    settle(&world);
    let keeper = processes_with(&format!("__keeper {}", world.state.display()));
    let parents: Vec<_> = keeper.iter().map(i32::to_string).collect();
    let launcher = world.host(&format!("pgrep -f __jail -P {}", parents.join(","))).ok();
    let status = || world.read(format!("/proc/{launcher}/status"));
    let switches = || status().lines().find(|it| it.starts_with("voluntary")).unwrap().to_owned();
    eventually("it fell asleep", || status().contains("(sleeping)"));
    let before = switches();
    world.host("git log; sleep 0.6").ok();
    assert_eq!(switches(), before);
    world.write("new", "");
    eventually("a change woke it", || switches() != before);
}
