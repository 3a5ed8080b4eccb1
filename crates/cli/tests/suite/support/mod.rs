//! What the tests share: a private world to run Belljar in, and ways to wait for events.

// Each topic uses its own part of this.
#![allow(dead_code, unused_macros, unused_imports)]

pub mod debian;
pub mod images;
pub mod registry;
mod remote;
mod run;
mod subordinates;
mod world;

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

pub use self::remote::engines;
pub use self::run::{Background, Run};
pub use self::subordinates::{with_many_users, with_one_user, with_subordinate_ids};
pub use self::world::{User, World};

/// Generous, because it bounds only how long a failing test takes, also under emulation.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Makes each `fn name(world: World)` a test as root and a test as an ordinary user.
macro_rules! for_each_user {
    ($($test:ident),* $(,)?) => {
        mod as_root {
            $(#[test] fn $test() {
                $crate::support::World::of($crate::support::User::Root).map(super::$test);
            })*
        }
        mod as_user {
            $(#[test] fn $test() {
                $crate::support::World::of($crate::support::User::Ordinary).map(super::$test);
            })*
        }
    };
}

/// Makes each `fn name(world: World)` a test on one provider.
macro_rules! on_provider {
    ($provider:ident, ($($test:ident),* $(,)?)) => {
        mod $provider {
            $(#[test] fn $test() {
                super::$test($crate::support::World::on(stringify!($provider)))
            })*
        }
    };
}

/// Makes each `fn name(world: World)` a test on these providers, which `scripts/test engines` runs.
macro_rules! on_engines {
    ([$($provider:ident),*], $tests:tt) => {
        mod on_engines {
            use super::*;
            $(on_engines!($provider, $tests);)*
        }
    };
    ($provider:ident, ($($test:ident),* $(,)?)) => {
        mod $provider {
            $(#[test] fn $test() {
                $crate::support::World::on_engine(stringify!($provider)).map(super::$test);
            })*
        }
    };
}

/// Makes each `fn name(world: World)` a test on every provider that runs programs.
macro_rules! for_each_provider {
    ($($test:ident),* $(,)?) => {
        on_provider!(native, ($($test),*));
        on_provider!(local, ($($test),*));
        on_engines!([command, docker, ssh, kubernetes], ($($test),*));
    };
}

/// As `for_each_provider!`, and on an image too, which `scripts/test debian` runs.
macro_rules! for_each_system {
    ($($test:ident),* $(,)?) => {
        for_each_provider!($($test),*);
        mod on_debian {
            $(#[test] fn $test() {
                $crate::support::World::on_debian().map(super::$test);
            })*
        }
    };
}

/// As `for_each_provider!`, for those that give a sandbox a network of its own.
macro_rules! for_each_isolating_provider {
    ($($test:ident),* $(,)?) => {
        mod isolated {
            use super::{$($test),*};
            on_provider!(native, ($($test),*));
            on_engines!([docker, ssh, kubernetes], ($($test),*));
        }
    };
}

/// As `for_each_provider!`, for tests of a guest that is on the host and ends with its keeper.
macro_rules! for_each_host_provider {
    ($($test:ident),* $(,)?) => {
        mod on_host {
            use super::{$($test),*};
            on_provider!(native, ($($test),*));
            on_provider!(local, ($($test),*));
        }
    };
}

/// Says why a test cannot run on this machine. In CI that is a failure. The harness will print `ok`,
/// so the test is also added to the list that `scripts/test` counts.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("BELLJAR_TEST_STRICT").is_none(), "cannot run: {reason}");
    let thread = std::thread::current();
    let line = format!("{}: {}\n", thread.name().unwrap_or("a test"), reason.replace('\n', " "));
    // The harness would swallow what `eprintln!` prints.
    std::io::stderr().write_all(format!("skipped {line}").as_bytes()).unwrap();
    if let Some(list) = std::env::var_os("BELLJAR_TEST_SKIPS") {
        File::options().append(true).open(list).unwrap().write_all(line.as_bytes()).unwrap();
    }
}

/// Waits for a state that no event announces.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The host's living processes that have `marker` in their command line.
pub fn processes_with(marker: &str) -> Vec<i32> {
    let matching = std::fs::read_dir("/proc").unwrap().flatten().filter(|entry| {
        let words = std::fs::read(entry.path().join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&words).replace('\0', " ").contains(marker)
    });
    matching.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Signals a process that this test started.
pub fn signal(pid: i32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), signal).unwrap();
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, future).await.expect("it hung") })
}
