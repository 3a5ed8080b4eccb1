//! The process between the keeper and the guest. It builds the jail, then stays outside it to end
//! the guest when the keeper goes and to clean up afterwards. Meanwhile it runs the jail's warden.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use belljar_jail::cgroup::{Cgroups, Workload};
use belljar_jail::process::{self, Waited, exit_now};
use belljar_jail::{Inside, Mechanism, Plan, Powers, Side, Source, Warden, held};
use belljar_wire::{Capability, Error, ErrorCode, Launch, Result, blocking, descriptors};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{DumpableBehavior, Pid, Resource, Rlimit, Signal, WaitOptions};

use crate::disk::meter;
use crate::helper::adopt_orphans;
use crate::process::Tree;
use crate::server;

const LAST_WORDS: Duration = Duration::from_secs(1);

/// Starts the guest that the keeper describes on stdin. Call it before any thread exists.
pub fn launch<W: Warden<Error = Error>>() -> ! {
    let Ok(tether) = detach() else { exit_now(1) };
    let mut tether = blocking::Connection::new(tether);
    if let Err(error) = start::<W>(&mut tether) {
        let _ = tether.fail(&error);
        exit_now(1);
    }
    exit_now(0)
}

/// Lets go of all that came from the caller, except the tether.
fn detach() -> io::Result<OwnedFd> {
    process::close_inherited(&[])?;
    process::reset_signals();
    process::block_signals();
    // This fails only for the leader of a group, which is apart from the caller's already.
    let _ = rustix::process::setsid();
    rustix::process::chdir("/")?;
    rustix::thread::set_name(c"belljar")?;
    // rustix reads its parameters once. Before Linux 6.4 that is from a file in `/proc` which the
    // guest, being non-dumpable, could not open.
    let _ = rustix::param::page_size();
    let tether = rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?;
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    rustix::stdio::dup2_stderr(&nothing)?;
    // A core dump can be piped to a program on the host.
    let maximum = rustix::process::getrlimit(Resource::Core).maximum;
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum })?;
    Ok(tether)
}

fn start<W: Warden<Error = Error>>(tether: &mut blocking::Connection) -> Result<()> {
    let handed = descriptors::receive(tether.socket());
    let mut handed = handed.map_err(|cause| Error::os("hear from the keeper", cause))?.into_iter();
    let (inquiries, listener, running_lock) = (handed.next(), handed.next(), handed.next());
    let mut launch: Launch<Plan> = tether.receive()?;
    launch.jail.iter_mut().for_each(crate::sudo::install);
    let unmetered = |cause| Error::os("measure the sandbox's files", cause);
    let ends = launch.guest.disk.as_ref().map(|_| UnixStream::pair());
    let (meter, metered) = ends.transpose().map_err(unmetered)?.unzip();

    let side = match &launch.jail {
        Some(plan) => belljar_jail::enter(plan).map_err(refusal)?,
        None => fork_unconfined(launch.records.as_deref())?,
    };
    match side {
        Side::Outside(outside) => {
            drop((listener, meter));
            let orders = launch.jail.as_ref().map(|plan| plan.orders.as_str());
            let warden =
                orders.zip(outside.covers).map(|(orders, covers)| W::start(orders, covers));
            let watched = match warden.transpose() {
                Ok(mut warden) => {
                    // If this fails the guest finds no meter, and ends before it runs anything.
                    let meter = launch.guest.disk.as_ref().zip(metered);
                    let _ = meter.map(|(limit, guest)| meter::start(limit, guest));
                    let mut inquiries = inquiries.map(blocking::Connection::new);
                    let watched =
                        watch(outside.guest, tether.socket(), &mut warden, &mut inquiries);
                    let last = warden.map(W::finish);
                    if let Some((notices, mut keeper)) = last.zip(inquiries) {
                        // They can be more than the socket holds, and nobody need be reading.
                        let _ = keeper.socket().set_write_timeout(Some(LAST_WORDS));
                        let _ = keeper.send(&notices);
                    }
                    watched.map_err(|cause| Error::os("watch the guest", cause))
                }
                Err(error) => {
                    // It exits when it finds that no covers will come.
                    process::wait_any(WaitOptions::empty());
                    Err(error)
                }
            };
            if launch.jail.is_none() {
                end_descendants();
            }
            drop(outside.cgroups);
            drop(running_lock);
            watched
        }
        Side::Inside(inside) => {
            drop((inquiries, running_lock, metered));
            let mut inside = inside.map_err(refusal)?;
            if launch.guest.is_in_container {
                inside.workload = Workload::of_container();
            }
            meter.iter().try_for_each(meter::introduce).map_err(unmetered)?;
            harden().map_err(|cause| Error::os("protect the guest", cause))?;
            let tether = tether.socket().as_fd().try_clone_to_owned();
            let tether = tether.map_err(|cause| Error::os("take the tether", cause))?;
            let mut mounts = launch.jail.iter().flat_map(|plan| &plan.mounts);
            let held = held::Kinds {
                renames: inside.powers != Powers::None
                    || mounts.any(|mount| matches!(mount.source, Source::Overlay(_))),
                allocations: meter.is_some(),
                powers: inside.powers,
            };
            server::run(launch.guest, inside, held, tether, listener, meter)
        }
    }
}

