//! Costs that must not grow, held by counts of what is read and not by a clock.

use std::collections::BTreeSet;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use belljar::Command;
use belljar::events::EventOptions;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde_json::{Value, json};

use crate::http::client::{Server, text};
use crate::support::{World, block_on, eventually, processes_with};

/// Hears which of some files are opened.
struct Opens(OwnedFd);

impl Opens {
    fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let watch = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
        for path in paths {
            inotify::add_watch(&watch, path, WatchFlags::OPEN).unwrap();
        }
        Self(watch)
    }

    /// How many of them were, since the last call.
    fn take(&self) -> usize {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        std::iter::from_fn(|| Some(events.next().ok()?.wd())).collect::<BTreeSet<_>>().len()
    }
}

/// Makes the stopped sandboxes `s00` to `s39` as copies of the record of `dev`.
fn multiply(state: &Path) -> Opens {
    let record = |name: &str| state.join("sandboxes").join(name).join("sandbox.json");
    Opens::of((0..40).map(|number| {
        let copy = record(&format!("s{number:02}"));
        std::fs::create_dir(copy.parent().unwrap()).unwrap();
        std::fs::copy(record("dev"), &copy).unwrap();
        copy
    }))
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| text(&it["name"])).collect()
}

#[test]
fn a_page_of_ls_reads_only_its_own_sandboxes() {
    let world = World::new();
    world.create(&[]);
    let opens = multiply(&world.state);
    let page = world.belljar(&["ls", "--json", "--after", "s07", "--limit", "3"]).json();
    assert_eq!((names(&page), opens.take()), (vec!["s08", "s09", "s10"], 3));

    // One that is damaged is named, and takes no place on the page.
    world.write(world.state.join("sandboxes/s00/sandbox.json"), "{");
    let run = world.belljar(&["ls", "--json", "--limit", "2"]);
    assert!(run.stderr.contains("s00/sandbox.json is damaged"), "{}", run.stderr);
    assert_eq!(names(&run.json()), ["dev", "s01"]);
    world.belljar(&["update", "s30", "--label", "team=web"]).ok();
    let found = world.belljar(&["ls", "--json", "--label", "team", "--limit", "1"]).json();
    assert_eq!(names(&found), ["s30"]);
}

#[test]
fn a_page_over_http_reads_only_the_sandboxes_near_it() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let opens = multiply(&world.state);
    for (list, most) in [("sandboxes", 3), ("overview", 3 + 16)] {
        // The server's round for expired sandboxes may fall into one attempt.
        eventually("only the page is read", || {
            let page = server.ask(&format!("GET /v1/{list}?after=s07&limit=3")).ok();
            assert_eq!(names(&page), ["s08", "s09", "s10"]);
            (3..=most).contains(&opens.take())
        });
    }
}

#[test]
fn the_names_are_listed_again_only_when_they_have_changed() {
    let world = World::new();
    world.create(&[]);
    let (library, opens) = (world.library(), Opens::of([world.state.join("sandboxes")]));
    eventually("the folder is not read", || {
        assert_eq!(library.names().unwrap(), ["dev"]);
        opens.take() == 0
    });
    world.belljar(&["create", "other"]).ok();
    assert_eq!(library.names().unwrap(), ["dev", "other"]);
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(library.names().unwrap(), ["other"]);
}

#[test]
fn a_quota_rereads_only_the_sandboxes_that_have_changed() {
    let world = World::new();
    let server = Server::with_policy(&world, "[defaults]\ndisk = '1G'\n[quota]\ndisk = '50G'");
    let red = server.client(&world, &["red"]);
    red.create("dev", json!({}));
    let state = world.state.join("belljar-tenants/red");
    let opens = multiply(&state);
    let restart = || {
        red.ask("POST stop").ok();
        red.ask("POST start").ok();
    };
    let create = || red.call("PUT /v1/sandboxes/new", json!({}));
    eventually("neither a start nor a new sandbox reads another record", || {
        restart();
        create().ok();
        red.ask("DELETE /v1/sandboxes/new");
        opens.take() == 0
    });

    let set = |size| {
        let mut update = world.command(&["update", "s05", "--disk", size]);
        crate::support::Run::of(update.env("BELLJAR_HOME", &state)).ok();
    };
    set("10G");
    assert!(create().error(429, "LIMIT_EXCEEDED").contains("would need 52224M"));
    set("9G");
    create().ok();
}

#[test]
fn recording_a_command_opens_no_file_and_takes_few_reads() {
    const COMMANDS: usize = 40;
    let world = World::new();
    world.create(&[]);
    let sandbox = world.library().open("dev").unwrap();
    let run = |count| {
        block_on(async {
            for _ in 0..count {
                sandbox.exec().unwrap().run(Command::new("true")).await.unwrap();
            }
            // It waits for the keeper, and opens the record only when it is read.
            sandbox.events(EventOptions::new()).await.unwrap();
        })
    };
    let keeper = processes_with(&format!("__keeper {} dev", world.state.display()))[0];
    let reads = || -> usize {
        let counts = std::fs::read_to_string(format!("/proc/{keeper}/io")).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("syscr: ")).unwrap().parse().unwrap()
    };
    run(1);
    let opens = Opens::of([world.state.join("sandboxes/dev/events/actions/0.jsonl")]);
    let before = reads();
    run(COMMANDS);
    assert_eq!(opens.take(), 0);
    // A command has two events. One read gets each, and one finds that no more has come.
    assert!(reads() - before < 5 * COMMANDS, "{} reads", reads() - before);
    assert_eq!(
        world.belljar(&["events", "dev", "--json"]).ok().matches(r#""exit""#).count(),
        COMMANDS + 1
    );
    assert_eq!(opens.take(), 1);
}
