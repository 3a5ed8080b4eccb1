//! Where a jail's files count towards `--disk`.

use belljar_jail::{Access, Plan, Source};
use belljar_wire::{DiskLimit, GuestConfig};

use crate::Site;

/// Files in memory can go this far past the limit, which is how the guest tells that they did.
const MARGIN: u64 = 1 << 20;

pub(super) fn limit(site: Site<'_>, plan: &mut Plan, guest: &mut GuestConfig) {
    let Some(bytes) = site.record.spec.disk.map(|size| size.0) else { return };
    let written = plan.mounts.iter().filter_map(|mount| match &mount.source {
        Source::Host { path, access: Access::Write } => Some(path.clone()),
        _ => None,
    });
    let mut shared: Vec<_> = written.collect();
    shared.sort();
    shared.dedup_by(|inner, outer| inner.starts_with(outer));
    let (own, since_ms) = (plan.storage.clone(), site.record.created_at_ms);
    guest.disk = Some(DiskLimit { bytes, own, shared, since_ms });

    // The workload cannot delete logs, so they must not be able to fill it.
    let logs = &mut guest.log_limits;
    logs.total_bytes = logs.total_bytes.min(bytes / 4);
    logs.stream_bytes = logs.stream_bytes.min(bytes / 16);

    let host = rustix::system::sysinfo();
    let usual_room = host.totalram * u64::from(host.mem_unit) / 2;
    plan.room_in_memory = Some(bytes.saturating_add(MARGIN)).filter(|room| *room < usual_room);
}
