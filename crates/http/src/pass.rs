//! A connection's right to stay open, which its latest request gave it.

use std::sync::{Arc, Mutex};
use std::task::Context;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::{Answer, Failure};
use crate::locked;

const CHECK_PERIOD: Duration = Duration::from_secs(2);

/// It outlasts an upgrade, so streams and WebSockets end soon after their token does.
#[derive(Clone, Default)]
pub struct Pass(Arc<Mutex<State>>);

#[derive(Default)]
enum State {
    #[default]
    Free,
    Held {
        _place: OwnedSemaphorePermit,
        lapse: BoxFuture<'static, ()>,
    },
    Lapsed,
}

impl Pass {
    /// Takes one of `places` in place of any that it had, for as long as `is_valid` says.
    pub fn renew(
        &self,
        places: &Arc<Semaphore>,
        is_valid: impl Fn() -> bool + Send + 'static,
    ) -> Answer<()> {
        self.give_up();
        let place = places.clone().try_acquire_owned();
        let _place =
            place.map_err(|_| Failure::too_many("the tenant has too many connections".into()))?;
        let lapse = Box::pin(async move {
            loop {
                tokio::time::sleep(CHECK_PERIOD).await;
                if !is_valid() {
                    return;
                }
            }
        });
        *locked(&self.0) = State::Held { _place, lapse };
        Ok(())
    }

    pub fn give_up(&self) {
        *locked(&self.0) = State::Free;
    }

    pub fn has_lapsed(&self, context: &mut Context<'_>) -> bool {
        let mut state = locked(&self.0);
        if let State::Held { lapse, .. } = &mut *state
            && lapse.as_mut().poll(context).is_ready()
        {
            *state = State::Lapsed;
        }
        matches!(*state, State::Lapsed)
    }
}
