//! Leases, which tell who else has a file open and keep others from opening it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::sys::checked;

const F_SETSIG: i32 = 10;
/// NFS, CIFS and SMB2 refuse a lease in the same way when their server has granted none.
const NETWORK_FILESYSTEMS: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];

/// `file` is open only for reading. The kernel tells only the file's owner and root; for others,
/// and on a filesystem without leases, the answer is no.
pub fn has_writers(file: &File) -> bool {
    match lease(file, libc::F_RDLCK) {
        Ok(()) => {
            let _ = lease(file, libc::F_UNLCK);
            false
        }
        Err(cause) => {
            cause.kind() == io::ErrorKind::WouldBlock
                && rustix::fs::fstatfs(file)
                    .is_ok_and(|it| !NETWORK_FILESYSTEMS.contains(&(it.f_type as u32)))
        }
    }
}

/// Does `work` while no other process has `file` open, and those that try have to wait. It fails
/// with `WouldBlock` if one has. `file` is open for writing.
pub fn while_alone<T>(file: &File, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    lease(file, libc::F_WRLCK)?;
    let done = work();
    let _ = lease(file, libc::F_UNLCK);
    done
}

fn lease(file: &File, kind: i32) -> io::Result<()> {
    // SAFETY: the descriptor is open, and these commands take an integer.
    let set =
        |command, value: i32| checked(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // A process that comes meanwhile is announced by a signal, and the default one would be fatal.
    set(F_SETSIG, libc::SIGURG).and_then(|_| set(libc::F_SETLEASE, kind)).map(drop)
}
