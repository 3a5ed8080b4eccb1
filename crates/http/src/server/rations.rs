//! Keeps a tenant's sandboxes within its quota, by adding up their limits whenever one starts.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use belljar::state::{FolderStamp, json};
use belljar::units::Size;
use belljar::{Belljar, Error, ErrorCode, Guard, Options, Result, SandboxState};
use serde::{Deserialize, Serialize};

use crate::failure::QUOTA_HINT;
use crate::locked;
use crate::policy::{Policy, Quota};

const VERSION: u32 = 1;

pub struct Rations {
    policy: Arc<Policy>,
    pub quota: Quota,
    /// Without a guard.
    belljar: Belljar,
    starting: Arc<Mutex<HashSet<String>>>,
    /// A stop may leave a stamp as it is, so one of these can be too high, but never too low.
    shares: Mutex<HashMap<String, (FolderStamp, Share)>>,
}

/// A sandbox's limits, and whether it holds or can take its memory and CPU without asking.
type Share = (Limits, bool);

/// A sandbox's limits. Those of its last start are stored, since a change waits for the next.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Limits {
    version: u32,
    memory: u64,
    cpus: f64,
    disk: u64,
}

struct Starting(Arc<Mutex<HashSet<String>>>, String);

impl Rations {
    pub fn new(policy: Arc<Policy>, quota: Quota, belljar: Belljar) -> Self {
        Self { policy, quota, belljar, starting: Arc::default(), shares: Mutex::default() }
    }

    pub fn used(&self) -> Result<Quota> {
        let starting = locked(&self.starting);
        locked(&self.shares).clear();
        self.sum(&starting)
    }

    /// For what is about to store something outside any sandbox.
    pub fn require_disk(&self) -> Result<()> {
        let Some(most) = self.quota.disk else { return Ok(()) };
        let used = self.used()?.disk.unwrap_or(Size(0));
        if used.0 < most.0 { Ok(()) } else { Err(exceeded("disk", used, most)) }
    }

    fn sum(&self, starting: &HashSet<String>) -> Result<Quota> {
        let (stamps, mut sum) = (self.belljar.stamps()?, Limits::default());
        let (count, mut shares) = (stamps.len(), locked(&self.shares));
        let earlier = std::mem::replace(&mut *shares, HashMap::with_capacity(count));
        for (name, stamp) in stamps {
            let known = earlier.get(&name).filter(|(then, _)| Some(*then) == stamp).map(|it| it.1);
            // One that has gone, or is damaged, cannot start.
            let Some((own, is_awake)) = known.or_else(|| self.share(&name).ok()) else { continue };
            sum.disk = sum.disk.saturating_add(own.disk);
            if is_awake || starting.contains(&name) {
                (sum.memory, sum.cpus) =
                    (sum.memory.saturating_add(own.memory), sum.cpus + own.cpus);
            }
            shares.extend(stamp.map(|stamp| (name, (stamp, (own, is_awake)))));
        }
        let saved: u64 = self.belljar.list_checkpoints()?.iter().flatten().map(|it| it.bytes).sum();
        let images: u64 = self.belljar.images().list()?.iter().flatten().map(|it| it.bytes).sum();
        Ok(Quota {
            sandboxes: Some(count),
            memory: Some(Size(sum.memory)),
            cpus: Some((sum.cpus * 1000.0).round() / 1000.0),
            disk: Some(Size(sum.disk.saturating_add(saved + images))),
            connections: None,
        })
    }

