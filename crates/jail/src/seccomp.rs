//! The system calls that a workload may not make.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use crate::identity::{Caller, Powers};
use crate::sieve::{sieve, step};

/// Parts of the kernel that ordinary work does not need and that exploits favour. Calls that only
/// work with a capability are not listed: the workload has none of those over its sandbox.
const REFUSED: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_open_by_handle_at,
];

pub(crate) const SYS_FCHMODAT2: i64 = 452;
pub(crate) const SET_ID: u32 = libc::S_ISUID | libc::S_ISGID;

/// Calls that set a file's mode, and which argument holds it.
pub(crate) const MODE_SETTERS: &[(i64, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 2),
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (SYS_FCHMODAT2, 2),
    (libc::SYS_mknodat, 2),
    (libc::SYS_openat, 3),
];

/// With one user there is nobody to change to, and package managers give up if they are told so.
const PRETENDED: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setuid,
    libc::SYS_setgid,
    libc::SYS_setreuid,
    libc::SYS_setregid,
    libc::SYS_setresuid,
    libc::SYS_setresgid,
    libc::SYS_setgroups,
];

/// Tells this process, and all that it starts, that it is root. It gains no rights by that.
pub fn pretend_to_be_root() -> io::Result<()> {
    let calls = [libc::SYS_getuid, libc::SYS_geteuid, libc::SYS_getgid, libc::SYS_getegid];
    let program = answering_zero(&calls).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn answering_zero(calls: &[i64]) -> Result<BpfProgram, BackendError> {
    answering(0, calls.iter().map(|&call| (call, Vec::new())).collect())
}

/// Allows the calls that match no rule.
fn answering(
    errno: i32,
    rules: BTreeMap<i64, Vec<SeccompRule>>,
) -> Result<BpfProgram, BackendError> {
    let start = sieve(rules.keys().copied());
    let (answer, architecture) =
        (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into()?);
    // seccompiler begins by ending a process that uses another architecture's calls.
    let rest = SeccompFilter::new(rules, SeccompAction::Allow, answer, architecture)?.try_into()?;
    Ok([start, rest].concat())
}

pub(crate) fn install(caller: Caller, powers: Powers, allows_nesting: bool) -> io::Result<()> {
    if powers == Powers::OneUser {
        let program = answering_zero(PRETENDED).map_err(io::Error::other)?;
        seccompiler::apply_filter(&program).map_err(io::Error::other)?;
    }
    let mut program = absent_calls(caller == Caller::Root || powers != Powers::None);
    program.extend(refused_calls(caller, powers, allows_nesting).map_err(io::Error::other)?);
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn refused_calls(
    caller: Caller,
    powers: Powers,
    allows_nesting: bool,
) -> Result<BpfProgram, BackendError> {
    let rule = |argument, comparison, value| {
        let length = SeccompCmpArgLen::Dword;
        SeccompRule::new(vec![SeccompCondition::new(argument, length, comparison, value)?])
    };
    let is = |argument, value| rule(argument, SeccompCmpOp::Eq, value);
    let has = |argument, bit| rule(argument, SeccompCmpOp::MaskedEq(bit), bit);

    let mut rules: BTreeMap<_, _> = REFUSED.iter().map(|&call| (call, Vec::new())).collect();
    // A copy of the mounts would miss later covers, and a cgroup namespace allows a writable mount
    // of the limits.
    let namespaces: &[i32] = if allows_nesting {
        &[libc::CLONE_NEWNS, libc::CLONE_NEWCGROUP]
    } else {
        &[libc::CLONE_NEWUSER]
    };
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(
            call,
            namespaces.iter().map(|&flag| has(0, flag as u64)).collect::<Result<_, _>>()?,
        );
    }
    rules.insert(libc::SYS_ioctl, vec![is(1, libc::TIOCSTI as _)?, is(1, libc::TIOCLINUX as _)?]);
    // Sockets to a hypervisor pass through a network namespace.
    rules.insert(libc::SYS_socket, vec![is(0, libc::AF_VSOCK as u64)?]);
    // The guest has the workload's user id, which is enough to lower its limits.
    rules.insert(libc::SYS_prlimit64, vec![is(0, 1)?]);
    // With powers, the guest's helpers have these calls held instead.
    if caller == Caller::Root && powers == Powers::None {
        // Files on a mapped mount are really root's, and the host does not see them as `nosuid`.
        for &(call, mode) in MODE_SETTERS {
            let bits = vec![has(mode, libc::S_ISUID.into())?, has(mode, libc::S_ISGID.into())?];
            rules.insert(call, bits);
        }
    }
    answering(libc::EPERM, rules)
}

/// Answers `ENOSYS`, so that libraries fall back, to calls whose flags a filter cannot read, and to
/// the x32 calls, which share the native architecture's tag.
fn absent_calls(watches_modes: bool) -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let absent = step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);

    let mut tests = vec![(libc::BPF_JGE, X32_BIT), (libc::BPF_JEQ, libc::SYS_clone3 as u32)];
    if watches_modes {
        tests.push((libc::BPF_JEQ, libc::SYS_openat2 as u32));
    }
    let mut program = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0)];
    for (test, number) in tests {
        program.extend([step(libc::BPF_JMP | test, number, 0, 1), absent.clone()]);
    }
    program
}
