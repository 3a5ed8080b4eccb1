//! The order in which a jail is built.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Signal, WaitOptions};

use crate::cgroup::{Cgroups, Workload};
use crate::covers::{self, Covers};
use crate::error::{Result, Step};
use crate::identity::{Block, Caller, Powers};
use crate::landlock::{self, Enforced, Fence};
use crate::mounts::{self, Sources};
use crate::process::{exit_now, fork_into};
use crate::sys::write_control;
use crate::{Owner, Plan, Subordinates, loopback, privileges, refusals, seccomp};

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// [`enter`] returns twice, as `fork` does.
pub enum Side {
    Outside(Outside),
    /// The jail's first process. After an error it must do nothing but report it and exit.
    Inside(Result<Inside>),
}

pub struct Outside {
    pub guest: Pid,
    /// Drop them once the guest has been reaped.
    pub cgroups: Cgroups,
    /// A jail waits for its first covers.
    pub covers: Option<Covers>,
}

#[derive(Default)]
pub struct Inside {
    /// The storage's `processes` folder, which has no path inside.
    pub records: Option<OwnedFd>,
    /// Sees the connections that the kernel refuses on the loopback.
    pub refusals: Option<OwnedFd>,
    pub workload: Workload,
    pub landlock: Enforced,
    pub powers: Powers,
    /// The user that each helper must [`log_in`](crate::log_in) as.
    pub login: Option<Owner>,
}

/// Builds a jail around a new process. The caller must have one thread.
pub fn enter(plan: &Plan) -> Result<Side> {
    let caller = Caller::detect()?;
    let (cgroups, workload) = Cgroups::create(&plan.limits)?;
    // Only the host's root can map a mount, and the child will not be able to reach root's paths.
    let sources =
        (caller == Caller::Root).then(|| Sources::open(plan, &workload.shown)).transpose()?;
    let (to_parent, to_child) = UnixStream::pair().step("make a socket")?;

    let forked = match plan.tenant {
        Some(_) if caller == Caller::Root => Block::of(plan.tenant).fork_into(NAMESPACES),
        _ => fork_into(NAMESPACES),
    };
    let Some(guest) = forked.step("create a user namespace")? else {
        drop(to_child);
        cgroups.disown();
        return Ok(Side::Inside(furnish(plan, caller, sources, to_parent, workload)));
    };
    let is_mapped = map_ids(plan, guest, sources).inspect_err(|_| {
        let _ = rustix::process::kill_process(guest, Signal::KILL);
        let _ = rustix::process::waitpid(Some(guest), WaitOptions::empty());
    })?;
    // This fails only if the child has failed, and the child says why.
    let _ = rustix::io::write(&to_child, &[is_mapped.into()]);
    // Only now, because it takes longer the more sandboxes there are.
    cgroups.sweep_beside();
    Ok(Side::Outside(Outside { guest, cgroups, covers: Some(Covers::new(caller, to_child)) }))
}

/// Says whether it has filled the guest's user namespace. The guest can map one id by itself.
fn map_ids(plan: &Plan, guest: Pid, roots_sources: Option<Sources>) -> Result<bool> {
    const STEP: &str = "map the sandbox's user ids";
    let user = plan.system.as_ref().map(|system| system.owner(true));
    if let Some(sources) = roots_sources {
        let (block, user) = (Block::of(plan.tenant), user.or(plan.user).unwrap_or(Owner::ROOT));
        let namespace = block.map_onto_workload(user, guest).step(STEP)?;
        return sources.map_owners(block, user, namespace).map(|()| true);
    }
    let lent = user.and_then(|user| Some(Subordinates::of_caller()?.map(guest, user)));
    lent.unwrap_or(Ok(false)).step(STEP)
}

fn furnish(
    plan: &Plan,
    caller: Caller,
    sources: Option<Sources>,
    parent: UnixStream,
    workload: Workload,
) -> Result<Inside> {
    // First, because it needs no ids: the parent maps them meanwhile.
    let network = (!plan.shares_network).then(|| loopback::start(&plan.addresses));
    let network = network.transpose().step("create a network namespace")?;
    let mut is_mapped = [0];
    if rustix::io::read(&parent, &mut is_mapped) != Ok(1) {
        exit_now(1);
    }
    let is_mapped = is_mapped == [1];
    let user = plan.system.as_ref().map(|system| system.owner(is_mapped));
    let login = plan.system.as_ref().map(|system| system.user).filter(|it| Some(*it) != user);
    let powers = Powers::of(user, is_mapped);
    caller.assume(user.or(plan.user), is_mapped).step("take an identity in the user namespace")?;
    // After the change of ids, which would undo it, and before the last word with the parent, which
    // shows that it has not died already. It has one thread, so this signal means that it has.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
        .step("tie the sandbox to its launcher")?;
    rustix::system::sethostname(plan.hostname.as_bytes()).step("set the host name")?;

    let cgroup = workload.start_namespace().step("create a cgroup namespace")?;
    let sources = sources.map_or_else(|| Sources::open(plan, &workload.shown), Ok)?;
    let built = mounts::build(plan, sources, is_mapped)?;
    covers::accept(parent, &built.root)?;
    // Where the kernel refuses the move, so it will a command's, whose error has the fix.
    let _ = cgroup.map(|cgroup| cgroup.join());
    let mut refusals = None;
    if let Some(network) = &network {
        network.join().step("create a network namespace")?;
        write_control(&built.settings, "net/ipv4/ip_unprivileged_port_start", "0")
            .step("open the low ports")?;
        // It only explains denials, so a host whose policy refuses raw sockets loses little.
        refusals = refusals::open().ok();
    }
    drop((built.settings, built.root));

    privileges::drop_to(powers).step("drop privileges")?;
    let writable: Vec<_> = built.writable.iter().chain(&built.records).map(AsFd::as_fd).collect();
    let landlock = landlock::restrict(Fence::Writing, &writable).step("apply Landlock")?;
    // Last, so that the filter need not permit the calls above.
    seccomp::install(caller, powers, plan.allows_nesting).step("install the seccomp filter")?;
    Ok(Inside { records: built.records, refusals, workload, landlock, powers, login })
}
