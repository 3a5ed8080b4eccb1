//! The keeper as a process of its own.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use belljar_jail::process::{self, exit_now};
use belljar_storage::{Folder, Lock, Socket, Store};
use belljar_wire::{Connection, Error, Result};
use tokio::net::UnixListener;

use super::client::second_keeper;
use super::standby::{self, Estate};
use super::{Keeper, MakeResident, Start};
use crate::{Hooks, Host};

/// What the layers above a keeper do for it.
pub struct Duties {
    pub hooks: Hooks,
    pub start: Start,
    pub resident: MakeResident,
}

/// Becomes a keeper, or its standby. With the arguments `STATE NAME`, stdin is the stream of its
/// first call. Call it before any thread exists.
pub fn keep(arguments: &[OsString], duties: Duties, launch: fn() -> !) -> ! {
    let _ = rustix::thread::set_name(c"belljar");
    let kept = match arguments {
        [state, name] => start(state, name, false, duties, launch),
        [role, state, name] if role == standby::STANDBY => standby::stand_by(state, name),
        [state, name, role] if role == standby::HEIR => start(state, name, true, duties, launch),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    };
    if let Err(cause) = &kept {
        eprintln!("cannot start the keeper: {cause}");
    }
    exit_now(kept.is_err().into())
}

fn start(
    state: &OsString,
    name: &OsString,
    is_heir: bool,
    duties: Duties,
    launch: fn() -> !,
) -> io::Result<()> {
    let stdin = detach()?;
    belljar_provider::fork_launcher(launch);
    let estate = is_heir.then(|| Estate::receive(&stdin)).transpose()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(run(Path::new(state), &name.to_string_lossy(), stdin, estate, duties));
    exit_now(0)
}

/// Leaves the caller's session and family, so that neither a Ctrl-C nor a zombie follows.
fn detach() -> io::Result<OwnedFd> {
    process::close_inherited(&[])?;
    process::reset_signals();
    process::ignore_broken_pipes();
    if process::fork()?.is_some() {
        exit_now(0);
    }
    rustix::process::setsid()?;
    rustix::process::chdir("/")?;
    let first = rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(first)
}

async fn run(state: &Path, name: &str, first: OwnedFd, estate: Option<Estate>, duties: Duties) {
    let Ok(first) = Connection::new(first) else { return };
    let (keeper, listener, lock) = match open(state, name, estate, &duties).await {
        Ok(opened) => opened,
        Err(error) => return drop(first.writer.fail(&error).await),
    };
    // The kernel releases it with the process, so whoever waits for it sees no keeper afterwards.
    std::mem::forget(lock);
    keeper.resident.get_or_init(|| (duties.resident)(keeper.clone()));
    keeper.restore_ports();
    tokio::spawn(keeper.clone().serve(first, keeper.hold()));
    let mut is_exiting = keeper.is_exiting.subscribe();
    loop {
        let stream = tokio::select! {
            accepted = listener.accept() => accepted.and_then(|(stream, _)| stream.into_std()),
            () = keeper.holds.closed() => break,
            _ = is_exiting.wait_for(|is_exiting| *is_exiting) => break,
        };
        match stream.map_err(|cause| Error::os("accept a call", cause)).and_then(Connection::new) {
            Ok(caller) => drop(tokio::spawn(keeper.clone().serve(caller, keeper.hold()))),
            // Out of descriptors, until some call ends.
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    }
    keeper.standby.dismiss();
}

async fn open(
    state: &Path,
    name: &str,
    estate: Option<Estate>,
    duties: &Duties,
) -> Result<(Arc<Keeper>, UnixListener, Lock)> {
    let store = Store::new(state)?;
    let folder = store.folder(name)?;
    let (lock, socket, ports) = match estate {
        Some(Estate { lock, socket, ports }) => {
            (Lock::inherit(lock, &folder.keeper_lock()), Some(socket.into()), ports)
        }
        None => (take_office(&folder).await?, None, Vec::new()),
    };
    let lock = lock.ok_or_else(second_keeper)?;
    let record = folder.load()?;
    let socket = socket.map_or_else(|| folder.listen(Socket::Keeper), Ok)?;
    // This binary, even once an upgrade has replaced its file.
    let named_binary = Some(format!("/proc/{}/exe", std::process::id()).into());
    let host = Host { named_binary, ..Host::new(store, duties.hooks) };
    let keeper = Keeper::new(name, host, Some(folder), record, duties.start);
    let listen = || {
        let (lock, copy) = (lock.as_fd().try_clone_to_owned()?, socket.try_clone()?.into());
        keeper.standby.endow(Estate { lock, socket: copy, ports });
        socket.set_nonblocking(true)?;
        UnixListener::from_std(socket)
    };
    let listener = listen().map_err(|cause| Error::os("listen for calls", cause))?;
    Ok((keeper, listener, lock))
}

/// A caller that is cancelled lets go of the sandbox's lock before its keeper listens, so the next
/// can start a second. Whichever comes later stands aside.
async fn take_office(folder: &Folder) -> Result<Option<Lock>> {
    let path = folder.keeper_lock();
    let attempt = || async {
        match Lock::try_exclusive(&path)? {
            Some(lock) => Ok(Some(Some(lock))),
            None => Ok(folder.connect(Socket::Keeper)?.map(|_other| None)),
        }
    };
    Lock::retry(&path, attempt).await
}
