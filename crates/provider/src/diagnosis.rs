//! Finds out why a host refused to isolate or to limit, and what the narrowest fix is.

use std::path::{Path, PathBuf};

use belljar_jail::cgroup::{NO_DELEGATION_V1, NO_DELEGATION_V2};
use belljar_spec::Provider;
use belljar_wire::{Capability, Error};
use rustix::thread::CapabilitySet;

/// The first with `mount_setattr`, which makes a whole tree of mounts read-only.
const OLDEST_KERNEL: (u32, u32) = (5, 12);

/// What the host says about itself.
#[derive(Default)]
struct Facts {
    kernel: String,
    most_namespaces: Option<u64>,
    debian_switch: Option<u64>,
    apparmor_restriction: Option<u64>,
    binary: PathBuf,
    is_root: bool,
    may_administer: bool,
    is_in_container: bool,
    has_seccomp_filter: bool,
    has_container_profile: bool,
    has_covered_proc: bool,
}

/// Adds the provider and, to a refusal by the host, its likely cause and fix.
pub fn explain(error: Error, provider: Provider) -> Error {
    let Some(capability) = error.capability() else { return error };
    let fix = match error.hint() {
        None if capability == Capability::Isolation => Some(Facts::read().isolation_fix()),
        Some(NO_DELEGATION_V1 | NO_DELEGATION_V2) => Facts::read().cgroup_fix().map(str::to_owned),
        _ => None,
    };
    fix.into_iter().fold(error.with_provider(provider.to_string()), Error::with_hint)
}

