//! Covers paths of a jail from outside it, for as long as it lives.
//!
//! A cover is a mount on a name, and the kernel drops it when the host removes or replaces that
//! name.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::WaitOptions;
use rustix::thread::move_into_link_name_space;

use crate::error::{Error, Mechanism, Result, Step};
use crate::identity::Caller;
use crate::mounts::{Cover, Root, Workshop};
use crate::process::{exit_now, fork};
use crate::sys::checked;

const NS_GET_USERNS: libc::c_ulong = 0xb701;
/// After the first covers, so that the end of a launcher does not pass for the end of the list.
const COMPLETE: &[u8] = b"complete";

/// The jail's mounts last until it is dropped.
pub struct Covers {
    caller: Caller,
    /// Carries the first covers in, and then the way in out.
    socket: UnixStream,
    way_in: Option<WayIn>,
}

struct WayIn {
    root: Root,
    mounts: OwnedFd,
}

impl Covers {
    pub(crate) fn new(caller: Caller, socket: UnixStream) -> Self {
        Self { caller, socket, way_in: None }
    }

    /// The jail runs nothing until it has been given these, and has put them on.
    pub fn begin(&mut self, covers: &[Cover]) {
        let mut bytes = Vec::new();
        covers.iter().for_each(|cover| cover.encode(&mut bytes));
        bytes.extend(COMPLETE);
        // This fails only if the jail has failed, and the jail says why.
        let _ = self.socket.write_all(&bytes).and_then(|()| self.socket.shutdown(Shutdown::Write));
    }

    /// Puts on those that are not on. The caller must have one thread.
    pub fn renew(&mut self, covers: &[Cover]) -> Result<()> {
        let caller = self.caller;
        let Some(way_in) = self.way_in() else { return Ok(()) };
        let missing: Vec<_> = covers.iter().filter(|cover| !cover.is_on(&way_in.root)).collect();
        let Some(first) = missing.first() else { return Ok(()) };
        // There is no way back out of a user namespace, so a child goes in.
        let mend = || {
            let Some(child) = fork()? else {
                let entered = way_in.enter(caller).step("enter the sandbox");
                let done =
                    entered.and_then(|()| Workshop::cover_all(&way_in.root, missing.clone()));
                exit_now(
                    done.map_or_else(|it| it.cause.raw_os_error().unwrap_or(libc::EIO), |()| 0),
                )
            };
            let ended = rustix::process::waitpid(Some(child), WaitOptions::empty())?;
            match ended.and_then(|(_, status)| status.exit_status()) {
                Some(0) => Ok(()),
                errno => Err(io::Error::from_raw_os_error(errno.unwrap_or(libc::EINTR))),
            }
        };
        mend().map_err(|cause| {
            Error::new(Mechanism::Mount, format!("cover {}", first.target.display()), cause)
        })
    }

    /// Opens a folder for listing, as the workload sees it.
    pub fn open_folder(&mut self, path: &Path) -> Option<OwnedFd> {
        let folder = self.way_in()?.root.open(path, OFlags::DIRECTORY).ok()?;
        rustix::fs::openat(folder, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
    }

    /// Waits for the jail to be built. There is none if that failed.
    fn way_in(&mut self) -> Option<&WayIn> {
        if self.way_in.is_none() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let (mut byte, flags) = ([0], RecvFlags::CMSG_CLOEXEC);
            let mut data = [IoSliceMut::new(&mut byte)];
            rustix::net::recvmsg(&self.socket, &mut data, &mut control, flags).ok()?;
            if let Some(RecvAncillaryMessage::ScmRights(mut handed)) = control.drain().next() {
                let (root, workshop, mounts) = (handed.next()?, handed.next()?, handed.next()?);
                self.way_in = Some(WayIn { root: Root::adopt(root, workshop).ok()?, mounts });
            }
        }
        self.way_in.as_ref()
    }
}

impl WayIn {
    fn enter(&self, caller: Caller) -> io::Result<()> {
        // SAFETY: this request touches no memory, and nothing else owns the new descriptor.
        let users = unsafe {
            OwnedFd::from_raw_fd(checked(libc::ioctl(self.mounts.as_raw_fd(), NS_GET_USERNS as _))?)
        };
        move_into_link_name_space(users.as_fd(), None)?;
        move_into_link_name_space(self.mounts.as_fd(), None)?;
        if caller == Caller::Root { caller.assume(None, true) } else { Ok(()) }
    }
}

/// The jail's side: puts on the first covers, and hands out the way in.
pub(crate) fn accept(mut socket: UnixStream, root: &Root) -> Result<()> {
    let mut bytes = Vec::with_capacity(4096);
    socket.read_to_end(&mut bytes).step("hear what to cover")?;
    // Otherwise the launcher has failed, and says why.
    let Some(covers) = bytes.strip_suffix(COMPLETE).and_then(Cover::decode_all) else {
        exit_now(1)
    };
    Workshop::cover_all(root, &covers)?;

    let mounts = std::fs::File::open("/proc/self/ns/mnt").step("open the mount namespace")?;
    let handed = [root.as_fd(), root.workshop().as_fd(), mounts.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&handed));
    rustix::net::sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)
        .map(drop)
        .step("hand the launcher a way in")
}
