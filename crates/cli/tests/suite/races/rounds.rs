//! Random operations from several clients. `BELLJAR_RACE_OPERATIONS` and `BELLJAR_RACE_SEED` choose
//! them.

use std::collections::BTreeMap;
use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::operations::{Arena, OPERATIONS};

const QUICK_OPERATIONS: u64 = 150;
/// After so many the ledger is checked and a new folder is begun, before conflicts pile up.
const ROUND: u64 = 250;
const CLIENTS: usize = 6;

/// For each kind of operation, how many were tried and how many acknowledged.
type Tally = BTreeMap<&'static str, (u64, u64)>;

#[test]
fn no_acknowledged_write_is_lost() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let count = number("BELLJAR_RACE_OPERATIONS", QUICK_OPERATIONS);
    let (seed, mut tally) = (number("BELLJAR_RACE_SEED", 1), Tally::new());
    let rounds = (0..count).step_by(ROUND as usize).map(|first| first..count.min(first + ROUND));
    let writes: usize = rounds.map(|round| play(seed, round, &mut tally)).sum();

    for (name, (tried, acknowledged)) in &tally {
        eprintln!("| {name} | {tried} | {acknowledged} |");
    }
    eprintln!("{count} operations made {writes} acknowledged writes");
    let has_worked = |name| tally.get(name).is_some_and(|(_, acknowledged)| *acknowledged > 0);
    assert!(writes as u64 * 8 >= count && has_worked("apply"), "too little got through");
}

/// Returns how many writes were acknowledged.
fn play(seed: u64, round: Range<u64>, tally: &mut Tally) -> usize {
    let (arena, next, began) = (Arena::new(), AtomicU64::new(round.start), Instant::now());
    let history = Mutex::new(Vec::new());
    let draws: Vec<_> =
        OPERATIONS.iter().flat_map(|it| std::iter::repeat_n(it, it.1 as usize)).collect();
    let client = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|number| round.contains(number)) {
            let (name, _, act) = draws[random((seed, number, "kind")) as usize % draws.len()];
            let (draw, from) =
                (arena.draw(format!("w{number}"), random((seed, number))), began.elapsed());
            let is_done = act(&draw);
            let (overlay, to) = (draw.overlay(), began.elapsed());
            let told = format!("{from:.3?}..{to:.3?} w{number} {name}, {overlay}: {is_done}\n");
            history.lock().unwrap().push((*name, is_done, told));
        }
    };
    std::thread::scope(|scope| (0..CLIENTS).for_each(|_| drop(scope.spawn(client))));

    let (writes, lost) = (arena.ledger.count(), arena.ledger.lost(&arena.worlds));
    let mut story = String::new();
    for (name, is_done, told) in history.into_inner().unwrap() {
        let (tried, acknowledged) = tally.entry(name).or_default();
        (*tried, *acknowledged) = (*tried + 1, *acknowledged + u64::from(is_done));
        story += &told;
    }
    assert!(lost.is_empty(), "{story}seed {seed} lost {lost:?}");
    writes
}

fn random(purpose: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    purpose.hash(&mut hasher);
    hasher.finish()
}
