//! Passes a program's requests on, where the keeper must check them or change their headers.

use std::io;
use std::time::Duration;

use belljar_wire::Error;
use belljar_wire::Result;
use hyper::Method;
use hyper::Response;
use hyper::StatusCode;
use hyper::Uri;
use hyper::Version;
use hyper::header::HOST;
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use tokio::io::AsyncRead;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;

use super::Destination;
use super::denial::check_request;
use super::dial::is_loopback;
use crate::echo::{Body, Screen};
use crate::reverse_proxy;
use crate::reverse_proxy::Refusal;

/// A way to an allowed host.
pub trait Upstream: Send + Sync {
    type Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static;

    fn destination(&self) -> &Destination;
    fn connect(&self) -> impl Future<Output = Result<Self::Stream>> + Send;
    /// The request is known to be for the destination. The result is for a reply that could hold
    /// secrets.
    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal>;
}

struct Confined<U>(U);

pub async fn forward(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    way: impl Upstream,
) {
    reverse_proxy::serve(client, Confined(way)).await;
}

pub async fn forward_http2(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    way: impl Upstream + 'static,
) {
    reverse_proxy::http2::serve(client, Confined(way)).await;
}

/// Requests are only checked, and get no secrets.
impl Upstream for Destination {
    type Stream = TcpStream;

    fn destination(&self) -> &Destination {
        self
    }

    async fn connect(&self) -> Result<TcpStream> {
        self.dial().await
    }

    fn prepare(&self, _request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        Ok(None)
    }
}

impl<U: Upstream> reverse_proxy::Upstream for Confined<U> {
    type Stream = U::Stream;
    type Turn = ();
    const LONGEST_IDLE: Option<Duration> = None;

    async fn connect(&self) -> Result<((), U::Stream)> {
        Ok(((), self.0.connect().await?))
    }

    async fn resume(&self) -> Option<()> {
        Some(())
    }

    async fn own_answer(&self, request: &Parts) -> Option<Response<Body>> {
        check_request(self.0.destination(), request).await
    }

    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        let to = self.0.destination();
        confine(request, &to.host, to.port).and_then(|()| self.0.prepare(request))
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::os(format_args!("get an answer from {}", self.0.destination()), cause)
    }

    fn explain(&self, error: &Error) -> (StatusCode, String) {
        self.0.destination().gate.recorder.note_failure(error);
        (StatusCode::BAD_GATEWAY, error.message().to_owned())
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
        (name.eq_ignore_ascii_case(host) || is_loopback(name) && is_loopback(host))
            && rest.is_some_and(|rest| rest.is_empty() || rest == format!(":{port}"))
    };
    let named: Vec<_> = request.headers.get_all(HOST).iter().collect();
    let is_http2 = request.version == Version::HTTP_2;
    let is_named = match named[..] {
        [only] => only.to_str().is_ok_and(is_ours),
        [] => is_http2,
        _ => false,
    };
    let is_confined =
        is_named && request.uri.authority().map_or(!is_http2, |it| is_ours(it.as_str()));
    if !is_confined {
        let reason = "the request names another host than its connection";
        return Err(Refusal(StatusCode::MISDIRECTED_REQUEST, reason));
    }
    if !is_http2 {
        request.uri = request.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hyper::Request;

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
