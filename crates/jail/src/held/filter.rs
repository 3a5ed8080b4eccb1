//! Which calls are held.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};

use super::{ownership, rename};
use crate::Powers;
use crate::seccomp::{MODE_SETTERS, SET_ID};
use crate::sieve::{ARCHITECTURE, IS_64_BIT, sieve, step};
use crate::sys::checked;

const NEW_LISTENER: u64 = 1 << 3;
/// Since Linux 5.19. A call that has been received is not interrupted by a signal.
const WAIT_KILLABLE: u64 = 1 << 5;
/// Where the low half of a call's first argument is.
const ARGUMENTS: u32 = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Kinds {
    pub renames: bool,
    pub allocations: bool,
    /// With any, the calls that set an id on a file, which nothing else then prevents.
    pub powers: Powers,
}

impl Kinds {
    pub fn is_any(self) -> bool {
        self != Self::default()
    }
}

/// Returns the descriptor for a [`Listener`](super::Listener). Once that is closed, the calls fail.
/// A process that has a supervisor already gets none, and then it can set no id.
pub fn hold(kinds: Kinds) -> io::Result<Option<OwnedFd>> {
    let mut rules: Vec<(i64, Vec<(u8, u32)>)> = Vec::new();
    if kinds.powers != Powers::None {
        rules.extend(MODE_SETTERS.iter().map(|&(call, mode)| (call, vec![(mode, SET_ID)])));
    }
    let set_id = rules.len();
    // If the supervisor ever lost its listener, the workload's own could let those calls go on.
    rules.extend((set_id > 0).then(|| (libc::SYS_seccomp, vec![(1, NEW_LISTENER as u32)])));
    if kinds.powers == Powers::ManyUsers {
        let either = |&(call, user)| (call, vec![(user, u32::MAX), (user + 1, u32::MAX)]);
        rules.extend(ownership::OWNER_SETTERS.iter().map(either));
    }
    rules.extend(rename::CALLS.iter().filter(|_| kinds.renames).map(|&call| (call, Vec::new())));
    rules.extend(kinds.allocations.then(|| (libc::SYS_fallocate, Vec::new())));

    let held = |flags| install(&rules, libc::SECCOMP_RET_USER_NOTIF, flags);
    match held(NEW_LISTENER | WAIT_KILLABLE).or_else(|_| held(NEW_LISTENER)) {
        // SAFETY: the kernel has just opened it, and nothing else owns it.
        Ok(listener) => Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as i32) })),
        Err(_) if set_id == 0 => Ok(None),
        Err(_) => {
            install(&rules[..set_id], libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0).map(|_| None)
        }
    }
}

/// A rule is a call, and the bits of its arguments of which it must have one, if it lists any.
fn install(rules: &[(i64, Vec<(u8, u32)>)], action: u32, flags: u64) -> io::Result<i64> {
    let load = |place| step(BPF_LD | BPF_W | BPF_ABS, place, 0, 0);
    let answer = |action| step(BPF_RET, action, 0, 0);
    let mut program = sieve(rules.iter().map(|(call, _)| *call));
    // A 32-bit call with one of these numbers only waits, and goes on. One with another number
    // could set an id.
    if rules.iter().any(|(_, tests)| !tests.is_empty()) {
        let is_64_bit = step(BPF_JMP | BPF_JSET, IS_64_BIT, 1, 0);
        program.extend([load(ARCHITECTURE), is_64_bit, answer(libc::SECCOMP_RET_KILL_PROCESS)]);
    }
    program.push(load(0));
    for (call, tests) in rules {
        let test = |&(argument, bits): &(u8, u32)| {
            let has_one = step(BPF_JMP | BPF_JSET, bits, 0, 1);
            [load(ARGUMENTS + 8 * u32::from(argument)), has_one, answer(action)]
        };
        let last = answer(if tests.is_empty() { action } else { libc::SECCOMP_RET_ALLOW });
        program.push(step(BPF_JMP | BPF_JEQ, *call as u32, 0, 3 * tests.len() + 1));
        program.extend(tests.iter().flat_map(test).chain([last]));
    }
    program.push(answer(libc::SECCOMP_RET_ALLOW));
    let filter =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: `filter` points to as many steps as it says, in the kernel's layout, which it copies.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) })
}
