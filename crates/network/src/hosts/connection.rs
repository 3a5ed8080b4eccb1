//! Sees one connection of a program through.

use std::sync::Arc;
use std::time::Duration;

use belljar_storage::events::{DenialReason, What};
use belljar_wire::network::{NetworkCall, Outbound, WEB_PORTS, is_reset, relay_holding, reset};
use belljar_wire::{Call, Error, ErrorCode, Guest};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::denial::Denial;
use super::dial::is_loopback;
use super::forward::forward_http2;
use super::intercept::{intercept, note_unfilled};
use super::opening::{Opening, Protocol};
use super::proxy::PlainHttp;
use super::rewind::rewound;
use super::{Destination, Gate, forward};
use crate::Inside;

/// Where the way out depends on the protocol, how long the client has to speak first.
const WEB_PATIENCE: Duration = Duration::from_secs(10);
const OTHER_PATIENCE: Duration = Duration::from_millis(250);
const LONGEST_OPENING: Duration = Duration::from_secs(30);

/// How a connection leaves. The bytes are those that were read from the client to decide that.
enum Way {
    Untouched(TcpStream),
    Intercepted(Protocol, Vec<u8>),
    /// Plain HTTP, whose requests are read only to be checked.
    Checked(Protocol, Vec<u8>),
    ByHttpProxy(PlainHttp, Vec<u8>),
}

enum Stop {
    Denied(Denial, Vec<u8>),
    Failed(Error),
    ClientLeft,
}

impl Stop {
    fn denied(to: &Destination, reason: DenialReason) -> Self {
        Self::Denied(Denial::new(&to.host, to.port, reason), Vec::new())
    }
}

pub(super) async fn serve(
    gate: Arc<Gate>,
    guest: Arc<Guest>,
    Outbound { id, host, port }: Outbound,
    sending: impl Send,
) {
    let claimed = Inside::take(&guest, |carry| NetworkCall::Claim { id, carry }).await;
    let Ok(mut client) = claimed.map(|inside| inside.socket) else { return };
    let mut policy = gate.policy.subscribe();
    let mut denied = std::pin::pin!(async {
        drop(policy.wait_for(|policy| !policy.allows(&host, port)).await);
    });
    let to = Destination { gate: gate.clone(), host: host.clone(), port };
    // The guest's word counts for nothing.
    let way = match gate.admit(&host, port).await {
        Ok(()) => tokio::select! {
            biased;
            () = &mut denied => Err(Stop::denied(&to, DenialReason::UserDenied)),
            way = choose_way(&to, &mut client) => way,
        },
        Err(reason) => Err(Stop::denied(&to, reason)),
    };
    match way {
        Ok(Way::Untouched(mut server)) => {
            let mut policy = gate.policy.subscribe();
            let limited =
                async { drop(policy.wait_for(|it| it.limits_requests(&host, port)).await) };
            tokio::select! {
                biased;
                () = denied => [&client, &server].into_iter().for_each(reset),
                () = limited => [&client, &server].into_iter().for_each(reset),
                () = relay_holding(&mut client, &mut server, sending) => {}
            }
            close(&guest, id, client).await;
        }
        Ok(Way::Intercepted(protocol, read)) => tokio::select! {
            biased;
            () = denied => {}
            () = Box::pin(intercept(rewound(client, read), protocol, to)) => {}
        },
        Ok(Way::Checked(Protocol::Http2, read)) => tokio::select! {
            biased;
            () = denied => {}
            () = Box::pin(forward_http2(rewound(client, read), to)) => {}
        },
        Ok(Way::Checked(_, read)) => tokio::select! {
            biased;
            () = denied => {}
            () = Box::pin(forward(rewound(client, read), to)) => {}
        },
        Ok(Way::ByHttpProxy(proxy, read)) => tokio::select! {
            biased;
            () = denied => {}
            () = Box::pin(forward(rewound(client, read), proxy)) => {}
        },
        Err(stop) => {
            // Before the reset, so that the program cannot end without it.
            match stop {
                Stop::Denied(denial, read) => {
                    drop(sending);
                    gate.note_denied(&denial).await;
                    if WEB_PORTS.contains(&port) {
                        return Box::pin(denial.explain(&gate, rewound(client, read))).await;
                    }
                }
                Stop::Failed(error) => gate.recorder.note_failure(&error),
                Stop::ClientLeft => {}
            }
            reset(&client);
            close(&guest, id, client).await;
        }
    }
}

