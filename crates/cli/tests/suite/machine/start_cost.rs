//! What a start costs, counted in system calls and processes, which a busy machine does not change.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Run, World};

/// How often these are made depends on timing, or on the build's use of memory.
const UNCOUNTED: &str = "trace=!%memory,/poll,futex,sched_yield";

for_each_user!(
    run_keeps_to_its_budget,
    exec_keeps_to_its_budget,
    a_folder_of_the_workspace_costs_a_few_calls,
    a_toolchain_costs_a_few_calls_however_many_programs_it_has,
);

#[derive(Debug)]
struct Cost {
    processes: usize,
    calls: usize,
    /// Says in a failure where the calls went.
    _by_name: BTreeMap<String, usize>,
}

fn cost(world: &World, path: &str, words: &[&str]) -> Cost {
    let traces = world.mkdir(world.outside("traces"));
    let mut strace = world.host_command("/usr/bin/strace");
    strace.args(["-ff", "-e", UNCOUNTED, "-o"]).arg(traces.join("of")).env("PATH", path);
    Run::of(strace.arg(&world.binary).args(words).arg("true")).ok();
    let read = |entry: std::io::Result<fs::DirEntry>| fs::read_to_string(entry?.path());
    let texts: Vec<_> = fs::read_dir(&traces).unwrap().map(|it| read(it).unwrap()).collect();
    fs::remove_dir_all(traces).unwrap();

    let (mut processes, mut by_name) = (1, BTreeMap::new());
    // A call that found nothing ready, or was interrupted, is made again. Only a debug build checks
    // a descriptor before closing it.
    let is_counted =
        |line: &&str| !["EAGAIN", "ERESTART", "F_GETFD"].iter().any(|word| line.contains(word));
    for line in texts.iter().flat_map(|text| text.lines()).filter(is_counted) {
        let Some((name, _)) = line.split_once('(').filter(|it| !it.0.contains(' ')) else {
            continue;
        };
        let is_start = name.starts_with("clone") || name.ends_with("fork");
        processes += usize::from(is_start && !line.contains("CLONE_THREAD"));
        *by_name.entry(name.to_owned()).or_default() += 1;
    }
    Cost { processes, calls: by_name.values().sum(), _by_name: by_name }
}

/// What a start spends on the ways in which machines differ: folders of the system that only some
/// have, ssh's settings, and the depth of the temporary folder.
fn allowance(world: &World) -> usize {
    let stores = "ca-certificates dpkg rpm pacman gems ghc texmf".split(' ');
    let tops = ["/opt", "/nix", "/gnu", "/lib32", "/libx32"].map(String::from);
    let folders = stores.map(|name| format!("/var/lib/{name}")).chain(tops);
    let shown = folders.filter(|folder| fs::exists(folder).unwrap()).count();
    let ssh = fs::read_dir("/etc/ssh/ssh_config.d").map_or(0, Iterator::count);
    12 * shown + 20 * ssh + 30 * world.root.iter().count()
}

fn run_keeps_to_its_budget(world: World) {
    let cost = cost(&world, "/usr/bin", &["run"]);
    // The caller, the launcher, the guest, the maker of its network, a helper and the program.
    assert_eq!(cost.processes, 6, "{cost:#?}");
    assert!(cost.calls <= 940 + allowance(&world), "{cost:?}");
}

fn exec_keeps_to_its_budget(world: World) {
    world.create(&[]);
    let cost = cost(&world, "/usr/bin", &["exec", "dev"]);
    assert_eq!(cost.processes, 1, "{cost:#?}");
    assert!(cost.calls <= 112 + world.root.iter().count(), "{cost:?}");
}

fn a_folder_of_the_workspace_costs_a_few_calls(world: World) {
    let with_folders = |count: usize| {
        (0..count).for_each(|it| drop(world.write(format!("src/{it}/file"), "")));
        (0..count).for_each(|it| drop(world.write(format!("node_modules/{it}/file"), "")));
        cost(&world, "/usr/bin", &["run"])
    };
    let (few, many) = (with_folders(1), with_folders(91));
    assert!(many.calls <= few.calls + 90 * 8, "{few:?} {many:?}");
}

fn a_toolchain_costs_a_few_calls_however_many_programs_it_has(world: World) {
    let (bare, mut path) = (cost(&world, "/usr/bin", &["run"]), "/usr/bin".to_owned());
    for toolchain in (0..10).map(|number| world.home.join(format!("tools-{number}"))) {
        world.mkdir(toolchain.join("lib"));
        (0..30).for_each(|it| drop(world.write(toolchain.join(format!("bin/{it}")), "")));
        path += &format!(":{}/bin", toolchain.display());
    }
    let furnished = cost(&world, &path, &["run"]);
    assert!(furnished.calls <= bare.calls + 10 * 52, "{bare:?} {furnished:?}");
}
