//! One bound on the memory that a server's requests hold, all together. Code that buffers asks a
//! [`Room`] before it grows, and reads nothing while it waits, so its source waits too. Outside an
//! [`Account`]'s scope there is always room.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use belljar_base::locked;
use belljar_wire::{Error, ErrorCode, Result};
use tokio::sync::Notify;

/// Each request has this much for nothing, so that `kill` and `stop` get through a full server.
const ALLOWANCE: usize = 64 << 10;
/// Those who hold the memory may themselves be waiting for the one who wants it.
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);

tokio::task_local!(static CURRENT: Arc<Account>);

/// The memory that accounts share.
pub struct Budget {
    total: usize,
    pool: Mutex<Pool>,
    freed: Notify,
}

struct Pool {
    free: usize,
    /// One account may go past the total. Otherwise all could be half done, and none finish.
    is_overdrawn: bool,
}

/// One request's share. It keeps the most that it has needed until it is dropped.
pub struct Account {
    budget: Arc<Budget>,
    balance: Mutex<Balance>,
}

#[derive(Default)]
struct Balance {
    /// The sum of its rooms.
    used: usize,
    taken: usize,
    has_overdraft: bool,
}

/// The memory of one buffer.
pub struct Room {
    account: Option<Arc<Account>>,
    size: usize,
}

impl Budget {
    /// For this many bytes.
    pub fn new(total: usize) -> Arc<Self> {
        let pool = Mutex::new(Pool { free: total, is_overdrawn: false });
        Arc::new(Self { total, pool, freed: Notify::new() })
    }

    /// Opens an account once `bytes` are free, for what no [`Room`] will ask for.
    pub async fn admit(self: &Arc<Self>, bytes: usize) -> Result<Arc<Account>> {
        let taken = bytes.min(self.total);
        self.wait_until(|pool| pool.take(taken)).await?;
        let balance = Mutex::new(Balance { taken, ..Balance::default() });
        Ok(Arc::new(Account { budget: self.clone(), balance }))
    }

    // No queue: memory that was set aside for a future that is not being polled would be lost.
    async fn wait_until(&self, mut attempt: impl FnMut(&mut Pool) -> bool) -> Result<()> {
        let waited = tokio::time::timeout(LONGEST_WAIT, async {
            loop {
                let freed = self.freed.notified();
                if attempt(&mut locked(&self.pool)) {
                    return;
                }
                freed.await;
            }
        });
        waited.await.map_err(|_| {
            Error::new(ErrorCode::ProviderUnavailable, "the server's memory stayed full")
                .with_hint("stream large outputs, or see [caps] in its policy")
        })
    }
}

impl Pool {
    fn take(&mut self, bytes: usize) -> bool {
        self.free.checked_sub(bytes).map(|left| self.free = left).is_some()
    }
}

impl Account {
    /// The one whose scope this runs in.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// Charges it for the rooms that `work` makes in its own task.
    pub fn scope<F: Future>(self: Arc<Self>, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    fn cover(&self, pool: &mut Pool) -> bool {
        let mut balance = locked(&self.balance);
        let lacking = balance.used.saturating_sub(balance.taken + ALLOWANCE);
        if pool.take(lacking) {
            balance.taken += lacking;
            return true;
        }
        balance.has_overdraft |= !std::mem::replace(&mut pool.is_overdrawn, true);
        balance.has_overdraft
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let Balance { taken, has_overdraft, .. } = *locked(&self.balance);
        if taken > 0 || has_overdraft {
            let mut pool = locked(&self.budget.pool);
            pool.free += taken;
            pool.is_overdrawn &= !has_overdraft;
            self.budget.freed.notify_waiters();
        }
    }
}

impl Room {
    /// With no memory yet.
    pub fn empty() -> Self {
        Self { account: Account::current(), size: 0 }
    }

    /// Waits until it has at least this many bytes.
    pub async fn fit(&mut self, bytes: usize) -> Result<()> {
        let Some(account) = self.account.as_ref().filter(|_| bytes > self.size) else {
            return Ok(());
        };
        locked(&account.balance).used += bytes - std::mem::replace(&mut self.size, bytes);
        account.budget.wait_until(|pool| account.cover(pool)).await
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            locked(&account.balance).used -= self.size;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MEBIBYTE: usize = 1 << 20;

    fn fits(account: &Arc<Account>, bytes: usize) -> bool {
        let fitted = account.clone().scope(async { Room::empty().fit(bytes).await });
        fitted.now_or_never().is_some()
    }

    #[tokio::test]
    async fn one_account_may_overdraw_and_the_rest_wait_unless_they_need_little() {
        let budget = Budget::new(2 * MEBIBYTE);
        let open = |bytes| budget.admit(bytes).now_or_never().map(Result::unwrap);
        let [first, second, third] = [0; 3].map(|bytes| open(bytes).unwrap());
        assert!(fits(&first, 2 * MEBIBYTE) && fits(&second, 9 * MEBIBYTE));
        assert!(!fits(&third, MEBIBYTE) && fits(&third, ALLOWANCE) && open(MEBIBYTE).is_none());

        let waiting = third.scope(async { Room::empty().fit(MEBIBYTE).await });
        let (waited, ()) = tokio::join!(biased; waiting, async { drop(second) });
        waited.unwrap();
        drop(first);
        assert!(open(usize::MAX).is_some());
    }
}
