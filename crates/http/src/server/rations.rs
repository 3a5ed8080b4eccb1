//! Keeps a tenant within its quota, by adding up what it has whenever it asks for more.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use belljar::events::StartCause;
use belljar::state::{DiskUse, FolderStamp, json};
use belljar::units::Size;
use belljar::{Admission, Belljar, Error, ErrorCode, Guard, Options, Result, SandboxState};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::{served, uploads};
use crate::failure::QUOTA_HINT;
use crate::locked;
use crate::policy::{Policy, Quota};

const VERSION: u32 = 1;
const MEBIBYTE: u64 = 1 << 20;

pub struct Rations {
    policy: Arc<Policy>,
    pub quota: Quota,
    /// Without a guard.
    belljar: Belljar,
    /// Its lock is held for the whole of each decision.
    claims: Mutex<Vec<Weak<Claim>>>,
    /// A stop may leave a stamp as it is, so one of these can be too high, but never too low.
    shares: Mutex<HashMap<String, (FolderStamp, Share)>>,
    /// Held by whatever stores an amount that is known only afterwards.
    storing: Arc<tokio::sync::Mutex<()>>,
}

/// A sandbox's limits, and whether it holds or can take its memory and CPU without asking.
type Share = (Limits, bool);

/// What a sandbox is about to have. It counts until the sandbox's own files show it.
struct Claim(String, Share);

/// A sandbox's limits. Those of its last start are stored, since a change waits for the next.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Limits {
    version: u32,
    memory: u64,
    cpus: f64,
    disk: u64,
}

impl Rations {
    pub fn new(policy: Arc<Policy>, quota: Quota, belljar: Belljar) -> Self {
        let (claims, shares, storing) = Default::default();
        Self { policy, quota, belljar, claims, shares, storing }
    }

    pub fn used(&self) -> Result<Quota> {
        let claims = locked(&self.claims);
        locked(&self.shares).clear();
        self.sum(&claims, true)
    }

    /// For what is about to store something outside any sandbox. Returns the bytes that are left.
    pub async fn require_disk(&self) -> Result<u64> {
        let Some(Size(most)) = self.quota.disk else { return Ok(u64::MAX) };
        self.make_room(1).await?;
        let used = self.used()?.disk.map_or(0, |size| size.0);
        let [quota, taken] = in_one_unit(most, used);
        let full = || refusal(format!("the tenant's quota of disk is {quota}, and it has {taken}"));
        most.checked_sub(used).filter(|left| *left > 0).ok_or_else(full)
    }

    /// Removes the tenant's unused caches, if so many bytes more would not fit beside them.
    pub async fn make_room(&self, bytes: u64) -> Result<()> {
        let Some(Size(most)) = self.quota.disk else { return Ok(()) };
        let used = self.sum(&locked(&self.claims), true)?.disk.map_or(0, |size| size.0);
        if used.saturating_add(bytes) <= most {
            return Ok(());
        }
        Box::pin(self.belljar.prune_caches()).await
    }

    /// As [`require_disk`](Self::require_disk), and no other is judged until this one can be counted.
    pub async fn turn_to_store(&self) -> Result<(Admission, u64)> {
        let turn = match self.quota.disk {
            Some(_) => Some(self.storing.clone().lock_owned().await),
            None => None,
        };
        let left = self.require_disk().await?;
        Ok((Box::new(turn), left))
    }

    /// Refuses options that would take the tenant further past its quota.
    pub fn admit_change(&self, name: &str, changes: &Options) -> Result<Admission> {
        if !self.bounds_limits() {
            return Ok(Box::new(()));
        }
        let mut claims = locked(&self.claims);
        let wakes = claims.iter().filter_map(Weak::upgrade).any(|it| it.0 == name && it.1.1);
        let ((own, is_awake), asked) = (self.share(name)?, Limits::of(changes));
        let is_awake = is_awake || wakes;
        let at_stake = Quota {
            memory: self.quota.memory.filter(|_| is_awake && asked.memory > own.memory),
            cpus: self.quota.cpus.filter(|_| is_awake && asked.cpus > own.cpus),
            disk: self.quota.disk.filter(|_| asked.disk > own.disk),
            ..Quota::default()
        };
        let claim = self.claim(&mut claims, Claim(name.to_owned(), (asked, false)), at_stake)?;
        // A connection may have started it with higher limits than any that were noted.
        json::save_unflushed(&self.file(name)?, &own).map(|()| claim)
    }

    fn bounds_limits(&self) -> bool {
        self.quota.memory.is_some() || self.quota.cpus.is_some() || self.quota.disk.is_some()
    }

