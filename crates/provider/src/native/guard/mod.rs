//! Keeps a workload from what is hidden, and from what the host would run. It works in the
//! launcher, from the start of a jail to its end.

mod disk;
mod drafts;
mod hook_copies;
mod index;
mod ledger;
mod lookout;
mod notices;
mod orders;
mod outside;
mod seals;
mod settings;
mod stand_ins;
mod survey;
mod tree;
mod view;
mod watches;

use std::collections::BTreeSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use belljar_jail::{Cover, Covers, Doorbell, Lid, Warden};
use belljar_wire::{Error, Result};
use rustix::process::{Resource, Rlimit};

use self::ledger::Ledger;
pub use self::lookout::Lookout;
pub use self::notices::take_stored_notices;
pub(super) use self::orders::Orders;
use self::outside::Outside;
pub(super) use self::outside::{Checkout, IgnoreRules};
use self::seals::Seals;
pub use self::seals::{Sources, run_by_host};
pub use self::settings::settings_depth;
use self::stand_ins::StandIns;
pub(super) use self::survey::{checkout_that_points_back, git_folder, is_repository};
use self::tree::Tree;
pub(super) use self::view::View;

/// How many folders are read before the start, while the jail is being built anyway.
const FIRST_FOLDERS: usize = 100;
/// How many more between two looks at the doorbell.
const STEP: usize = 32;
/// How often folders are looked at for which the kernel had no watch to give.
const UNWATCHED_PAUSE: Duration = Duration::from_millis(250);
/// It works outside the workload's limits. After this much work without a break, it rests for
/// longer than it works, but never for long.
const STAMINA: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_millis(10);

/// The [`Warden`] of a `native` sandbox.
pub struct Guard {
    orders: Orders,
    covers: Covers,
    bell: Doorbell,
    tree: Option<Tree>,
    /// The rest of the checkout, if the workspace is a subfolder of one.
    around: Option<Tree>,
    seals: Seals,
    stand_ins: StandIns,
    /// When Git's indexes were last looked at.
    indexes_seen: disk::Moment,
    told_neighbours: BTreeSet<PathBuf>,
    /// Whether the workload may have changed its copy of a repository's configuration.
    has_saved: bool,
    failure: Option<String>,
    has_failed: bool,
    /// No program is left, so nothing needs a cover or a watch.
    has_ended: bool,
    polled: Instant,
    /// When it would have rested enough.
    rested: Instant,
}

impl AsFd for Guard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

impl Warden for Guard {
    type Error = Error;

    fn start(orders: &str, covers: Covers) -> Result<Self> {
        let orders: Orders =
            serde_json::from_str(orders).map_err(|cause| Error::os("read the plan", cause))?;
        // Each watch is a descriptor. The jail has been forked already, and keeps its own limit.
        let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let descriptors = maximum.unwrap_or(u64::MAX) as usize;
        let share = descriptors / 4 * 3 / (1 + usize::from(orders.checkout.is_some()));
        let around = orders.checkout.as_ref().map(|checkout| {
            Tree::around(&checkout.top, Outside::read(checkout, &orders.view), &orders.hide, share)
        });
        let tree = orders
            .workspace
            .as_ref()
            .map(|top| Tree::new(top, &orders.hide, orders.view.is_writable_within(top), share));
        let mut guard = Self {
            bell: Doorbell::new().map_err(|cause| Error::os("watch for changes", cause))?,
            tree: tree.transpose()?,
            around: around.transpose()?,
            stand_ins: StandIns::default(),
            seals: Seals::new(descriptors / 8, Ledger::default()),
            indexes_seen: disk::now(),
            told_neighbours: BTreeSet::new(),
            has_saved: false,
            failure: None,
            has_failed: false,
            has_ended: false,
            polled: Instant::now(),
            rested: Instant::now(),
            orders,
            covers,
        };
        let mut trees = guard.tree.iter_mut().chain(&mut guard.around);
        trees.try_for_each(|tree| tree.advance(&guard.bell, FIRST_FOLDERS))?;
        if let Some(tree) = &mut guard.tree {
            let unseen = guard.orders.hidden_in_snapshot.drain(..);
            tree.to_hide.extend(unseen.map(|path| (path, view::Pins::None)));
        }
        let first = guard.wanted_covers()?;
        guard.trees_mut().for_each(|tree| tree.started = Some(disk::now()));
        guard.covers.begin(&first);
        Ok(guard)
    }

    fn patience(&self) -> Option<Duration> {
        if self.has_failed
            || self.seals.is_due
            || self.trees().any(Tree::has_work)
            || self.stand_ins.drafts.have_news(Some(&[]))
        {
            return Some(Duration::ZERO);
        }
        self.must_poll().then(|| UNWATCHED_PAUSE.saturating_sub(self.polled.elapsed()))
    }

    fn attend(&mut self) -> bool {
        let began = Instant::now();
        if self.must_poll() && self.polled.elapsed() >= UNWATCHED_PAUSE {
            self.seals.is_due = true;
            self.trees_mut().for_each(Tree::suspect_unwatched);
        }
        let has_rung = self.hear();
        self.work(|tree, bell| tree.advance(bell, STEP));
        if self.polled.elapsed() >= UNWATCHED_PAUSE {
            self.polled = Instant::now();
        }
        if has_rung {
            self.rested = self.rested.max(began) + began.elapsed() * 2;
            if self.rested > began + STAMINA {
                std::thread::sleep((began.elapsed() * 3).min(LONGEST_REST));
                self.rested = self.rested.min(began + STAMINA * 2);
            }
        }
        !self.has_failed
    }

