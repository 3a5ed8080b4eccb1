//! A count of the things under way, which can be awaited without polling.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

#[derive(Default)]
pub struct Activity {
    under_way: Cell<usize>,
    last_change: Cell<Option<Instant>>,
    changed: Notify,
}

/// Counts as activity until it is dropped.
pub struct Busy(Rc<Activity>);

impl Activity {
    pub fn begin(self: &Rc<Self>) -> Busy {
        self.set(self.under_way.get() + 1);
        Busy(self.clone())
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.get() == 0
    }

    /// Completes if something is under way, or else at the next change.
    pub async fn begun(&self) {
        if self.under_way.get() == 0 {
            self.changed.notified().await;
        }
    }

    pub async fn idle(&self) {
        while !self.is_idle() {
            self.changed.notified().await;
        }
    }

    pub async fn idle_for(&self, period: Duration) {
        loop {
            self.idle().await;
            if tokio::time::timeout(period, self.changed.notified()).await.is_err() {
                return;
            }
        }
    }

    /// Nothing, if there has been none.
    pub fn time_since(&self) -> Option<Duration> {
        let since = self.last_change.get()?;
        Some(if self.under_way.get() > 0 { Duration::ZERO } else { since.elapsed() })
    }

    fn set(&self, count: usize) {
        self.last_change.set(Some(Instant::now()));
        self.under_way.set(count);
        self.changed.notify_waiters();
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.set(self.0.under_way.get() - 1);
    }
}
