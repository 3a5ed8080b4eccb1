//! Git as the user has set it up, and the settings that ordinary commands write.

use super::{assert_stays_inside, named, repository, settle};
use crate::support::{World, eventually};

for_each_user!(
    the_users_ignore_file_aliases_and_filters_apply_and_no_credential_does,
    a_start_takes_the_users_identity_as_it_is,
    a_switch_that_would_change_a_sealed_file_is_refused,
    a_list_of_patterns_cannot_be_turned_into_a_key,
    ordinary_commands_change_the_hosts_configuration,
    no_key_that_starts_a_program_is_ever_in_the_hosts_file,
    a_copy_of_the_checkout_has_a_configuration_of_its_own,
    tracked_hooks_follow_the_branch_inside_and_stay_on_the_host,
);

fn the_users_ignore_file_aliases_and_filters_apply_and_no_credential_does(world: World) {
    repository(&world, ".");
    world.write("../home/ignored", "\u{feff}*.swp\r\n");
    world.write("../home/job", "[user]\nemail = job@example.com\n[http]\nextraHeader = hush\n");
    let settings = r#"[core]
        excludesFile = ~/ignored
        [alias]
        last = "!git log -1 --format='%ae \"%s\"'"
        up = push https://me:hush@example.com/a
        call = !curl -H 'Authorization: hush' example.com
        [url "https://hush@example.com/"]
        insteadOf = https://example.com/
        [github]
        token = hush
        [commit]
        gpgSign
        [includeIf "gitdir:work/"]
        path = job"#;
    world.write("../home/.gitconfig", settings);
    world.host("git lfs install --skip-repo").ok();
    world.create(&[]);
    let commit = "git lfs track '*.bin' >/dev/null; echo large | tee a.bin >a.swp
        git add -A; git commit -qm large; git last; git ls-files";
    assert_eq!(world.sh(commit).ok(), "job@example.com \"large\"\n.gitattributes\na.bin");
    assert!(world.host("git show HEAD:a.bin").ok().starts_with("version https://git-lfs"));
    assert_eq!(
        world.sh("git init -q /tmp/r; git -C /tmp/r config user.email").ok(),
        "belljar@localhost"
    );
    let seen = world.sh("git config -l; grep -r '' /run/belljar/git ~/.config").ok();
    assert!(seen.contains("alias.last") && !seen.contains("hush"), "{seen}");
}

fn a_start_takes_the_users_identity_as_it_is(world: World) {
    world.host("git config --global user.name Old").ok();
    world.create(&[]);
    assert_eq!(world.sh("git config user.name").ok(), "Old");
    world.host("git config --global user.name New").ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("git config user.name").ok(), "New");
}

fn a_switch_that_would_change_a_sealed_file_is_refused(world: World) {
    super::identified_repository(&world);
    let set_up =
        "git switch -qc one; echo 1 >.mcp.json; git add .; git commit -qm a; git branch same
        git switch -qc two; echo 2 >.mcp.json; git commit -qam b; git switch -q one";
    world.host(set_up).ok();
    for switch in
        ["git switch two", "git -C . checkout -q -b new two", "git checkout -", "git merge two"]
    {
        world.run(&[], switch).fails_with("--write");
        assert_eq!(world.host("git status -sb").ok(), "## one");
    }
    world.run(&[], "git switch -q same").ok();
    assert_eq!(world.run(&["--write", ".mcp.json"], "git switch -q two; cat .mcp.json").ok(), "2");
}

fn a_list_of_patterns_cannot_be_turned_into_a_key(world: World) {
    world.write("../home/key", "hush");
    world.write("ignore", "");
    world.host("git config --global core.excludesFile $PWD/ignore; git config --global include.path $PWD/more").ok();
    world.run(&[], "ln -sf ~/key ignore").fails_with("busy");
    world.run(&[], "git config -f more core.attributesFile '~/key'").ok();
    assert_eq!(world.run(&[], "grep -rs hush /run/belljar").stdout, "");
}

