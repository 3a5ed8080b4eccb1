//! What the guest's tasks share.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use belljar_jail::cgroup::Workload;
use belljar_wire::GuestConfig;

use crate::activity::Activity;
use crate::children::Children;
use crate::disk::{Disk, Watch};
use crate::helper::Pool;
use crate::process::Table;
use crate::reports::Reports;

pub struct Guest {
    pub config: GuestConfig,
    pub workload: Workload,
    pub children: Children,
    pub helpers: Pool,
    pub processes: Table,
    /// The folder that outlasts the guest, in a sandbox that has an overlay.
    pub records: Option<OwnedFd>,
    /// Held while a folder of an overlay is being rebuilt, when its files are not all in place.
    pub loosening: tokio::sync::Mutex<()>,
    pub reports: Rc<Reports>,
    pub network: Rc<crate::network::Network>,
    /// What keeps the sandbox from its idle timeout.
    pub activity: Rc<Activity>,
    pub disk: Option<Disk>,
}

impl Guest {
    pub fn disk(&self) -> Option<Watch<'_>> {
        Some(Watch {
            disk: self.disk.as_ref()?,
            processes: &self.processes,
            helpers: &self.helpers,
        })
    }
}
