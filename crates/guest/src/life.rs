//! When the sandbox's time is up, and whether it is paused.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use belljar_wire::Result;
use belljar_wire::activity::Report;
use belljar_wire::life::{Life, LifeCall};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::activity::Busy;
use crate::changes::Paused;
use crate::guest::Guest;

pub struct Lifetime {
    guest: Rc<Guest>,
    began: Instant,
    end: Cell<Option<Instant>>,
    extended: Notify,
    /// An idle stop would end the processes that a pause is to keep.
    pause: RefCell<Option<(Paused, Busy)>>,
}

impl Lifetime {
    pub fn new(guest: Rc<Guest>) -> Self {
        let began = Instant::now();
        let end = Cell::new(guest.config.ttl.and_then(|ttl| began.checked_add(ttl)));
        Self { guest, began, end, extended: Notify::new(), pause: RefCell::default() }
    }

    pub async fn is_up(&self) {
        loop {
            match self.end.get() {
                Some(end) if timeout_at(end, self.extended.notified()).await.is_err() => return,
                Some(_) => {}
                None => self.extended.notified().await,
            }
        }
    }

    pub async fn answer(&self, call: LifeCall) -> Result<Life> {
        match call {
            LifeCall::Describe => {}
            LifeCall::Extend(ttl) => {
                self.end.set(Instant::now().checked_add(ttl));
                self.extended.notify_one();
            }
            LifeCall::Pause => self.pause().await?,
            LifeCall::Resume => self.resume(),
        }
        let is_paused = self.pause.borrow().is_some();
        let unused_for = self.guest.activity.time_since().unwrap_or_else(|| self.began.elapsed());
        let time_left = self.end.get().map(|end| end.saturating_duration_since(Instant::now()));
        Ok(Life { time_left, unused_for, is_paused })
    }

    pub fn resume(&self) {
        if let Some(pause) = self.pause.take() {
            drop(pause);
            self.guest.helpers.wake_all();
            self.guest.reports.tell(Report::Paused(false));
        }
    }

    async fn pause(&self) -> Result<()> {
        let guest = &self.guest;
        let _files_in_place = guest.loosening.lock().await;
        if self.pause.borrow().is_some() {
            return Ok(());
        }
        let _no_new_work = guest.helpers.suspend().await;
        let paused = Paused::all().await.inspect_err(|_| guest.helpers.wake_all())?;
        self.pause.replace(Some((paused, guest.activity.begin())));
        guest.reports.tell(Report::Paused(true));
        Ok(())
    }
}
