//! Decides what a container is made with.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belljar_jail::cgroup::OWN_TASKS;
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::{Capability, Error, ErrorCode, Result};
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, Mount, MountType, SystemInfo,
};

use crate::remote::engine::{Engine, Labels};
use crate::remote::far::container::INIT_OPTION;
use crate::run_by_host;

/// The ids under which new files in a mounted workspace belong to its user.
pub(super) fn user(spec: &SandboxSpec, daemon: &SystemInfo) -> (u32, u32) {
    let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let owner = spec.mounted_workspace().and_then(|folder| folder.metadata().ok());
    match owner {
        _ if uses(daemon, "rootless") || is_desktop_for_linux(daemon) => (0, 0),
        Some(folder) if own.0 == 0 => (folder.uid(), folder.gid()),
        _ => own,
    }
}

fn uses(daemon: &SystemInfo, protection: &str) -> bool {
    let mut parts = daemon.security_options.iter().flatten().flat_map(|it| it.split(','));
    parts.any(|part| part.strip_prefix("name=") == Some(protection))
}

/// Its virtual machine sees the user's files as root's. Under WSL they keep their owners.
fn is_desktop_for_linux(daemon: &SystemInfo) -> bool {
    daemon.operating_system.as_deref() == Some("Docker Desktop")
        && daemon.kernel_version.as_ref().is_some_and(|version| version.contains("linuxkit"))
}

/// With `userns-remap`, no id in a container is the user's.
pub(super) fn check_owners(mounts: &[Mount], daemon: &SystemInfo) -> Result<()> {
    if !uses(daemon, "userns") || mounts.iter().all(|mount| mount.read_only == Some(true)) {
        return Ok(());
    }
    let message = "the docker daemon remaps users, so a container cannot write your folders";
    Err(Error::new(ErrorCode::CapabilityUnavailable, message)
        .with_capability(Capability::Mounts)
        .with_hint("use --overlay"))
}

/// The daemon would drop such a limit with only a warning.
pub(super) fn check_limits(spec: &SandboxSpec, daemon: &SystemInfo) -> Result<()> {
    let limits = [
        (spec.memory.is_some(), daemon.memory_limit, Capability::Memory),
        (spec.cpus.is_some(), daemon.cpu_cfs_quota, Capability::Cpus),
        (spec.pids.is_some(), daemon.pids_limit, Capability::Pids),
    ];
    let lacking = limits.into_iter().find(|(is_asked, has, _)| *is_asked && *has == Some(false));
    lacking.map_or(Ok(()), |(.., limit)| {
        let message =
            format!("the docker daemon cannot enforce --{limit}: it lacks the cgroup controller");
        Err(Error::new(ErrorCode::CapabilityUnavailable, message).with_capability(limit))
    })
}

