//! Passes a client's HTTP/1 requests on one by one: out to an allowed host, or in to an app.

pub(crate) mod http2;

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use belljar_base::locked;
use belljar_wire::{Error, Result};
use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty, Full};
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use crate::echo::{Body, Screen};

type Sent = BoxBody<Bytes, hyper::Error>;

/// Where requests go, and what is done to them on the way.
pub trait Upstream: Send + Sync {
    type Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static;
    /// What is held until a reply has ended.
    type Turn: Send + 'static;
    /// How long a connection is kept for the client's next request.
    const LONGEST_IDLE: Option<Duration>;

    fn connect(&self) -> impl Future<Output = Result<(Self::Turn, Self::Stream)>> + Send;

    /// Nothing, if the last connection is no good for the next request.
    fn resume(&self) -> impl Future<Output = Option<Self::Turn>> + Send;

    /// The answer to a request that is not to be passed on.
    fn own_answer(&self, _request: &Parts) -> impl Future<Output = Option<Response<Body>>> + Send {
        async { None }
    }

    /// The result is for a reply that could hold secrets.
    fn prepare(&self, _request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        Ok(None)
    }

    fn amend(&self, _reply: &mut Response<Incoming>) {}

    /// Makes an error of a connection that gave no usable reply.
    fn failure(&self, cause: io::Error) -> Error;

    /// The status and the reason that the client is told.
    fn explain(&self, error: &Error) -> (StatusCode, String);
}

/// The proxy's own answer to a request.
#[derive(Clone, Copy, Debug)]
pub struct Refusal(pub StatusCode, pub &'static str);

/// A connection to the server, and when it was last used.
type Idle = (SendRequest<Sent>, Instant);

struct Proxy<U: Upstream> {
    upstream: U,
    idle: Arc<Mutex<Option<Idle>>>,
    /// Drives the connection to the server, and ends it with the client's.
    driver: Mutex<JoinSet<hyper::Result<()>>>,
    tunnel: Mutex<Option<Tunnel<U::Turn>>>,
}

struct Tunnel<T> {
    client: OnUpgrade,
    server: OnUpgrade,
    screen: Option<Screen>,
    _turn: T,
}

/// Bodies stream, and an upgraded connection, such as a WebSocket, is passed through.
pub async fn serve(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    upstream: impl Upstream,
) {
    let proxy = Proxy {
        upstream,
        idle: Arc::default(),
        driver: Mutex::default(),
        tunnel: Mutex::default(),
    };
    let service = hyper::service::service_fn(|request| proxy.answer(request));
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    let _ = server.serve_connection(TokioIo::new(client), service).with_upgrades().await;
    let Some(Tunnel { client, server, screen, _turn }) = locked(&proxy.tunnel).take() else {
        return;
    };
    if let Ok((client, server)) = tokio::try_join!(client, server) {
        let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
        let _ = match screen {
            Some(screen) => screen.relay(client, server).await,
            None => tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop),
        };
    }
}

impl<U: Upstream> Proxy<U> {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let client = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        if let Some(answer) = self.upstream.own_answer(&head).await {
            return Ok(answer);
        }
        let screen = match self.upstream.prepare(&mut head) {
            Ok(screen) => screen,
            Err(Refusal(status, reason)) => return Ok(own_reply(status, reason)),
        };
        let exchange = async {
            let (turn, mut response) = self.send(Request::from_parts(head, body.boxed())).await?;
            let server = hyper::upgrade::on(&mut response);
            self.upstream.amend(&mut response);
            let reply = match &screen {
                Some(screen) => {
                    screen.reply(response).await.map_err(|it| self.upstream.failure(it))?
                }
                None => response.map(|body| body.map_err(io::Error::other).boxed_unsync()),
            };
            if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
                *locked(&self.tunnel) = Some(Tunnel { client, server, screen, _turn: turn });
                return Ok(reply);
            }
            let until_the_body_ends = move |error| {
                let _ = &turn;
                error
            };
            Ok(reply.map(|body| body.map_err(until_the_body_ends).boxed_unsync()))
        };
        Ok(exchange.await.unwrap_or_else(|error: Error| {
            let (status, reason) = self.upstream.explain(&error);
            own_reply(status, &reason)
        }))
    }

    async fn send(&self, mut request: Request<Sent>) -> Result<(U::Turn, Response<Incoming>)> {
        let failed = |cause| self.upstream.failure(io::Error::other(cause));
        let idle = locked(&self.idle).take();
        if let Some((mut sender, _)) = idle
            && let Some(turn) = self.upstream.resume().await
            && sender.ready().await.is_ok()
        {
            let copy = repeatable(&request);
            let mut error = match sender.try_send_request(request).await {
                Ok(response) => {
                    self.keep(sender);
                    return Ok((turn, response));
                }
                Err(error) => error,
            };
            // The server may have closed the connection just as it was used again.
            request = error.take_message().or(copy).ok_or_else(|| failed(error.into_error()))?;
        }
        let (turn, stream) = self.upstream.connect().await?;
        let mut client = hyper::client::conn::http1::Builder::new();
        let made = client.preserve_header_case(true).handshake(TokioIo::new(stream)).await;
        let ((mut sender, connection), mut driver) = (made.map_err(failed)?, JoinSet::new());
        driver.spawn(connection.with_upgrades());
        *locked(&self.driver) = driver;
        let response = sender.send_request(request).await.map_err(failed)?;
        self.keep(sender);
        Ok((turn, response))
    }

    /// A connection whose sender is dropped finishes its reply, and then closes.
    fn keep(&self, sender: SendRequest<Sent>) {
        let (since, idle) = (Instant::now(), Arc::downgrade(&self.idle));
        *locked(&self.idle) = Some((sender, since));
        if let Some(longest) = U::LONGEST_IDLE {
            tokio::spawn(async move {
                tokio::time::sleep(longest).await;
                locked(&*idle.upgrade()?).take_if(|(_, kept)| *kept == since).map(drop)
            });
        }
    }
}

/// A copy of a request that does no harm if the app sees it twice.
fn repeatable(request: &Request<Sent>) -> Option<Request<Sent>> {
    (request.method().is_idempotent() && request.body().is_end_stream()).then(|| {
        let mut copy = Request::new(Empty::new().map_err(|never| match never {}).boxed());
        *copy.method_mut() = request.method().clone();
        *copy.uri_mut() = request.uri().clone();
        *copy.version_mut() = request.version();
        *copy.headers_mut() = request.headers().clone();
        copy
    })
}

pub(crate) fn own_reply(status: StatusCode, reason: &str) -> Response<Body> {
    let text = Full::from(format!("belljar: {reason}\n"));
    let mut reply = Response::new(text.map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
