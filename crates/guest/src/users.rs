//! The sandbox's users, as its own `/etc` has them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use belljar_wire::{Account, Error, Result};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::{Gid, Uid, getgid, getuid};

const LARGEST_TABLE: u64 = 16 << 20;

/// Looks each id up once.
#[derive(Default)]
pub struct Names(HashMap<(&'static str, u32), String>);

impl Names {
    pub fn of(&mut self, table: &'static str, id: u32) -> String {
        self.0.entry((table, id)).or_insert_with(|| Account::name_in(&read(table), id)).clone()
    }
}

/// `wanted` is `USER[:GROUP]`.
pub fn find(wanted: &str) -> Result<Account> {
    Account::find(wanted, read)
}

/// It gives this process no rights that it lacks.
pub fn change_to(account: &Account) -> Result<()> {
    let (user, group) = (Uid::from_raw(account.user), Gid::from_raw(account.group));
    let failed = |cause: io::Error| Error::os(format_args!("become {}", account.name), cause);
    if (user, group) != (getuid(), getgid()) {
        let changed = rustix::thread::set_thread_groups(&[group])
            .and_then(|()| rustix::thread::set_thread_res_gid(group, group, group))
            .and_then(|()| rustix::thread::set_thread_res_uid(user, user, user));
        if changed != Err(Errno::PERM) || getuid() == user {
            changed.map_err(|cause| failed(cause.into()))?;
        }
    }
    // Where the sandbox has one user, those calls did nothing.
    match getuid() {
        now if now == user => Ok(()),
        _ if user.is_root() => belljar_jail::pretend_to_be_root().map_err(failed),
        _ => Err(Error::invalid(format!(
            "cannot become {}: this sandbox has one user",
            account.name
        ))
        .with_hint(format!("run the sandbox with --user {}", account.name))),
    }
}

/// In an image, the workload can have put a pipe or a device there.
fn read(table: &str) -> String {
    let (mut options, mut bytes) = (std::fs::File::options(), Vec::new());
    let file = options.read(true).custom_flags(OFlags::NONBLOCK.bits() as i32);
    let file = file.open(Path::new("/etc").join(table));
    let _ = file.and_then(|file| file.take(LARGEST_TABLE).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
