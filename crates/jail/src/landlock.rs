//! A second fence behind the mounts, on kernels that have Landlock.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

/// What the kernel really enforces.
#[derive(Clone, Copy, Debug, Default)]
pub struct Enforced {
    pub files: bool,
    pub abstract_sockets: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fence {
    /// Writing, and running a file that has no path under the root folder. Run as `/proc/self/exe`,
    /// the guest's own binary would give the workload a descriptor of the host's file.
    Writing,
    ReadingAndWriting,
}

/// Refuses what `fence` names, except beneath `allowed`, to this process and all that it starts.
pub fn restrict(fence: Fence, allowed: &[BorrowedFd<'_>]) -> io::Result<Enforced> {
    let abi = match kernel_version() {
        // The first version refuses every rename between folders.
        ..=1 => return Ok(Enforced::default()),
        2 => ABI::V2,
        3..=5 => ABI::V3,
        _ => ABI::V6,
    };
    rustix::thread::set_no_new_privs(true)?;
    let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    match enforce(abi, fence, root, allowed).map_err(io::Error::other)? {
        RulesetStatus::FullyEnforced => {
            Ok(Enforced { files: true, abstract_sockets: abi == ABI::V6 })
        }
        status => Err(io::Error::other(format!("the rules are {status:?}"))),
    }
}

fn enforce(
    abi: ABI,
    fence: Fence,
    root: OwnedFd,
    allowed: &[BorrowedFd<'_>],
) -> Result<RulesetStatus, RulesetError> {
    // Later versions add device ioctls, which terminals need.
    let files = abi.min(ABI::V3);
    let fenced = match fence {
        Fence::Writing => AccessFs::from_write(files) | AccessFs::Execute,
        Fence::ReadingAndWriting => AccessFs::from_all(files),
    };
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(fenced)?;
    if abi == ABI::V6 {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
    }
    let mut ruleset = ruleset.create()?;
    if fence == Fence::Writing {
        ruleset = ruleset.add_rule(PathBeneath::new(root, AccessFs::Execute))?;
    }
    for &path in allowed {
        let is_folder = rustix::fs::fstat(path)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir());
        let access = if is_folder { fenced } else { fenced & AccessFs::from_file(files) };
        ruleset = ruleset.add_rule(PathBeneath::new(path, access))?;
    }
    Ok(ruleset.restrict_self()?.ruleset)
}

fn kernel_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) }
}
