//! The keeper as a process of its own.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use belljar_jail::process::{self, exit_now};
use belljar_wire::{Connection, Error, Result};
use tokio::net::UnixListener;

use super::Keeper;
use crate::store::{Lock, Socket, Store};

/// Becomes the keeper of the sandbox `name`. Stdin is the stream of its first call. Call it before
/// any thread exists.
pub fn keep(state: &Path, name: &str, launch: fn() -> !) -> ! {
    let kept = detach().and_then(|first| {
        super::fork_launcher(launch);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(run(state, name, first));
        exit_now(0)
    });
    let Err(cause): io::Result<std::convert::Infallible> = kept;
    eprintln!("cannot start the keeper: {cause}");
    exit_now(1)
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

async fn run(state: &Path, name: &str, first: OwnedFd) {
    let Ok(first) = Connection::new(first) else { return };
    let (keeper, listener, lock) = match open(state, name).await {
        Ok(opened) => opened,
        Err(error) => return drop(first.writer.fail(&error).await),
    };
    // The kernel releases it with the process, so whoever waits for it sees no keeper afterwards.
    std::mem::forget(lock);
    crate::network::restore(&keeper);
    tokio::spawn(keeper.clone().serve(first, keeper.hold()));
    let mut is_exiting = keeper.is_exiting.subscribe();
    loop {
        let stream = tokio::select! {
            accepted = listener.accept() => accepted.and_then(|(stream, _)| stream.into_std()),
            () = keeper.holds.closed() => return,
            _ = is_exiting.wait_for(|is_exiting| *is_exiting) => return,
        };
        match stream.map_err(|cause| Error::os("accept a call", cause)).and_then(Connection::new) {
            Ok(caller) => drop(tokio::spawn(keeper.clone().serve(caller, keeper.hold()))),
            // Out of descriptors, until some call ends.
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    }
}

async fn open(state: &Path, name: &str) -> Result<(std::sync::Arc<Keeper>, UnixListener, Lock)> {
    let store = Store::new(state)?;
    let folder = store.folder(name)?;
    let lock = Lock::exclusive(&folder.keeper_lock()).await?;
    let record = folder.load()?;
    let listener = folder.listen(Socket::Keeper)?;
    let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener));
    let listener = listener.map_err(|cause| Error::os("listen for calls", cause))?;
    // This binary, even once an upgrade has replaced its file.
    let binary = format!("/proc/{}/exe", std::process::id()).into();
    Ok((Keeper::new(name, store, Some(folder), binary, record), listener, lock))
}
