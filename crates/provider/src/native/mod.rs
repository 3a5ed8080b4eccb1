//! The `native` provider: decides what a jail holds.

mod approach;
mod copies;
mod disk;
mod git;
pub mod guard;
pub(super) mod hide;
pub(super) mod image;
mod layout;
mod spellings;
mod ssh;
mod system;
mod toolchains;
mod volumes;

use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_jail::cgroup::Limits;
use belljar_jail::{Access, Mount, Plan, Source};
use belljar_spec::{Caller, Mapping, SandboxSpec};
use belljar_storage::{Record, keys, make_private, tenant_number};
use belljar_wire::{Error, Launch, Result};

pub(super) use self::copies::destination as copy_destination;
pub use self::git::repository_outside;
use self::guard::{Orders, View};
pub use self::hide::matcher as hidden_paths;
use self::layout::Layout;
pub use self::volumes::overlays;
use super::{Site, guest_config};

pub fn limits(spec: &SandboxSpec) -> Limits {
    Limits { memory: spec.memory.map(|size| size.0), cpus: spec.cpus, pids: spec.pids }
}

pub(super) fn check(spec: &SandboxSpec, caller: &Caller) -> Result<()> {
    for mapping in spec.read.iter().chain(&spec.write).chain(&spec.copy) {
        let place = spec.place_of(mapping);
        if place.parent().is_none()
            || place == Path::new("/dev")
            || is_under_any(&place, &["/proc"])
        {
            let message = format!("nothing can be put at {} inside", place.display());
            return Err(Error::invalid(message).with_hint("name another place, as PATH:INSIDE"));
        }
    }
    // The root of a nested namespace could give capabilities to a file of the host's root.
    if spec.allows_nesting() && spec.image.is_some() && rustix::process::geteuid().is_root() {
        return Err(Error::invalid("root cannot combine --allow-nesting with --image")
            .with_hint("run Belljar as an ordinary user"));
    }
    spec.copy.iter().try_for_each(|copy| copies::destination(spec, caller, copy).map(drop))?;
    hide::check(&spec.hide)
}

pub(super) fn launch(site: Site<'_>) -> Result<Launch<Plan>> {
    let Record { spec, caller, .. } = site.record;
    let mut layout = Layout::default();
    system::add(&mut layout, site);
    let image = site.record.image.as_ref();
    if image.is_none() {
        layout.private("/tmp", "tmp", 0o1777);
        layout.private("/var/tmp", "var-tmp", 0o1777);
    }
    let access =
        if spec.is_read_only() || spec.is_overlay() { Access::Read } else { Access::Write };
    volumes::add(&mut layout, site, access)?;
    let written = spec.write.iter().filter(|it| access == Access::Read || !only_unseals(spec, it));
    let read = spec.read.iter().map(|mapping| (mapping, Access::Read));
    for (mapping, access) in read.chain(written.map(|mapping| (mapping, Access::Write))) {
        let source = Source::Host { path: mapping.host.clone(), access };
        layout.add(Mount::new(spec.place_of(mapping), source));
    }
    copies::add(&mut layout, spec, caller);
    spellings::add(&mut layout, spec, caller);
    let seeds =
        if image.is_none() { toolchains::add(&mut layout, spec, caller) } else { Vec::new() };
    let git = git::add(&mut layout, spec, caller, access);
    let approach = approach::find(&layout, spec, &caller.home);
    let view = layout.view();
    prepare_state(&view, site.state)?;
    let keys = prepare_keys(&view, site.state)?;
    let orders = Orders {
        view,
        workspace: spec.workspace.clone(),
        home: caller.home.clone(),
        checkout: git.checkout,
        git_files: git.files,
        hide: spec.hide.clone(),
        masked: spec.secret_files().chain([site.state.to_owned()]).chain(keys).collect(),
        blanked: spec.secret_files().collect(),
        hidden_in_snapshot: volumes::hidden_in_snapshot(site)?,
        sealed: spec.sealed.clone(),
        opened: spec.write.iter().map(|mapping| mapping.host.clone()).collect(),
        neighbours: approach.neighbours,
        data: site.data.map(Path::to_owned),
    };
    let mut mounts = layout.into_mounts();
    // Last, because the places of the others are made in it.
    mounts.extend(approach.read_only.map(|folder| Mount::new(folder, Source::Seal)));

    let home = system::home(site);
    let search_path = caller.search_path_with(&home);
    let mut guest = guest_config(site, home, &[("PATH", &search_path)]);
    git::amend(&mut guest, orders.checkout.is_some());
    guest.seeds.extend(seeds);
    guest.environment.splice(..0, system::variables(spec));
    let mut plan = Plan {
        hostname: site.name.to_owned(),
        system: image.map(|image| image::system(site, image, &mut guest)).transpose()?,
        user: spec.own_user().map(|_| system::OWN_USER),
        room_in_memory: None,
        mounts,
        shares_network: spec.shares_network(),
        addresses: spec.foreign_addresses(),
        allows_nesting: spec.allows_nesting(),
        storage: site.data.map(Path::to_owned),
        limits: limits(spec),
        tenant: tenant_number(site.state)?,
        orders: serde_json::to_string(&orders)
            .map_err(|_| Error::invalid("a path of the sandbox is not UTF-8"))?,
    };
    disk::limit(site, &mut plan, &mut guest);
    Ok(Launch { jail: Some(plan), records: None, guest })
}

/// Whether `--write` names a file of the workspace that only its seal keeps from being written.
/// As a mount of its own it could not be saved by renaming, as Git and editors do.
fn only_unseals(spec: &SandboxSpec, mapping: &Mapping) -> bool {
    let path = &mapping.host;
    let inside = spec.workspace.as_ref().and_then(|workspace| path.strip_prefix(workspace).ok());
    let is_listed = |it: &Path| guard::settings_depth(it, false) == Some(it.iter().count());
    inside.is_some_and(|it| is_listed(it) || path.parent().is_some_and(guard::is_repository))
        && spec.place_of(mapping) == *path
        && !path.is_dir()
        && !spec.read.iter().any(|read| path.starts_with(spec.place_of(read)))
}

fn prepare_state(view: &View, state: &Path) -> Result<()> {
    if let Some((source, ..)) = view.0.iter().find(|(source, ..)| source.starts_with(state)) {
        let message = format!("{} is part of Belljar's own state", source.display());
        return Err(Error::invalid(message).with_hint("set BELLJAR_HOME to a folder of its own"));
    }
    if view.is_writable(state) {
        // Otherwise the workload could make it, and fill it with records of its own.
        make_private(state)?;
    }
    Ok(())
}

/// Returns the folders of keys that would be seen.
fn prepare_keys(view: &View, state: &Path) -> Result<Vec<PathBuf>> {
    let mut shown = Vec::new();
    for folder in keys::folders(state).into_iter().filter(|it| !it.starts_with(state)) {
        if let Some((source, ..)) = view.0.iter().find(|(source, ..)| source.starts_with(&folder)) {
            return Err(Error::invalid(format!("{} is part of Belljar's keys", source.display())));
        }
        if view.shows(&folder) {
            // Only what exists can be covered, and a key may come while the sandbox runs. Where
            // the folder cannot be made, neither can a key.
            let _ = make_private(&folder);
            shown.push(folder);
        }
    }
    Ok(shown)
}
