//! Names what a workload has left for the host to run, where nothing can be covered from outside.

use std::path::PathBuf;

use belljar_jail::{Access, Doorbell};
use belljar_storage::Record;
use belljar_wire::{Error, Result};

use super::ledger::Ledger;
use super::seals::Seals;
use super::tree::Tree;
use super::{FIRST_FOLDERS, Orders, View, disk, notices};

/// For a container that mounts its workspace. It watches nothing, and searches when it is asked.
pub struct Lookout {
    orders: Orders,
    tree: Tree,
    seals: Seals,
    bell: Doorbell,
    indexes_seen: disk::Moment,
}

impl Lookout {
    /// Call it before the workload runs. `data` is the sandbox's folder for private files.
    pub fn start(record: &Record, data: PathBuf) -> Result<Option<Self>> {
        let Record { spec, caller, .. } = record;
        let Some(top) = spec.workspace_in_container() else { return Ok(None) };
        let orders = Orders {
            view: View(vec![(top.clone(), top.clone(), Access::Write)]),
            workspace: Some(top.clone()),
            home: caller.home.clone(),
            git_files: belljar_git::config::outer_files(&caller.home),
            opened: spec.write.iter().map(|mapping| mapping.host.clone()).collect(),
            data: Some(data),
            ..Orders::default()
        };
        let bell = Doorbell::mute().map_err(|cause| Error::os("watch for changes", cause))?;
        let (mut tree, mut seals) = (Tree::new(top, &[], true, 0)?, Seals::new(0, Ledger::wary()));
        tree.advance(&bell, FIRST_FOLDERS)?;
        seals.review(&orders, Some(&mut tree), &bell, None)?;
        tree.started = Some(disk::now());
        Ok(Some(Self { orders, tree, seals, bell, indexes_seen: disk::now() }))
    }

    /// What the user should hear, and has not yet.
    pub fn notices(&mut self) -> Vec<String> {
        let Self { orders, tree, seals, bell, indexes_seen } = self;
        tree.include_packages(&seals.packages_since(indexes_seen));
        let searched = tree.catch_up(bell).and(seals.review(orders, Some(tree), bell, None));
        let failure = searched.err().map(|error| error.to_string());
        let lists = seals.take_news(std::mem::take(&mut tree.unreadable));
        failure.into_iter().chain(notices::naming(lists, orders.workspace.as_deref())).collect()
    }

    /// Keeps them for whoever asks next.
    pub fn store_notices(&mut self) {
        let last = self.notices();
        if let Some(data) = self.orders.data.as_ref().filter(|_| !last.is_empty()) {
            let _ = notices::store(data, &last);
        }
    }
}
