//! Git looks into each repository that its index names, even among packages.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

use super::disk::{Moment, changed_at};
use super::settings::PACKAGES;

const LARGEST_INDEX: u64 = 64 << 20;

/// The folders of packages that an index may name, if it has changed since that moment.
pub(super) fn packages_in(git_folder: &Path, since: Moment) -> Vec<&'static str> {
    let path = git_folder.join("index");
    let has_changed = |stat: rustix::io::Result<_>| stat.is_ok_and(|it| changed_at(&it) >= since);
    if !has_changed(rustix::fs::lstat(&path)) && !has_changed(rustix::fs::stat(&path)) {
        return Vec::new();
    }
    let Some(index) = read_plain(&path) else { return PACKAGES.into() };
    let has = |name: &&str| {
        let mut places = index.match_indices(*name);
        places.any(|(at, _)| index[at + name.len()..].starts_with(['/', '\0']))
    };
    PACKAGES.into_iter().filter(has).collect()
}

/// Nothing, unless it holds each of its paths whole.
fn read_plain(path: &Path) -> Option<String> {
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
    let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
    file.metadata().ok().filter(|it| it.is_file() && it.len() < LARGEST_INDEX)?;
    let mut bytes = Vec::new();
    file.take(LARGEST_INDEX).read_to_end(&mut bytes).ok()?;
    // Version 4 shortens paths, and a split index keeps them in another file.
    let is_whole = bytes.starts_with(b"DIRC\0\0\0\x02") || bytes.starts_with(b"DIRC\0\0\0\x03");
    let mut beside = path.parent()?.read_dir().ok()?.flatten();
    let is_split = beside.any(|it| it.file_name().as_encoded_bytes().starts_with(b"sharedindex."));
    (is_whole && !is_split).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
