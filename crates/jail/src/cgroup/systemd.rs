//! On cgroup v2, has systemd start the launcher in a scope that is delegated to it.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use super::Limits;
use super::v2::{PARENT_VARIABLE, parent_setting};

/// `PATH` is not searched, because a workload may be able to write to a folder on it.
const PLACES: [&str; 3] =
    ["/usr/bin/systemd-run", "/bin/systemd-run", "/run/current-system/sw/bin/systemd-run"];
const RUNTIME_VARIABLE: &str = "XDG_RUNTIME_DIR";

/// The command to put before the launcher's. It is empty where systemd has no part to play.
pub fn launcher_prefix(limits: &Limits) -> Vec<OsString> {
    let exists = |path: &&str| Path::new(path).exists();
    let needs_scope = limits.each().next().is_some()
        && parent_setting().is_none()
        && ["/run/systemd/system", "/sys/fs/cgroup/cgroup.controllers"].iter().all(exists);
    let Some(program) = needs_scope.then(|| PLACES.into_iter().find(exists)).flatten() else {
        return Vec::new();
    };
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    // Delegation also keeps systemd from ending the scope when one process runs out of memory.
    // Asking for that with OOMPolicy= would be refused by the versions that never do so.
    let options = ["--scope", "--quiet", "--collect", "--property=Delegate=yes"];
    let rest = ["--description=Belljar sandbox", "--"];
    [program, manager].into_iter().chain(options).chain(rest).map(OsString::from).collect()
}

/// What a launcher with these limits needs of the caller's environment.
pub fn launcher_environment(limits: &Limits) -> Vec<(&'static str, OsString)> {
    if limits.each().next().is_none() {
        return Vec::new();
    }
    // MCP clients, cron and sudo start programs without it.
    let usual = || format!("/run/user/{}", rustix::process::geteuid().as_raw()).into();
    let runtime = env::var_os(RUNTIME_VARIABLE).filter(|folder| !folder.is_empty());
    let passed = [PARENT_VARIABLE, "DBUS_SESSION_BUS_ADDRESS"];
    let passed = passed.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    passed.chain([(RUNTIME_VARIABLE, runtime.unwrap_or_else(usual))]).collect()
}
