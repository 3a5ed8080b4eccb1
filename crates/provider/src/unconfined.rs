//! The `local` and `files` providers, whose guest runs on the host as the caller.

use std::path::{Path, PathBuf};

use belljar_jail::Plan;
use belljar_spec::{Caller, Mapping, PRIVATE_WORKSPACE, Provider, SandboxSpec};
use belljar_storage::{keys, make_private};
use belljar_wire::{Capability, Confinement, Error, Launch, Result};

use super::{Site, guest_config};

pub(super) fn check(spec: &SandboxSpec, caller: &Caller) -> Result<()> {
    spec.copy.iter().try_for_each(|copy| copy_destination(spec, caller, copy).map(drop))
}

/// Without mounts, only the private home and a private workspace can hold a private copy.
pub(super) fn copy_destination(
    spec: &SandboxSpec,
    caller: &Caller,
    copy: &Mapping,
) -> Result<PathBuf> {
    let place = spec.place_of(copy);
    let has_home = spec.chosen_provider() == Provider::Local;
    match (place.strip_prefix(PRIVATE_WORKSPACE), place.strip_prefix(&caller.home)) {
        (Ok(rest), _) if spec.workspace.is_none() => Ok(Path::new(".").join(rest)),
        (_, Ok(rest)) if has_home => Ok(Path::new("~").join(rest)),
        _ => spec
            .require(Capability::Mounts, &format!("--copy to {}", place.display()))
            .map(|()| place),
    }
}

pub(super) fn launch(site: Site<'_>) -> Result<Launch<Plan>> {
    let spec = &site.record.spec;
    let data = site.data.ok_or_else(|| Error::invalid("this provider needs a state folder"))?;
    let [home, temporary, records] = ["home", "tmp", "processes"].map(|name| data.join(name));
    let private_workspace = spec.workspace.is_none().then(|| data.join("workspace"));
    for folder in [&home, &temporary, &records].into_iter().chain(&private_workspace) {
        make_private(folder)?;
    }
    let caller = &site.record.caller;
    let search_path = caller.search_path_with(&home);
    let mut variables = vec![("TMPDIR", temporary.as_path()), ("PATH", &search_path)];
    // These look for their toolchains in the home folder, which is another one here.
    let managers =
        [("RUSTUP_HOME", ".rustup"), ("ASDF_DATA_DIR", ".asdf"), ("VOLTA_HOME", ".volta")]
            .map(|(name, folder)| (name, caller.home.join(folder)));
    let is_lost =
        |(name, path): &&(&str, PathBuf)| !caller.variables.contains_key(*name) && path.is_dir();
    variables.extend(managers.iter().filter(is_lost).map(|(name, path)| (*name, path.as_path())));

    let mut guest = guest_config(site, home, &variables);
    if spec.chosen_provider() == Provider::Files {
        guest.confinement = Confinement::Workspace { read_only: spec.is_read_only() };
        if spec.workspace.as_ref().is_some_and(|workspace| site.state.starts_with(workspace)) {
            let message = format!("the workspace holds Belljar's state, {}", site.state.display());
            return Err(
                Error::invalid(message).with_hint("set BELLJAR_HOME to a folder outside it")
            );
        }
        let is_shown = |folder: &PathBuf| {
            spec.workspace.iter().any(|it| folder.starts_with(it) || it.starts_with(folder))
        };
        if let Some(folder) = keys::folders(site.state).into_iter().find(is_shown) {
            let message = format!("the workspace holds Belljar's keys, {}", folder.display());
            return Err(Error::invalid(message).with_hint("choose a folder that does not"));
        }
    }
    Ok(Launch { jail: None, records: Some(records), guest })
}
