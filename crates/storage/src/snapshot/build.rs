//! Makes one layer of a snapshot. What the last one has already is linked, and the rest is copied.
//! Nothing is ever linked to the host's files, which can be written in place.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use rustix::fs::{self, AtFlags};

use super::has_vanished;
use super::listing::{Item, Listing, within};
use crate::{Dir, Stack, attributes, copy_entry, finish_folder};

/// One folder in each of the trees that have a say.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub host: &'a Dir,
    /// What shows from the layer beneath.
    pub beneath: Option<&'a Item>,
    /// The last snapshot's listing and files.
    pub last: Option<(&'a Item, &'a Stack)>,
}

/// What has vanished since the survey is taken off the listing. `path` is where it has got to.
pub(super) fn fill(
    to: &Dir,
    listing: &mut Listing,
    from: Sources<'_>,
    path: &mut PathBuf,
) -> io::Result<()> {
    let mut kept = Vec::with_capacity(listing.0.len());
    for (name, mut item) in listing.0.iter().cloned() {
        path.push(&name);
        match place(to, &name, &mut item, from, path) {
            Err(cause) if has_vanished(&cause) => {}
            placed => kept.push(placed.map(|()| (name, item))?),
        }
        path.pop();
    }
    listing.0 = kept.into();
    let beneath = from.beneath.and_then(Item::inner).into_iter().flat_map(|inner| &*inner.0);
    beneath
        .filter(|(name, _)| listing.get(name).is_none())
        .try_for_each(|it| to.make_whiteout(&it.0))
}

fn place(
    to: &Dir,
    name: &OsStr,
    item: &mut Item,
    from: Sources<'_>,
    path: &mut PathBuf,
) -> io::Result<()> {
    let beneath = within(from.beneath, name);
    let last = from.last.and_then(|(listing, files)| Some((within(Some(listing), name)?, files)));
    match item {
        Item::Shared => Ok(()),
        _ if beneath == Some(item) => Ok(()),
        Item::Leaf(_) => {
            let twin = last.filter(|it| it.0 == item).and_then(|(_, files)| files.get(name).ok());
            if twin.is_some_and(|it| fs::linkat(it.0, name, to, name, AtFlags::empty()).is_ok()) {
                return Ok(());
            }
            let node = from.host.find(name)?.filter(|node| !node.is_folder());
            copy_entry(from.host, &node.ok_or(rustix::io::Errno::NOENT)?, to, name)
        }
        Item::Folder(_, listing) => {
            let host = from.host.child(name)?;
            let files = last.and_then(|(_, files)| files.child(name).ok());
            let last = last.map(|(listing, _)| listing).zip(files.as_ref());
            let copy = to.make_child(name)?;
            fill(&copy, listing, Sources { host: &host, beneath, last }, path)?;
            attributes::copy_owner(&host.node, to, name)?;
            finish_folder(&host, copy)
        }
    }
}
