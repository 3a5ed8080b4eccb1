//! Carries an app's requests one by one, so that a keep-alive client follows a switch of releases
//! and holds up neither a drain nor the sandbox's sleep.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use belljar_network::reverse_proxy::{self, Upstream};
use belljar_network::{Inside, Lease, Route};
use belljar_wire::network::{relay, reset};
use belljar_wire::{Error, ErrorCode, Result};
use hyper::body::Incoming;
use hyper::header::CONNECTION;
use hyper::{Response, StatusCode, Version};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::rollout::Steward;

/// How long a request waits for an app that has crashed to listen again.
const LONGEST_OUTAGE: Duration = Duration::from_secs(5);
const OUTAGE_PAUSE: Duration = Duration::from_millis(20);

/// One connection to the app's URL.
struct Client {
    steward: Arc<Steward>,
    route: Arc<Route>,
    /// Where its last connection to the app led.
    port: AtomicU16,
}

/// Sees one client through.
pub(super) async fn serve(steward: Arc<Steward>, route: Arc<Route>, mut socket: TcpStream) {
    let client = Client { steward, route, port: AtomicU16::new(0) };
    let _ = socket.set_nodelay(true);
    let mut start = [0; 4];
    if !socket.peek(&mut start).await.is_ok_and(|length| length > 0) {
        return;
    }
    // TLS, or HTTP/2 without it.
    if !start[0].is_ascii_uppercase() || start == *b"PRI " {
        return match client.connect().await {
            Ok((_lease, mut inside)) => relay(&mut socket, &mut inside.socket).await,
            Err(_) => reset(&socket),
        };
    }
    reverse_proxy::serve(socket, client).await;
}

impl Upstream for Client {
    type Stream = Inside;
    type Turn = Lease;
    /// Shorter than servers' own limits on idle connections, whose end could cross a request.
    const LONGEST_IDLE: Option<Duration> = Some(Duration::from_secs(1));

    async fn connect(&self) -> Result<(Lease, Inside)> {
        let mut refused_at = None;
        loop {
            if !self.steward.is_wanted() {
                return Err(Error::new(ErrorCode::NotFound, "the app is not running"));
            }
            // First, because a sandbox that wakes holds the route until its app is ready.
            self.steward.keeper.wake().await?;
            let lease = self.route.lease().await;
            self.port.store(lease.port, Ordering::Relaxed);
            match self.steward.keeper.connect(lease.port).await {
                Err(error) if error.code() == ErrorCode::NotFound => {
                    if refused_at.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE {
                        return Err(error);
                    }
                }
                connected => return Ok((lease, connected?)),
            }
            drop(lease);
            sleep(OUTAGE_PAUSE).await;
        }
    }

    async fn resume(&self) -> Option<Lease> {
        if !self.steward.is_wanted() {
            return None;
        }
        Some(self.route.lease().await).filter(|it| it.port == self.port.load(Ordering::Relaxed))
    }

    /// These speak of the connection to the app, which the client's outlasts.
    fn amend(&self, reply: &mut Response<Incoming>) {
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            *reply.version_mut() = Version::HTTP_11;
            reply.headers_mut().remove(CONNECTION);
            reply.headers_mut().remove("keep-alive");
        }
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::protocol(cause)
    }

    /// Whoever can reach the URL reads this, so it tells nothing of the host.
    fn explain(&self, error: &Error) -> (StatusCode, String) {
        match error.code() {
            ErrorCode::ProviderUnavailable => {
                (StatusCode::BAD_GATEWAY, "the app gave no answer".into())
            }
            _ => (StatusCode::SERVICE_UNAVAILABLE, "the app is not running".into()),
        }
    }
}
