//! Puts what the guest reports into the sandbox's record of events.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use belljar_base::locked;
use belljar_provider::remote;
use belljar_storage::Ledger;
use belljar_storage::events::{EventLog, What};
use belljar_wire::activity::{Report, StopCause};
use belljar_wire::life::Totals;
use belljar_wire::{Call, Capability, Guest, Result};
use tokio::sync::{mpsc, oneshot};

use super::Keeper;

/// Takes those who wait for the record to be up to date. Each is dropped once it is.
#[derive(Default)]
pub(super) struct Watcher(Mutex<Option<mpsc::Sender<oneshot::Sender<()>>>>);

impl Keeper {
    pub(super) fn watch(self: &Arc<Self>, guest: &Arc<Guest>) {
        let Some(folder) = self.folder.clone() else { return };
        let (sender, readers) = mpsc::channel(1);
        *locked(&self.watcher.0) = Some(sender);
        let (keeper, guest, hold) = (self.clone(), guest.clone(), self.hold());
        tokio::spawn(async move {
            let (_hold, log) = (hold, EventLog::of(&folder));
            let heard = keeper.hear(&guest, &log, readers).await;
            // Whoever asks for a stop records it.
            if heard.is_ok() || keeper.is_stopping() {
                return;
            }
            guest.ended().await;
            let detail = remote::cause_of_stop(&folder);
            let has_only_lost_its_link = detail.is_none() && remote::was_running(&folder);
            let is_being_replaced = keeper.guest().is_some() || keeper.is_stopping();
            if !has_only_lost_its_link && !is_being_replaced {
                log.stopped(StopCause::Died, detail);
            }
        });
    }

    fn is_stopping(&self) -> bool {
        self.transition.try_lock().is_err()
    }

    pub(super) async fn catch_up(&self) {
        let (Some(watcher), (reader, is_done)) =
            (locked(&self.watcher.0).clone(), oneshot::channel())
        else {
            return;
        };
        let _ = watcher.send(reader).await;
        let _ = is_done.await;
    }

    async fn count(&self, mut used: Totals) -> Result<()> {
        let (spec, store) = (&self.record().spec, &self.host.store);
        if spec.shares_network() || !spec.supports(Capability::NetworkOff) {
            used.network_bytes = 0;
        }
        if EventLog::of_all(store).has_begun() {
            Ledger::of(store.root()).add(used).await?;
        }
        let Some(folder) = &self.folder else { return Ok(()) };
        Ledger::of(folder.path()).add(used).await
    }

    /// A guest that stops in order waits for this to hang up.
    async fn hear(
        &self,
        guest: &Guest,
        log: &EventLog,
        mut readers: mpsc::Receiver<oneshot::Sender<()>>,
    ) -> Result<()> {
        let ((), mut reports) = guest.call(&Call::Watch).await?;
        let (recorder, mut waiting) = (&self.gate.recorder, VecDeque::new());
        loop {
            let report = tokio::select! {
                report = reports.receive() => report?,
                Some(reader) = readers.recv() => {
                    waiting.push_back(reader);
                    let _ = reports.send(&()).await;
                    continue;
                }
            };
            match report {
                Report::Began(began) => recorder.note(&What::Command(began)),
                Report::Ended(ended) => recorder.note(&What::Exit(ended)),
                Report::Denied { host, port } => self.gate.note_denied_inside(&host, port),
                Report::Paused(true) => recorder.note(&What::Paused),
                Report::Paused(false) => recorder.note(&What::Resumed),
                // A full disk loses the count, and fails no work.
                Report::Used(used) => drop(self.count(used).await),
                Report::Skipped(count) => recorder.note(&What::Gap { events: Some(count) }),
                Report::UpToDate => drop(waiting.pop_front()),
                Report::Stopped(cause) => {
                    cause.into_iter().for_each(|cause| log.stopped(cause, None));
                    return Ok(());
                }
            }
        }
    }
}
