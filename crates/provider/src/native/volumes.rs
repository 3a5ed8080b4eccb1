//! The home folder and the workspace: mounted as they are, or as overlays.

use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_jail::{Access, Mount, Source};
use belljar_spec::SandboxSpec;
use belljar_storage::{Base, Baseline, Cursor, Intent, Record, Role, Volume, Volumes};
use belljar_wire::{Error, Result};

use super::hide;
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
        None => private(Role::Workspace, &spec.private_workspace(), "workspace", 0o755)?,
        Some(workspace) if !spec.is_overlay() => layout.add(Mount::host(workspace, access)),
        Some(_) => {
            for (_, volume, host) in volumes.held() {
                check_no_mounts(host)?;
                layout.hold_back(host, source(volume)?);
                let sealed = spec.sealed.iter().filter(|file| is_under_any(file, &[host]));
                sealed.for_each(|file| layout.add(Mount::new(file, Source::Seal)));
            }
        }
    }
    Ok(())
}

/// What a snapshot has of the paths that are to be hidden, where the host has it no longer. The
/// guard finds the others by itself.
pub(super) fn hidden_in_snapshot(site: Site<'_>) -> Result<Vec<PathBuf>> {
    let Record { spec, volumes, .. } = site.record;
    let base = volumes.by_role.get(&Role::Overlay).map(|volume| &volume.base);
    let Some((snapshot, host)) = base.and_then(|it| it.snapshot.as_ref().zip(it.host.as_ref()))
    else {
        return Ok(Vec::new());
    };
    let secrets = spec.secret_files().filter(|file| file.starts_with(host) && !file.exists());
    let mut found: Vec<_> = secrets.collect();
    if spec.hide.is_empty() {
        return Ok(found);
    }
    let (hidden, deepest) =
        (hide::matcher(host, &spec.hide)?, hide::deepest_match(host, &spec.hide));
    let mut search = || {
        let mut files = Cursor::open(&snapshot.trees(site.state), Intent::Read)?;
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let stack = files.enter(&folder)?;
            for name in stack.names()? {
                let (path, is_folder) = (folder.join(&name), stack.get(&name)?.1.is_folder());
                let whole = host.join(&path);
                if !hidden.matched(&whole, is_folder).is_ignore() {
                    pending.extend((is_folder && path.iter().count() < deepest).then_some(path));
                } else if !whole.symlink_metadata().is_ok_and(|it| it.is_dir() == is_folder) {
                    found.push(whole);
                }
            }
        }
        std::io::Result::Ok(())
    };
    search().map_err(|cause| Error::io("search the snapshot of", host, cause))?;
    Ok(found)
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
    let over = |host: PathBuf| Volume::over(Base::of(&host));
    let by_role = hosts.map(|(role, host)| Ok((role, over(host)?))).collect::<Result<_>>()?;
    Ok(Volumes { by_role, baseline: Baseline::now() })
}
