//! The host ids that an administrator has lent to an ordinary user, in `/etc/subuid`.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, getegid, geteuid};

use crate::ids::{ID_COUNT, Owner, ranges};
use crate::sys::checked;

/// Only a set-id program can map them. The launcher has no `PATH`.
const SEARCH_PATH: &str = "/run/wrappers/bin:/usr/bin:/bin:/run/current-system/sw/bin";

/// The first user id and the first group id of ranges that are long enough for a whole system.
#[derive(Clone, Copy)]
pub struct Subordinates(Owner);

impl Subordinates {
    pub fn of_caller() -> Option<Self> {
        let read = |path| std::fs::read(path).map(|it| String::from_utf8_lossy(&it).into_owned());
        let users = read("/etc/subuid").ok().filter(|text| !text.is_empty())?;
        let (id, accounts) = (geteuid().as_raw().to_string(), read("/etc/passwd").ok()?);
        let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(&id));
        let names = [&id, account.and_then(|line| line.split(':').next()).unwrap_or(&id)];
        let group = first_id(&read("/etc/subgid").ok()?, names)?;
        Some(Self(Owner { user: first_id(&users, names)?, group }))
    }

    /// Fills the user namespace of `process`, in which the caller is `own`. Says whether the host
    /// allowed that; if not, the namespace is still empty.
    pub(crate) fn map(self, process: Pid, own: Owner) -> io::Result<bool> {
        let start = |program, own, caller, first| {
            let numbers = ranges(own, caller, first).into_iter().flatten();
            let mut command = quiet(program);
            command.arg(process.as_raw_pid().to_string()).args(numbers.map(|it| it.to_string()));
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        let users = start("newuidmap", own.user, geteuid().as_raw(), self.0.user);
        let groups = start("newgidmap", own.group, getegid().as_raw(), self.0.group);
        let succeeded = |child: io::Result<Child>| child.and_then(|mut it| it.wait());
        match [users, groups].map(|child| succeeded(child).is_ok_and(|it| it.success())) {
            [users, groups] if users == groups => Ok(users),
            _ => Err(io::Error::other("only one of newuidmap and newgidmap works")),
        }
    }

    /// Runs a program that has root's rights over the caller's files and over those of these ids.
    /// There is no output if the host does not allow that.
    pub fn run(self, program: &Path, arguments: &[&OsStr]) -> io::Result<Option<Output>> {
        // A program keeps its capabilities only if it is executed after the ids have been mapped.
        let mut command = quiet("/bin/sh");
        command.args(["-c", r#"read -r _ && exec "$0" "$@""#]).arg(program).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: between `fork` and `exec` this makes one system call, and does not allocate.
        unsafe { command.pre_exec(|| checked(libc::unshare(libc::CLONE_NEWUSER)).map(drop)) };
        let mut child = command.spawn()?;
        let is_mapped = self.map(Pid::from_child(&child), Owner::ROOT).unwrap_or(false);
        child.stdin.take().filter(|_| is_mapped).map_or(Ok(()), |mut it| it.write_all(b"\n"))?;
        Ok(Some(child.wait_with_output()?).filter(|_| is_mapped))
    }
}

fn quiet(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", SEARCH_PATH);
    command
}

fn first_id(table: &str, names: [&str; 2]) -> Option<u32> {
    table.lines().find_map(|line| match line.trim().split(':').collect::<Vec<_>>()[..] {
        [name, first, count] if names.contains(&name) => first
            .parse()
            .ok()
            .filter(|_| count.parse().is_ok_and(|it: u64| it >= u64::from(ID_COUNT - 1))),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_range_that_holds_a_whole_system_is_taken() {
        let table =
            "# ids\nother:100000:65536\nme:200000:10\r\n1000:300000:65536\r\nme:400000:65536";
        assert_eq!(first_id(table, ["1000", "me"]), Some(300_000));
        assert_eq!(first_id(table, ["1001", "you"]), None);
    }
}
