use std::io;

use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Gid, Uid};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::{Owner, Powers};

/// What package managers need. Each holds only within the jail, and over the ids that it has.
const OVER_FILES: CapabilitySet =
    CapabilitySet::DAC_OVERRIDE.union(CapabilitySet::FOWNER).union(CapabilitySet::SYS_CHROOT);
const OVER_USERS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::KILL);

/// Gives up every other capability, and every way to get one back.
pub(crate) fn drop_to(powers: Powers) -> io::Result<()> {
    let none = CapabilitySet::empty();
    let kept = match powers {
        Powers::None => none,
        Powers::OneUser => OVER_FILES,
        Powers::ManyUsers => OVER_FILES | OVER_USERS,
    };
    rustix::thread::set_no_new_privs(true)?;
    for bit in (0..u64::BITS).filter(|bit| kept.bits() & 1 << bit == 0) {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        match rustix::thread::remove_capability_from_bounding_set(capability) {
            // Past the last capability that this kernel knows.
            Err(Errno::INVAL) => break,
            result => result?,
        }
    }
    // The guest reads the arguments of held calls, and limits its helpers. No program gets these.
    let supervising = CapabilitySet::SYS_PTRACE | CapabilitySet::SYS_RESOURCE;
    let own = if powers == Powers::None { none } else { kept | supervising };
    keep(own, if powers == Powers::OneUser { kept } else { none })
}

/// Makes the root of many users another of them, who can become root again.
pub fn log_in(login: Owner) -> io::Result<()> {
    let (user, group) = (Uid::from_raw(login.user), Gid::from_raw(login.group));
    rustix::thread::set_keep_capabilities(true)?;
    rustix::thread::set_thread_groups(&[group])?;
    rustix::thread::set_thread_res_gid(group, group, group)?;
    rustix::thread::set_thread_res_uid(user, user, user)?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    keep(OVER_FILES | OVER_USERS, OVER_FILES | OVER_USERS)
}

/// A program keeps capabilities as root, or else if they are `inheritable`.
fn keep(own: CapabilitySet, inheritable: CapabilitySet) -> io::Result<()> {
    let sets = CapabilitySets { effective: own, permitted: own, inheritable };
    rustix::thread::set_capabilities(None, sets)?;
    let raise = |capability| rustix::thread::configure_capability_in_ambient_set(capability, true);
    Ok(inheritable.iter().try_for_each(raise)?)
}