/// It is checked before every start, since the daemon follows the links in a mount's source.
pub(super) fn mounts(engine: &Engine) -> Result<Vec<Mount>> {
    let spec = &engine.spec;
    let workspace =
        spec.mounted_workspace().map(|it| (it.clone(), it.clone(), spec.is_read_only()));
    let lists = [(&spec.read, true), (&spec.write, false)].into_iter();
    let more = lists.flat_map(|(list, is_read_only)| {
        list.iter().map(move |it| (it.host.clone(), spec.place_of(it), is_read_only))
    });
    let mut binds: Vec<(PathBuf, PathBuf, bool)> = workspace.into_iter().chain(more).collect();

    let private: Vec<_> = spec
        .secret_files()
        .chain(belljar_storage::keys::private_folders(engine.store.root()))
        .collect();
    let opened: Vec<_> = spec.write.iter().map(|mapping| mapping.host.clone()).collect();
    let sources =
        spec.mounted_workspace().map(|it| run_by_host(it, &Caller::current().home, &opened));
    // A container cannot start without a mount's source, and worktrees come and go.
    let run = sources.into_iter().flat_map(|it| it.git.into_iter().chain(it.settings));
    let run = run.filter(|path| !path.ancestors().any(|it| it.ends_with(".git/worktrees")));
    let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
    let guarded: Vec<_> = run.chain(spec.sealed.clone()).filter(is_real).collect();
    let mut covers = Vec::new();
    for (source, target, is_read_only) in &binds {
        if !is_real(source) {
            let message = format!("{} is gone, or has become a link", source.display());
            return Err(Error::new(ErrorCode::PermissionDenied, message));
        }
        if let Some(shown) =
            private.iter().find(|it| it.starts_with(source) || source.starts_with(it))
        {
            let message = format!(
                "docker cannot mount {} without showing {}",
                source.display(),
                shown.display()
            );
            return Err(Error::invalid(message)
                .with_hint("keep Belljar's state and secrets elsewhere, or use --overlay"));
        }
        for inner in
            guarded.iter().filter(|_| !is_read_only).filter_map(|it| it.strip_prefix(source).ok())
        {
            // A folder that is a mount cannot be renamed, which would free the guarded name.
            for part in inner.ancestors().filter(|part| !part.as_os_str().is_empty()) {
                covers.push((source.join(part), target.join(part), part == inner));
            }
        }
    }
    binds.append(&mut covers);
    binds.sort_by(|one, other| one.1.cmp(&other.1).then(other.2.cmp(&one.2)));
    binds.dedup_by(|later, earlier| later.1 == earlier.1);
    let bind = |(source, target, is_read_only): (PathBuf, PathBuf, bool)| Mount {
        typ: Some(MountType::BIND),
        source: Some(source.display().to_string()),
        target: Some(target.display().to_string()),
        read_only: Some(is_read_only),
        // A mount beneath it would stay writable.
        bind_options: is_read_only.then(|| bollard::models::MountBindOptions {
            non_recursive: Some(true),
            ..Default::default()
        }),
        ..Default::default()
    };
    Ok(binds.into_iter().map(bind).collect())
}

pub(super) fn container(
    engine: &Engine,
    daemon: &SystemInfo,
    labels: Labels,
    mounts: Vec<Mount>,
) -> Result<ContainerCreateBody> {
    let spec = &engine.spec;
    let (user, group) = user(spec, daemon);
    // SELinux keeps a labelled container out of the user's folders, and those must keep their labels.
    let unlabelled = (uses(daemon, "selinux") && !mounts.is_empty()).then_some("label=disable");
    let protections: Vec<_> = ["no-new-privileges"].into_iter().chain(unlabelled).collect();
    let is_cut_off = !spec.shares_network();
    let memory = spec.memory.map(|size| i64::try_from(size.0).unwrap_or(i64::MAX));
    let texts =
        |words: &[&str]| Some(words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>());
    // Before version 26 the daemon leaves out ::1. Only of a local one is it known that it can have it.
    let has_ipv6 = spec.can_mount() && Path::new("/proc/sys/net/ipv6").exists();
    let loopback = has_ipv6.then_some("net.ipv6.conf.lo.disable_ipv6");
    let sysctls = loopback.into_iter().chain(["net.ipv4.ip_unprivileged_port_start"]);
    let host_config = HostConfig {
        cap_drop: texts(&["ALL"]),
        security_opt: texts(&protections),
        network_mode: Some(if is_cut_off { "none" } else { "host" }.to_owned()),
        // The guest is the resolver, and listens on the ports of allowed hosts.
        dns: texts(&["127.0.0.1"]).filter(|_| is_cut_off),
        dns_search: texts(&["."]).filter(|_| is_cut_off),
        sysctls: is_cut_off
            .then(|| sysctls.map(|name| (name.to_owned(), "0".to_owned())).collect()),
        memory,
        memory_swap: memory,
        nano_cpus: spec.cpus.map(|cpus| (cpus * 1e9) as i64),
        pids_limit: spec.pids.map(|count| (count + OWN_TASKS) as i64),
        runtime: spec.runtime.clone(),
        mounts: Some(mounts),
        ..Default::default()
    };
    Ok(ContainerCreateBody {
        image: spec.image.clone(),
        entrypoint: Some(engine.guest_command(&[INIT_OPTION])?),
        cmd: Some(Vec::new()),
        user: Some(format!("{user}:{group}")),
        working_dir: Some("/".to_owned()),
        healthcheck: Some(HealthConfig { test: texts(&["NONE"]), ..Default::default() }),
        labels: Some(labels),
        host_config: Some(host_config),
        ..Default::default()
    })
}
