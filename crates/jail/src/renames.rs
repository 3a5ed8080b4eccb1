//! Has the kernel hold each rename until a supervisor has looked at it. The supervisor can only let
//! the call go on, so the kernel judges it as it would have, with the caller's own rights.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::sys::checked;

const CALLS: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    SYS_RENAMEAT,
    libc::SYS_renameat2,
];
#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: i64 = libc::SYS_renameat;
#[cfg(not(target_arch = "x86_64"))]
const SYS_RENAMEAT: i64 = 38;

const NEW_LISTENER: u64 = 1 << 3;
/// Since Linux 5.19. A call that has been received is not interrupted by a signal.
const WAIT_KILLABLE: u64 = 1 << 5;
const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const SET_FLAGS: u32 = 0x4008_2104;
/// Since Linux 6.6. The caller and the supervisor take turns on one processor.
const WAKE_IN_TURN: usize = 1;
const CONTINUE: u32 = 1;

/// Hears the renames of one process and of all that it starts.
pub struct Listener(AsyncFd<OwnedFd>);

/// A rename that waits, and goes on when this is dropped.
pub struct Rename {
    listener: Rc<Listener>,
    notice: libc::seccomp_notif,
}

/// Returns the descriptor for a [`Listener`]. Once that is closed, every rename fails. The kernel
/// refuses a process that has a supervisor already.
pub fn hold() -> io::Result<OwnedFd> {
    let instruction = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    // Another architecture's call with one of these numbers only waits, and goes on.
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in CALLS {
        program.push(instruction(libc::BPF_JMP | libc::BPF_JEQ, call as u32, 1));
        program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let install = |flags: u64| {
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: `filter` points to as many instructions as it says, and the kernel copies them.
        checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) })
    };
    let listener = install(NEW_LISTENER | WAIT_KILLABLE).or_else(|_| install(NEW_LISTENER))?;
    // SAFETY: the kernel has just opened it, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

impl Listener {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        // SAFETY: this request takes a number, and reads no memory.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS as _, WAKE_IN_TURN) };
        crate::watch_shared(descriptor).map(Self)
    }

    /// Nothing, once no process is left to hear.
    pub async fn next(self: &Rc<Self>) -> Option<Rename> {
        loop {
            // Receiving blocks whatever the descriptor's mode, unless a notice has been announced.
            let is_announced = self.0.async_io(Interest::READABLE, |listener| {
                let mut polled = [PollFd::new(listener, PollFlags::IN)];
                let now = Timespec::default();
                match rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, Some(&now)))? {
                    0 => Err(io::ErrorKind::WouldBlock.into()),
                    _ => Ok(!polled[0].revents().contains(PollFlags::HUP)),
                }
            });
            if !is_announced.await.ok()? {
                return None;
            }
            // SAFETY: it holds only numbers, and the kernel demands that they are zero.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request writes one `seccomp_notif`. It fails if the caller has gone.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), RECEIVE as _, &raw mut notice) } == 0 {
                return Some(Rename { listener: self.clone(), notice });
            }
        }
    }
}

impl Rename {
    /// Nothing, if the caller's memory cannot be read.
    pub fn source(&self) -> Option<PathBuf> {
        self.path(0)
    }

    pub fn destination(&self) -> Option<PathBuf> {
        self.path(1)
    }

    /// Whether the two swap places.
    pub fn is_exchange(&self) -> bool {
        i64::from(self.notice.data.nr) == libc::SYS_renameat2
            && self.notice.data.args[4] as u32 & libc::RENAME_EXCHANGE != 0
    }

    /// A path that leads the supervisor where the argument leads the caller.
    fn path(&self, side: usize) -> Option<PathBuf> {
        let libc::seccomp_data { nr, args, .. } = self.notice.data;
        let (folder, address) = match i64::from(nr) {
            SYS_RENAMEAT | libc::SYS_renameat2 => (args[2 * side] as i32, args[2 * side + 1]),
            _ => (libc::AT_FDCWD, args[side]),
        };
        let mut bytes = [0; libc::PATH_MAX as usize];
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        let caller = self.notice.pid as i32;
        // SAFETY: it writes at most `bytes`; the other address is only read, and in the caller.
        let count =
            checked(unsafe { libc::process_vm_readv(caller, &local, 1, &remote, 1, 0) } as i64);
        let text = CStr::from_bytes_until_nul(&bytes[..count.ok()? as usize]).ok()?;
        let (path, own) =
            (Path::new(OsStr::from_bytes(text.to_bytes())), format!("/proc/{caller}"));
        Some(match path.strip_prefix("/proc/self") {
            Ok(rest) => Path::new(&own).join(rest),
            _ if folder == libc::AT_FDCWD => Path::new(&own).join("cwd").join(path),
            _ => Path::new(&own).join(format!("fd/{folder}")).join(path),
        })
    }
}

impl Drop for Rename {
    fn drop(&mut self) {
        let answer =
            libc::seccomp_notif_resp { id: self.notice.id, val: 0, error: 0, flags: CONTINUE };
        let listener = self.listener.0.as_fd().as_raw_fd();
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails if the caller has gone.
        while unsafe { libc::ioctl(listener, SEND as _, &raw const answer) } < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }
}
