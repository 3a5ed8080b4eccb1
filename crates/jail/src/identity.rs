//! Who the workload is to the host.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::{Gid, Pid, Signal, Uid, WaitOptions, getegid, geteuid};

use crate::error::{Result, Step};
use crate::ids::{ID_COUNT, Owner, ranges};
use crate::process::fork_into;
use crate::sys::write_control;

/// The first of the host ids that root's sandboxes use. It lies above the ranges that systemd and
/// the usual `/etc/subuid` hand out, so no account and no container owns files as one of them.
const FIRST_HOST_ID: u32 = 0x7B00_0000;
/// So many whole systems fit beneath systemd's next range.
const BLOCKS: u32 = (0x7FFE_0000 - FIRST_HOST_ID) / ID_COUNT;

/// The host ids of one of root's jails. No stored file has them, so they may differ at each start.
#[derive(Clone, Copy)]
pub(crate) struct Block(u32);

impl Block {
    /// The first is root's own. Tenants share the others only when those have run out.
    pub fn of(tenant: Option<u32>) -> Self {
        Self(FIRST_HOST_ID + ID_COUNT * tenant.map_or(0, |number| 1 + number % (BLOCKS - 1)))
    }

    /// As [`fork_into`]. The kernel charges what is used in a user namespace, such as inotify's
    /// watches, to whoever made it, so that is this block's user.
    pub fn fork_into(self, namespaces: i32) -> io::Result<Option<Pid>> {
        let capabilities = rustix::thread::capabilities(None)?;
        rustix::thread::set_thread_res_uid(None, Uid::from_raw(self.0), None)?;
        let forked = rustix::thread::set_capabilities(None, capabilities)
            .map_err(io::Error::from)
            .and_then(|()| fork_into(namespaces));
        if !matches!(forked, Ok(None)) {
            rustix::thread::set_thread_res_uid(None, Uid::ROOT, None)?;
        }
        forked
    }

    /// Fills the user namespace of `process` so that `owner` is the workload, and opens it.
    pub fn map_onto_workload(self, owner: Owner, process: Pid) -> io::Result<OwnedFd> {
        let folder = format!("/proc/{}", process.as_raw_pid());
        write_control(CWD, format!("{folder}/uid_map"), &self.id_map(owner.user))?;
        write_control(CWD, format!("{folder}/gid_map"), &self.id_map(owner.group))?;
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        Ok(rustix::fs::open(format!("{folder}/ns/user"), flags, Mode::empty())?)
    }

    /// A user namespace that only serves to map mounts. The kernel makes one only for a process.
    pub fn mapping(self, owner: Owner) -> io::Result<OwnedFd> {
        let Some(holder) = fork_into(libc::CLONE_NEWUSER)? else {
            let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
            loop {
                rustix::event::pause();
            }
        };
        let namespace = self.map_onto_workload(owner, holder);
        rustix::process::kill_process(holder, Signal::KILL)?;
        rustix::process::waitpid(Some(holder), WaitOptions::empty())?;
        namespace
    }

    fn id_map(self, owner: u32) -> String {
        let line = |[inside, host, count]: [u32; 3]| format!("{inside} {host} {count}\n");
        ranges(owner, self.0, self.0 + 1).into_iter().map(line).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caller {
    /// The workload has the caller's own ids.
    Ordinary { user: Uid, group: Gid },
    /// The workload is root inside and a stranger to the host.
    Root,
}

impl Caller {
    pub fn detect() -> Result<Self> {
        let (user, group) = (geteuid(), getegid());
        if user.is_root() {
            let map = std::fs::read_to_string("/proc/self/uid_map").step("read the user map")?;
            // The root of a rootless container is an ordinary user of its host.
            if map.lines().any(|line| line.split_whitespace().take(2).eq(["0", "0"])) {
                return Ok(Self::Root);
            }
        }
        Ok(Self::Ordinary { user, group })
    }

    /// Called in the new user namespace, before anything that needs an id. `inside` is the user of
    /// a system, and `is_mapped` says whether the parent has filled the namespace.
    pub fn assume(self, inside: Option<Owner>, is_mapped: bool) -> io::Result<()> {
        match self {
            Self::Ordinary { .. } if is_mapped => Ok(()),
            Self::Ordinary { user, group } => {
                let (user, group) = (user.as_raw(), group.as_raw());
                let inside = inside.unwrap_or(Owner { user, group });
                write_control(CWD, "/proc/self/setgroups", "deny")?;
                write_control(CWD, "/proc/self/uid_map", &format!("{} {user} 1", inside.user))?;
                write_control(CWD, "/proc/self/gid_map", &format!("{} {group} 1", inside.group))
            }
            Self::Root => {
                let inside = inside.unwrap_or(Owner::ROOT);
                let (user, group) = (Uid::from_raw(inside.user), Gid::from_raw(inside.group));
                rustix::thread::set_thread_groups(&[])?;
                rustix::thread::set_thread_res_gid(group, group, group)?;
                Ok(rustix::thread::set_thread_res_uid(user, user, user)?)
            }
        }
    }
}

/// What the workload may do about owners.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Powers {
    #[default]
    None,
    /// It runs a system as that system's one user. A change of user or owner succeeds, and does
    /// nothing.
    OneUser,
    /// It is the root of a system with many users.
    ManyUsers,
}

impl Powers {
    pub(crate) fn of(inside: Option<Owner>, is_mapped: bool) -> Self {
        match inside {
            None => Self::None,
            Some(Owner { user: 0, .. }) if is_mapped => Self::ManyUsers,
            Some(_) => Self::OneUser,
        }
    }
}
