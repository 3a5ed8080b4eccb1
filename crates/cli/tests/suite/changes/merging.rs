//! An apply joins the sandbox's edits with the host's, as Git would.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{GIT_TREE, TREE};
use crate::support::World;

for_each_user!(
    edits_merge_and_a_real_conflict_writes_nothing_or_markers,
    an_apply_leaves_the_sandboxs_programs_running_and_can_be_repeated,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (
        edits_merge_and_a_real_conflict_writes_nothing_or_markers,
        an_apply_leaves_the_sandboxs_programs_running_and_can_be_repeated,
    )
);

const FILES: usize = 40;
const LINES: usize = 14;

fn edits_merge_and_a_real_conflict_writes_nothing_or_markers(world: World) {
    world
        .host("seq 9 | tee apart same touched; printf 'a\\r\\nb\\r\\nc' >dos; printf '\\0' >binary")
        .ok();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "sed -i 1s/1/agent/ apart same touched; sed -i 1s/a/agent/ dos; echo >>binary",
    );
    world.host("sed -i 9s/9/mine/ apart; sed -i 1s/1/mine/ same; sed -i 3s/c/mine/ dos").ok();
    world.host("cp touched t; mv t touched; chmod +x binary").ok();
    let before = world.host(TREE).ok();
    assert!(world.refused(&["apply", "dev"], "CONFLICT").contains("too: same\""));
    assert_eq!(world.host(TREE).ok(), before);

    let applied = world.belljar(&["apply", "dev", "--markers", "--json"]).json();
    assert_eq!(applied["marked"], serde_json::json!(["same"]));
    assert!(world.read("same").starts_with("<<<<<<< host\nmine\n=======\nagent\n>>>>>>> dev\n2\n"));
    assert_eq!(world.host("sed -sn '1p;$p' apart touched").ok(), "agent\nmine\nagent\n9");
    assert_eq!(world.read("dos"), "agent\r\nb\r\nmine");
    assert_eq!(world.host("test -x binary; wc -c <binary").ok(), "2");
    world.belljar(&["rm", "dev"]).ok();
}

fn an_apply_leaves_the_sandboxs_programs_running_and_can_be_repeated(world: World) {
    world.host("seq 9 >a").ok();
    world.create(&["--overlay"]);
    let server = world.spawn(&[], "sleep 300");
    world.sh_in("dev", "sed -i 1s/1/one/ a; mkdir d; touch d/n");
    world.apply(&[]);
    assert_eq!(world.changes(&[]), [""; 0]);
    world.host("sed -i 9s/9/mine/ a").ok();
    world.sh_in("dev", "sed -i 1s/one/two/ a; rm -r d");
    assert_eq!(world.changes(&[]), ["modified a", "deleted d/n"]);
    world.apply(&[]);
    assert_eq!(world.host("ls; sed -n '1p;$p' a").ok(), "a\ntwo\nmine");
    let listed = world.belljar(&["ps", "dev", "--json"]).json();
    let own = listed.as_array().unwrap().iter().find(|it| it["id"] == *server).unwrap();
    assert_eq!(own["state"], "running", "{own}");
}

#[test]
fn a_folder_is_no_more_than_what_it_holds() {
    let world = World::new();
    world.host("mkdir emptied gone swapped; touch emptied/a gone/a swapped/a").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "rm -r emptied swapped; mkdir both; touch gone/agent both/agent swapped");
    world.host("rm -r gone; mkdir -m 700 both; touch emptied/mine both/mine swapped/mine").ok();
    assert!(world.refused(&["apply", "dev", "--markers"], "CONFLICT").contains("too: swapped\""));
    let before = world.host(TREE).ok();
    world.apply(&["--force"]);
    let files = "./both/agent\n./both/mine\n./emptied/mine\n./gone/agent\n./swapped";
    assert_eq!(world.host("find . -type f | sort").ok(), files);
    world.belljar(&["undo", "dev"]).ok();
    assert_eq!(world.host(TREE).ok(), before);
}

/// Shell text that edits one file. `who` is in the lines that it writes, but for some that both write.
fn edit(file: usize, who: &'static str) -> impl Strategy<Value = String> {
    let path = format!("d{}/f{file}", file % 5);
    let one =
        (0..20, 2..=LINES, prop::bool::weighted(0.2)).prop_map(move |(kind, line, is_shared)| {
            let text = format!("{} {file} {line}", if is_shared { "both" } else { who });
            let (old, is_there) = (format!("/^{file} {line}$/"), format!("test ! -e {path} ||"));
            match kind {
                0..8 => format!("{is_there} sed -i '{old}c {text}' {path}"),
                8..12 => format!("{is_there} sed -i '{old}a after {text}' {path}"),
                12..16 => format!("{is_there} sed -i '{old}d' {path}"),
                16 => format!("rm -f {path}"),
                17 => format!("{is_there} chmod +x {path}"),
                _ => format!("echo {} {file} >{path}-new", if is_shared { "both" } else { who }),
            }
        });
    prop::collection::vec(one, 0..4).prop_map(|lines| lines.join("\n"))
}

/// `BELLJAR_TEST_SEEDS` says how many to try.
#[test]
fn an_apply_gives_the_files_and_the_conflicts_that_git_merge_does() {
    let seeds = std::env::var("BELLJAR_TEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut runner =
            TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
        let [agent, mine] = ["agent", "mine"].map(|who| {
            let edits: Vec<_> = (0..FILES).map(|file| edit(file, who)).collect();
            edits.new_tree(&mut runner).unwrap().current().join("\n")
        });
        eprintln!("seed {seed}");
        compare_with_git(&agent, &mine);
    }
}

fn compare_with_git(agent: &str, mine: &str) {
    let world = World::new();
    for file in 0..FILES {
        let lines: String = (1..=LINES).map(|line| format!("{file} {line}\n")).collect();
        world.write(format!("d{}/f{file}", file % 5), lines);
    }
    world.write(world.home.join(".gitconfig"), "[user]\nname = T\nemail = t@example.com\n");
    let git = "cd ../git; export GIT_DIR=../store GIT_WORK_TREE=.";
    let conflicts = world
        .host(&format!(
            "cp -a . ../git; {git}; git init -q -b main; git add .; git commit -qm base
            git checkout -qb agent\n{agent}\ngit add -A; git commit -qm agent
            git checkout -q main\n{mine}\ngit add -A; git commit -qm mine
            git merge -q agent >/dev/null || git diff --name-only --diff-filter=U | LC_ALL=C sort"
        ))
        .ok();
    let conflicts: Vec<_> = conflicts.lines().collect();
    assert!(
        (1..FILES / 2 + 10).contains(&conflicts.len()),
        "the edits test too little: {conflicts:?}"
    );

    world.create(&["--overlay"]);
    world.sh_in("dev", agent);
    let before = world.host(&format!("{mine}\n{TREE}")).ok();
    let said = world.belljar(&["apply", "dev", "--json"]).error("CONFLICT");
    assert_eq!(said["message"].as_str().unwrap().split_once(": ").unwrap().1, conflicts.join(", "));
    assert_eq!(world.host(TREE).ok(), before);

    // Each conflict is settled for the host, and all else must merge alike.
    world.belljar(&[&["discard", "dev"], &conflicts[..]].concat()).ok();
    world.apply(&[]);
    let ours = format!(
        "for it in {}; do git checkout -q main -- $it || rm $it; done",
        conflicts.join(" ")
    );
    assert_eq!(world.host(GIT_TREE).ok(), world.host(&format!("{git}; {ours}; {GIT_TREE}")).ok());
}
