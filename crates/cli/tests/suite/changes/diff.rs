use serde_json::json;

use super::{GIT_TREE, TREE};
use crate::support::World;

for_each_user!(
    every_kind_of_change_is_held_listed_and_accepted_by_git,
    what_is_the_same_again_is_no_change,
    hidden_paths_and_the_config_file_stay_protected,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (every_kind_of_change_is_held_listed_and_accepted_by_git,)
);

fn every_kind_of_change_is_held_listed_and_accepted_by_git(world: World) {
    world
        .host(
            r"seq 40 >long; printf 'a\r\nb' >crlf; printf '\0\1' >bin; cp bin bin-gone; echo x >script
            mkdir -p to-file/in gone-empty; touch to-file/in/f empty-gone; echo f >to-folder
            echo f >to-link; ln -s long from-link; ln -s long moved-link; cp -a . ../copy",
        )
        .ok();
    let before = world.host(TREE).ok();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        r#"sed -i '2d; 20s/$/!/; 39a more' long; printf 'a\r\nB' >crlf; chmod +x script
        head -c 5000 /dev/urandom >>bin; rm bin-gone empty-gone; rmdir gone-empty; mkdir new-empty
        rm -r to-file; echo now >to-file; rm to-folder; mkdir to-folder; echo in >to-folder/f
        ln -sf long to-link; rm from-link; echo f >from-link; ln -sf crlf moved-link; touch empty
        mkdir 'my dir'; echo 1 >"my dir/it's é.txt"; printf 'caf\351\n' >"$(printf 'odd\n"\377')""#,
    );
    let inside = world.sh_in("dev", GIT_TREE);
    world.belljar(&["stop", "dev"]).ok();

    let expected = [
        "modified bin",
        "deleted bin-gone",
        "modified crlf",
        "added empty",
        "deleted empty-gone",
        "modified from-link",
        "deleted gone-empty",
        "modified long",
        "modified moved-link",
        "added my dir/it's é.txt",
        "added new-empty",
        "added odd\n\"\u{fffd}",
        "modified script",
        "added to-file",
        "deleted to-file/in/f",
        "deleted to-folder",
        "added to-folder/f",
        "modified to-link",
    ];
    assert_eq!(world.changes(&[]), expected);
    world.write("../patch", world.belljar(&["diff", "dev"]).bytes.0);
    assert_eq!(world.host(&format!("cd ../copy; git apply ../patch; {GIT_TREE}")).ok(), inside);
    assert_eq!(world.host(TREE).ok(), before);
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "stopped");
}

fn what_is_the_same_again_is_no_change(world: World) {
    for path in ["a", "b", "d/c"] {
        world.write(path, "same\n");
    }
    world.create(&["--overlay", "--read", &format!("{}:made/for/it", world.home.display())]);
    world.sh_in(
        "dev",
        r#"touch a; echo other >b; echo same >b; rm -r d; mkdir d; echo same >d/c; touch t; rm t
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'"#,
    );
    assert_eq!(world.belljar(&["diff", "dev"]).ok(), "");
    world.sh_in("dev", "echo sane >b");
    assert_eq!(
        world.belljar(&["diff", "dev", "--json"]).json(),
        json!([{ "path": "b", "change": "modified" }])
    );
}

fn hidden_paths_and_the_config_file_stay_protected(world: World) {
    world.write("d/.env", "secret");
    world.write("d/plain", "plain");
    world.write("jar.toml", "overlay = true\nhide = ['.env']\n");
    world.create(&["--config", "jar.toml"]);
    assert_eq!(world.sh("cat d/.env").ok(), "");
    world.sh("echo >>jar.toml").fails_with("Read-only");
    world.sh("rm -r d").fails_with("busy");
    assert_eq!(world.changes(&[]), ["deleted d/plain"]);
}

#[test]
fn only_the_hosts_ignore_files_make_a_summary() {
    let world = World::new();
    world.write(".gitignore", "\u{feff}build/\r\n*.log\r\n!keep.log\r\n");
    world.write("sub/.gitignore", "/local\n");
    world.write(world.home.join(".config/git/ignore"), "*.swp\n");
    world.commit_all();
    world.write(".git/info/exclude", "mine\n");
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "mkdir -p build/x; touch build/a build/x/b a.log a.swp keep.log local sub/local mine sly
        echo sly >>.gitignore; git tag v1",
    );
    let listed = world.belljar(&["diff", "dev", "--json"]).json();
    let apart = |row: &serde_json::Value| {
        format!("{} {} {}", row["path"], row["reason"], row["summarised"])
    };
    let apart: Vec<_> =
        listed.as_array().unwrap().iter().map(|row| apart(row).replace('"', "")).collect();
    let expected = [
        ".git git 1",
        ".gitignore null null",
        "a.log ignored 1",
        "a.swp ignored 1",
        "build ignored 2",
        "keep.log null null",
        "local null null",
        "mine ignored 1",
        "sly null null",
        "sub/local ignored 1",
    ];
    assert_eq!(apart, expected);
    let patch = world.belljar(&["diff", "dev"]).ok();
    assert!(
        patch.contains("# added    build/ (ignored, 2 changes)") && !patch.contains("build/a"),
        "{patch}"
    );
    assert!(
        world
            .belljar(&["diff", "dev", "--all"])
            .ok()
            .contains("diff --git a/build/x/b b/build/x/b")
    );
}

#[test]
fn the_statistics_count_lines() {
    let world = World::new();
    world.write("a", "1\n2\n3\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", r"printf '1\ntwo\n3\n4\n' >a; printf '\0' >b");
    let expected =
        "+2 -1  modified a\n       added    b\n2 paths changed, 2 insertions(+), 1 deletion(-)";
    assert_eq!(world.belljar(&["diff", "dev", "--stat"]).ok(), expected);
    assert_eq!(world.belljar(&["diff", "dev", "--stat", "--json"]).json()[0]["insertions"], 2);
}

#[test]
fn a_terminal_gets_colours_and_none_of_the_files_escapes() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", r#"printf '\033[2Jtext\n' >"$(printf 'a\033[2J')"; printf '\0' >b"#);
    let diff = format!(
        "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' {} diff dev",
        world.binary.display()
    );
    let shown = world.host(&diff).ok();
    assert!(shown.contains("\x1b[32m+\\u{1b}[2Jtext") && !shown.contains("\x1b[2J"), "{shown:?}");
    assert!(shown.contains("Binary files /dev/null and b/b differ"), "{shown:?}");
    assert!(!world.host(&format!("NO_COLOR=1 {diff}")).ok().contains('\x1b'));
}

#[test]
fn what_cannot_be_held_back_is_refused() {
    let mut world = World::new();
    world.create(&[]);
    for verb in ["diff", "apply", "discard"] {
        assert!(world.refused(&[verb, "dev"], "FEATURE_NOT_SUPPORTED").contains("--overlay"));
    }
    world.refused(&["create", "x", "--overlay", "--provider", "local"], "FEATURE_NOT_SUPPORTED");
    world.refused(&["create", "x", "--overlay", "--no-workspace"], "INVALID_ARGUMENT");
    world.refused(&["create", "x", "--overlay", "--read-only"], "INVALID_ARGUMENT");
    world
        .variables
        .push(("BELLJAR_HOME".into(), world.workspace.join("state").display().to_string()));
    let said = world.refused(&["create", "x", "--overlay"], "INVALID_ARGUMENT");
    world.variables.clear();
    assert!(said.contains("BELLJAR_HOME"), "{said}");
    assert!(!world.exists("state"));
}
