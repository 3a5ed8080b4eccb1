//! The home folder and the workspace: mounted as they are, or as overlays.

use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_jail::{Access, Mount, Source};
use belljar_spec::{PRIVATE_WORKSPACE, SandboxSpec};
use belljar_storage::{Base, Baseline, Record, Role, Volume, Volumes};
use belljar_wire::{Error, Result};

use super::layout::Layout;
use crate::Site;

pub(super) fn add(layout: &mut Layout, site: Site<'_>, access: Access) -> Result<()> {
    let Record { spec, caller, volumes, is_temporary, .. } = site.record;
    volumes.check_apart_from(site.state)?;
    let source = |volume: &Volume| {
        let data = site.data.ok_or_else(|| Error::invalid("an overlay needs a state folder"))?;
        volume.source(site.state, data, *is_temporary)
    };
    let mut private = |role, target: &Path, name: &str, mode| {
        if site.record.image.is_some() {
            // They are part of its root folder.
            return Ok(());
        }
        let layered = volumes.by_role.get(&role).map(source).transpose()?;
        layout.add(Mount::new(
            target,
            layered.unwrap_or(Source::Private { name: name.into(), mode }),
        ));
        Result::Ok(())
    };
    private(Role::Home, &caller.home, "home", 0o700)?;
    match &spec.workspace {
        None => private(Role::Workspace, Path::new(PRIVATE_WORKSPACE), "workspace", 0o755)?,
        Some(workspace) if !spec.is_overlay() => layout.add(Mount::host(workspace, access)),
        Some(_) => {
            for (_, volume, host) in volumes.held() {
                check_no_mounts(host)?;
                layout.add(Mount::new(host, source(volume)?));
                let sealed = spec.sealed.iter().filter(|file| is_under_any(file, &[host]));
                sealed.for_each(|file| layout.add(Mount::new(file, Source::Seal)));
            }
        }
    }
    Ok(())
}

fn check_no_mounts(host: &Path) -> Result<()> {
    // An overlay would show it empty, and a removal of its folder would reach into it when applied.
    match mount_points().into_iter().find(|point| point.starts_with(host) && point != host) {
        Some(point) => {
            let message = format!("--overlay cannot cover the mount at {}", point.display());
            Err(Error::invalid(message).with_hint("choose a workspace with no mount inside it"))
        }
        None => Ok(()),
    }
}

fn mount_points() -> Vec<PathBuf> {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let unescape = |point: &str| {
        let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
        escapes.iter().fold(point.to_owned(), |text, (code, symbol)| text.replace(code, symbol))
    };
    let table = String::from_utf8_lossy(&table);
    table.lines().filter_map(|line| Some(unescape(line.split(' ').nth(4)?).into())).collect()
}

/// The volumes that hold a new sandbox's changes back.
pub fn overlays(spec: &SandboxSpec) -> Result<Volumes> {
    let Some(workspace) = spec.workspace.clone().filter(|_| spec.is_overlay()) else {
        return Ok(Volumes::default());
    };
    let repository = super::git::repository_that_points_back(&workspace)
        .filter(|repository| !repository.starts_with(&workspace));
    let hosts = [(Role::Overlay, workspace)].into_iter();
    let hosts = hosts.chain(repository.map(|repository| (Role::Repository, repository)));
    let over = |host| Volume::over(Base { layers: Vec::new(), host: Some(host) });
    let by_role = hosts.map(|(role, host)| Ok((role, over(host)?))).collect::<Result<_>>()?;
    Ok(Volumes { by_role, baseline: Baseline::now() })
}
