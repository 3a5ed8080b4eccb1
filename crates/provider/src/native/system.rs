//! The host's system, read-only, and the files in `/etc` that must differ inside.

use std::path::Path;

use belljar_jail::{Access, Mount, Source};
use belljar_spec::account;

use super::layout::Layout;
use crate::Site;

const FOLDERS: [&str; 13] = [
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
    // Runtimes count the processors here.
    "/sys/devices/system/cpu",
];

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
    let mut file = |path: &str, text| layout.add(Mount::new(path, Source::Text(text)));
    if !has_image {
        let (passwd, group) = accounts(site);
        file("/etc/passwd", passwd);
        file("/etc/group", group);
    }

    let own_name = format!("127.0.0.1\t{}\n", site.name);
    if site.record.spec.shares_network() {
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

/// The caller may be known only to a directory service, which the sandbox cannot ask.
fn accounts(site: Site<'_>) -> (String, String) {
    let caller = &site.record.caller;
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let group = if user == 0 { 0 } else { group };
    let group_name = account("/etc/group", group).into_iter().next().unwrap_or(caller.user.clone());
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let (name, home) = (&caller.user, caller.home.display());
    let mut passwd = format!("{name}:x:{user}:{group}::{home}:{shell}\n");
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
