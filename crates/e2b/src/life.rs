//! A sandbox's life as E2B has it: it runs until its time is up, and is then paused or removed.

use std::sync::Arc;
use std::time::Duration;

use belljar::state::json::{self, now_ms};
use belljar::{ErrorCode, Sandbox, SandboxState};
use futures_util::future::BoxFuture;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::sleep;

use crate::record::{self, Ending, Keys, Record};
use crate::refusal::{Answer, Refusal};
use crate::registry::{Known, Registry};
use crate::tenant::Tenant;

/// So long after its time is up, a sandbox whose server is away stops by itself.
const MARGIN: Duration = Duration::from_secs(60);
const FOR_EVER: Duration = Duration::from_secs(50 * 365 * 24 * 60 * 60);
const RETRY_PAUSE: Duration = Duration::from_secs(10);
const USUAL_TIMEOUT: u32 = 300;

/// The right to change a sandbox, which has been brought up to date.
pub struct Turn {
    registry: Arc<Registry>,
    tenant: Arc<dyn Tenant>,
    pub known: Arc<Known>,
    pub record: Record,
    _held: OwnedMutexGuard<()>,
}

pub fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

pub fn longest(tenant: &dyn Tenant, limit: &str) -> Duration {
    tenant.longest(limit).unwrap_or(FOR_EVER)
}

pub fn timeout_or_usual(tenant: &dyn Tenant, given: Option<u32>) -> Duration {
    let usual = || seconds(USUAL_TIMEOUT).min(longest(tenant, "ttl"));
    given.map_or_else(usual, seconds)
}

/// It is never less than `timeout`, so the policy refuses a timeout that is too long.
pub fn ttl(tenant: &dyn Tenant, timeout: Duration) -> Duration {
    timeout.max((timeout + MARGIN).min(longest(tenant, "ttl")))
}

pub fn from_now(timeout: Duration) -> u64 {
    now_ms() + timeout.as_millis() as u64
}

/// Finds one of the tenant's sandboxes, and from then on sees to its end.
pub fn find(registry: &Arc<Registry>, tenant: &Arc<dyn Tenant>, id: &str) -> Answer<Arc<Known>> {
    let known = match registry.get(id) {
        Some(known) => known,
        None if record::is_id(id) => {
            let file = record::file(tenant.belljar(), id)?;
            let record = Record::load(&file)?.ok_or_else(missing)?;
            let (known, is_new) = registry.add(tenant.name(), id, file, record);
            if is_new {
                let records = known.record.subscribe();
                tokio::spawn(keep_time(registry.clone(), tenant.clone(), id.to_owned(), records));
            }
            known
        }
        None => return Err(missing()),
    };
    if known.tenant.as_deref() == tenant.name() { Ok(known) } else { Err(missing()) }
}

pub fn missing() -> Refusal {
    Refusal::missing("the sandbox")
}

/// A sandbox for the traffic that goes into it.
pub async fn enter(
    registry: &Arc<Registry>,
    tenant: &Arc<dyn Tenant>,
    id: &str,
) -> Answer<(Arc<Known>, Sandbox)> {
    let mut turn = match Turn::take(registry, tenant, id).await {
        Err(refusal) if refusal.is(ErrorCode::NotFound) => return Err(Refusal::gone()),
        taken => taken?,
    };
    let timeout = match (turn.record.is_paused, turn.record.resumes_for) {
        (true, None) => return Err(Refusal::gone().with_hint("it is paused: connect to it")),
        (true, Some(count)) => seconds(count),
        (false, _) => Duration::ZERO,
    };
    let sandbox = turn.run_for_at_least(timeout).await?;
    Ok((turn.known, sandbox))
}

/// For a stream whose process has been ended. The turn comes after the kill or the stop that did it.
pub async fn has_ended(registry: &Arc<Registry>, tenant: &Arc<dyn Tenant>, id: &str) -> bool {
    !Turn::take(registry, tenant, id).await.is_ok_and(|turn| !turn.record.is_paused)
}

