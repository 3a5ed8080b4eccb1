//! The stages of a shutdown, and the work that it waits for.

use belljar::{Error, ErrorCode, Result};
use tokio::sync::watch;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Stage {
    #[default]
    Serving,
    /// No new work begins, and what only watches ends.
    Draining,
    /// All work is cancelled.
    Ending,
}

#[derive(Default)]
pub struct Life {
    stage: watch::Sender<Stage>,
    /// Each receiver is work in progress.
    work: watch::Sender<()>,
}

/// A shutdown waits until this is dropped.
pub type Busy = watch::Receiver<()>;

impl Life {
    pub fn enter(&self, stage: Stage) {
        self.stage.send_replace(stage);
    }

    pub fn is_serving(&self) -> bool {
        *self.stage.borrow() == Stage::Serving
    }

    pub async fn reached(&self, stage: Stage) {
        // It fails only without a sender, and that is borrowed.
        let _ = self.stage.subscribe().wait_for(|now| *now >= stage).await;
    }

    pub fn busy(&self) -> Busy {
        self.work.subscribe()
    }

    pub async fn idle(&self) {
        self.work.closed().await;
    }

    /// For work that a shutdown gives time to finish.
    pub async fn until_end<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.until(Stage::Ending, work).await
    }

    /// For a wait that loses nothing if it is begun again on the next server.
    pub async fn while_serving<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.until(Stage::Draining, wait).await
    }

    async fn until<T>(&self, stage: Stage, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            done = work => done,
            () = self.reached(stage) => {
                Err(Error::new(ErrorCode::ProviderUnavailable, "the server is shutting down"))
            }
        }
    }
}
