use crate::support::World;

const TAG: &str = "echo 'Signature: 8a477f597d28d172789f06886806bc55'";

for_each_user!(a_tracked_file_is_work_though_a_pattern_ignores_it,);
on_engines!(
    [command, docker, ssh, kubernetes],
    (a_tracked_file_is_work_though_a_pattern_ignores_it,)
);

fn a_tracked_file_is_work_though_a_pattern_ignores_it(world: World) {
    world.host("mkdir build old; touch build/kept old/gone kept.log").ok();
    world.commit_all();
    world.write(".gitignore", "build/\nold/\nnew/\n*.log\n");
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "mkdir new; echo new | tee build/a build/kept build/z kept.log other.log new/forced
        rm -r old; git add -f new/forced; git rm -q --cached kept.log",
    );
    let listed = world.changes(&[]);
    let expected = [
        "modified build",
        "modified build/kept",
        "modified kept.log",
        "added new/forced",
        "deleted old/gone",
        "added other.log",
    ];
    assert_eq!(listed[1..], expected);
    assert!(world.apply(&[]).ends_with(&["modified build".into(), "added other.log".into()]));
    assert_eq!(world.host("cat build/* kept.log new/forced").ok(), "new\nnew\nnew");
    assert!(!world.exists("old") && !world.exists("other.log"));
}

#[test]
fn every_form_of_index_and_checkout_says_what_is_tracked() {
    let world = World::new();
    world.commit_all();
    let script = r#"make() { git init -q $2 $1; cd $1; echo '*.log' >.gitignore
            touch a.log "$(printf '%0200d' 0)" b.log; git add -f .; git commit -qm x; eval "$3"; cd ..; }
        make flags '' 'touch a; git add -N a'
        make prefixes '' 'git update-index --index-version 4'
        make sha256 --object-format=sha256
        make split '' 'git update-index --split-index'
        git -C flags worktree add -q ../linked; echo split >.gitignore"#;
    world.host(script).ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "for it in *; do echo new | tee $it/b.log $it/c.log; done");
    let names = ["flags", "linked", "prefixes", "sha256", "split"];
    assert_eq!(world.apply(&[]), names.map(|name| format!("added {name}/c.log")));

    world.write("split/.git/index", "this is no index");
    assert!(world.refused(&["diff", "dev"], "IO_ERROR").contains("split/.git/index"));
    world.refused(&["rm", "dev"], "CONFLICT");
}

#[test]
fn patterns_ignore_what_they_ignore_in_git() {
    let world = World::new();
    let patterns = r"*.{pem,log} {open a[[:digit:]] b[!x]c c[\]] d[ e[a-c-] f[^a] g[]x] \{h\}
        i[[:nope:]] j[z-a] k\ l[,}] m/**/n o**p [#]q *.[oa]";
    world.write(".gitignore", patterns.split_whitespace().collect::<Vec<_>>().join("\n"));
    world.write("rules", "*\n");
    world.host("mkdir b m m/x linked; ln -s ../rules linked/.gitignore").ok();
    world.commit_all();
    let names = r"x.pem x.log x.{pem,log} {open a1 ax a:] b/c byc bxc c] c\] d[ eb e- ed fa fb g] gx
        {h} h in jz jm k k\ l, l} m/n m/x/n oxp #q x.o x.c linked/file";
    world.write("../names", names.split_whitespace().collect::<Vec<_>>().join("\0"));
    world.create(&["--overlay"]);
    let quoted: Vec<_> = names.split_whitespace().map(|name| format!("'{name}'")).collect();
    world.sh_in("dev", &format!("touch {}", quoted.join(" ")));
    let by_git = world.host("git check-ignore -z --stdin <../names").ok();
    let mut by_git: Vec<_> =
        by_git.split_terminator('\0').map(|it| format!("added {it}")).collect();
    let mut left = world.apply(&[]);
    by_git.sort();
    left.sort();
    assert_eq!(left, by_git);
    assert!(world.exists("x.pem") && !world.exists("x.{pem,log}"));
}

#[test]
fn ignored_caches_alone_hold_no_sandbox_and_all_else_does() {
    let world = World::new();
    world.host("mkdir -p data node_modules/old .mypy_cache; touch .mypy_cache/tracked").ok();
    world.commit_all();
    world.write(".gitignore", "*.pyc\n.env\ndata\ntarget\nnode_modules\n.mypy_cache\n");
    world.write("node_modules/old/index.js", "");
    let caches = format!(
        "mkdir -p __pycache__ target/debug node_modules/new; {TAG} >target/CACHEDIR.TAG
        touch __pycache__/a.pyc target/debug/a node_modules/new/index.js .mypy_cache/a"
    );
    let run = world.run(&["--overlay"], &caches);
    assert_eq!((run.ok(), run.stderr), (String::new(), String::new()));
    assert_eq!(world.belljar(&["ls", "--json"]).ok(), "[]");

    world.create(&["--overlay"]);
    for work in [
        "touch .env",
        "touch a.pyc",
        "echo edit >node_modules/old/index.js",
        "echo edit >.mypy_cache/tracked",
        "echo unsigned >target/CACHEDIR.TAG",
        &format!("{TAG} >data/CACHEDIR.TAG"),
        &format!("mkdir sly; {TAG} >sly/CACHEDIR.TAG; echo '*' >sly/.gitignore"),
    ] {
        world.sh_in("dev", &format!("{caches}; {work}"));
        assert_ne!(world.belljar(&["rm", "dev"]).status, 0, "{work}");
        world.belljar(&["discard", "dev"]).ok();
    }
    world.sh_in("dev", &caches);
    world.belljar(&["rm", "dev"]).ok();
}
