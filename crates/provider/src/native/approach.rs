//! The folders above the workspace. Where they lie in a private folder, what is written to them
//! looks as if it were on the host, and is not.

use std::path::{Path, PathBuf};

use belljar_spec::SandboxSpec;

use super::layout::Layout;

/// Folders in the home that programs write to, so they never only lead to a workspace. The same
/// goes for those whose names begin with a dot.
const IN_USE: [&str; 5] = ["go", ".local/bin", ".local/lib", ".local/share", ".local/state"];

#[derive(Default)]
pub(super) struct Approach {
    /// The topmost folder that only leads to the workspace.
    pub read_only: Option<PathBuf>,
    /// Where the workspace's parent has to stay writable: what belongs in that.
    pub neighbours: Option<Vec<PathBuf>>,
}

pub(super) fn find(layout: &Layout, spec: &SandboxSpec, home: &Path) -> Approach {
    let parent = spec.workspace.as_deref().and_then(Path::parent);
    let Some((parent, private)) = parent.zip(parent.and_then(|it| layout.private_holder(it)))
    else {
        return Approach::default();
    };
    let copies: Vec<_> = spec.copy.iter().map(|copy| spec.place_of(copy)).collect();
    let is_in_use = |folder: &Path| {
        let is_usual = |rest: &Path| {
            IN_USE.iter().any(|name| rest == Path::new(name))
                || rest.iter().count() == 1 && rest.as_os_str().as_encoded_bytes()[0] == b'.'
        };
        folder == private
            || folder.strip_prefix(home).is_ok_and(is_usual)
            || copies.iter().any(|copy| copy.starts_with(folder))
    };
    let read_only = parent.ancestors().take_while(|it| !is_in_use(it)).last().map(Path::to_owned);
    let places = layout.places().map(Path::to_owned).chain(copies.iter().cloned());
    let neighbours =
        read_only.is_none().then(|| places.filter(|place| place.starts_with(parent)).collect());
    Approach { read_only, neighbours }
}
