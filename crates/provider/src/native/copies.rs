//! Room for `--copy`, which must never land on the host.

use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_jail::{Mount, Source};
use belljar_spec::{Caller, Mapping, SandboxSpec};
use belljar_wire::{Error, Result};
use sha2::{Digest, Sha256};

use super::layout::Layout;

/// A copy that belongs outside the private folders is here, and its place is a link.
const ELSEWHERE: &str = "/run/belljar/copies";

pub(crate) fn destination(spec: &SandboxSpec, caller: &Caller, copy: &Mapping) -> Result<PathBuf> {
    let place = spec.place_of(copy);
    let mounted = spec.read.iter().chain(&spec.write).map(|mapping| spec.place_of(mapping));
    let mut shared: Vec<_> = mounted.chain(spec.workspace.clone()).collect();
    let private =
        [&caller.home, Path::new("/tmp"), Path::new("/var/tmp"), &spec.private_workspace()];
    let is_private = spec.image.is_some()
        || is_under_any(&place, &private[..if spec.workspace.is_none() { 4 } else { 3 }]);
    if !is_private {
        shared.extend(["/usr", "/etc", "/opt"].map(PathBuf::from));
    }
    if let Some(folder) =
        shared.iter().find(|path| place.starts_with(path) || path.starts_with(&place))
    {
        let (place, folder) = (place.display(), folder.display());
        return Err(Error::invalid(format!(
            "a private copy at {place} would overlap the host's {folder}"
        ))
        .with_hint("name a place in the home folder, as PATH:~/NAME"));
    }
    if is_private {
        return Ok(place);
    }
    let digest = Sha256::digest(place.as_os_str().as_encoded_bytes());
    let name: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(Path::new(ELSEWHERE).join(name))
}

pub(super) fn add(layout: &mut Layout, spec: &SandboxSpec, caller: &Caller) {
    let moved = spec.copy.iter().filter_map(|copy| {
        let kept_at =
            destination(spec, caller, copy).ok().filter(|path| path.starts_with(ELSEWHERE))?;
        Some(Mount::new(spec.place_of(copy), Source::Link(kept_at)))
    });
    let links: Vec<_> = moved.collect();
    if !links.is_empty() {
        layout.private(ELSEWHERE, "copies", 0o700);
    }
    links.into_iter().for_each(|link| layout.add(link));
}
