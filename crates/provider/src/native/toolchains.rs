//! Shows the toolchains on the caller's `PATH`, read-only: their programs and libraries, and not
//! the folders around them, where credentials are kept.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under, is_under_any, normalize, trace_with};
use belljar_jail::{Access, Mount, Source};
use belljar_spec::{Caller, SandboxSpec, USER_BINS};
use belljar_wire::Seed;

use super::layout::Layout;

/// What the programs in a `bin` folder look for beside it.
const BESIDE_BIN: [&str; 9] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "ssl",
    "conda-meta",
    "pyvenv.cfg",
    "x86_64-conda-linux-gnu",
];
/// Toolchains that need their whole folder, each known by a path in it.
const WHOLE_IF_PRESENT: [&str; 3] = ["pkg/tool", "lib/modules", "tools/inventory"];
/// Where the host's own programs from [`USER_BINS`] are, so that those folders stay writable.
const RELOCATED: &str = "/run/belljar/host";

struct Finder<'a> {
    layout: &'a Layout,
    caller: &'a Caller,
    /// Nothing that passes through these is followed.
    untrusted: Vec<&'a Path>,
    /// Host paths by their place inside.
    found: BTreeMap<PathBuf, PathBuf>,
    visited: Vec<PathBuf>,
    seeds: Vec<Seed>,
    /// The same few folders lead to everything, and this is on the path of every start.
    links: RefCell<HashMap<OsString, Option<PathBuf>>>,
}

pub(super) fn add(layout: &mut Layout, spec: &SandboxSpec, caller: &Caller) -> Vec<Seed> {
    let mut finder = Finder {
        layout,
        caller,
        untrusted: spec.writable_host_paths(),
        found: BTreeMap::new(),
        visited: Vec::new(),
        seeds: Vec::new(),
        links: RefCell::default(),
    };
    for folder in caller.search_path().iter().filter(|folder| folder.is_absolute()) {
        finder.bin_folder(&normalize(folder));
    }
    let Finder { found, seeds, .. } = finder;
    // In this order a folder comes before what lies in it, which then needs no mount of its own.
    for (place, path) in found {
        if !layout.shows(&place) {
            layout.add(Mount::new(place, Source::Host { path, access: Access::System }));
        }
    }
    seeds
}

impl Finder<'_> {
    fn bin_folder(&mut self, named: &Path) {
        if self.visited.iter().any(|seen| seen == named) {
            return;
        }
        self.visited.push(named.to_owned());
        let Some(real) = self.trusted(named).filter(|real| real.is_dir()) else { return };
        if real.join("rustup").exists() {
            let named = self.caller.variables.get("RUSTUP_HOME");
            self.show(&named.map_or_else(|| self.caller.home.join(".rustup"), PathBuf::from));
        }
        if self.is_found(&real) {
            // The system's own folders have many links, and none that leads elsewhere.
            if real.ends_with("local/bin") || !self.layout.shows(&real) {
                self.follow_links_in(&real);
            }
            return self.show(named);
        }
        match USER_BINS.iter().find(|bin| self.caller.home.join(bin) == real) {
            Some(bin) => self.relocate(&real, Path::new(bin)),
            None => self.show_with_surroundings(named, &real),
        }
        self.follow_links_in(&real);
    }

    fn show_with_surroundings(&mut self, named: &Path, real: &Path) {
        self.show(named);
        let Some(prefix) = real.parent().filter(|prefix| !self.is_personal(prefix)) else { return };
        let is_bin = ["bin", "sbin", "condabin"].iter().any(|name| real.ends_with(name));
        let is_whole = real.ends_with("shims")
            || is_bin && WHOLE_IF_PRESENT.iter().any(|mark| prefix.join(mark).exists());
        let named_prefix =
            named.parent().filter(|named| self.trusted(named).as_deref() == Some(prefix));
        let prefix = named_prefix.unwrap_or(prefix);
        if is_whole {
            self.show(prefix);
        } else if is_bin {
            for entry in std::fs::read_dir(prefix).into_iter().flatten().flatten() {
                if BESIDE_BIN.iter().chain(&["bin"]).any(|name| entry.file_name() == *name) {
                    self.show(&entry.path());
                }
            }
        }
    }

    /// Puts a link to each of the host's programs in the private folder of the same name.
    fn relocate(&mut self, real: &Path, bin: &Path) {
        let place = Path::new(RELOCATED).join(bin);
        for entry in std::fs::read_dir(real).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let target = entry.path().read_link().unwrap_or_else(|_| place.join(&name));
            if name.to_str().is_some() && target.to_str().is_some() {
                self.seeds.push(Seed::Link { path: bin.join(name), target });
            }
        }
        self.found.insert(place, real.to_owned());
    }

    fn follow_links_in(&mut self, folder: &Path) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            let Ok(target) = link.path().read_link() else { continue };
            let target = normalize(&folder.join(target));
            let Some(parent) = target.parent().filter(|parent| *parent != folder) else { continue };
            if self.is_found(&target) && !target.is_symlink() || !target.is_file() {
                continue;
            }
            match node_package(&target) {
                Some(package) => self.show(package),
                None if parent.ends_with("bin") => self.bin_folder(parent),
                None => self.show(&target),
            }
        }
    }

    /// Shows a path where it really is, and under the name by which it was reached.
    fn show(&mut self, named: &Path) {
        if self.trusted(named).is_some_and(|real| self.is_found(&real) && self.is_found(named)) {
            return;
        }
        let Some(real) = self.trusted(named).filter(|real| real.exists()) else { return };
        if !self.is_personal(&real) && real.to_str().is_some() && named.to_str().is_some() {
            self.found.insert(named.to_owned(), real.clone());
            self.found.insert(real.clone(), real);
        }
    }

    fn is_found(&self, path: &Path) -> bool {
        self.layout.shows(path) || self.found.keys().any(|folder| is_under(path, folder))
    }

    fn trusted(&self, path: &Path) -> Option<PathBuf> {
        let mut links = self.links.borrow_mut();
        let read_link =
            |step: &Path| links.entry(step.into()).or_insert_with(|| step.read_link().ok()).clone();
        let trace = trace_with(path, read_link).filter(|_| path.is_absolute())?;
        (!trace.passes_through(&self.untrusted)).then_some(trace.real)
    }

    /// Whether a folder holds much more than one toolchain.
    fn is_personal(&self, folder: &Path) -> bool {
        let home = &self.caller.home;
        let shared = [".local", ".local/share", ".local/state", ".config", ".cache", ".cargo"];
        home.starts_with(folder)
            || folder
                .strip_prefix(home)
                .is_ok_and(|rest| shared.iter().any(|name| rest.as_os_str() == *name))
            || ["/tmp", "/var", "/var/tmp", "/run"].iter().any(|name| folder == Path::new(name))
            || is_under_any(folder, &["/proc", "/sys", "/dev"])
    }
}

/// The outermost npm package that holds `path`.
fn node_package(path: &Path) -> Option<&Path> {
    let is_package = |folder: &&Path| {
        let is_scope = |folder: &Path| {
            folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
        };
        let holder = folder
            .parent()
            .and_then(|parent| if is_scope(parent) { parent.parent() } else { Some(parent) });
        !is_scope(folder) && holder.is_some_and(|holder| holder.ends_with("node_modules"))
    };
    path.ancestors().filter(is_package).last()
}
