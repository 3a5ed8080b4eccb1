//! Finds a command's processes in `/proc`.

use std::collections::{BTreeSet, HashMap};

use belljar_jail::cgroup::Workload;
use belljar_jail::process::send_signal;
use belljar_wire::Usage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tree {
    /// The descendants of a subreaper.
    Under(i32),
    /// A session and its descendants: all that can be found once the subreaper has been killed.
    Session(i32),
}

#[derive(Debug, PartialEq)]
struct Stat {
    pid: i32,
    parent: i32,
    group: i32,
    session: i32,
    cpu_ticks: u64,
    threads: u64,
    resident_pages: u64,
}

impl Tree {
    /// Signals every member once, and says how many groups were reached. Signalling whole groups
    /// also catches the children that are being forked meanwhile.
    pub fn signal(self, signal: i32) -> usize {
        let own_group = rustix::process::getpgrp().as_raw_pid();
        let groups: BTreeSet<_> = self.members().iter().map(|member| member.group).collect();
        let others = groups.into_iter().filter(|group| *group != own_group);
        others.filter(|group| send_signal(-group, signal).is_ok()).count()
    }

    /// The members that have used a measurable amount of CPU time.
    pub fn busy_members(self) -> Vec<i32> {
        self.members().iter().filter(|member| member.cpu_ticks > 0).map(|busy| busy.pid).collect()
    }

    /// Each member and its parent. A parent comes before its children.
    pub fn lineage(self) -> Vec<(i32, i32)> {
        self.members().iter().map(|member| (member.pid, member.parent)).collect()
    }

    fn members(self) -> Vec<Stat> {
        let mut members = Vec::new();
        let mut by_parent: HashMap<i32, Vec<Stat>> = HashMap::new();
        for process in all_processes() {
            if self == Self::Under(process.parent) || self == Self::Session(process.session) {
                members.push(process);
            } else {
                by_parent.entry(process.parent).or_default().push(process);
            }
        }
        let mut next = 0;
        while let Some(member) = members.get(next) {
            members.extend(by_parent.remove(&member.pid).unwrap_or_default());
            next += 1;
        }
        members
    }
}

pub fn usage(workload: &Workload) -> Usage {
    let guest = rustix::process::getpid().as_raw_pid();
    let members = Tree::Under(guest).members();
    // Helpers are in the guest's session, or lead a job's. They hold finished commands' CPU time.
    let is_helper = |it: &Stat| it.session == guest || it.parent == guest && it.session == it.pid;
    let programs = || members.iter().filter(|member| !is_helper(member));
    let resident_pages: u64 = programs().map(|member| member.resident_pages).sum();
    let cpu_ticks: u64 = members.iter().map(|member| member.cpu_ticks).sum();

    let mut usage = Usage::default();
    let resident_bytes = resident_pages * rustix::param::page_size() as u64;
    usage.memory_bytes = workload.memory_bytes().unwrap_or(resident_bytes);
    usage.cpu_ms = cpu_ticks * 1000 / rustix::param::clock_ticks_per_second();
    usage.pids = programs().map(|member| member.threads).sum();
    usage
}

/// That of the guest and of the children that it has waited for.
pub fn reaped_cpu_ms() -> u64 {
    let own = std::fs::read("/proc/self/stat").ok().and_then(|line| parse(0, &line));
    own.map_or(0, |own| own.cpu_ticks * 1000 / rustix::param::clock_ticks_per_second())
}

fn all_processes() -> impl Iterator<Item = Stat> {
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
        let entry = entry.ok()?;
        let pid = entry.file_name().to_str()?.parse().ok()?;
        parse(pid, &std::fs::read(entry.path().join("stat")).ok()?)
    })
}

fn parse(pid: i32, line: &[u8]) -> Option<Stat> {
    // The process chooses its name, which can hold any bytes.
    let after_name = &line[memchr::memrchr(b')', line)? + 1..];
    let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(Stat {
        pid,
        parent: field(4)? as i32,
        group: field(5)? as i32,
        session: field(6)? as i32,
        cpu_ticks: (14..=17).map(field).sum::<Option<u64>>()?,
        threads: field(20)?,
        resident_pages: field(24)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_a_parent() {
        let line =
            b"7 (x) S 1 1 1 \xff) S 4 5 6 0 -1 0 0 0 0 0 10 20 30 40 20 0 3 0 99 4096 12 0\n";
        let stat = parse(7, line).unwrap();
        assert_eq!((stat.parent, stat.group, stat.session), (4, 5, 6));
        assert_eq!((stat.cpu_ticks, stat.threads, stat.resident_pages), (100, 3, 12));
    }
}
