//! Calls that would leave a set-id file, or another user's, on the host. Package managers stop if
//! these fail, so the supervisor does what is harmless of each, and says that it succeeded.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, StatxFlags};
use rustix::io::{Errno, Result};

use super::notice::Notice;
use crate::seccomp::{MODE_SETTERS, SET_ID, SYS_FCHMODAT2};

/// Calls that set a file's owner, and which argument holds the user. The group is next.
pub(super) const OWNER_SETTERS: &[(i64, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, 1),
    (libc::SYS_fchown, 1),
    (libc::SYS_fchownat, 2),
];
/// The mounts whose files are not the caller's to clean up.
const PRIVATE: [&str; 3] = ["/", "/dev/shm", "/dev/pts"];

/// It is refused unless it is settled.
pub struct Ownership(Notice);

impl Ownership {
    pub(super) fn new(mut notice: Notice) -> Self {
        notice.result = Some(Err(Errno::PERM));
        Self(notice)
    }

    pub fn settle(mut self) {
        let number = self.0.number();
        self.0.result = match MODE_SETTERS.iter().find(|(call, _)| *call == number) {
            Some(&(_, mode)) => self.set_mode(self.0.argument(mode.into()) as u32 & !SET_ID),
            None if number == libc::SYS_seccomp => Some(Err(Errno::BUSY)),
            None => self.is_of_the_host().unwrap_or(false).then_some(Ok(0)),
        };
    }

    fn set_mode(&self, mode: u32) -> Option<Result<i64>> {
        let (mode, flags) = (Mode::from_raw_mode(mode), |at| self.0.argument(at) as u32);
        let (path, flags) = match self.0.number() {
            libc::SYS_openat => (self.path(1, true), OFlags::from_bits_retain(flags(2))),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => (self.path(0, false), OFlags::from_bits_retain(flags(1))),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat => {
                (self.path(0, false), OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC)
            }
            _ => {
                let change = |file| fs::chmod(reopening(&file), mode).map(|()| 0);
                return Some(self.subject().and_then(visible).and_then(change));
            }
        };
        // Otherwise the mode means nothing.
        let creates = flags.contains(OFlags::CREATE) || flags.contains(OFlags::TMPFILE);
        creates.then(|| self.create(&path?, flags, mode))
    }

    fn create(&self, path: &Path, flags: OFlags, mode: Mode) -> Result<i64> {
        let (folder, name) = match flags.contains(OFlags::TMPFILE) {
            true => (path, ".".as_ref()),
            false => path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?,
        };
        let folder = visible(locate(folder, OFlags::DIRECTORY)?)?;
        let status = std::fs::read(self.0.caller().join("status")).map_err(|_| Errno::PERM)?;
        let status = String::from_utf8_lossy(&status);
        let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        let mask = mask.and_then(|it| u32::from_str_radix(it.trim(), 8).ok()).ok_or(Errno::PERM)?;
        // A link or a pipe of that name must not lead the supervisor off, or hold it up.
        let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let own_mask = rustix::process::umask(Mode::from_raw_mode(mask));
        let file = fs::openat(folder, name, flags | careful, mode);
        rustix::process::umask(own_mask);
        self.0.hand_over(&file?, flags.contains(OFlags::CLOEXEC))
    }

    fn is_of_the_host(&self) -> Result<bool> {
        let mount = mount_of(&self.subject()?)?;
        let is_it =
            |top| locate(Path::new(top), OFlags::empty()).and_then(|it| mount_of(&it)) == Ok(mount);
        Ok(!PRIVATE.into_iter().any(is_it))
    }

    /// The file whose mode or owner is to change.
    fn subject(&self) -> Result<OwnedFd> {
        let keeps_link = |at| self.0.argument(at) as i32 & libc::AT_SYMLINK_NOFOLLOW != 0;
        let (path, keeps_link) = match self.0.number() {
            libc::SYS_fchmod | libc::SYS_fchown => (self.0.descriptor(0), false),
            libc::SYS_fchmodat => (self.path(1, true)?, false),
            SYS_FCHMODAT2 => (self.path(1, true)?, keeps_link(3)),
            libc::SYS_fchownat => (self.path(1, true)?, keeps_link(4)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod | libc::SYS_chown => (self.path(0, false)?, false),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (self.path(0, false)?, true),
            _ => return Err(Errno::PERM),
        };
        // An empty path means the descriptor itself, to which a link of the kernel's leads.
        let keeps_link = keeps_link && path != self.0.descriptor(0);
        locate(&path, if keeps_link { OFlags::NOFOLLOW } else { OFlags::empty() })
    }

    fn path(&self, index: usize, has_folder: bool) -> Result<PathBuf> {
        self.0.path(index, has_folder).ok_or(Errno::PERM)
    }
}

fn locate(path: &Path, flags: OFlags) -> Result<OwnedFd> {
    fs::openat(CWD, path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// Through `/proc/self`, a path can lead the supervisor to files that only it holds.
fn visible(file: OwnedFd) -> Result<OwnedFd> {
    let mount = format!("{} ", mount_of(&file)?);
    let table = std::fs::read("/proc/self/mountinfo").map_err(|_| Errno::PERM)?;
    let is_listed =
        table.split(|byte| *byte == b'\n').any(|line| line.starts_with(mount.as_bytes()));
    is_listed.then_some(file).ok_or(Errno::PERM)
}

fn mount_of(file: &OwnedFd) -> Result<u64> {
    Ok(fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id)
}

fn reopening(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
