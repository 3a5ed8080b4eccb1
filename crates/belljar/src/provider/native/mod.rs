//! The `native` provider: decides what a jail holds.

mod copies;
mod git;
pub(super) mod hide;
mod layout;
mod system;
mod toolchains;
mod volumes;

use std::path::Path;

use belljar_jail::cgroup::Limits;
use belljar_jail::{Access, Mount, Plan, Source};
use belljar_wire::{Error, Launch, Result};

pub(super) use self::copies::destination as copy_destination;
pub(crate) use self::hide::matcher as hidden_paths;
use self::layout::{Layout, Pins};
pub(crate) use self::volumes::overlays;
use super::{Caller, Site, guest_config};
use crate::SandboxSpec;
use crate::host_path::is_under_any;
use crate::network::keys;
use crate::store::{Record, make_private};

pub(crate) fn limits(spec: &SandboxSpec) -> Limits {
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
    spec.copy.iter().try_for_each(|copy| copies::destination(spec, caller, copy).map(drop))?;
    hide::check(&spec.hide)
}

pub(super) fn launch(site: Site<'_>) -> Result<Launch<Plan>> {
    let Record { spec, caller, .. } = site.record;
    let mut layout = Layout::default();
    system::add(&mut layout, site);
    layout.private("/tmp", "tmp", 0o1777);
    layout.private("/var/tmp", "var-tmp", 0o1777);
    let access =
        if spec.is_read_only() || spec.is_overlay() { Access::Read } else { Access::Write };
    volumes::add(&mut layout, site, access)?;
    for (mappings, access) in [(&spec.read, Access::Read), (&spec.write, Access::Write)] {
        for mapping in mappings {
            let source = Source::Host { path: mapping.host.clone(), access };
            layout.add(Mount::new(spec.place_of(mapping), source));
        }
    }
    copies::add(&mut layout, spec, caller);
    let seeds = toolchains::add(&mut layout, spec, caller);
    if let Some(workspace) = &spec.workspace {
        git::add(&mut layout, spec, workspace, access);
        hide::add(&mut layout, workspace, &spec.hide)?;
    }
    for file in spec.secret_files() {
        layout.protect(&file, &Source::Mask, Pins::Parents);
    }
    for file in &spec.sealed {
        layout.protect(file, &Source::Seal, Pins::Parents);
    }
    hide_state(&mut layout, site)?;
    hide_keys(&mut layout, site)?;

    let search_path = caller.search_path_with(&caller.home);
    let mut guest = guest_config(site, caller.home.clone(), &[("PATH", &search_path)]);
    guest.seeds.extend(seeds);
    if rustix::process::geteuid().is_root() {
        // As root, tar would fail on owners that it has no capability to restore.
        guest.environment.insert(0, ("TAR_OPTIONS".into(), "--no-same-owner".into()));
    }
    let plan = Plan {
        hostname: site.name.to_owned(),
        mounts: layout.into_mounts(),
        shares_network: spec.shares_network(),
        addresses: spec.foreign_addresses(),
        // A lasting sandbox can be given hosts while it runs.
        watches_refusals: site.data.is_some() || !spec.host_rules().is_empty(),
        storage: site.data.map(Path::to_owned),
        limits: limits(spec),
    };
    Ok(Launch { jail: Some(plan), records: None, guest })
}

fn hide_state(layout: &mut Layout, site: Site<'_>) -> Result<()> {
    if let Some(source) = layout.host_paths().find(|source| source.starts_with(site.state)) {
        let message = format!("{} is part of Belljar's own state", source.display());
        return Err(Error::invalid(message).with_hint("set BELLJAR_HOME to a folder of its own"));
    }
    if layout.is_writable(site.state) {
        // Otherwise the workload could make it, and fill it with records of its own.
        make_private(site.state)?;
    }
    layout.protect(site.state, &Source::Mask, Pins::Parents);
    Ok(())
}

fn hide_keys(layout: &mut Layout, site: Site<'_>) -> Result<()> {
    for folder in keys::folders(site.state).iter().filter(|it| !it.starts_with(site.state)) {
        if let Some(source) = layout.host_paths().find(|source| source.starts_with(folder)) {
            return Err(Error::invalid(format!("{} is part of Belljar's keys", source.display())));
        }
        if layout.host_paths().any(|source| folder.starts_with(source)) {
            // Only what exists can be covered, and a key may come while the sandbox runs. Where
            // the folder cannot be made, neither can a key.
            let _ = make_private(folder);
            layout.protect(folder, &Source::Mask, Pins::Parents);
        }
    }
    Ok(())
}