fn fork_unconfined(records: Option<&Path>) -> Result<Side> {
    let open = |path| File::open(path).map_err(|cause| Error::io("open", path, cause));
    let records = records.map(open).transpose()?.map(OwnedFd::from);
    let forked = adopt_orphans().and_then(|()| fork_dependant());
    Ok(match forked.map_err(|cause| Error::os("start the guest", cause))? {
        Some(guest) => Side::Outside(belljar_jail::Outside {
            guest,
            cgroups: Cgroups::default(),
            covers: None,
        }),
        None => Side::Inside(Ok(Inside { records, ..Inside::default() })),
    })
}

/// The child dies with this process, which has one thread.
fn fork_dependant() -> io::Result<Option<Pid>> {
    let (parent, child) = (rustix::process::getpid(), process::fork()?);
    if child.is_none() {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if rustix::process::getppid() != Some(parent) {
            exit_now(1);
        }
    }
    Ok(child)
}

fn harden() -> io::Result<()> {
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::process::setsid()?;
    adopt_orphans()
}

/// Returns once the guest has been reaped. It is killed if the keeper hangs up, or the warden says so.
fn watch(
    guest: Pid,
    tether: impl AsFd,
    warden: &mut Option<impl Warden>,
    inquiries: &mut Option<blocking::Connection>,
) -> io::Result<()> {
    let signals = process::child_signals()?;
    let mut is_killed = false;
    loop {
        match process::wait_any(WaitOptions::NOHANG) {
            Waited::Ended(child, _) if child == guest.as_raw_pid() => return Ok(()),
            Waited::NoChildren => return Ok(()),
            Waited::Ended(..) | Waited::Stopped(_) => continue,
            Waited::AllRunning => {}
        }
        let on_duty = warden.as_ref().filter(|_| !is_killed);
        let sources = [
            Some((signals.as_fd(), PollFlags::IN)),
            (!is_killed).then(|| (tether.as_fd(), PollFlags::RDHUP)),
            inquiries.as_ref().map(|keeper| (keeper.socket().as_fd(), PollFlags::IN)),
            on_duty.map(|warden| (warden.as_fd(), PollFlags::IN)),
        ];
        let patience = on_duty.and_then(Warden::patience);
        let [has_signal, is_abandoned, is_asked, _] = poll(sources, patience)?;
        if has_signal {
            let _ = rustix::io::read(&signals, &mut [0; 128]);
        }
        if is_asked {
            inquiries.take_if(|keeper| {
                let asked = rustix::io::read(keeper.socket(), &mut [0]) == Ok(1);
                let mut notices = || warden.as_mut().map(Warden::notices).unwrap_or_default();
                !asked || keeper.send(&notices()).is_err()
            });
        }
        if !is_killed && (is_abandoned || warden.as_mut().is_some_and(|warden| !warden.attend())) {
            rustix::process::kill_process(guest, Signal::KILL)?;
            is_killed = true;
        }
    }
}

/// Says which of the sources that are given have an event.
fn poll<const N: usize>(
    sources: [Option<(BorrowedFd<'_>, PollFlags)>; N],
    patience: Option<Duration>,
) -> io::Result<[bool; N]> {
    let given = sources.iter().flatten();
    let mut polled: Vec<_> = given.map(|(source, flags)| PollFd::new(source, *flags)).collect();
    let timeout = patience.and_then(|patience| Timespec::try_from(patience).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, timeout.as_ref()))?;
    let mut events = polled.iter().map(|source| !source.revents().is_empty());
    Ok(sources.map(|source| source.is_some() && events.next() == Some(true)))
}

/// Does for an unconfined guest what the kernel does when a PID namespace loses its first process.
fn end_descendants() {
    let tree = Tree::Under(rustix::process::getpid().as_raw_pid());
    loop {
        match process::wait_any(WaitOptions::NOHANG) {
            Waited::NoChildren => return,
            Waited::AllRunning => {
                // What is left belongs to another user, by way of `sudo` for instance.
                if tree.signal(Signal::KILL.as_raw()) == 0 {
                    return;
                }
                process::wait_any(WaitOptions::empty());
            }
            _ => {}
        }
    }
}

fn refusal(error: belljar_jail::Error) -> Error {
    let capability = match error.mechanism {
        Mechanism::Isolation => Some(Capability::Isolation),
        Mechanism::Memory => Some(Capability::Memory),
        Mechanism::Cpus => Some(Capability::Cpus),
        Mechanism::Pids => Some(Capability::Pids),
        Mechanism::Overlay => Some(Capability::Overlay),
        Mechanism::Mount => None,
    };
    let mut refusal = Error::os(&error.operation, error.cause);
    if capability.is_some() || refusal.code() == ErrorCode::IoError {
        refusal = refusal
            .with_code(ErrorCode::CapabilityUnavailable)
            .with_capability(capability.unwrap_or(Capability::Mounts));
    }
    match error.fix {
        Some(fix) => refusal.with_hint(fix),
        None => refusal,
    }
}