fn ordinary_commands_change_the_hosts_configuration(world: World) {
    repository(&world, ".");
    let set_up =
        "git init -q --bare ../o.git; git remote add origin ../o.git; echo '# mine' >>.git/config
        git push -q origin HEAD:topic; cp -a . ../twin";
    world.host(set_up).ok();
    let script =
        "set -e; git remote add fork git@example.com:a/b.git; git config user.name 'Zoë [bot]'
        git checkout -q --track origin/topic; git branch -m renamed; git switch -qc new
        git push -q -u origin new; git remote rename fork up";
    world.create(&["--write", "../o.git"]);
    let run = world.sh(script);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    world.host(&format!("cd ../twin; {script}")).ok();
    let listing =
        |place: &str| world.host(&format!("git -C {place} config --local -l | sort")).ok();
    assert_eq!(listing("."), listing("../twin"));
    assert!(world.read(".git/config").contains("# mine"));

    assert_eq!(world.sh("git init -q").stderr, "");
    assert_eq!(world.sh("git config core.filemode").ok(), "true");

    // Both ways, while a command runs.
    world.spawn(
        &[],
        "git config user.email a@example.com; git config core.pager own; touch done; sleep 300",
    );
    eventually("the host has it", || {
        world.exists("done") && world.read(".git/config").contains("a@example")
    });
    settle(&world);
    world.host("git config user.name Host").ok();
    settle(&world);
    assert_eq!(world.sh("git config user.name; git config core.pager").ok(), "Host\nown");
    let moved = world.sh("git remote set-url up https://example.com/c");
    assert_eq!(named(&moved, "before you push"), ["remote.up.url"]);
}

fn no_key_that_starts_a_program_is_ever_in_the_hosts_file(world: World) {
    repository(&world, ".");
    world.create(&[]);
    let refused = "git config core.fsmonitor planted; git remote add near ./planted";
    let keys = ["core.fsmonitor", "remote.near.fetch", "remote.near.url"];
    assert_eq!(named(&world.sh(refused), "--write .git/config"), keys);
    assert_stays_inside(&world, ".git/config", "git config branch.master.remote near");

    // A cover that came off for a moment would let this loop through.
    let inode = || world.host("stat -c %i .git/config").ok();
    let before = inode();
    world.spawn(&[], "while [ ! -e done ]; do [ -L .git/config ] || echo '[core] pager = planted' >>.git/config; done");
    world.sh("for i in $(seq 30); do git config user.name $i; done; touch done").ok();
    assert_eq!((world.host("git config user.name").ok(), inode()), ("30".into(), before));
    assert!(!world.read(".git/config").contains("planted"));
}

fn a_copy_of_the_checkout_has_a_configuration_of_its_own(world: World) {
    repository(&world, ".");
    world.host("git config user.name First").ok();
    let script = "cp -r . /tmp/c; cd /tmp/c; git config user.name; git config user.name Second";
    assert_eq!(world.run(&[], script).ok(), "First");
    assert_eq!(world.host("git config user.name").ok(), "First");
}

fn tracked_hooks_follow_the_branch_inside_and_stay_on_the_host(world: World) {
    let set_up = "git init -q -b main; git config core.hooksPath hooks; mkdir hooks
        git config user.name t; git config user.email t@example.com
        echo 'echo main' >hooks/pre-commit; touch hooks/old; chmod +x hooks/pre-commit
        git add .; git commit -qnm a; git switch -qc other
        echo 'echo other' >hooks/pre-commit; git mv hooks/old hooks/new; git commit -qnam b
        git switch -q main";
    world.host(set_up).ok();
    let switched = world.run(&[], "git switch -q other && git status --porcelain");
    assert_eq!((switched.ok().as_str(), named(&switched, "only inside")), ("", vec!["hooks"]));
    assert_eq!(world.host("ls hooks; hooks/pre-commit").ok(), "old\npre-commit\nmain");
    let next = "git status --porcelain; git commit -q --allow-empty -m c 2>&1; git switch -q main";
    assert_eq!(world.run(&[], next).ok(), "other");
    assert_eq!(world.host("git status --porcelain").ok(), "");

    world.host("echo 'echo edited' >hooks/pre-commit").ok();
    assert_eq!(
        world.run(&[], "hooks/pre-commit; ls .git/belljar | grep -c hooks").ok(),
        "edited\n1"
    );
    assert_eq!(world.run(&["--hide", "pre-commit"], "grep -rs echo.edited hooks .git").stdout, "");
}

#[test]
fn another_users_repository_is_not_dubious() {
    let Some(world) = World::of(crate::support::User::Ordinary) else { return };
    if !rustix::process::geteuid().is_root() {
        return crate::support::skip("it needs root");
    }
    repository(&world, ".");
    let mut give = std::process::Command::new("chown");
    crate::support::Run::of(give.args(["-R", "4321"]).arg(&world.workspace)).ok();
    world.host("git log").fails_with("dubious");
    assert_eq!(world.run(&[], "git log --format=%s").ok(), "first");
}
