//! Who the workload is to the host.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::{Gid, Pid, Signal, Uid, WaitOptions, getegid, geteuid};

use crate::error::{Result, Step};
use crate::process::fork_into;
use crate::sys::write_control;

/// The first of the host ids that root's sandboxes use. It lies above the ranges that systemd and
/// the usual `/etc/subuid` hand out, so no account and no container owns files as one of them.
const FIRST_HOST_ID: u32 = 0x7B00_0000;
const ID_COUNT: u32 = 65536;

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

    /// Called in the new user namespace, before anything that needs an id.
    pub fn assume(self) -> io::Result<()> {
        match self {
            Self::Ordinary { user, group } => {
                let (user, group) = (user.as_raw(), group.as_raw());
                write_control(CWD, "/proc/self/setgroups", "deny")?;
                write_control(CWD, "/proc/self/uid_map", &format!("{user} {user} 1"))?;
                write_control(CWD, "/proc/self/gid_map", &format!("{group} {group} 1"))
            }
            Self::Root => {
                rustix::thread::set_thread_groups(&[])?;
                rustix::thread::set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT)?;
                Ok(rustix::thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?)
            }
        }
    }
}

/// The user and group that own a host file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Owner {
    pub user: u32,
    pub group: u32,
}

impl Owner {
    pub const ROOT: Self = Self { user: 0, group: 0 };

    /// Fills the user namespace of `process` so that this owner is the workload, and opens it.
    pub fn map_onto_workload(self, process: Pid) -> io::Result<OwnedFd> {
        let folder = format!("/proc/{}", process.as_raw_pid());
        write_control(CWD, format!("{folder}/uid_map"), &id_map(self.user))?;
        write_control(CWD, format!("{folder}/gid_map"), &id_map(self.group))?;
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        Ok(rustix::fs::open(format!("{folder}/ns/user"), flags, Mode::empty())?)
    }

    /// A user namespace that only serves to map mounts. The kernel makes one only for a process.
    pub fn mapping(self) -> io::Result<OwnedFd> {
        let Some(holder) = fork_into(libc::CLONE_NEWUSER)? else {
            let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
            loop {
                rustix::event::pause();
            }
        };
        let namespace = self.map_onto_workload(holder);
        rustix::process::kill_process(holder, Signal::KILL)?;
        rustix::process::waitpid(Some(holder), WaitOptions::empty())?;
        namespace
    }
}

/// Maps `owner` to the workload, and the other small ids to strangers: a file whose owner has no
/// mapping at all could not even be removed.
fn id_map(owner: u32) -> String {
    let last = ID_COUNT - 1;
    let ranges = match owner {
        0 => vec![(0, 0, ID_COUNT)],
        _ if owner <= last => {
            let above = owner + 1;
            vec![(owner, 0, 1), (0, owner, 1), (1, 1, owner - 1), (above, above, last - owner)]
        }
        _ => vec![(owner, 0, 1), (0, last, 1), (1, 1, last - 1)],
    };
    let line = |(from, to, count)| format!("{from} {} {count}\n", FIRST_HOST_ID + to);
    ranges.into_iter().filter(|&(.., count)| count > 0).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_becomes_the_workload_and_every_host_id_is_used_once() {
        for owner in [0, 1, 1000, 65535, 65536, 4_000_000] {
            let map = id_map(owner);
            let mut ranges: Vec<Vec<u32>> = map
                .lines()
                .map(|line| line.split(' ').map(|number| number.parse().unwrap()).collect())
                .collect();
            ranges.sort_by_key(|range| range[1]);
            assert_eq!(ranges[0][..2], [owner, FIRST_HOST_ID]);
            assert!(ranges.windows(2).all(|pair| pair[0][1] + pair[0][2] == pair[1][1]), "{map}");
            assert_eq!(ranges.iter().map(|range| range[2]).sum::<u32>(), ID_COUNT);
        }
    }
}
