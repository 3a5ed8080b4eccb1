//! Finds out why a host refused to isolate, and what the narrowest fix is.

use std::path::Path;

use belljar_wire::{Capability, Error};

use crate::Provider;

/// What the host says about user namespaces.
#[derive(Default)]
struct Facts {
    most_namespaces: Option<u64>,
    debian_switch: Option<u64>,
    apparmor_restriction: Option<u64>,
    is_root: bool,
    is_in_container: bool,
    has_seccomp_filter: bool,
}

/// Adds the provider and, to a failure of isolation, its likely cause and fix.
pub(crate) fn explain(error: Error, provider: Provider) -> Error {
    match error.capability() {
        Some(Capability::Isolation) if error.hint().is_none() => {
            error.with_provider(provider.to_string()).with_hint(Facts::read().fix())
        }
        Some(_) => error.with_provider(provider.to_string()),
        None => error,
    }
}

impl Facts {
    fn read() -> Self {
        let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
        let setting = |name| read(&format!("/proc/sys/{name}")).trim().parse().ok();
        Self {
            most_namespaces: setting("user/max_user_namespaces"),
            debian_switch: setting("kernel/unprivileged_userns_clone"),
            apparmor_restriction: setting("kernel/apparmor_restrict_unprivileged_userns"),
            is_root: rustix::process::geteuid().is_root(),
            is_in_container: ["/.dockerenv", "/run/.containerenv"]
                .iter()
                .any(|marker| Path::new(marker).exists()),
            has_seccomp_filter: read("/proc/self/status").contains("Seccomp:\t2"),
        }
    }

    fn fix(&self) -> &'static str {
        if self.most_namespaces == Some(0) {
            "user namespaces are turned off: set the sysctl user.max_user_namespaces above 0"
        } else if self.debian_switch == Some(0) && !self.is_root {
            "user namespaces are for root only: set the sysctl kernel.unprivileged_userns_clone to 1"
        } else if self.is_in_container || self.has_seccomp_filter {
            "a container or a seccomp filter blocks user namespaces: run Belljar outside it, or give \
             the container --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
             --security-opt systempaths=unconfined"
        } else if self.apparmor_restriction == Some(1) && !self.is_root {
            "AppArmor restricts user namespaces: give the belljar binary a profile that has the rule \
             `userns,`"
        } else {
            "the native provider needs Linux 5.12 or later, with user namespaces to spare"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_block_gets_its_own_fix() {
        let fix = |facts: Facts| facts.fix();
        let open = Facts::default;
        assert!(fix(Facts { most_namespaces: Some(0), ..open() }).contains("max_user_namespaces"));
        assert!(fix(Facts { debian_switch: Some(0), ..open() }).contains("userns_clone"));
        assert!(fix(Facts { apparmor_restriction: Some(1), ..open() }).contains("AppArmor"));
        assert!(fix(Facts { is_in_container: true, ..open() }).contains("seccomp=unconfined"));
    }
}