fn keep_time(
    registry: Arc<Registry>,
    tenant: Arc<dyn Tenant>,
    id: String,
    mut records: watch::Receiver<Record>,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        while records.has_changed().is_ok() {
            let due = records.borrow_and_update().due_at_ms();
            let left = due.map(|due| Duration::from_millis(due.saturating_sub(now_ms())));
            tokio::select! {
                _ = records.changed() => continue,
                () = sleep(left.unwrap_or(FOR_EVER)) => {}
            }
            match Turn::take(&registry, &tenant, &id).await.err() {
                None => {}
                Some(refusal) if refusal.is(ErrorCode::NotFound) => return,
                Some(refusal) => {
                    let cause = refusal.error.message();
                    tracing::warn!(sandbox = id, cause, "a sandbox outlasts its timeout");
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    })
}

impl Turn {
    pub async fn take(
        registry: &Arc<Registry>,
        tenant: &Arc<dyn Tenant>,
        id: &str,
    ) -> Answer<Self> {
        let known = find(registry, tenant, id)?;
        let _held = known.turn.clone().lock_owned().await;
        // Another server, or Belljar's own interfaces, may have changed or removed it.
        let Some(record) = Record::load(&known.file)? else {
            registry.forget(id);
            return Err(missing());
        };
        known.record.send_replace(record.clone());
        let (registry, tenant) = (registry.clone(), tenant.clone());
        let mut turn = Self { registry, tenant, known, record, _held };
        if turn.record.is_due() {
            if turn.record.is_paused || turn.record.on_timeout == Ending::Kill {
                return turn.kill().await.and(Err(missing()));
            }
            if turn.record.on_timeout == Ending::Stop || turn.pause(true).await.is_err() {
                turn.pause(false).await?;
            }
        }
        Ok(turn)
    }

    pub fn save(&self) -> Answer<()> {
        json::save(&self.known.file, &self.record)?;
        self.known.record.send_replace(self.record.clone());
        Ok(())
    }

    pub fn served(&self) -> Answer<Sandbox> {
        Ok(self.tenant.served(&self.known.id)?)
    }

    pub fn held(&self) -> Answer<Sandbox> {
        Ok(self.tenant.held(&self.known.id)?)
    }

    pub fn keys_of(&mut self, holder: &str) -> Answer<Keys> {
        if let Some(keys) = self.record.keys.iter().find(|keys| keys.holder == holder) {
            return Ok(keys.clone());
        }
        let keys = Keys::new(holder)?;
        self.record.keys.retain(|old| self.tenant.knows(&old.holder));
        self.record.keys.push(keys.clone());
        self.save().map(|()| keys)
    }

    pub async fn kill(self) -> Answer<()> {
        match self.tenant.remove(&self.known.id).await {
            Err(refusal) if !refusal.is(ErrorCode::NotFound) => return Err(refusal),
            _ => self.registry.forget(&self.known.id),
        }
        Ok(())
    }

    pub async fn pause(&mut self, keeps_memory: bool) -> Answer<()> {
        let held = self.held()?;
        if keeps_memory && is_running(&held)? {
            let sandbox = self.served()?;
            self.tenant.extend(&sandbox, longest(&*self.tenant, "ttl")).await?;
            sandbox.pause().await?;
        } else {
            held.stop().await?;
        }
        (self.record.is_paused, self.record.ends_at_ms) = (true, now_ms());
        self.save()
    }

    /// Resumes it if need be, and starts it if something else has stopped it.
    pub async fn run_for_at_least(&mut self, timeout: Duration) -> Answer<Sandbox> {
        let (sandbox, end) = (self.served()?, self.record.ends_at_ms);
        let left = Duration::from_millis(end.saturating_sub(now_ms()));
        if self.record.is_paused || timeout > left || !is_running(&sandbox)? {
            self.run_for(timeout.max(left)).await?;
        }
        Ok(sandbox)
    }

    pub async fn run_for(&mut self, timeout: Duration) -> Answer<()> {
        let sandbox = self.served()?;
        sandbox.start().await?;
        self.tenant.extend(&sandbox, ttl(&*self.tenant, timeout)).await?;
        if self.record.is_paused {
            sandbox.resume().await?;
        }
        (self.record.is_paused, self.record.ends_at_ms) = (false, from_now(timeout));
        self.save()
    }
}

pub fn is_running(sandbox: &Sandbox) -> Answer<bool> {
    Ok(sandbox.describe()?.state == SandboxState::Running)
}