impl Facts {
    fn read() -> Self {
        let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
        let setting = |name| read(&format!("/proc/sys/{name}")).trim().parse().ok();
        let binary = crate::locate_binary(&[]).ok().or_else(|| std::env::current_exe().ok());
        let markers = ["/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io"];
        let profile = read("/proc/self/attr/current");
        Self {
            kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
            most_namespaces: setting("user/max_user_namespaces"),
            debian_switch: setting("kernel/unprivileged_userns_clone"),
            apparmor_restriction: setting("kernel/apparmor_restrict_unprivileged_userns"),
            binary: binary.and_then(|path| path.canonicalize().ok()).unwrap_or_default(),
            is_root: rustix::process::geteuid().is_root(),
            may_administer: rustix::thread::capabilities(None)
                .is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN)),
            is_in_container: markers.iter().any(|marker| Path::new(marker).exists()),
            has_seccomp_filter: read("/proc/self/status").contains("Seccomp:\t2"),
            has_container_profile: profile.contains("default") || profile.starts_with("cri-"),
            has_covered_proc: read("/proc/self/mountinfo").contains(" /proc/sys "),
        }
    }

    fn isolation_fix(&self) -> String {
        let (major, minor) = OLDEST_KERNEL;
        let kernel = &self.kernel;
        if kernel.ends_with("-Microsoft") {
            "WSL 1 has no Linux kernel: in Windows, run `wsl --set-version DISTRIBUTION 2`".into()
        } else if self.version().is_some_and(|version| version < OLDEST_KERNEL) {
            let fix = if self.is_wsl() { "in Windows, run `wsl --update`" } else { "upgrade it" };
            format!("Linux {kernel} is older than {major}.{minor}, which native needs: {fix}")
        } else if self.most_namespaces == Some(0) {
            "user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=16384`"
                .into()
        } else if self.debian_switch == Some(0) && !self.may_administer {
            "user namespaces are for root only: run `sudo sysctl kernel.unprivileged_userns_clone=1`"
                .into()
        } else if let Some(options) = self.container_options() {
            format!("this container blocks user namespaces: start it with {options}")
        } else if self.apparmor_restriction == Some(1) && !self.may_administer {
            format!(
                "AppArmor restricts user namespaces: save `abi <abi/4.0>, profile belljar {:?} \
                 flags=(unconfined) {{ userns, }}` as /etc/apparmor.d/belljar, then run \
                 `sudo apparmor_parser -r /etc/apparmor.d/belljar`",
                self.binary
            )
        } else if self.has_seccomp_filter {
            "a seccomp filter blocks user namespaces: run Belljar outside the sandbox, container or \
             service that set it"
                .into()
        } else if self.is_root && !self.may_administer {
            "root's sandboxes need CAP_SYS_ADMIN, which this process lacks: run as an ordinary user"
                .into()
        } else {
            "user namespaces are refused or used up: leave any chroot, and check the sysctls in \
             /proc/sys/user and the log of SELinux or AppArmor"
                .into()
        }
    }

    /// The options of `docker run` that lift what is in the way, and no more.
    fn container_options(&self) -> Option<String> {
        let obstacles = [
            (self.has_seccomp_filter, "--security-opt seccomp=unconfined"),
            (self.has_container_profile, "--security-opt apparmor=unconfined"),
            (self.has_covered_proc, "--security-opt systempaths=unconfined"),
            (self.is_root && !self.may_administer, "--user 1000"),
        ];
        let options: Vec<_> =
            obstacles.into_iter().filter_map(|(is_there, fix)| is_there.then_some(fix)).collect();
        (self.is_in_container && !options.is_empty()).then(|| options.join(" "))
    }

    /// For hosts on which the usual advice about delegation does not apply.
    fn cgroup_fix(&self) -> Option<&'static str> {
        if self.is_in_container {
            Some(
                "this container has no cgroup to divide: limit the container itself, or name a \
                 writable cgroup in BELLJAR_CGROUP",
            )
        } else if self.is_wsl() {
            Some(
                "WSL needs systemd and cgroup v2: set systemd=true under [boot] in /etc/wsl.conf, \
                 then in Windows run `wsl --update` and `wsl --shutdown`",
            )
        } else {
            None
        }
    }

    fn is_wsl(&self) -> bool {
        self.kernel.to_ascii_lowercase().contains("microsoft")
    }

    fn version(&self) -> Option<(u32, u32)> {
        let mut numbers = self.kernel.split(['.', '-']).map(|number| number.parse().ok());
        numbers.next()?.zip(numbers.next()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(kernel: &str) -> Facts {
        Facts {
            kernel: kernel.to_owned(),
            binary: "/opt/my bin/belljar".into(),
            ..Facts::default()
        }
    }

    #[test]
    fn each_kind_of_block_gets_its_own_fix() {
        let new = || on("6.8.0-45-generic");
        let cases = [
            (on("4.4.0-19041-Microsoft"), "wsl --set-version"),
            (on("5.10.102.1-microsoft-standard-WSL2"), "wsl --update"),
            (on("5.4.0-200-generic"), "5.4.0-200-generic is older than 5.12"),
            (Facts { most_namespaces: Some(0), ..new() }, "user.max_user_namespaces"),
            (Facts { debian_switch: Some(0), ..new() }, "unprivileged_userns_clone"),
            (Facts { apparmor_restriction: Some(1), ..new() }, "\"/opt/my bin/belljar\" flags"),
            (Facts { has_seccomp_filter: true, ..new() }, "seccomp filter"),
            (Facts { is_root: true, ..new() }, "CAP_SYS_ADMIN"),
            (on("5.12-rc1"), "refused or used up"),
        ];
        for (facts, expected) in cases {
            assert!(facts.isolation_fix().contains(expected), "{}", facts.isolation_fix());
        }
    }

    #[test]
    fn a_container_is_told_to_lift_only_what_is_in_the_way() {
        let filtered = Facts { is_in_container: true, has_seccomp_filter: true, ..on("6.1.0") };
        assert_eq!(filtered.container_options().unwrap(), "--security-opt seccomp=unconfined");
        let as_root = Facts { has_seccomp_filter: false, is_root: true, ..filtered };
        assert_eq!(as_root.container_options().unwrap(), "--user 1000");
    }

    #[test]
    fn wsl_and_containers_get_their_own_advice_on_cgroups() {
        assert_eq!(on("6.1.0").cgroup_fix(), None);
        assert!(on("6.6.87.2-microsoft-standard-WSL2").cgroup_fix().unwrap().contains("wsl.conf"));
        let contained = Facts { is_in_container: true, ..on("6.6.87.2-microsoft-standard-WSL2") };
        assert!(contained.cgroup_fix().unwrap().contains("container"));
    }
}