    fn notices(&mut self) -> Vec<String> {
        self.hear();
        let packages = self.seals.packages_since(&mut self.indexes_seen);
        self.seals.is_due = true;
        self.work(|tree, bell| {
            tree.include_packages(&packages);
            tree.catch_up(bell)
        });
        let unreadable = self.tree.as_mut().map(|tree| std::mem::take(&mut tree.unreadable));
        let mut lists = self.seals.take_news(unreadable.unwrap_or_default());
        lists.extend(self.stand_ins.drafts.take_news());
        lists.push(self.stand_ins.hooks.take_news());
        let beside =
            "beside the workspace but not on the host, and lost when the sandbox is removed";
        lists.push((beside, self.new_neighbours()));
        let named = notices::naming(lists, self.orders.workspace.as_deref());
        self.failure.take().into_iter().chain(named).collect()
    }

    fn finish(mut self) -> Vec<String> {
        self.has_ended = true;
        self.trees_mut().for_each(|tree| tree.watches.take_no_more());
        let last = self.notices();
        let data = self.orders.data.as_ref().filter(|_| !last.is_empty());
        if data.is_some_and(|data| notices::store(data, &last).is_ok()) { Vec::new() } else { last }
    }
}

impl Guard {
    fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.tree.iter().chain(&self.around)
    }

    fn trees_mut(&mut self) -> impl Iterator<Item = &mut Tree> {
        self.tree.iter_mut().chain(&mut self.around)
    }

    fn must_poll(&self) -> bool {
        self.seals.has_unwatched() || self.trees().any(Tree::has_unwatched_urgent)
    }

    fn hear(&mut self) -> bool {
        let rung = self.bell.rung();
        self.seals.hear(rung.as_deref());
        self.has_saved |= self.stand_ins.drafts.have_news(rung.as_deref());
        self.trees_mut().for_each(|tree| tree.hear(rung.as_deref()));
        rung.is_none_or(|folders| !folders.is_empty())
    }

    /// A workload must not go on beside something that should be covered and is not.
    fn work(&mut self, search: impl Fn(&mut Tree, &Doorbell) -> Result<()>) {
        let mut trees = self.tree.iter_mut().chain(&mut self.around);
        let searched = trees.try_for_each(|tree| search(tree, &self.bell));
        // Before a review, which may give a draft a new text.
        if std::mem::take(&mut self.has_saved) || self.seals.is_due {
            self.stand_ins.drafts.carry_out(&mut self.covers, &self.bell);
        }
        let renewed = self.wanted_covers().and_then(|wanted| {
            if wanted.is_empty() || self.has_ended {
                return Ok(());
            }
            self.covers.renew(&wanted).map_err(|error| Error::os(&error.operation, error.cause))
        });
        if let Err(error) = searched.and(renewed)
            && !std::mem::replace(&mut self.has_failed, true)
        {
            self.failure = Some(format!("the sandbox was ended: {error}"));
        }
    }

    /// Those that may not be on. A folder comes before what lies in it.
    fn wanted_covers(&mut self) -> Result<Vec<Cover>> {
        let has_found = self.tree.as_mut().is_some_and(|tree| std::mem::take(&mut tree.has_found));
        let mut covers = match self.seals.is_due || has_found {
            true => self.seals.review(
                &self.orders,
                self.tree.as_mut(),
                &self.bell,
                Some(&mut self.stand_ins),
            )?,
            false => Vec::new(),
        };
        for (path, pins) in self.tree.iter_mut().flat_map(|tree| tree.to_hide.drain(..)) {
            covers.extend(self.orders.view.covers(&path, self.stand_ins.for_hidden(&path), pins));
        }
        for (path, pins) in self.around.iter_mut().flat_map(|tree| tree.to_hide.drain(..)) {
            covers.extend(self.orders.view.covers(&path, Lid::Blank(Vec::new()), pins));
        }
        covers.sort_by_cached_key(|cover| cover.target.iter().count());
        Ok(covers)
    }

    /// Programs keep their own files under names that begin with a dot.
    fn new_neighbours(&mut self) -> Vec<PathBuf> {
        let parent = self.orders.workspace.as_ref().and_then(|workspace| workspace.parent());
        let Some((parent, expected)) = parent.zip(self.orders.neighbours.as_ref()) else {
            return Vec::new();
        };
        let names = self.covers.open_folder(parent).and_then(|folder| disk::list(&folder).ok());
        let names = names.into_iter().flatten().map(|entry| entry.name);
        let present: BTreeSet<_> = names
            .filter(|name| !name.as_encoded_bytes().starts_with(b"."))
            .map(|name| parent.join(name))
            .filter(|path| !expected.iter().any(|place| place.starts_with(path)))
            .collect();
        let new = present.difference(&self.told_neighbours).cloned().collect();
        self.told_neighbours = present;
        new
    }
}
