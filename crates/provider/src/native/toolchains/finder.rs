//! What has been found so far, and what may never be.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use belljar_base::host_path::{Trace, is_under, is_under_any, trace_with};
use belljar_jail::{Access, Source};
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::Seed;

use crate::native::layout::Layout;

/// Where a host folder is shown whose own place must stay writable.
const RELOCATED: &str = "/run/belljar/host";
/// Folders in the home that many programs share.
const SHARED: [&str; 6] = [".local", ".local/share", ".local/state", ".config", ".cache", ".cargo"];

pub(super) struct Finder<'a> {
    pub layout: &'a Layout,
    pub caller: &'a Caller,
    pub seeds: Vec<Seed>,
    /// What a workload can have written.
    untrusted: Vec<&'a Path>,
    /// By its place inside.
    found: BTreeMap<PathBuf, Source>,
    visited: HashSet<OsString>,
    /// The same few folders lead to everything, and this is on the path of every start.
    links: RefCell<HashMap<OsString, Option<PathBuf>>>,
}

impl<'a> Finder<'a> {
    pub fn new(layout: &'a Layout, spec: &'a SandboxSpec, caller: &'a Caller) -> Self {
        let (seeds, found, visited, links) = Default::default();
        Self { layout, caller, untrusted: spec.writable_host_paths(), seeds, found, visited, links }
    }

    pub fn finish(self) -> (BTreeMap<PathBuf, Source>, Vec<Seed>) {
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

    /// Shows a folder of the home somewhere else, and says where.
    pub fn relocate(&mut self, real: &Path, in_home: &Path) -> PathBuf {
        let place = Path::new(RELOCATED).join(in_home);
        self.mount(&place, real);
        place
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
