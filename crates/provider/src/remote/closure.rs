//! Shows that a pod's network is closed. A cluster accepts a policy whether or not it enforces it,
//! and does not say when it has begun to, so the pod has to try.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use belljar_spec::Provider;
use belljar_wire::{Capability, Connection, Error, ErrorCode, Result};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::engine::Engine;
use super::protocol::{Order, answer};

/// How long a policy may take to come into force.
const LONGEST_DELAY: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(250);
/// Most plugins drop packets without a word. In this time the kernel sends a lost one again.
const LONGEST_KNOCK: Duration = Duration::from_secs(2);

/// Returns once the pod at the end of `link` is cut off. Nothing of the workload has run in it yet.
pub(super) async fn confirm(engine: &Engine, link: &mut Connection) -> Result<()> {
    let opening = engine.opening_policies().await?;
    if !opening.is_empty() {
        return Err(open(
            format!("the NetworkPolicy {} lets traffic through", opening.join(" and ")),
            "policies add up: have it leave out pods with the label belljar.sandbox, or use another \
             --namespace",
        ));
    }
    let deadline = Instant::now() + LONGEST_DELAY;
    loop {
        link.send(&Order::Knock).await?;
        let reached: Option<SocketAddr> = answer(link).await.map_err(|error| {
            let hint = "--guest-image must be of this version of Belljar";
            open(format!("it could not be tried: {}", error.message()), hint)
        })?;
        match reached {
            None => return Ok(()),
            Some(_) if Instant::now() < deadline => sleep(PAUSE).await,
            Some(address) => {
                let seconds = LONGEST_DELAY.as_secs();
                return Err(open(
                    format!("after {seconds} s it still reaches the API server at {address}"),
                    "the cluster needs a network plugin that enforces NetworkPolicy, and a node for \
                     the pod that does not run the API server; else use --network host",
                ));
            }
        }
    }
}

/// In the pod: tries the API server, which every pod can reach until a policy stops it. Returns its
/// address if it answered.
pub(super) async fn knock() -> Result<Option<SocketAddr>> {
    let named = |part| std::env::var(format!("KUBERNETES_SERVICE_{part}")).ok();
    let address =
        || Some(SocketAddr::new(named("HOST")?.parse().ok()?, named("PORT")?.parse().ok()?));
    let address =
        address().ok_or_else(|| Error::invalid("the pod is not told the API server's address"))?;
    match timeout(LONGEST_KNOCK, TcpStream::connect(address)).await {
        Ok(Ok(_)) => Ok(Some(address)),
        Ok(Err(cause)) if !is_rejection(cause.kind()) => {
            Err(Error::os(format_args!("connect to {address}"), cause))
        }
        _ => Ok(None),
    }
}

fn is_rejection(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, ConnectionRefused | HostUnreachable | NetworkUnreachable | PermissionDenied)
}

fn open(cause: String, hint: &str) -> Error {
    let message =
        belljar_base::text::printable(&format!("the pod's network is not closed: {cause}"));
    Error::new(ErrorCode::CapabilityUnavailable, message)
        .with_provider(Provider::Kubernetes.to_string())
        .with_capability(Capability::NetworkOff)
        .with_hint(hint)
}
