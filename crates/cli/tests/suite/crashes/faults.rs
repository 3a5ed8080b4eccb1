//! Carries out an operation while something goes wrong.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::disk::{Memory, Room};
use super::operations::{Operation, Request};
use super::processes::{self, Process};
use crate::support::{Background, Run, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill(Victim),
    Full(Room),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Victim {
    Cli,
    Server,
    Keeper,
    Launcher,
    Guest,
    Helper,
}

pub const FAULTS: [Fault; 8] = [
    Fault::Kill(Victim::Cli),
    Fault::Kill(Victim::Server),
    Fault::Kill(Victim::Keeper),
    Fault::Kill(Victim::Launcher),
    Fault::Kill(Victim::Guest),
    Fault::Kill(Victim::Helper),
    Fault::Full(Room::Blocks),
    Fault::Full(Room::Inodes),
];

/// The system's words. Git has many of its own, which often leave the cause out.
const FULL_DISK: [&str; 2] = ["No space left", "cannot clone"];

#[derive(Debug)]
pub struct Attempt {
    /// The kill came while the caller waited, or the disk ran out before the work was done.
    pub has_landed: bool,
    pub is_acknowledged: bool,
    /// Microseconds for a kill; blocks or inodes for a disk.
    pub spent: u64,
}

impl Fault {
    /// It strikes once the operation has spent `allowance`.
    pub fn strike(self, world: &World, disk: &Memory, work: &Operation, allowance: u64) -> Attempt {
        match self {
            Self::Kill(victim) => kill(victim, world, work, Duration::from_micros(allowance)),
            Self::Full(room) => {
                let before = disk.used(room);
                disk.leave(room, allowance);
                let run = world.belljar(&work.words());
                disk.make_room();
                let is_acknowledged = run.status == 0;
                let is_explained = FULL_DISK.iter().any(|words| run.stderr.contains(words));
                assert!(is_acknowledged || is_explained, "{run:#?}");
                let spent = disk.used(room).saturating_sub(before);
                Attempt { has_landed: !is_acknowledged, is_acknowledged, spent }
            }
        }
    }
}

fn kill(victim: Victim, world: &World, work: &Operation, delay: Duration) -> Attempt {
    let server = (victim == Victim::Server).then(|| serve(world));
    let mut caller = match work.request.filter(|_| server.is_some()) {
        Some(request) => send(world, request(world)),
        None => world.background(&work.words()),
    };
    let (start, front_end) = (Instant::now(), server.as_ref().unwrap_or(&caller).child.id() as i32);
    let mut has_landed = false;
    while caller.child.try_wait().unwrap().is_none() {
        let all = if start.elapsed() < delay { Vec::new() } else { processes::all() };
        // The newest, of several helpers.
        let Some(found) = all.iter().rfind(|process| victim.is(process, &all, front_end)) else {
            std::thread::sleep(Duration::from_micros(200));
            continue;
        };
        let family = processes::kill(found, &all);
        has_landed = match victim {
            Victim::Cli => caller.child.wait().unwrap().signal() == Some(Signal::KILL.as_raw()),
            // The kill may have ended the caller already.
            _ => caller.child.try_wait().unwrap().is_none_or(|status| !status.success()),
        };
        let is_sandbox = matches!(victim, Victim::Keeper | Victim::Launcher | Victim::Guest);
        processes::await_end(if is_sandbox { &family } else { std::slice::from_ref(found) });
        break;
    }
    let run = caller.finish();
    let spent = start.elapsed().as_micros() as u64;
    if let Some(server) = server {
        assert!(run.status == 0 || has_landed, "{run:#?} {:#?}", end(server));
    } else if run.status != 0 && victim != Victim::Cli {
        // A program that its helper's death has ended is reported as any other.
        let is_explained = run.stderr.contains("belljar: ") || victim == Victim::Helper;
        assert!(is_explained && !run.stderr.contains("panicked"), "{run:#?}");
    }
    Attempt { has_landed, is_acknowledged: run.status == 0, spent }
}

impl Victim {
    fn is(self, process: &Process, all: &[Process], front_end: i32) -> bool {
        // A guest and its helpers are forks of the launcher.
        let forks = || process.lineage(all).take_while(|it| it.words.ends_with("__jail")).count();
        match self {
            Self::Cli | Self::Server => process.pid == front_end,
            Self::Keeper => process.words.contains(" __keeper /"),
            Self::Launcher => forks() == 1,
            Self::Guest => forks() == 2,
            Self::Helper => forks() == 3,
        }
    }
}

fn serve(world: &World) -> Background {
    let socket = world.outside("server.sock");
    let mut server =
        world.background(&["serve", "--socket", &socket, "--unrestricted", "--json", "--log=warn"]);
    assert!(server.line().contains(&socket));
    server
}

fn end(mut server: Background) -> Run {
    server.child.kill().unwrap();
    server.finish()
}

fn send(world: &World, (request, body): Request) -> Background {
    let (method, path) = request.split_once(' ').unwrap();
    let body = body.as_str().map_or_else(|| body.to_string(), str::to_owned);
    let mut curl = world.host_command("curl");
    curl.args(["-sS", "--fail-with-body", "--unix-socket", &world.outside("server.sock")]);
    Background::start(curl.args([
        "-X",
        method,
        "--data-binary",
        &body,
        &format!("localhost{path}"),
    ]))
}
