//! One held call: its arguments, and its answer.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::io::Errno;
use tokio::io::unix::AsyncFd;

use crate::sys::checked;

const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const ADD_DESCRIPTOR: u32 = 0x4018_2103;
const CONTINUE: u32 = 1;

/// It is answered when it is dropped.
pub(super) struct Notice {
    listener: Rc<AsyncFd<OwnedFd>>,
    notice: libc::seccomp_notif,
    /// Without one the call goes on, and the kernel judges it with the caller's own rights.
    pub result: Option<Result<i64, Errno>>,
}

impl Notice {
    /// Nothing, if the caller has gone.
    pub fn receive(listener: &Rc<AsyncFd<OwnedFd>>) -> Option<Self> {
        // SAFETY: it holds only numbers, and the kernel demands that they are zero.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        let received = unsafe { libc::ioctl(listener.as_raw_fd(), RECEIVE as _, &raw mut notice) };
        (received == 0).then(|| Self { listener: listener.clone(), notice, result: None })
    }

    pub fn number(&self) -> i64 {
        self.notice.data.nr.into()
    }

    pub fn argument(&self, index: usize) -> u64 {
        self.notice.data.args[index]
    }

    /// The caller's folder in `/proc`.
    pub fn caller(&self) -> PathBuf {
        format!("/proc/{}", self.notice.pid).into()
    }

    /// A path that leads to the file that an argument is a descriptor of.
    pub fn descriptor(&self, index: usize) -> PathBuf {
        match self.argument(index) as i32 {
            libc::AT_FDCWD => self.caller().join("cwd"),
            number => self.caller().join(format!("fd/{number}")),
        }
    }

    /// A path that leads the supervisor where an argument leads the caller, from the descriptor in
    /// the argument before it if the call has one. Nothing, if the caller's memory cannot be read.
    pub fn path(&self, index: usize, has_folder: bool) -> Option<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: self.argument(index) as *mut _, iov_len: bytes.len() };
        let caller = self.notice.pid as i32;
        // SAFETY: it writes at most `bytes`; the other address is only read, and in the caller.
        let count =
            checked(unsafe { libc::process_vm_readv(caller, &local, 1, &remote, 1, 0) } as i64);
        let text = CStr::from_bytes_until_nul(&bytes[..count.ok()? as usize]).ok()?;
        let path = Path::new(OsStr::from_bytes(text.to_bytes()));
        let folder =
            if has_folder { self.descriptor(index - 1) } else { self.caller().join("cwd") };
        Some(match path.strip_prefix("/proc/self") {
            Ok(rest) => self.caller().join(rest),
            _ if text.is_empty() => folder,
            _ => folder.join(path),
        })
    }

    /// Gives the caller a copy of a descriptor, and returns its number there.
    pub fn hand_over(&self, file: &OwnedFd, closes_on_exec: bool) -> Result<i64, Errno> {
        let request = libc::seccomp_notif_addfd {
            id: self.notice.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        let listener = self.listener.as_raw_fd();
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        let number =
            checked(unsafe { libc::ioctl(listener, ADD_DESCRIPTOR as _, &raw const request) });
        number.map(i64::from).map_err(|cause| Errno::from_io_error(&cause).unwrap_or(Errno::IO))
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        let (val, error, flags) = match self.result {
            None => (0, 0, CONTINUE),
            Some(Ok(value)) => (value, 0, 0),
            Some(Err(errno)) => (0, -errno.raw_os_error(), 0),
        };
        let answer = libc::seccomp_notif_resp { id: self.notice.id, val, error, flags };
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails if the caller has gone.
        while unsafe { libc::ioctl(self.listener.as_raw_fd(), SEND as _, &raw const answer) } < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }
}
