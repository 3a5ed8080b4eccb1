//! What the guest's tasks share.

use std::rc::Rc;

use belljar_jail::cgroup::Workload;
use belljar_wire::GuestConfig;

use crate::activity::Activity;
use crate::children::Children;
use crate::helper::Pool;
use crate::process::Table;

pub struct Guest {
    pub config: GuestConfig,
    pub workload: Workload,
    pub children: Children,
    pub helpers: Pool,
    pub processes: Table,
    pub network: Rc<crate::network::Network>,
    /// What keeps the sandbox from its idle timeout.
    pub activity: Rc<Activity>,
}
