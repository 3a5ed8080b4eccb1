//! Bounds the connections that a keeper carries, so that it always has descriptors for its calls.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// In each direction. Further connections wait their turn.
const MOST_CONNECTIONS: u64 = 2048;
/// Its two sockets and its call, in each of the two directions.
const DESCRIPTORS_EACH: u64 = 6;
const SPARE_DESCRIPTORS: u64 = 256;
/// So many fit under any usual limit on open files.
const FEW: usize = 32;

pub(super) struct Capacity {
    free: Arc<Semaphore>,
    total: usize,
}

impl Capacity {
    pub fn new() -> Self {
        let descriptors = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
        let fitting = descriptors.saturating_sub(SPARE_DESCRIPTORS) / DESCRIPTORS_EACH;
        let total = fitting.clamp(1, MOST_CONNECTIONS) as usize;
        Self { free: Arc::new(Semaphore::new(total)), total }
    }

    /// Room for one more connection, until the result is dropped.
    pub async fn admit(&self) -> Option<OwnedSemaphorePermit> {
        if self.total - self.free.available_permits() == FEW {
            raise_open_files();
        }
        self.free.clone().acquire_owned().await.ok()
    }
}

/// Only under load, because the keeper may be part of a program that did not ask for this.
fn raise_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let needed = MOST_CONNECTIONS * DESCRIPTORS_EACH + SPARE_DESCRIPTORS;
    let wanted = needed.min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