    fn share(&self, name: &str) -> Result<Share> {
        let sandbox = self.belljar.open(name)?;
        let next = Limits::of(&sandbox.rights()?);
        if sandbox.describe()?.state != SandboxState::Running {
            let can_wake = sandbox.ports().and_then(|ports| ports.can_wake()).unwrap_or(false);
            return Ok((next, can_wake));
        }
        let last: Option<Limits> = json::load(&self.file(name)?, VERSION, "").unwrap_or_default();
        Ok((next.or_higher(last.unwrap_or_default()), true))
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.belljar.record_files(name)?[0].with_file_name("started-with.json"))
    }

    /// Refuses options that would take the tenant further past its quota.
    pub fn admit_change(&self, name: &str, changes: &Options) -> Result<()> {
        let starting = locked(&self.starting);
        let ((own, is_awake), asked) = (self.share(name)?, Limits::of(changes));
        let is_awake = is_awake || starting.contains(name);
        let more = Limits {
            memory: asked.memory.saturating_sub(own.memory) * u64::from(is_awake),
            cpus: (asked.cpus - own.cpus).max(0.0) * f64::from(is_awake),
            disk: asked.disk.saturating_sub(own.disk),
            ..own
        };
        let is_more = more.memory > 0 || more.cpus > 0.0 || more.disk > 0;
        if is_more { self.require_room(&starting, more) } else { Ok(()) }
    }

    /// It refuses only after it has read every sandbox afresh.
    fn require_room(&self, starting: &HashSet<String>, more: Limits) -> Result<()> {
        self.judge(self.sum(starting)?, more).or_else(|_| {
            locked(&self.shares).clear();
            self.judge(self.sum(starting)?, more)
        })
    }

    fn judge(&self, used: Quota, more: Limits) -> Result<()> {
        let sizes = [
            ("memory", used.memory, more.memory, self.quota.memory),
            ("disk", used.disk, more.disk, self.quota.disk),
        ];
        for (what, used, more, most) in sizes {
            let needed = Size(used.map_or(0, |size| size.0).saturating_add(more));
            most.filter(|most| needed.0 > most.0)
                .map_or(Ok(()), |most| Err(exceeded(what, needed, most)))?;
        }
        let needed = used.cpus.unwrap_or_default() + more.cpus;
        self.quota
            .cpus
            .filter(|most| needed > *most)
            .map_or(Ok(()), |most| Err(exceeded("cpus", needed, most)))
    }
}

impl Guard for Rations {
    fn admit(&self, options: &Options) -> Result<()> {
        self.policy.admit(options)
    }

    fn admit_checkpoint(&self, rights: Option<Options>) -> Result<()> {
        self.policy.admit_checkpoint(rights)
    }

    fn admit_start(&self, name: &str) -> Result<Box<dyn Send + Sync>> {
        let Quota { memory, cpus, disk, .. } = self.quota;
        if memory.is_none() && cpus.is_none() && disk.is_none() {
            return Ok(Box::new(()));
        }
        let rights = self.belljar.open(name)?.rights()?;
        let set =
            [("memory", memory.is_some()), ("cpus", cpus.is_some()), ("disk", disk.is_some())];
        if let Some((limit, _)) =
            set.iter().find(|(it, is_set)| *is_set && !rights.contains_key(*it))
        {
            let message =
                format!("{name} has no limit of {limit}, and its tenant has a quota of it");
            return Err(Error::new(ErrorCode::PermissionDenied, message).with_hint("give it one"));
        }
        let mut starting = locked(&self.starting);
        starting.insert(name.to_owned());
        let judged = self.require_room(&starting, Limits::default());
        let noted =
            judged.and_then(|()| json::save_unflushed(&self.file(name)?, &Limits::of(&rights)));
        noted.inspect_err(|_| _ = starting.remove(name))?;
        Ok(Box::new(Starting(self.starting.clone(), name.to_owned())))
    }
}

impl Limits {
    fn of(options: &Options) -> Self {
        let amount = |name: &str| options.get(name).and_then(|value| value.as_f64()).unwrap_or(0.0);
        Self {
            version: VERSION,
            memory: amount("memory") as u64,
            cpus: amount("cpus"),
            disk: amount("disk") as u64,
        }
    }

    fn or_higher(self, other: Self) -> Self {
        Self {
            memory: self.memory.max(other.memory),
            cpus: self.cpus.max(other.cpus),
            disk: self.disk.max(other.disk),
            ..self
        }
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        locked(&self.0).remove(&self.1);
    }
}

fn exceeded(what: &str, needed: impl std::fmt::Display, most: impl std::fmt::Display) -> Error {
    let message = format!("the tenant's quota of {what} is {most}, and this would need {needed}");
    Error::new(ErrorCode::LimitExceeded, message).with_hint(QUOTA_HINT)
}
