//! Passes a client's HTTP requests on one by one, where the keeper must change their headers.

use std::convert::Infallible;
use std::io;
use std::sync::Mutex;

use belljar_wire::{Error, Result};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use super::Destination;
use crate::keeper::locked;
use crate::network::echo::{Body, Screen};

/// Where requests go, and what is done to them on the way.
pub(crate) trait Upstream: Send + Sync {
    type Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static;

    fn destination(&self) -> &Destination;
    fn connect(&self) -> impl Future<Output = Result<Self::Stream>> + Send;
    /// The request is known to be for the destination. The result is for a reply that could hold
    /// secrets.
    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal>;
}

/// The keeper's own answer to a request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal(pub StatusCode, pub &'static str);

type Reply = Response<Body>;

struct Forwarder<U> {
    upstream: U,
    idle: Mutex<Option<SendRequest<Incoming>>>,
    /// Drives the connection to the server, and ends it with the client's.
    driver: Mutex<JoinSet<hyper::Result<()>>>,
    upgrade: Mutex<Option<(OnUpgrade, OnUpgrade, Option<Screen>)>>,
}

/// Bodies stream, and an upgraded connection, such as a WebSocket, is passed through.
pub(crate) async fn forward(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    upstream: impl Upstream,
) {
    let forwarder = Forwarder {
        upstream,
        idle: Mutex::default(),
        driver: Mutex::default(),
        upgrade: Mutex::default(),
    };
    let service = hyper::service::service_fn(|request| forwarder.answer(request));
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    let _ = server.serve_connection(TokioIo::new(client), service).with_upgrades().await;

    let Some((client, server, screen)) = locked(&forwarder.upgrade).take() else { return };
    if let Ok((client, server)) = tokio::try_join!(client, server) {
        let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
        let _ = match screen {
            Some(screen) => screen.relay(client, server).await,
            None => tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop),
        };
    }
}

impl<U: Upstream> Forwarder<U> {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Reply, Infallible> {
        let to = self.upstream.destination();
        let client_upgrade = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        let prepared =
            confine(&mut head, &to.host, to.port).and_then(|()| self.upstream.prepare(&mut head));
        let screen = match prepared {
            Ok(screen) => screen,
            Err(Refusal(status, reason)) => return Ok(own_reply(status, reason)),
        };
        let exchange = async {
            let mut response = self.send(Request::from_parts(head, body)).await?;
            let server_upgrade = hyper::upgrade::on(&mut response);
            let reply = match &screen {
                Some(screen) => screen.reply(response).await.map_err(|cause| {
                    Error::os(format_args!("search the answer of {to} for secrets"), cause)
                })?,
                None => response.map(|body| body.map_err(io::Error::other).boxed_unsync()),
            };
            if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
                *locked(&self.upgrade) = Some((client_upgrade, server_upgrade, screen));
            }
            Ok(reply)
        };
        Ok(exchange.await.unwrap_or_else(|error: Error| {
            to.keeper.network.failures.note(&error);
            own_reply(StatusCode::BAD_GATEWAY, error.message())
        }))
    }

    async fn send(&self, mut request: Request<Incoming>) -> Result<Response<Incoming>> {
        let failed = |cause| {
            let to = self.upstream.destination();
            Error::os(format_args!("get an answer from {to}"), io::Error::other(cause))
        };
        let idle = locked(&self.idle).take();
        if let Some(mut sender) = idle
            && sender.ready().await.is_ok()
        {
            match sender.try_send_request(request).await {
                Ok(response) => {
                    *locked(&self.idle) = Some(sender);
                    return Ok(response);
                }
                // The server had closed the connection, and has not seen the request.
                Err(mut error) => {
                    request = error.take_message().ok_or_else(|| failed(error.into_error()))?
                }
            }
        }
        let stream = TokioIo::new(self.upstream.connect().await?);
        let mut client = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) =
            client.preserve_header_case(true).handshake(stream).await.map_err(failed)?;
        let mut driver = JoinSet::new();
        driver.spawn(connection.with_upgrades());
        *locked(&self.driver) = driver;
        let response = sender.send_request(request).await.map_err(failed)?;
        *locked(&self.idle) = Some(sender);
        Ok(response)
    }
}

/// Refuses a request that a server or a proxy could pass to another host, or echo.
fn confine(request: &mut Parts, host: &str, port: u16) -> Result<(), Refusal> {
    if [Method::CONNECT, Method::TRACE]
        .iter()
        .any(|it| request.method.as_str().eq_ignore_ascii_case(it.as_str()))
    {
        return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "CONNECT and TRACE are not passed on"));
    }
    let is_ours = |named: &str| {
        let Ok(authority) = named.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
        let rest = named.strip_prefix(authority.host());
        name.eq_ignore_ascii_case(host)
            && rest.is_some_and(|rest| rest.is_empty() || rest == format!(":{port}"))
    };
    let named: Vec<_> = request.headers.get_all(HOST).iter().collect();
    let is_confined = matches!(named[..], [only] if only.to_str().is_ok_and(is_ours))
        && request.uri.authority().is_none_or(|authority| is_ours(authority.as_str()));
    if !is_confined {
        let reason = "the request names another host than its connection";
        return Err(Refusal(StatusCode::MISDIRECTED_REQUEST, reason));
    }
    request.uri = request.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    Ok(())
}

fn own_reply(status: StatusCode, reason: &str) -> Reply {
    let text = Full::from(format!("belljar: {reason}\n"));
    let mut reply = Response::new(text.map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_passed(method: &str, target: &str, hosts: &[&str]) -> bool {
        let request =
            hosts.iter().fold(Request::builder(), |request, host| request.header(HOST, *host));
        let (mut head, ()) = request.method(method).uri(target).body(()).unwrap().into_parts();
        confine(&mut head, "api.test", 443).is_ok()
    }

    #[test]
    fn a_request_must_name_the_host_of_its_connection_and_no_other() {
        for host in ["api.test", "API.test.", "api.test:443"] {
            assert!(is_passed("GET", "/", &[host]), "{host}");
        }
        for host in ["other.test", "api.test:8443", "api.test:x", "other.test@api.test", ""] {
            assert!(!is_passed("GET", "/", &[host]), "{host}");
        }
        assert!(!is_passed("GET", "/", &[]) && !is_passed("GET", "/", &["api.test", "other.test"]));
        assert!(is_passed("GET", "https://api.test/", &["api.test"]));
        assert!(!is_passed("GET", "https://other.test/", &["api.test"]));
        assert!(!is_passed("TRACE", "/", &["api.test"]));
        assert!(!is_passed("CONNECT", "api.test:443", &["api.test"]));
    }
}
