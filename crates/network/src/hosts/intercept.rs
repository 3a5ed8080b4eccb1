//! Stands between a program and a host that has secrets, and reads its requests.

use std::io;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use belljar_base::locked;
use belljar_wire::{Error, Result};
use hyper::http::request::Parts;
use rustls::pki_types::ServerName;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncWrite, Join, ReadBuf, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{LazyConfigAcceptor, TlsConnector};

use super::forward::{forward, forward_http2};
use super::opening::Protocol;
use super::{Destination, Refusal, Upstream};
use crate::echo::Screen;
use crate::secrets::fill_request;
use crate::trust::{HTTP_1, HTTP_2, tls_error};

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(30);
/// A server closes a connection on which nothing is asked.
const LONGEST_UNUSED: Duration = Duration::from_secs(2);

/// A server on this machine, without TLS.
struct Nearby(Destination);

struct Verified {
    to: Destination,
    is_http2: bool,
    /// The attempt that showed what the server speaks, until a request uses it.
    first: Mutex<Option<(Instant, Result<TlsStream<TcpStream>>)>>,
}

/// Many servers close without TLS's farewell. HTTP notices a cut answer by itself.
struct Lenient(ReadHalf<TlsStream<TcpStream>>);

pub(super) async fn intercept(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    protocol: Protocol,
    to: Destination,
) {
    match protocol {
        Protocol::Tls { .. } => match end_tls(client, &to).await {
            Ok((client, server)) if server.is_http2 => forward_http2(client, server).await,
            Ok((client, server)) => forward(client, server).await,
            Err(error) => to.gate.recorder.note_failure(&error),
        },
        Protocol::Http2 => forward_http2(client, Nearby(to)).await,
        Protocol::Http | Protocol::Other => forward(client, Nearby(to)).await,
    }
}

/// Explains the refusal that a server will give to a placeholder in these first bytes.
pub(super) fn note_unfilled(to: &Destination, opening: &[u8]) {
    let policy = to.gate.policy();
    let mut secrets = policy.secrets.iter().filter(|secret| secret.rule.covers(&to.host));
    if let Some(secret) =
        secrets.find(|it| String::from_utf8_lossy(opening).contains(&it.placeholder))
    {
        let error = Error::invalid(format!("{to} got {}, not its value", secret.placeholder));
        let hint = "a value goes only to its own port, by HTTPS or by plain HTTP to localhost";
        to.gate.recorder.note_failure(&error.with_hint(hint));
    }
}

/// The program gets HTTP/2 only if the server speaks it, so no request needs translating.
async fn end_tls<C: AsyncRead + AsyncWrite + Unpin>(
    client: C,
    to: &Destination,
) -> Result<(tokio_rustls::server::TlsStream<C>, Verified)> {
    let refused = |cause| {
        Error::os(format_args!("agree on TLS with a program that connected to {to}"), cause)
            .with_hint("for a host with a secret, it must speak HTTP and trust $SSL_CERT_FILE")
    };
    let hello = LazyConfigAcceptor::new(Acceptor::default(), client).await.map_err(refused)?;
    let offers = |name| hello.client_hello().alpn().is_some_and(|mut all| all.any(|it| it == name));
    let mut server = Verified { to: to.clone(), is_http2: false, first: Mutex::default() };
    if offers(HTTP_2[0]) {
        let has_choice = offers(HTTP_1[0]);
        let both = [HTTP_2[0], HTTP_1[0]];
        let first = verify(to, if has_choice { &both } else { HTTP_2 }).await;
        server.is_http2 = !has_choice
            || first.as_ref().is_ok_and(|it| it.get_ref().1.alpn_protocol() == Some(HTTP_2[0]));
        server.first = Mutex::new(Some((Instant::now(), first)));
    }
    let authority = to.gate.secrets.authority(&to.gate.sandbox)?;
    let config = authority.server_for(&to.host, server.protocols())?;
    let client = promptly(hello.into_stream(config)).await.map_err(refused)?;
    Ok((client, server))
}

async fn verify(to: &Destination, protocols: &[&[u8]]) -> Result<TlsStream<TcpStream>> {
    let client = to.gate.trust.get(&to.gate.policy().ca_files)?.client(protocols)?;
    let name = ServerName::try_from(to.host.clone()).map_err(tls_error)?;
    let server = promptly(TlsConnector::from(client).connect(name, to.dial().await?)).await;
    server.map_err(|cause| Error::os(format_args!("verify {to}"), cause))
}

async fn promptly<T>(handshake: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(LONGEST_HANDSHAKE, handshake).await.unwrap_or_else(|late| Err(late.into()))
}

/// Every request that the keeper reads passes here.
fn prepare(to: &Destination, request: &mut Parts) -> Result<Option<Screen>, Refusal> {
    let policy = to.gate.policy();
    fill_request(request, policy.secrets_for(&to.host, to.port).collect()).map(Some)
}

impl Upstream for Nearby {
    type Stream = TcpStream;

    fn destination(&self) -> &Destination {
        &self.0
    }

    async fn connect(&self) -> Result<TcpStream> {
        self.0.dial().await
    }

    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        prepare(&self.0, request)
    }
}

impl Verified {
    fn protocols(&self) -> &'static [&'static [u8]] {
        if self.is_http2 { HTTP_2 } else { HTTP_1 }
    }
}

impl Upstream for Verified {
    type Stream = Join<Lenient, WriteHalf<TlsStream<TcpStream>>>;

    fn destination(&self) -> &Destination {
        &self.to
    }

    async fn connect(&self) -> Result<Self::Stream> {
        let first = locked(&self.first).take().filter(|(made, _)| made.elapsed() < LONGEST_UNUSED);
        let server = match first {
            Some((_, first)) => first?,
            None => verify(&self.to, &self.protocols()[..1]).await?,
        };
        let (reader, writer) = tokio::io::split(server);
        Ok(tokio::io::join(Lenient(reader), writer))
    }

    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        prepare(&self.to, request)
    }
}

impl AsyncRead for Lenient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer).map(|read| match read {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            read => read,
        })
    }
}
