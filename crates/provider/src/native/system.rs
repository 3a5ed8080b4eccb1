//! The host's system, read-only, and the files in `/etc` that must differ inside.

use std::path::{Path, PathBuf};

use belljar_jail::{Access, Mount, Owner, Source};
use belljar_spec::{SandboxSpec, account};
use belljar_wire::OsText;

use super::layout::Layout;
use crate::Site;

const FOLDERS: [&str; 19] = [
    "/usr",
    "/etc",
    "/opt",
    "/nix",
    "/gnu",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/var/lib/ca-certificates",
    // What the system's package managers and compilers know of what is installed.
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/lib/pacman",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/texmf",
    // Runtimes count the processors here.
    "/sys/devices/system/cpu",
];
const SUDO: &str = "/usr/bin/sudo";
/// An agent hears this, though Belljar never sees how the agent's own commands end.
const NO_SUDO: &str = "#!/bin/sh
echo 'sudo: this sandbox has no root; the user can give it one with --image IMAGE' >&2
exit 1
";
pub(super) const OWN_USER: Owner = Owner { user: 1000, group: 1000 };
const RUNTIME_LINKS: [(&str, &str); 3] =
    [("/var/run", "/run"), ("/var/lock", "/run/lock"), ("/var/log", "/run/log")];

pub(super) fn add(layout: &mut Layout, site: Site<'_>) {
    let has_image = site.record.image.is_some();
    for folder in
        FOLDERS.map(Path::new).into_iter().filter(|it| !has_image || it.starts_with("/sys"))
    {
        match folder.read_link() {
            Ok(target) => layout.add(Mount::new(folder, Source::Link(target))),
            Err(cause) if cause.kind() == std::io::ErrorKind::InvalidInput => {
                layout.add(Mount::host(folder, Access::System));
            }
            Err(_) => {}
        }
    }
    let spec = &site.record.spec;
    if !has_image {
        add_runtime_folders(layout, spec);
        super::ssh::add(layout);
    }
    let mut file = |path: &str, text| layout.add(Mount::new(path, Source::Text(text)));
    if !has_image {
        let (passwd, group) = accounts(site);
        file("/etc/passwd", passwd);
        file("/etc/group", group);
        if Path::new(SUDO).symlink_metadata().is_ok_and(|it| it.is_file()) {
            file(SUDO, NO_SUDO.to_owned());
        }
    }

    let own_name = format!("127.0.0.1\t{}\n", site.name);
    if spec.shares_network() {
        // Copied, because these are often links to places that the sandbox lacks.
        let host = |path| std::fs::read_to_string(path).unwrap_or_default();
        file("/etc/hosts", format!("{}\n{own_name}", host("/etc/hosts")));
        file("/etc/resolv.conf", host("/etc/resolv.conf"));
    } else {
        file("/etc/hosts", format!("127.0.0.1\tlocalhost\n::1\tlocalhost\n{own_name}"));
        // Without a search list, a dot in the sandbox's name would make one.
        file("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch .\n".to_owned());
    }
}

/// One mount serves for all that programs keep only while the machine is up.
fn add_runtime_folders(layout: &mut Layout, spec: &SandboxSpec) {
    layout.add(Mount::new("/run", Source::Memory(vec!["lock".into(), "log".into()])));
    let mappings = spec.read.iter().chain(&spec.write).chain(&spec.copy);
    let named: Vec<_> =
        mappings.map(|it| spec.place_of(it)).chain(spec.workspace.clone()).collect();
    for (link, target) in RUNTIME_LINKS.map(|(link, target)| (Path::new(link), target)) {
        if !named.iter().any(|place| place.starts_with(link) || link.starts_with(place)) {
            layout.add(Mount::new(link, Source::Link(target.into())));
        }
    }
}

/// Defaults that keep programs from attempting what a sandbox cannot do.
pub(super) fn variables(spec: &SandboxSpec) -> Vec<(OsText, OsText)> {
    let is_root = rustix::process::geteuid().is_root();
    // fakeroot would also try the real chown, and fail on an owner that the sandbox lacks.
    let mut variables = vec![("SHELL", shell()), ("FAKEROOTDONTTRYCHOWN", "1")];
    if is_root {
        // tar would fail on owners that it has no capability to restore.
        variables.push(("TAR_OPTIONS", "--no-same-owner"));
    }
    if is_root || !spec.allows_nesting() {
        // Chromium, and what is built on it, would exit for want of a sandbox of its own.
        variables.extend([
            ("CHROME_EXTRA_FLAGS", "--no-sandbox"),
            ("ELECTRON_DISABLE_SANDBOX", "1"),
            ("QTWEBENGINE_DISABLE_SANDBOX", "1"),
        ]);
    }
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

/// The caller's is there in any case, for the toolchains that lie in it.
pub(super) fn home(site: Site<'_>) -> PathBuf {
    site.record.spec.own_user().map_or(site.record.caller.home.clone(), |_| site.workspace())
}

/// The caller may be known only to a directory service, which the sandbox cannot ask.
fn accounts(site: Site<'_>) -> (String, String) {
    let caller = &site.record.caller;
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let group = if user == 0 { 0 } else { group };
    let group_name = account("/etc/group", group).into_iter().next().unwrap_or(caller.user.clone());
    let (name, user, group_name, group) = match site.record.spec.own_user() {
        Some(name) => (name, OWN_USER.user, name, OWN_USER.group),
        None => (&*caller.user, user, &*group_name, group),
    };
    let mut passwd = format!("{name}:x:{user}:{group}::{}:{}\n", home(site).display(), shell());
    let mut groups = format!("{group_name}:x:{group}:\n");
    for (id, other_user, other_group) in [(0, "root", "root"), (65534, "nobody", "nogroup")] {
        if id != user {
            passwd += &format!("{other_user}:x:{id}:{id}::/:/bin/false\n");
        }
        if id != group {
            groups += &format!("{other_group}:x:{id}:\n");
        }
    }
    (passwd, groups)
}
