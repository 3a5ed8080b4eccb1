//! What has been found so far, and what may never be.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{DirEntry, File};
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use belljar_base::host_path::{Trace, is_under, is_under_any, trace_with};
use belljar_jail::{Access, Source};
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::Seed;
use rustix::fs::OFlags;

use crate::native::layout::Layout;

/// Where a host folder is shown whose own place must stay writable.
const RELOCATED: &str = "/run/belljar/host";
/// Folders in the home that many programs share.
const SHARED: [&str; 6] = [".local", ".local/share", ".local/state", ".config", ".cache", ".cargo"];
/// Each is a mount, and takes a descriptor during the start.
const MOST_PIECES: usize = 600;

pub(super) struct Finder<'a> {
    pub layout: &'a Layout,
    pub caller: &'a Caller,
    pub seeds: Vec<Seed>,
    /// What a workload can have written.
    untrusted: Vec<&'a Path>,
    /// By its place inside.
    found: BTreeMap<PathBuf, Source>,
    visited: HashSet<OsString>,
    /// How many paths are shown without their folders.
    pieces: usize,
    /// The places of those folders.
    split: BTreeSet<PathBuf>,
    /// The same few folders lead to everything, and this is on the path of every start.
    links: RefCell<HashMap<OsString, Option<PathBuf>>>,
}

impl<'a> Finder<'a> {
    pub fn new(layout: &'a Layout, spec: &'a SandboxSpec, caller: &'a Caller) -> Self {
        let (seeds, found, visited, split, links) = Default::default();
        let untrusted = spec.writable_host_paths();
        Self { layout, caller, untrusted, seeds, found, visited, pieces: 0, split, links }
    }

    pub fn finish(mut self) -> (BTreeMap<PathBuf, Source>, Vec<Seed>) {
        // In the private home, the links of one start would be in the way of the next.
        for folder in self.split {
            self.found.entry(folder).or_insert(Source::Memory(Vec::new()));
        }
        (self.found, self.seeds)
    }

    pub fn is_first_visit(&mut self, path: &Path) -> bool {
        self.visited.insert(path.into())
    }

    /// Shows a path where it really is, and under the name by which it was reached.
    pub fn show(&mut self, named: &Path) {
        let Some(real) = self.trusted(named) else { return };
        let is_needed = !self.is_found(&real) || *named != real && !self.is_found(named);
        let is_text = real.to_str().and(named.to_str()).is_some();
        if is_needed && is_text && !self.is_personal(&real) && real.exists() {
            self.mount(named, &real);
            self.mount(&real, &real);
        }
    }

    /// For a program that finds its libraries by following the links to itself.
    pub fn link(&mut self, named: &Path, real: &Path) {
        if named.to_str().and(real.to_str()).is_some() {
            self.found.entry(named.to_owned()).or_insert(Source::Link(real.to_owned()));
        }
    }

    fn mount(&mut self, place: &Path, real: &Path) {
        let source = Source::Host { path: real.to_owned(), access: Access::System };
        self.found.insert(place.to_owned(), source);
    }

    /// Shows a part of a toolchain, unless it is a link that leads out of the toolchain: another
    /// project's sandbox can have written that.
    pub fn show_part(&mut self, top: &Path, part: impl AsRef<Path>) {
        let named = top.join(part);
        let places = self.trusted(top).zip(self.trusted(&named));
        if places.is_some_and(|(top, real)| {
            is_under(&real, &top) && real != top || self.layout.is_system(&real)
        }) {
            self.show(&named);
        }
    }

    /// Shows these real paths of a folder, as [`Self::show`] does.
    pub fn show_only(&mut self, named: &Path, real: &Path, kept: &[PathBuf]) {
        if kept == [real] {
            return self.show(named);
        }
        if self.is_personal(real) || kept.is_empty() {
            return;
        }
        for top in [real, named] {
            if !self.is_found(top) {
                self.put(top, real, kept);
                self.split.insert(top.to_owned());
            }
        }
    }

    /// Shows these paths of a folder of the home somewhere else, and says where.
    pub fn relocate(&mut self, real: &Path, in_home: &Path, kept: &[PathBuf]) -> PathBuf {
        let place = Path::new(RELOCATED).join(in_home);
        self.put(&place, real, kept);
        place
    }

    fn put(&mut self, top: &Path, real: &Path, kept: &[PathBuf]) {
        for path in kept.iter().filter(|it| it.to_str().and(top.to_str()).is_some()) {
            let place: PathBuf = top.iter().chain(path.iter().skip(real.iter().count())).collect();
            match (path != real).then(|| path.read_link().ok()).flatten() {
                Some(target) => self.link(&place, &target),
                None if path == real || self.pieces < MOST_PIECES => {
                    self.pieces += usize::from(path != real);
                    self.mount(&place, path);
                }
                None => {}
            }
        }
    }

    pub fn is_found(&self, path: &Path) -> bool {
        self.layout.shows(path) || self.found.keys().any(|folder| is_under(path, folder))
    }

    /// Where a path leads, unless a workload had a say in that.
    pub fn trusted(&self, path: &Path) -> Option<PathBuf> {
        self.trace(path).filter(|it| !it.passes_through(&self.untrusted)).map(|it| it.real)
    }

    pub fn trace(&self, path: &Path) -> Option<Trace> {
        let mut links = self.links.borrow_mut();
        let read_link = |step: &Path| match links.get(step.as_os_str()) {
            Some(known) => known.clone(),
            None => links.entry(step.into()).or_insert(step.read_link().ok()).clone(),
        };
        trace_with(Some(path).filter(|path| path.is_absolute())?, read_link)
    }

    /// Whether a folder holds much more than one toolchain.
    pub fn is_personal(&self, folder: &Path) -> bool {
        let home = &self.caller.home;
        is_under(home, folder)
            || folder.strip_prefix(home).is_ok_and(|rest| SHARED.iter().any(|it| rest == *it))
            || ["/tmp", "/var", "/var/tmp", "/run"].iter().any(|name| folder.as_os_str() == *name)
            || is_under_any(folder, &["/proc", "/sys", "/dev"])
    }
}

/// Nothing, if the folder cannot be read.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

pub(super) fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// Nothing, if the file cannot be read.
pub(super) fn start_of(file: &Path, length: usize) -> String {
    let mut start = vec![0; length];
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(file);
    let length = file.and_then(|mut file| file.read(&mut start)).unwrap_or(0);
    String::from_utf8_lossy(&start[..length]).into_owned()
}
