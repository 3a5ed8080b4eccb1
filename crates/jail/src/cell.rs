//! The smallest jail: one folder and a few file calls, for Belljar's own reading of hostile data.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rustix::fs::CWD;
use rustix::process::{Resource, Rlimit, getegid, geteuid};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use crate::error::{Result, Step};
use crate::sys::{checked, write_control};

const MOST_MEMORY: u64 = 1 << 30;

/// None of these starts a process, reaches another, opens a socket or changes the root.
const ALLOWED: &[i64] = &[
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_lseek,
    libc::SYS_close,
    libc::SYS_fstat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_getdents64,
    libc::SYS_mkdirat,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_unlinkat,
    libc::SYS_utimensat,
    libc::SYS_fsetxattr,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigreturn,
    libc::SYS_exit_group,
];

/// Calls that set a file's mode, and which argument holds it.
const MODE_SETTERS: [(i64, u8); 3] =
    [(libc::SYS_openat, 3), (libc::SYS_mknodat, 2), (libc::SYS_fchmod, 1)];

/// Makes `folder` the whole world of this process, which must have one thread and no descriptor of
/// a folder. The modes of the caller's files there do not stop it.
pub fn confine_to(folder: &Path) -> Result<()> {
    enter_user_namespace().step("create a user namespace")?;
    let rooted = rustix::process::chroot(folder).and_then(|()| rustix::process::chdir("/"));
    rooted.step("change the root folder")?;
    let most = rustix::process::getrlimit(Resource::Data).maximum;
    let most = Some(most.unwrap_or(MOST_MEMORY).min(MOST_MEMORY));
    rustix::process::setrlimit(Resource::Data, Rlimit { current: most, maximum: most })
        .step("limit memory")?;
    let kept = CapabilitySet::DAC_OVERRIDE;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets).step("drop privileges")?;
    let filter = filter().map_err(io::Error::other);
    filter
        .and_then(|filter| seccompiler::apply_filter(&filter).map_err(io::Error::other))
        .step("install the seccomp filter")
}

fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: this flag shares or unshares no memory and no descriptors.
    checked(unsafe { libc::unshare(libc::CLONE_NEWUSER) })?;
    write_control(CWD, "/proc/self/setgroups", "deny")?;
    write_control(CWD, "/proc/self/uid_map", &format!("0 {user} 1"))?;
    write_control(CWD, "/proc/self/gid_map", &format!("0 {group} 1"))
}

fn filter() -> std::result::Result<BpfProgram, BackendError> {
    let only_if = |argument, comparison, value| {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value);
        SeccompRule::new(vec![condition?])
    };
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
    let set_id = SeccompCmpOp::MaskedEq((libc::S_ISUID | libc::S_ISGID).into());
    for (call, mode) in MODE_SETTERS {
        rules.insert(call, vec![only_if(mode, set_id.clone(), 0)?]);
    }
    // Its other commands can send signals.
    let harmless = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL];
    let harmless = harmless.map(|command| only_if(1, SeccompCmpOp::Eq, command as u64));
    rules.insert(libc::SYS_fcntl, harmless.into_iter().collect::<std::result::Result<_, _>>()?);
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?
        .try_into()
}
