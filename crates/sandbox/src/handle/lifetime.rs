//! Pausing a sandbox, and the times at which it ends.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use belljar_storage::events::EventLog;
use belljar_storage::{Folder, Ledger, release};
use belljar_wire::activity::StopCause;
use belljar_wire::life::{Life, LifeCall, Totals};
use belljar_wire::{Call, Capability, Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Purpose, Sandbox, destroy};

/// Where a sandbox is in its life. Times are in milliseconds since 1970.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Lifetime {
    /// Whether its processes are held still. Only [`Sandbox::inspect`] asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
    /// When it was last in use. Of a running one, only [`Sandbox::inspect`] asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_used_at_ms: Option<u64>,
    /// When its `ttl` will stop it. Only [`Sandbox::inspect`] asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at_ms: Option<u64>,
    /// Why it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_cause: Option<StopCause>,
    /// From when its `delete_after` lets it be removed, unless it is started first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletes_at_ms: Option<u64>,
}

impl Sandbox {
    /// Has a running sandbox stop `ttl` from now, whatever its option says.
    pub async fn extend(&self, ttl: Duration) -> Result<()> {
        if ttl.is_zero() {
            return Err(Error::invalid("the time to live must be more than 0"));
        }
        self.ask_life(LifeCall::Extend(ttl)).await.map(drop)
    }

    pub async fn pause(&self) -> Result<()> {
        self.require(Capability::Exec, "pausing")?;
        self.ask_life(LifeCall::Pause).await.map(drop)
    }

    pub async fn unpause(&self) -> Result<()> {
        self.ask_life(LifeCall::Resume).await.map(drop)
    }

    pub fn totals(&self) -> Result<Totals> {
        self.folder().map_or(Ok(Totals::default()), |folder| Ledger::of(folder.path()).read())
    }

    /// Whether it has been stopped for its `delete_after`.
    pub fn is_due(&self) -> Result<bool> {
        let has_end = self.reload()?.spec.delete_after.is_some();
        let Some(folder) = self.folder().filter(|_| has_end) else { return Ok(false) };
        if self.is_running()? {
            return Ok(false);
        }
        // After a power cut, the time counts from now.
        if let Some(_held) = folder.try_lock()
            && !self.is_running()?
        {
            EventLog::of(folder).stopped(StopCause::Died, None);
        }
        Ok(self.at_rest(folder).deletes_at_ms.is_some_and(|end| end <= in_ms(SystemTime::now())))
    }

    /// As `remove`, unless someone has started it meanwhile. It says whether it has gone.
    pub async fn remove_if_due(&self) -> Result<bool> {
        let Some(folder) = self.folder() else { return Ok(false) };
        let lock = folder.lock().await?;
        if !self.is_due()? {
            return Ok(false);
        }
        self.stop_if_unchanged(Some(&lock)).await?;
        destroy(self.host(), folder, &lock).await?;
        release(&self.host().store, &self.record().volumes).await.map(|()| true)
    }

    /// What its files say, while it is stopped.
    pub(super) fn at_rest(&self, folder: &Folder) -> Lifetime {
        let Some((time, cause)) = EventLog::of(folder).last_stop() else {
            return Lifetime::default();
        };
        let spec = &self.record().spec;
        let idle = spec.idle_timeout.filter(|_| cause == StopCause::IdleTimeout);
        Lifetime {
            last_used_at_ms: time.checked_sub(idle.map_or(Duration::ZERO, |it| it.0)).map(in_ms),
            stop_cause: Some(cause),
            deletes_at_ms: spec.delete_after.and_then(|it| time.checked_add(it.0)).map(in_ms),
            ..Lifetime::default()
        }
    }

    /// What its guest says, while it runs.
    pub(super) async fn in_progress(&self) -> Option<Lifetime> {
        let (life, now) = (self.ask_life(LifeCall::Describe).await.ok()?, SystemTime::now());
        Some(Lifetime {
            paused: Some(life.is_paused),
            last_used_at_ms: now.checked_sub(life.unused_for).map(in_ms),
            expires_at_ms: life.time_left.and_then(|left| now.checked_add(left)).map(in_ms),
            ..Lifetime::default()
        })
    }

    async fn ask_life(&self, call: LifeCall) -> Result<Life> {
        self.ask(&Call::Life(call), Purpose::Running).await
    }
}

fn in_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX)
}
