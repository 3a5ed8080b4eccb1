//! Every operation meets every fault, at random moments. `BELLJAR_CRASH_ROUNDS` and
//! `BELLJAR_CRASH_SEED` choose the rounds, and `BELLJAR_CRASH_ONLY` those whose label holds a text.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs};

use super::disk::{Memory, Room};
use super::faults::{Attempt, FAULTS, Fault, Victim};
use super::fixtures::{Fixtures, stored_files};
use super::machine::Machine;
use super::operations::{OPERATIONS, Operation, WARM_START};
use super::processes;
use crate::support::{User, World};

on_own_machine!(every_operation_survives_every_fault);

const QUICK_ROUNDS: u64 = 48;
/// A fault that comes too late is tried again, earlier.
const MOST_ATTEMPTS: u64 = 4;

struct Rounds<'a> {
    machine: &'a Machine,
    disk: Memory,
    seed: u64,
    /// How much each operation is thought to spend: time, or one kind of room.
    reach: BTreeMap<(&'static str, Option<Room>), u64>,
    landed: BTreeMap<(&'static str, Fault), u64>,
    /// Faults that landed and made their operation fail.
    interrupted: u64,
    attempts: u64,
}

fn every_operation_survives_every_fault(machine: &Machine) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (count, seed) =
        (number("BELLJAR_CRASH_ROUNDS", QUICK_ROUNDS), number("BELLJAR_CRASH_SEED", 1));
    let (disk, (reach, landed)) = (Memory::mount(machine), Default::default());
    let mut rounds = Rounds { machine, disk, seed, reach, landed, interrupted: 0, attempts: 0 };
    let worlds = [User::Root, User::Ordinary].map(|user| (user, rounds.furnish(user)));
    let pairs = rounds.pairs(count > QUICK_ROUNDS);
    for (round, (operation, fault)) in (0..count).zip(pairs.iter().cycle()) {
        let (user, world) = &worlds[rounds.random(round) as usize % 2];
        let _label =
            Label(format!("round {round} of seed {seed}: {}, {user:?}", label(operation, *fault)));
        rounds.play(round, world, operation, *fault);
    }

    rounds.report();
    let landed: u64 = rounds.landed.values().sum();
    // An operation may well succeed although a process that it did not need has died, so the
    // failures are counted only where every kind of fault has had its turn.
    let is_mixed = env::var_os("BELLJAR_CRASH_ONLY").is_none();
    let has_enough_failures = rounds.interrupted * 4 >= count || !is_mixed;
    assert!(landed * 4 >= count * 3 && has_enough_failures, "too few faults landed");
}

/// Names the round that fails.
struct Label(String);

impl Drop for Label {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {}", self.0);
        }
    }
}

fn label(operation: &Operation, fault: Fault) -> String {
    format!("{} {fault:?}", operation.name)
}

impl Rounds<'_> {
    fn random(&self, purpose: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, purpose).hash(&mut hasher);
        hasher.finish()
    }

    fn furnish(&self, user: User) -> World {
        let world = World::of(user).unwrap();
        world.write_versions();
        world.write_repository();
        let has_cgroups = user == User::Root && self.machine.cgroup.is_some();
        world.write("../limits", if has_cgroups { "pids = 64" } else { "" });
        world
    }

    /// In an order in which any stretch has an even share of operations and of faults.
    fn pairs(&self, is_long: bool) -> Vec<(&'static Operation, Fault)> {
        let operations: Vec<_> = OPERATIONS.iter().chain(is_long.then_some(&WARM_START)).collect();
        let (only, first) =
            (env::var("BELLJAR_CRASH_ONLY").unwrap_or_default(), self.seed as usize);
        let pairs = (0..FAULTS.len()).flat_map(|pass| {
            let fault = move |index: usize| FAULTS[(first + 3 * pass + index) % FAULTS.len()];
            operations.iter().enumerate().map(move |(index, operation)| (*operation, fault(index)))
        });
        pairs
            .filter(|(it, fault)| it.request.is_some() || *fault != Fault::Kill(Victim::Server))
            .filter(|(operation, fault)| label(operation, *fault).contains(&only))
            .collect()
    }

    fn play(&mut self, round: u64, world: &World, operation: &Operation, fault: Fault) {
        let (room, first_guess) = match fault {
            Fault::Kill(_) => (None, 100_000),
            Fault::Full(room @ Room::Blocks) => (Some(room), 300),
            Fault::Full(room @ Room::Inodes) => (Some(room), 30),
        };
        let mut reach = *self.reach.get(&(operation.name, room)).unwrap_or(&first_guess);
        for attempt in 0..MOST_ATTEMPTS {
            let allowance = (self.random((round, attempt)) % reach) >> attempt;
            let Attempt { has_landed, is_acknowledged, spent } =
                self.attempt(world, operation, fault, allowance);
            // It creeps past the operation's end, so that the last steps are reached too.
            reach = if has_landed {
                reach + reach / 3 + 1
            } else {
                spent.min(reach).max(allowance / 2) + 1
            };
            self.reach.insert((operation.name, room), reach);
            if has_landed {
                *self.landed.entry((operation.name, fault)).or_default() += 1;
                self.interrupted += u64::from(!is_acknowledged);
                return;
            }
        }
    }

    fn attempt(
        &mut self,
        world: &World,
        work: &Operation,
        fault: Fault,
        allowance: u64,
    ) -> Attempt {
        self.attempts += 1;
        let mounts = || fs::read_to_string("/proc/self/mountinfo").unwrap().lines().count();
        let mounted = mounts();
        (work.prepare)(world);
        let attempt = fault.strike(world, &self.disk, work, allowance);
        let _label = Label(format!("{attempt:?}, which was allowed {allowance}"));
        (work.check)(world, attempt.is_acknowledged);

        if world.state.join("sandboxes/dev").exists() {
            world.call("rm --force dev").ok();
        }
        for checkpoint in world.listed("checkpoint ls") {
            world.call(&format!("checkpoint rm {checkpoint}")).ok();
        }
        processes::await_none();
        assert_eq!(fs::read_to_string("/proc/locks").unwrap().matches("FLOCK").count(), 0);
        // It is the launcher that removes them.
        if fault != Fault::Kill(Victim::Launcher) {
            assert!(self.machine.cgroups_left().is_empty(), "a cgroup is left");
        }
        // What can be undone is kept for a week.
        let age = r#"for it in "$BELLJAR_HOME"/undo/*.json; do touch -cd '8 days ago' "$it"; done"#;
        world.host(age).ok();
        world.call("prune").ok();
        assert_eq!((stored_files(world), mounts()), (String::new(), mounted));
        assert!(self.machine.cgroups_left().is_empty());
        world.host("rm -rf tree").ok();
        attempt
    }

    /// A table of the faults that landed.
    fn report(&self) {
        let row = |name: &str, cell: &dyn Fn(Fault) -> String| {
            eprintln!("| {name} | {} |", FAULTS.map(cell).join(" | "));
        };
        row("Operation", &|fault| format!("{fault:?}"));
        for Operation { name, .. } in OPERATIONS.iter().chain([&WARM_START]) {
            row(name, &|fault| self.landed.get(&(name, fault)).unwrap_or(&0).to_string());
        }
        let Self { attempts, interrupted, .. } = self;
        let landed: u64 = self.landed.values().sum();
        eprintln!(
            "{landed} of {attempts} faults landed, and {interrupted} made their operation fail"
        );
    }
}
