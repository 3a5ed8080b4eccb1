//! Carries an app's requests one by one, so that a keep-alive client follows a switch of releases
//! and holds up neither a drain nor the sandbox's sleep.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use belljar_wire::network::{relay, reset};
use belljar_wire::{Error, ErrorCode, Result};
use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty, Full};
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::rollout::is_wanted;
use crate::keeper::{Keeper, locked};
use crate::network::{Inside, Lease, Route};

/// Shorter than servers' own limits on idle connections, whose end could cross a request.
const LONGEST_IDLE: Duration = Duration::from_secs(1);
/// How long a request waits for an app that has crashed to listen again.
const LONGEST_OUTAGE: Duration = Duration::from_secs(5);
const OUTAGE_PAUSE: Duration = Duration::from_millis(20);

type Body = BoxBody<Bytes, hyper::Error>;

/// One connection to the app's URL.
struct Client {
    keeper: Arc<Keeper>,
    route: Arc<Route>,
    /// Its connection to the app, between requests.
    idle: Mutex<Option<(Upstream, Instant)>>,
}

struct Upstream {
    port: u16,
    sender: SendRequest<Body>,
    is_reused: bool,
}

/// Sees one client through.
pub(crate) async fn serve(keeper: Arc<Keeper>, route: Arc<Route>, mut socket: TcpStream) {
    let client = Arc::new(Client { keeper, route, idle: Mutex::default() });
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
    let service = hyper::service::service_fn(move |request| client.clone().answer(request));
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    let _ = server.serve_connection(TokioIo::new(socket), service).with_upgrades().await;
}

impl Client {
    async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (lease, mut response) = match self.send(request.map(BodyExt::boxed)).await {
            Ok(answered) => answered,
            Err(error) => return Ok(refusal(&error)),
        };
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(tunnel(upgrade, hyper::upgrade::on(&mut response), lease));
            return Ok(response.map(BodyExt::boxed));
        }
        // These speak of the connection to the app, which the client's outlasts.
        *response.version_mut() = Version::HTTP_11;
        response.headers_mut().remove(CONNECTION);
        response.headers_mut().remove("keep-alive");
        let until_the_body_ends = move |error| {
            let _ = &lease;
            error
        };
        Ok(response.map(|body| body.map_err(until_the_body_ends).boxed()))
    }

    async fn send(
        self: &Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<(Lease, Response<Incoming>)> {
        loop {
            let (lease, mut upstream) = self.upstream().await?;
            let copy = upstream.is_reused.then(|| repeatable(&request)).flatten();
            let mut failure = match upstream.sender.try_send_request(request).await {
                Ok(response) => {
                    self.keep_for_the_next(upstream);
                    return Ok((lease, response));
                }
                Err(failure) => failure,
            };
            // The app may have closed an idle connection just as it was used again.
            let again = failure.take_message().or(copy).filter(|_| upstream.is_reused);
            request = again.ok_or_else(|| Error::protocol(failure.into_error()))?;
        }
    }

    async fn upstream(&self) -> Result<(Lease, Upstream)> {
        if locked(&self.idle).is_some() && is_wanted(&self.keeper) {
            let lease = self.route.lease().await;
            let idle = locked(&self.idle).take().map(|(upstream, _)| upstream);
            if let Some(upstream) = idle.filter(|it| it.port == lease.port && it.sender.is_ready())
            {
                return Ok((lease, Upstream { is_reused: true, ..upstream }));
            }
        }
        let (lease, inside) = self.connect().await?;
        let mut client = hyper::client::conn::http1::Builder::new();
        let made = client.preserve_header_case(true).handshake(TokioIo::new(inside)).await;
        let (sender, connection) = made.map_err(Error::protocol)?;
        tokio::spawn(connection.with_upgrades());
        let upstream = Upstream { port: lease.port, sender, is_reused: false };
        Ok((lease, upstream))
    }

    async fn connect(&self) -> Result<(Lease, Inside)> {
        let mut refused_at = None;
        loop {
            if !is_wanted(&self.keeper) {
                return Err(Error::new(ErrorCode::NotFound, "the app is not running"));
            }
            // First, because a sandbox that wakes holds the route until its app is ready.
            Route::wake(&self.keeper).await?;
            let lease = self.route.lease().await;
            match Route::connect(&self.keeper, lease.port).await {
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

    fn keep_for_the_next(self: &Arc<Self>, mut upstream: Upstream) {
        let client = Arc::downgrade(self);
        tokio::spawn(async move {
            upstream.sender.ready().await.ok()?;
            let since = Instant::now();
            *locked(&client.upgrade()?.idle) = Some((upstream, since));
            sleep(LONGEST_IDLE).await;
            locked(&client.upgrade()?.idle)
                .take_if(|(_, idle_since)| *idle_since == since)
                .map(drop)
        });
    }
}

/// A copy of a request that does no harm if the app sees it twice.
fn repeatable(request: &Request<Body>) -> Option<Request<Body>> {
    (request.method().is_idempotent() && request.body().is_end_stream()).then(|| {
        let mut copy = Request::new(Empty::new().map_err(|never| match never {}).boxed());
        *copy.method_mut() = request.method().clone();
        *copy.uri_mut() = request.uri().clone();
        *copy.version_mut() = request.version();
        *copy.headers_mut() = request.headers().clone();
        copy
    })
}

async fn tunnel(client: OnUpgrade, app: OnUpgrade, _lease: Lease) {
    if let Ok((client, app)) = tokio::try_join!(client, app) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(app)).await;
    }
}

/// Whoever can reach the URL reads this, so it tells nothing of the host.
fn refusal(error: &Error) -> Response<Body> {
    let (status, text) = match error.code() {
        ErrorCode::ProviderUnavailable => {
            (StatusCode::BAD_GATEWAY, "belljar: the app gave no answer\n")
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, "belljar: the app is not running\n"),
    };
    let mut response = Response::new(Full::from(text).map_err(|never| match never {}).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
