//! Accepts clients, up to the cap, and speaks HTTP with each.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use axum::Router;
use axum::response::IntoResponse;
use hyper::server::conn::http1::Builder;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::api::Failure;
use super::life::Stage;
use super::listener::{Listener, Stream};
use super::pass::Pass;
use super::site::Site;
use super::stall::Stall;

const OUT_OF_DESCRIPTORS_PAUSE: Duration = Duration::from_millis(50);
/// Past the cap, this many clients at once are told so. The rest are only hung up on.
const MOST_REFUSALS: usize = 64;
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);
const LONGEST_REFUSAL: Duration = Duration::from_secs(1);
/// Long enough that a busy server seldom gives back what it is about to need again.
const RELEASE_DELAY: Duration = Duration::from_secs(1);
const LONGEST_LINGER: Duration = Duration::from_secs(5);
/// A client that has sent nothing for this long is not in the middle of a body.
const LINGER_SILENCE: Duration = Duration::from_millis(200);

/// A client's stream. It keeps its place among the connections when it becomes a WebSocket.
struct Client {
    stream: Box<dyn Stream>,
    stall: Stall,
    lingers_until: Option<Instant>,
    _place: OwnedSemaphorePermit,
    pass: Pass,
    site: Arc<Site>,
}

pub async fn accept(listener: &Listener, site: &Arc<Site>, router: Router) -> Infallible {
    let caps = &site.commons.policy.caps;
    let places = Arc::new(Semaphore::new(caps.connections.get().min(Semaphore::MAX_PERMITS)));
    let refusals = Arc::new(Semaphore::new(MOST_REFUSALS));
    loop {
        let stream = match listener.accept().await {
            Ok(stream) => stream,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a client");
                tokio::time::sleep(OUT_OF_DESCRIPTORS_PAUSE).await;
                continue;
            }
        };
        let (site, tls) = (site.clone(), listener.tls.clone());
        let greet = async move |_place, patience| {
            let stream = match tls {
                Some(tls) => Box::new(timeout(patience, tls.accept(stream)).await.ok()?.ok()?),
                None => stream,
            };
            let stall = Stall::new(site.commons.policy.caps.patience());
            Some(Client { stream, stall, lingers_until: None, _place, pass: Pass::default(), site })
        };
        let (router, cap) = (router.clone(), caps.connections.get());
        if let Ok(place) = places.clone().try_acquire_owned() {
            tokio::spawn(async move {
                if let Some(client) = greet(place, LONGEST_HANDSHAKE).await {
                    serve(client, router).await;
                }
            });
        } else if let Ok(place) = refusals.clone().try_acquire_owned() {
            tokio::spawn(async move {
                if let Some(client) = greet(place, LONGEST_REFUSAL).await {
                    refuse(client, cap).await;
                }
            });
        }
    }
}

async fn serve(client: Client, router: Router) {
    let (server, pass) = (client.site.operator.clone(), client.pass.clone());
    let _busy = server.life.busy();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(pass.clone());
        router.call(request)
    });
    let connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(server.policy.caps.patience())
        .serve_connection(TokioIo::new(client), service);
    let mut connection = pin!(connection.with_upgrades());
    tokio::select! {
        _ = &mut connection => return,
        () = server.life.reached(Stage::Draining) => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

async fn refuse(client: Client, cap: usize) {
    tracing::warn!(cap, "a client was refused: too many connections");
    let answer = service_fn(|_| async move {
        let failure = Failure::too_many(format!("the server has {cap} connections already"));
        Ok::<_, Infallible>(failure.into_response())
    });
    let connection =
        Builder::new().keep_alive(false).serve_connection(TokioIo::new(client), answer);
    let _ = timeout(LONGEST_REFUSAL, connection).await;
}

/// Gives back the memory of clients that have gone, so that a burst does not set the server's size.
pub async fn release_memory(site: &Site) -> Infallible {
    loop {
        site.client_left.notified().await;
        tokio::time::sleep(RELEASE_DELAY).await;
        belljar::helper::release_free_memory();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.site.client_left.notify_one();
    }
}

impl AsyncRead for Client {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.pass.has_lapsed(context) {
            return Poll::Ready(Err(io::ErrorKind::PermissionDenied.into()));
        }
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Client {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.pass.has_lapsed(context) {
            return Poll::Ready(Err(io::ErrorKind::PermissionDenied.into()));
        }
        let polled = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.stall.watch(context, polled).map(Result::flatten)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// Discards the rest of a refused body: a reset could cost the client the refusal.
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.lingers_until.is_none() {
            ready!(Pin::new(&mut self.stream).poll_shutdown(context))?;
            self.lingers_until = Some(Instant::now() + LONGEST_LINGER);
            self.stall = Stall::new(Some(LINGER_SILENCE));
        }
        let mut discarded = [0; 16 << 10];
        while self.lingers_until.is_some_and(|deadline| Instant::now() < deadline) {
            let mut buffer = ReadBuf::new(&mut discarded);
            let polled = Pin::new(&mut self.stream).poll_read(context, &mut buffer);
            let read = ready!(self.stall.watch(context, polled)).flatten();
            if read.is_err() || buffer.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}