/// A link would turn a reset into an orderly end, and so pass half an answer for a whole one.
async fn close(guest: &Guest, id: u64, client: TcpStream) {
    if guest.is_relayed && is_reset(&client) {
        let _ = guest.call::<()>(&Call::Network(NetworkCall::Reset { id })).await;
    }
}

async fn choose_way(to: &Destination, client: &mut TcpStream) -> Result<Way, Stop> {
    let gate = &to.gate;
    let rule =
        gate.policy().rule_for(&to.host, to.port).map(ToString::to_string).unwrap_or_default();
    gate.recorder.note(&What::Connection { host: to.host.clone(), port: to.port, rule });
    let is_limited = |host: &str| gate.policy().limits_requests(host, to.port);
    let has_secret = || gate.policy().secrets_for(&to.host, to.port).next().is_some();
    let stop = |error: Error| match error.code() {
        ErrorCode::EgressBlocked => Stop::denied(to, DenialReason::PrivateAddress),
        _ => Stop::Failed(error),
    };
    let http_proxy = PlainHttp::find(to);
    let patience = if WEB_PORTS.contains(&to.port) { WEB_PATIENCE } else { OTHER_PATIENCE };
    let has_spoken = (has_secret() || http_proxy.is_some())
        && timeout(patience, client.peek(&mut [0])).await.is_ok();

    let mut server = None;
    if !has_spoken && !is_limited(&to.host) {
        let dialled = to.dial().await.map_err(stop)?;
        let (mut from_client, mut from_server) = ([0], [0]);
        tokio::select! {
            biased;
            spoken = client.peek(&mut from_client) => spoken.map(drop).map_err(|_| Stop::ClientLeft)?,
            // A server that greets first, as databases and mail servers do, does not speak TLS.
            greeting = dialled.peek(&mut from_server) => {
                return greeting.map(|_| Way::Untouched(dialled)).map_err(|cause| stop(to.failure(cause)));
            }
        }
        server = Some(dialled);
    }
    let opening = timeout(LONGEST_OPENING, Opening::read(client)).await;
    let Ok(Ok(Opening { protocol, bytes })) = opening else { return Err(Stop::ClientLeft) };
    let is_intercepted = has_secret()
        && match protocol {
            Protocol::Tls { .. } => true,
            // What stays on this machine needs no TLS.
            Protocol::Http | Protocol::Http2 => is_loopback(&to.host),
            Protocol::Other => false,
        };
    if !is_intercepted {
        note_unfilled(to, &bytes);
    }
    match (&protocol, http_proxy) {
        // One address often serves many sites, and the name chooses among them.
        (Protocol::Tls { server_name: Some(name) }, _)
            if *name != to.host && (!gate.policy().allows(name, to.port) || is_limited(name)) =>
        {
            return Err(Stop::Denied(Denial::new(name, to.port, DenialReason::ServerName), bytes));
        }
        _ if is_intercepted => return Ok(Way::Intercepted(protocol, bytes)),
        (Protocol::Http, Some(proxy)) => {
            to.check_for_proxy().await.map_err(stop)?;
            return Ok(Way::ByHttpProxy(proxy, bytes));
        }
        _ if !is_limited(&to.host) => {}
        (Protocol::Tls { .. }, _) => return Ok(Way::Intercepted(protocol, bytes)),
        (Protocol::Http | Protocol::Http2, _) => return Ok(Way::Checked(protocol, bytes)),
        (Protocol::Other, _) => {
            let denial = Denial::new(&to.host, to.port, DenialReason::RequestNotAllowed);
            return Err(Stop::Denied(denial, bytes));
        }
    }
    let mut server = match server {
        Some(server) => server,
        None => to.dial().await.map_err(stop)?,
    };
    server.write_all(&bytes).await.map_err(|cause| stop(to.failure(cause)))?;
    Ok(Way::Untouched(server))
}
