//! Random work is done twice: in an overlay, and directly on a plain copy of its host folder.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{GIT_TREE, TREE};
use crate::support::World;

for_each_user!(an_applied_overlay_equals_a_plain_copy);

#[derive(Clone, Debug)]
enum Step {
    Work(String),
    Checkpoint,
    Restore(Index),
    Apply(String),
}

/// Few names, so that operations meet.
fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&["a", "b", "c"]), 1..=3).prop_map(|names| names.join("/"))
}

/// Shell text. It may fail, as long as it fails in both places.
fn operation() -> impl Strategy<Value = String> {
    (0..13, path(), path(), 1..60u32).prop_map(|(kind, one, other, number)| match kind {
        0 | 1 => format!("mkdir -p $(dirname {one}); rm -rf {one}; seq {number} >{one}"),
        2 => format!("echo {number} >>{one}"),
        3 => format!("sed -i '{}d; 1~9s/$/!/' {one}", number % 20 + 1),
        4 => format!("printf '\\0{number:03}' >>{one}"),
        5 => format!("truncate -c -s {number} {one}"),
        6 => format!("rm -rf {one}"),
        7 => format!("rm -rf {one}; mkdir -p {one}"),
        8 => format!("test -e {one} && rm -rf {other} && mv -T {one} {other}"),
        9 => format!("ln -sfT {other} {one}"),
        10 => {
            format!("chmod {} {one}", ["755", "700", "u=rwX,go=rX", "a-x,u+X"][number as usize % 4])
        }
        11 => format!("test -f {one} && cp -T {one} {other}"),
        _ => format!("touch {one}"),
    })
}

fn work(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(operation(), most / 2..most).prop_map(|lines| lines.join("\n") + "\ntrue")
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => work(12).prop_map(Step::Work),
        3 => Just(Step::Checkpoint),
        3 => any::<Index>().prop_map(Step::Restore),
        1 => path().prop_map(Step::Apply),
    ]
}

/// `BELLJAR_TEST_SEEDS` says how many to try.
fn an_applied_overlay_equals_a_plain_copy(world: World) {
    let seeds = std::env::var("BELLJAR_TEST_SEEDS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut runner =
            TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
        let case = (work(40), prop::collection::vec(step(), 16), work(12)).new_tree(&mut runner);
        let (start, mut steps, end) = case.unwrap().current();
        steps.push(Step::Work(end));
        eprintln!("seed {seed}");
        compare(&world, seed, &start, steps);
    }
}

fn compare(world: &World, seed: u64, start: &str, steps: Vec<Step>) {
    // In a sandbox too, so that root has the same rights in both places.
    let plain = world.mkdir("../plain").display().to_string();
    let in_plain = |script: &str| world.run(&["--workspace", &plain], script).ok();
    world.host("rm -rf ./* ../plain/* ../saved-* ../patched").ok();
    in_plain(start);
    world.host("cp -a ../plain/. .").ok();
    world.create(&["--overlay"]);

    let mut checkpoints = Vec::new();
    for (number, step) in steps.into_iter().enumerate() {
        match &step {
            Step::Work(script) => {
                let script = format!("{script}\n{TREE}");
                assert_eq!(world.sh(&script).ok(), in_plain(&script), "step {number}: {script}");
            }
            Step::Checkpoint => {
                let name = format!("c{seed}-{number}");
                world.checkpoint("create", "dev", &name);
                world.host(&format!("cp -a ../plain ../saved-{name}")).ok();
                checkpoints.push(name);
            }
            Step::Restore(_) if checkpoints.is_empty() => {}
            Step::Restore(which) => {
                let name = which.get(&checkpoints);
                world.checkpoint("restore", "dev", name);
                world.host(&format!("rm -rf ../plain; cp -a ../saved-{name} ../plain")).ok();
            }
            Step::Apply(path) => {
                let applied = world.belljar(&["apply", "dev", path, "--json"]);
                if applied.status == 0 {
                    // Restoring one would not take the apply back.
                    checkpoints.clear();
                } else {
                    applied.error("NOT_FOUND");
                }
            }
        }
    }

    let patch = world.belljar(&["diff", "dev"]);
    world.write("../patch", &patch.bytes.0);
    let patched = "cp -a . ../patched; cd ../patched; find . -mindepth 1 -type d -empty -delete
        git apply --allow-empty ../patch";
    assert_eq!(
        world.host(&format!("{patched}; {GIT_TREE}")).ok(),
        in_plain(GIT_TREE),
        "{}",
        patch.stdout
    );
    assert_eq!(world.apply(&[]), [""; 0]);
    assert_eq!(world.host(TREE).ok(), in_plain(TREE));
    world.belljar(&["rm", "dev"]).ok();
}