    fn sum(&self, claims: &[Weak<Claim>], with_disk: bool) -> Result<Quota> {
        // First, so that one which ends meanwhile is not missed both here and in the files.
        let claims: Vec<_> = claims.iter().filter_map(Weak::upgrade).collect();
        let (stamps, mut sum) = (self.belljar.stamps()?, Limits::default());
        let (count, mut shares) = (stamps.len(), locked(&self.shares));
        let earlier = std::mem::replace(&mut *shares, HashMap::with_capacity(count));
        for (name, stamp) in stamps {
            let known = earlier.get(&name).filter(|(then, _)| Some(*then) == stamp).map(|it| it.1);
            // One that has gone, or is damaged, cannot start.
            let Some(share) = known.or_else(|| self.share(&name).ok()) else { continue };
            let claimed = claims.iter().filter(|claim| claim.0 == name).map(|claim| claim.1);
            let (own, is_awake) = claimed.fold(share, |a, b| (a.0.or_higher(b.0), a.1 || b.1));
            sum.disk = sum.disk.saturating_add(own.disk);
            if is_awake {
                (sum.memory, sum.cpus) =
                    (sum.memory.saturating_add(own.memory), sum.cpus + own.cpus);
            }
            shares.extend(stamp.map(|stamp| (name, (stamp, share))));
        }
        let disk = || -> Result<Size> {
            let uploaded = DiskUse::of(&uploads::folder(&self.belljar)).bytes;
            Ok(Size(sum.disk.saturating_add(self.belljar.shared_bytes()? + uploaded)))
        };
        Ok(Quota {
            sandboxes: Some(count),
            memory: Some(Size(sum.memory)),
            cpus: Some((sum.cpus * 1000.0).round() / 1000.0),
            disk: with_disk.then(disk).transpose()?,
            connections: None,
        })
    }

    fn share(&self, name: &str) -> Result<Share> {
        let (sandbox, file) = (self.belljar.open(name)?, self.file(name)?);
        let mut next = Limits::of(&sandbox.rights()?);
        let last: Limits = json::load(&file, VERSION, "").ok().flatten().unwrap_or_default();
        if sandbox.describe()?.state == SandboxState::Running {
            return Ok((next.or_higher(last), true));
        }
        // A lower limit deletes no file.
        if last.disk > next.disk {
            let DiskUse { bytes, is_whole } = DiskUse::of(&file.with_file_name("data"));
            next.disk = if is_whole { bytes.clamp(next.disk, last.disk) } else { last.disk };
        }
        Ok((next, sandbox.ports().and_then(|ports| ports.can_wake()).unwrap_or(false)))
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.belljar.record_files(name)?[0].with_file_name("started-with.json"))
    }

    /// `at_stake` is the part of the quota that the claim takes more of. It is refused only after
    /// every sandbox has been read afresh.
    fn claim(&self, all: &mut Vec<Weak<Claim>>, new: Claim, at_stake: Quota) -> Result<Admission> {
        let claim = Arc::new(new);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&claim));
        let judged = || judge(self.sum(all, at_stake.disk.is_some())?, at_stake);
        judged().or_else(|_| {
            locked(&self.shares).clear();
            judged()
        })?;
        Ok(Box::new(claim))
    }
}

impl Guard for Rations {
    fn admit(&self, options: &Options) -> Result<()> {
        self.policy.admit(options)
    }

    fn admit_checkpoint(&self, rights: Option<Options>) -> Result<()> {
        self.policy.admit_checkpoint(rights)
    }

    fn admit_start(&self, name: &str, cause: StartCause) -> Result<Admission> {
        if cause == StartCause::Port && !self.policy.is_unrestricted() {
            served::note_published(&self.belljar, name)?;
        }
        if !self.bounds_limits() {
            return Ok(Box::new(()));
        }
        let (sandbox, Quota { memory, cpus, disk, .. }) = (self.belljar.open(name)?, self.quota);
        let rights = sandbox.rights()?;
        let set =
            [("memory", memory.is_some()), ("cpus", cpus.is_some()), ("disk", disk.is_some())];
        if let Some((limit, _)) =
            set.iter().find(|(it, is_set)| *is_set && !rights.contains_key(*it))
        {
            let message =
                format!("{name} has no limit of {limit}, and its tenant has a quota of it");
            return Err(Error::new(ErrorCode::PermissionDenied, message).with_hint("give it one"));
        }
        let mut claims = locked(&self.claims);
        let (own, is_awake) = self.share(name)?;
        let at_stake = match cause {
            StartCause::Created => self.quota,
            StartCause::Port if is_awake => Quota::default(),
            _ => Quota { disk: None, ..self.quota },
        };
        let claim = self.claim(&mut claims, Claim(name.to_owned(), (own, true)), at_stake)?;
        json::save_unflushed(&self.file(name)?, &own).map(|()| claim)
    }

    fn admit_storing(&self) -> BoxFuture<'_, Result<Admission>> {
        Box::pin(async { Ok(self.turn_to_store().await?.0) })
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

fn judge(needed: Quota, quota: Quota) -> Result<()> {
    let exceeded = |what: &str, [most, needed]: [String; 2]| {
        Err(refusal(format!(
            "the tenant's quota of {what} is {most}, and this would need {needed}"
        )))
    };
    for (what, sizes) in
        [("memory", quota.memory.zip(needed.memory)), ("disk", quota.disk.zip(needed.disk))]
    {
        if let Some((most, needed)) = sizes.filter(|(most, needed)| needed.0 > most.0) {
            return exceeded(what, in_one_unit(most.0, needed.0));
        }
    }
    match quota.cpus.zip(needed.cpus) {
        Some((most, needed)) if needed > most => {
            exceeded("cpus", [most, needed].map(|count| count.to_string()))
        }
        _ => Ok(()),
    }
}

fn in_one_unit(most: u64, other: u64) -> [String; 2] {
    let (unit, name) = if most.is_multiple_of(MEBIBYTE) { (MEBIBYTE, "M") } else { (1, " bytes") };
    [most, other].map(|bytes| format!("{}{name}", bytes.div_ceil(unit)))
}

fn refusal(message: String) -> Error {
    Error::new(ErrorCode::LimitExceeded, message).with_hint(QUOTA_HINT)
}
