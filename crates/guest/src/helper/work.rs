//! A helper's life, from the inside.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use belljar_jail::cgroup::Workload;
use belljar_jail::held::{self, Kinds};
use belljar_jail::process::{self, Exit, Session, Waited};
use belljar_jail::{Owner, Powers};
use belljar_wire::blocking::Connection;
use belljar_wire::{Call, CommandSpec, Error, ErrorCode, GuestConfig, Result, descriptors};
use rustix::process::{Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions};

use super::program::{self, Start};
use super::{Job, Report};
use crate::files::{self, Scope};

pub fn serve(
    socket: UnixStream,
    outbox: Option<(UnixStream, Kinds)>,
    config: &GuestConfig,
    workload: &Workload,
    open_files: Rlimit,
    login: Option<Owner>,
) {
    let mut guest = Connection::new(socket);
    let scope = Scope::new(config);
    let served = join(workload)
        .and_then(|()| {
            settle(&scope, open_files, login).map_err(|cause| Error::os("set up a helper", cause))
        })
        .and_then(|()| take_jobs(&mut guest, outbox, config, &scope));
    if let Err(error) = served {
        let _ = guest.fail(&error);
    }
}

fn join(workload: &Workload) -> Result<()> {
    workload.join().map_err(|cause| {
        Error::os("enter the sandbox's cgroup", cause)
            .with_code(ErrorCode::CapabilityUnavailable)
            .with_hint("start the sandbox again; on cgroup v2, limits need Linux 5.16 or later")
    })
}

fn settle(scope: &Scope<'_>, open_files: Rlimit, login: Option<Owner>) -> io::Result<()> {
    login.map_or(Ok(()), belljar_jail::log_in)?;
    super::adopt_orphans()?;
    rustix::process::setrlimit(Resource::Nofile, open_files)?;
    scope.fence()
}

fn take_jobs(
    guest: &mut Connection,
    mut outbox: Option<(UnixStream, Kinds)>,
    config: &GuestConfig,
    scope: &Scope<'_>,
) -> Result<()> {
    // In an image no file may be made set-id, by any job.
    outbox.take_if(|(_, held)| held.powers != Powers::None).map_or(Ok(()), hold_calls)?;
    files::turn::mend(scope);
    while let Ok(carried) = descriptors::receive(guest.socket()) {
        files::turn::mend(scope);
        let exit = match guest.receive::<Job>()? {
            Job::Run { command, confirms_start } => {
                outbox.take().map_or(Ok(()), hold_calls)?;
                shepherd(guest, config, &command, exactly(carried)?, confirms_start)?
            }
            Job::Answer(call) => {
                let [stream] = exactly(carried)?;
                guest.send(&Report::Accepted)?;
                let before = process::written_bytes();
                answer(*call, stream, scope);
                Exit { written_bytes: process::written_bytes() - before, ..Exit::default() }
            }
            Job::Loosen(folder) => {
                guest.send(&Report::Accepted)?;
                // The rename that waits for this reports that it cannot be done.
                let _ = files::loosen::loosen(folder.path());
                Exit::default()
            }
        };
        guest.send(&Report::Done(exit))?;
    }
    Ok(())
}

/// Has the guest see some calls of this helper's programs, where the kernel allows that.
fn hold_calls((outbox, kinds): (UnixStream, Kinds)) -> Result<()> {
    let send = |listener: OwnedFd| descriptors::send(outbox, &[listener.as_fd()]);
    held::hold(kinds)
        .and_then(|listener| listener.map_or(Ok(()), send))
        .map_err(|cause| Error::os("set up a helper", cause))
}

fn exactly<const N: usize>(carried: Vec<OwnedFd>) -> Result<[OwnedFd; N]> {
    carried.try_into().map_err(|_| Error::os("take a job", rustix::io::Errno::MFILE))
}

fn answer(call: Call, stream: OwnedFd, scope: &Scope<'_>) {
    let _ = rustix::io::ioctl_fionbio(&stream, false);
    let mut caller = Connection::new(stream);
    let answered = match call {
        Call::File(call) => files::answer(call, scope, &mut caller),
        Call::Text(call) => crate::text::answer(call, scope, &mut caller),
        Call::Script(call) => crate::script::answer(call, scope, &mut caller),
        Call::Release(call) => crate::release::answer(call, scope, &mut caller),
        _ => Err(Error::invalid("helpers do not answer this call")),
    };
    if let Err(mut error) = answered {
        let is_full = rustix::process::getrlimit(Resource::Fsize).current == Some(0);
        if is_full && error.code() == ErrorCode::LimitExceeded {
            error = error.with_hint("the sandbox has reached its disk limit: delete some files");
        }
        let _ = caller.fail(&error);
    }
}

/// Starts a program, and reaps it and all its descendants. Returns the last exit.
fn shepherd(
    guest: &mut Connection,
    config: &GuestConfig,
    command: &CommandSpec,
    stdio: [OwnedFd; 3],
    confirms_start: bool,
) -> Result<Exit> {
    let session = command.is_job().then(|| Session::lead(stdio[0].as_fd())).transpose();
    let mut session = session.map_err(|cause| Error::os("take the terminal", cause))?;
    let started = program::start(command, config, stdio, guest.socket());
    // A helper that sat in the folder would keep it busy.
    let _ = rustix::process::chdir("/");
    let main = match started? {
        Start::Running(pid) => pid,
        Start::Failed { code } => return Ok(Exit { code: Some(code), ..Exit::default() }),
    };
    if confirms_start {
        guest.send(&Report::Started)?;
    }
    let mut last = Exit::default();
    loop {
        let (pid, exit) = match next_change(session.is_some()) {
            Waited::Ended(pid, exit) => (pid, exit),
            Waited::Stopped(pid) if pid == main => {
                guest.send(&Report::Suspended)?;
                continue;
            }
            Waited::Stopped(_) | Waited::AllRunning => continue,
            Waited::NoChildren => break,
        };
        last = exit;
        if pid == main {
            session = None;
            if !has_living_children() {
                break;
            }
            guest.send(&Report::MainEnded(exit))?;
        }
    }
    Ok(last)
}

/// Looks before it reaps. A helper that was killed while it waited then dies in between, and leaves
/// the child and its exit status to the guest.
fn next_change(hears_of_stops: bool) -> Waited {
    let (mut looked_for, mut taken) = (WaitIdOptions::EXITED, WaitOptions::NOHANG);
    looked_for.set(WaitIdOptions::STOPPED, hears_of_stops);
    taken.set(WaitOptions::UNTRACED, hears_of_stops);
    let _ = rustix::process::waitid(WaitId::All, looked_for | WaitIdOptions::NOWAIT);
    process::wait_any(taken)
}

fn has_living_children() -> bool {
    loop {
        match process::wait_any(WaitOptions::NOHANG) {
            Waited::AllRunning => return true,
            Waited::NoChildren => return false,
            Waited::Ended(..) | Waited::Stopped(_) => {}
        }
    }
}
