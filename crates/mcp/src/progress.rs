//! Sends a call's output as progress notifications, at a rate that a client can follow.

use std::pin::pin;
use std::time::Duration;

use belljar::tools::CallOptions;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const SHORTEST_GAP: Duration = Duration::from_millis(100);
/// Clients can put off their own timeout while progress comes, so a silent command has some too.
const LONGEST_GAP: Duration = Duration::from_secs(10);
/// Of output that comes faster, the newest is sent. The result has the rest.
const LONGEST_MESSAGE: usize = 8 << 10;

pub struct Progress {
    peer: Peer<RoleServer>,
    token: Option<ProgressToken>,
    unsent: watch::Sender<String>,
}

impl Progress {
    pub fn for_request(context: &RequestContext<RoleServer>) -> Self {
        let token = context.meta.get_progress_token();
        Self { peer: context.peer.clone(), token, unsent: watch::Sender::default() }
    }

    pub fn listen(&self, options: CallOptions) -> CallOptions {
        if self.token.is_none() {
            return options;
        }
        let unsent = self.unsent.clone();
        options.on_progress(move |text| {
            unsent.send_modify(|unsent| {
                unsent.push_str(text);
                let excess = unsent.len().saturating_sub(LONGEST_MESSAGE);
                unsent.drain(..unsent.ceil_char_boundary(excess));
            });
        })
    }

    pub async fn report_during<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(token) = &self.token else { return work.await };
        let mut changes = self.unsent.subscribe();
        let report = async {
            for count in 1u32.. {
                let _ = timeout(LONGEST_GAP, changes.changed()).await;
                let mut notice = ProgressNotificationParam::new(token.clone(), count.into());
                self.unsent.send_if_modified(|unsent| {
                    notice.message = Some(std::mem::take(unsent)).filter(|text| !text.is_empty());
                    false
                });
                // A client that has gone ends the call in its own way.
                let _ = self.peer.notify_progress(notice).await;
                sleep(SHORTEST_GAP).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            finished = pin!(work) => finished,
            never = report => never,
        }
    }
}
