//! Snapshots: a host folder as it once was, in layers that later snapshots of it share.
//!
//! A snapshot is one whole layer, under at most one that holds what has changed since. When that
//! has grown, the next snapshot is a whole layer again, made of links to the files of the last.

mod build;
mod listing;
mod survey;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_wire::{Error, Result};
use rustix::io::Errno;

use self::build::Sources;
use self::listing::Item;
use self::survey::Survey;
use crate::last_snapshot::LastSnapshot;
use crate::{
    Baseline, Dir, Intent, Layer, Lock, Snapshot, Stack, Store, attributes, finish_folder, list,
    publish, remove_tree,
};

/// A bounded snapshot copies no more than this.
pub const MOST_BYTES: u64 = 2 << 30;
pub const MOST_ENTRIES: u64 = 250_000;
/// Begins the name of an entry that an apply has on its way into or out of a host folder.
pub const STAGING: &str = ".belljar-apply-";

/// Beside a layer's files.
const LISTING: &str = "listing";
/// A folder that changes while it is copied is gone over again, but it may never come to rest.
const MOST_ROUNDS: usize = 3;
/// The upper layer weighs at most this fraction of the whole.
const DRIFT: u64 = 8;

/// Decides on a host path, given whether it is a folder's.
pub type Test = Box<dyn FnMut(&Path, bool) -> bool + Send>;

/// What a snapshot leaves uncopied.
pub struct Choice {
    /// It is asked only of folders and large files.
    pub is_ignored: Test,
    pub is_private: Test,
    /// An earlier snapshot, whose choice stands for each path that it has.
    pub like: Option<Snapshot>,
    pub is_bounded: bool,
    /// Whether to leave out Git's objects, rather than take none.
    pub may_share_objects: bool,
}

/// A layer, which may be staged yet, and all that shows through it.
#[derive(Clone)]
struct Made {
    layer: Layer,
    files: PathBuf,
    listing: Item,
}

/// Nothing, if the folder is too large. The pin keeps the layers until a record names them.
pub async fn take(
    store: &Store,
    host: &Path,
    mut choice: Choice,
    pin: &Lock,
) -> Result<Option<Snapshot>> {
    let last = LastSnapshot::of(store, host).await?;
    let (staging, _scratch) = store.scratch().await?;
    let taken = async {
        let (state, host, staged) = (store.root().to_owned(), host.to_owned(), staging.clone());
        let layers = last.snapshot.iter().flat_map(|last| last.layers.clone()).collect();
        let made = blocking(move || {
            let like = choice.like.as_ref().and_then(|it| it.layers.first());
            let like = like.and_then(|top| listing_of(top, &state));
            let (host, choice, like) = (&*host, &mut choice, like.as_ref());
            copy(Survey { host, choice, like, shares_objects: false }, layers, &state, &staged)
        });
        let Some(snapshot) = made.await? else { return Ok(None) };
        if last.snapshot.as_ref() != Some(&snapshot) {
            publish(store, &staging, pin).await?;
            last.replace(snapshot.clone())?;
        }
        Ok(Some(snapshot))
    };
    let taken = taken.await;
    // What cannot be removed now, `prune` removes.
    let _ = blocking(move || remove_tree(&staging)).await;
    taken
}

/// The inodes of the host's files that it has a copy of. Nothing, if its listing is damaged.
pub fn copied_inodes(snapshot: &Snapshot, state: &Path) -> Option<HashSet<u64>> {
    let mut inodes = HashSet::new();
    listing_of(snapshot.layers.first()?, state)?.add_inodes(&mut inodes);
    Some(inodes)
}

fn listing_of(layer: &Layer, state: &Path) -> Option<Item> {
    Item::load(&layer.files(state).with_file_name(LISTING))
}

pub fn is_staging_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(STAGING.as_bytes())
}

/// Opening the mark that a deletion leaves in a layer gives `NXIO`.
pub fn has_vanished(cause: &io::Error) -> bool {
    let gone = [Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::NXIO];
    Errno::from_io_error(cause).is_some_and(|errno| gone.contains(&errno))
}

/// Leaves in `staging` the layers that are new. `last` has the topmost first.
fn copy(
    mut survey: Survey<'_>,
    last: Vec<Layer>,
    state: &Path,
    staging: &Path,
) -> Result<Option<Snapshot>> {
    let load = |layer: &Layer| {
        let listing = listing_of(layer, state)?;
        Some(Made { layer: layer.clone(), files: layer.files(state), listing })
    };
    // The lower layer's listing is needed only once something has changed.
    let mut made: Vec<_> = last.first().and_then(load).into_iter().collect();
    let mut unread = last.get(1).filter(|_| !made.is_empty());
    for round in 0..MOST_ROUNDS {
        let known = made.first().map(|top| &top.listing);
        // Only a listing that a later survey has confirmed can spare a look.
        let confirmed = known.filter(|_| round == 0);
        let mut listing = survey.run(confirmed)?;
        if listing.is_none() && survey.choice.may_share_objects && !survey.shares_objects {
            survey.shares_objects = true;
            listing = survey.run(confirmed)?;
        }
        let Some(listing) = listing else { return Ok(None) };
        if known == Some(&listing) {
            break;
        }
        match unread.take().map(load) {
            Some(None) => made.clear(),
            lower => made.extend(lower.flatten()),
        }
        // A write from here on gives its file another change time than the survey saw.
        Baseline::now();
        let build = |beneath| build_layer(&survey, listing.clone(), beneath, &made, staging);
        let is_near = |whole: &&Made| {
            listing.distance(&whole.listing) <= listing.weight() / DRIFT
                && listing.shared() == whole.listing.shared()
        };
        // Not every filesystem takes the marks of deletions.
        let upper = made.last().filter(is_near).and_then(|it| Some((build(Some(it)).ok()?, it)));
        made = match upper {
            Some((upper, whole)) => vec![upper, whole.clone()],
            None => vec![build(None)?],
        };
    }
    for staged in list(staging)? {
        if !made.iter().any(|it| it.files.starts_with(&staged)) {
            remove_tree(&staged)?;
        }
    }
    let layers = made.iter().map(|it| &it.layer).chain(unread).cloned().collect();
    Ok(Some(Snapshot { layers, shared: made[0].listing.shared() }))
}

fn build_layer(
    survey: &Survey<'_>,
    mut listing: Item,
    beneath: Option<&Made>,
    last: &[Made],
    staging: &Path,
) -> Result<Made> {
    let (mut layer, files) = Layer::stage(staging)?;
    let (mut path, beneath) = (survey.host.to_owned(), beneath.map(|it| &it.listing));
    let mut build = || {
        let (host, to) =
            (Dir::open(survey.host, survey.intent())?, Dir::open(&files, Intent::Write)?);
        let trees: Vec<_> = last.iter().map(|it| it.files.clone()).collect();
        let stack = last.first().map(|_| Stack::open(&trees, Intent::Read)).transpose()?;
        let last = last.first().map(|top| &top.listing).zip(stack.as_ref());
        if let Item::Folder(_, inner) = &mut listing {
            build::fill(&to, inner, Sources { host: &host, beneath, last }, &mut path)?;
        }
        // Root's sandboxes map a layer's owners by its top, as they do the host folder's.
        attributes::copy_owner(&host.node, &to, ".".as_ref())?;
        finish_folder(&host, to)?;
        listing.save(&files.with_file_name(LISTING))
    };
    build().map_err(|cause| Error::io("take a snapshot of", &path, cause))?;
    layer.bytes = beneath.map_or_else(|| listing.extent().1, |beneath| listing.distance(beneath));
    Ok(Made { layer, files, listing })
}
