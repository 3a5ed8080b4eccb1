//! Readies the host's folders for options that have been admitted.

use std::path::Path;

use belljar_base::host_path::{is_under_any, real_path};
use belljar_spec::project::settings_folder;
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::{Error, Result};
use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// Makes the folders of `--write`, and seals the user's defaults and presets, which need no trust.
pub(super) fn prepare(spec: &mut SandboxSpec, caller: &Caller) -> Result<()> {
    for mapping in &spec.write {
        make(&mapping.host).map_err(|error| error.context("--write"))?;
    }
    let settings = settings_folder(caller);
    // A dotfile manager links each file to a folder that may be the workspace.
    let entries = [settings.clone(), settings.join("agents")].map(std::fs::read_dir);
    let entries = entries.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
    for real in
        entries.filter(|it| it.is_symlink()).chain([settings]).filter_map(|it| real_path(&it))
    {
        if is_under_any(&real, &spec.writable_host_paths()) && !spec.sealed.contains(&real) {
            // Only what exists can be sealed. What the user cannot make, the workload cannot either.
            if make(&real).is_ok() {
                spec.sealed.push(real);
            }
        }
    }
    Ok(())
}

/// `real` had no links when it was admitted, and none that has come since is followed.
fn make(real: &Path) -> Result<()> {
    let missing = real.symlink_metadata().is_err();
    let Some((parent, name)) = real.parent().zip(real.file_name()).filter(|_| missing) else {
        return Ok(());
    };
    make(parent)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let parent = fs::openat2(fs::CWD, parent, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    match parent.and_then(|parent| fs::mkdirat(parent, name, Mode::from_raw_mode(0o777))) {
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(cause) => Err(Error::io("make", real, cause)),
    }
}
