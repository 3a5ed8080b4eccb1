//! An image's files in place of the host's system.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_jail::{Entry, Overlay, Owner, Source, System};
use belljar_spec::{PRIVATE_WORKSPACE, SandboxSpec};
use belljar_storage::images::Image;
use belljar_storage::owners::{has_many_owners, has_other_owners};
use belljar_storage::{Cursor, Intent, Record, Role};
use belljar_wire::{Account, Error, GuestConfig, Result, Seed};

use crate::Site;

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The caller's other variables name things of the host's, such as its locales and toolchains.
const PORTABLE: [&str; 3] = ["TERM", "COLORTERM", "TZ"];
const LARGEST_TABLE: u64 = 16 << 20;
/// With one user, apt has nobody to hand its downloads to.
const APT_SETTINGS: &str = "APT::Sandbox::User \"root\";\n";

/// Whether its root folder can be in memory. An overlay needs extended attributes, which a tmpfs has
/// since Linux 6.6.
pub fn fits_in_memory(spec: &SandboxSpec) -> bool {
    spec.native_image().is_none() || {
        let kernel = rustix::system::uname();
        let release = kernel.release().to_string_lossy();
        let numbers =
            release.split(|it: char| !it.is_ascii_digit()).map_while(|it| it.parse::<u32>().ok());
        numbers.take(2).ge([6, 6])
    }
}

/// Makes the plan's system, and fits the guest to it.
pub(super) fn system(site: Site<'_>, image: &Image, guest: &mut GuestConfig) -> Result<System> {
    let spec = &site.record.spec;
    let files = files(site, image)?;
    let upper = site.data.map(|data| data.join(&files.upper));
    let trees: Vec<_> = upper.into_iter().chain(files.lower.iter().cloned()).collect();
    let wanted = spec.user.as_ref().unwrap_or(&image.config.user);
    let account = Account::find(wanted, |name| read_table(&trees, name).unwrap_or_default())?;

    let variables = variables(site.record, image, &account);
    let home = variables.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| home.into());
    guest.home = home.filter(|home: &PathBuf| home.is_absolute()).unwrap_or(account.home);
    guest.environment.retain(|(name, _)| name.0 == super::git::ACROSS_MOUNTS);
    guest.environment.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));

    let defaults = defaults(site, guest);
    let user = Owner { user: account.user, group: account.group };
    let is_mixed = |&layer: &usize| has_many_owners(&files.lower[layer]);
    let mixed_layers: Vec<_> = (0..files.lower.len()).filter(is_mixed).collect();
    // In the host's folders, only a user who stands for the caller leaves files that are the caller's.
    let writes_to_host = !spec.write.is_empty() || spec.workspace.is_some() && !spec.is_read_only();
    let keeps_owners = user.user != 0
        && !writes_to_host
        && (!mixed_layers.is_empty() || site.data.is_some() && has_other_owners(&trees[0]));
    let mut system = System { files, mixed_layers, defaults, user, keeps_owners };
    configure_apt(&mut system, "user", APT_SETTINGS.to_owned());
    Ok(system)
}

/// Gives apt a file of settings, if the image has apt.
pub(crate) fn configure_apt(system: &mut System, name: &str, text: String) {
    if system.files.lower.iter().any(|layer| layer.join("etc/apt").symlink_metadata().is_ok()) {
        let path = format!("/etc/apt/apt.conf.d/00belljar-{name}");
        system.defaults.push((path.into(), Entry::File { text, mode: 0o644 }));
    }
}

fn files(site: Site<'_>, image: &Image) -> Result<Overlay> {
    let Some(data) = site.data else {
        let (lower, upper, work) = (image.folders(site.state), "root".into(), "work".into());
        return Ok(Overlay { lower, upper, work, is_volatile: true });
    };
    let no_root = || Error::invalid("the sandbox's record names no root folder");
    let volume = site.record.volumes.by_role.get(&Role::Root).ok_or_else(no_root)?;
    match volume.source(site.state, data, site.record.is_temporary)? {
        Source::Overlay(files) => Ok(files),
        _ => Err(no_root()),
    }
}

/// A file of `/etc`. No link is followed, since the host would resolve it.
fn read_table(trees: &[PathBuf], name: &str) -> io::Result<String> {
    let (mut root, mut bytes) = (Cursor::open(trees, Intent::AsPermitted)?, Vec::new());
    let (holder, _) = root.enter(Path::new("etc"))?.get(name.as_ref())?;
    holder.file(name.as_ref())?.take(LARGEST_TABLE).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A later one wins.
fn variables(record: &Record, image: &Image, account: &Account) -> Vec<(String, String)> {
    let (name, home) = (account.name.as_str(), account.home.to_string_lossy());
    let usual = [("PATH", USUAL_PATH), ("HOME", &home), ("USER", name), ("LOGNAME", name)];
    let callers =
        PORTABLE.iter().filter_map(|it| Some((*it, &**record.caller.variables.get(*it)?)));
    let images = image.config.env.iter().filter_map(|variable| variable.split_once('='));
    let given = record.spec.env.iter().filter_map(|it| Some((&*it.name, it.value.as_deref()?)));
    let all = usual.into_iter().chain(callers).chain(images).chain(given);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The seeds are among them, so that an image made of this root has nothing of the caller's.
fn defaults(site: Site<'_>, guest: &mut GuestConfig) -> Vec<(PathBuf, Entry)> {
    let Record { spec, caller, .. } = site.record;
    let folders =
        [("/tmp".into(), 0o1777), ("/var/tmp".into(), 0o1777), (guest.home.clone(), 0o700)];
    let folders = folders.into_iter().chain([(guest.workspace.clone(), 0o755)]);
    let folders = folders.chain(site.workdir().map(|folder| (folder, 0o755)));
    let mut defaults: Vec<_> = folders.map(|(path, mode)| (path, Entry::Folder { mode })).collect();
    for seed in std::mem::take(&mut guest.seeds) {
        match seed {
            // npm can write to an image's own folders.
            Seed::File { path, text } if path != Path::new(".npmrc") => {
                defaults.push((guest.home.join(path), Entry::File { text, mode: 0o644 }));
            }
            _ => {}
        }
    }
    // A place is given as on the host, where the home and a private workspace are elsewhere.
    for mapping in spec.read.iter().chain(&spec.write).chain(&spec.copy) {
        let place = spec.place_of(mapping);
        if mapping.inside.is_relative() && spec.workspace.is_none() {
            defaults.push((PRIVATE_WORKSPACE.into(), Entry::Link(guest.workspace.clone())));
        } else if let Ok(rest) = place.strip_prefix(&caller.home)
            && guest.home != caller.home
            && !is_under_any(&place, spec.workspace.as_slice())
        {
            defaults.push((guest.home.join(rest), Entry::Link(place.clone())));
        }
    }
    defaults
}
