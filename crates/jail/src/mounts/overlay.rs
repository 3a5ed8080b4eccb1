//! Overlays. They are mounted inside the user namespace, so they need no privilege on the host.

use std::io;
use std::os::fd::OwnedFd;

use super::stage::Stage;
use super::{WRITABLE, instantiate};
use crate::Overlay;
use crate::error::{Error, Mechanism};

/// A detached overlay of `lower`, the topmost first. `prefix` sets it apart from the plan's others.
pub(super) fn mount(
    overlay: &Overlay,
    lower: Vec<OwnedFd>,
    prefix: &str,
    stage: &Stage,
) -> io::Result<OwnedFd> {
    // Short relative names: an option holds 255 bytes, and users' paths would need escaping.
    let names: Vec<_> = (0..lower.len()).map(|layer| layer_name(prefix, layer)).collect();
    for (tree, name) in lower.iter().zip(&names) {
        stage.hold(tree, name)?;
    }
    stage.enter()?;
    let lower = names.join(":");
    let [upper, work] =
        [&overlay.upper, &overlay.work].map(|name| format!("storage/{}", name.display()));
    let mut options = vec![
        ("lowerdir", lower.as_str()),
        ("upperdir", &upper),
        ("workdir", &work),
        ("userxattr", ""),
        // An index would tie the upper folder to the lower ones that it was first mounted over.
        ("index", "off"),
    ];
    options.extend(overlay.is_volatile.then_some(("volatile", "")));
    instantiate("overlay", &options, WRITABLE)
}

/// Where a lower layer is on the stage.
pub(super) fn layer_name(prefix: &str, layer: usize) -> String {
    format!("{prefix}{layer}")
}

pub(super) fn refusal(error: Error) -> Error {
    Error { mechanism: Mechanism::Overlay, ..error }.with_fix(
        "it needs overlayfs, and BELLJAR_HOME on a local filesystem with extended attributes, such \
         as ext4, XFS or Btrfs",
    )
}
