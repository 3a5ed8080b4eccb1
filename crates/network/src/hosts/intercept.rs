//! Ends TLS for a host that has secrets, and puts their values in place of the placeholders.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_wire::{Error, Result};
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HOST, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, Join, ReadBuf, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::echo::Screen;
use crate::echo::Sought;
use crate::hosts::{Destination, Refusal, Upstream, forward};
use crate::secrets::Bound;
use crate::trust::tls_error;

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(30);
/// A placeholder is short and a value can be long, so a request could otherwise grow without bound.
const MOST_SUBSTITUTIONS: usize = 32;

struct Verified(Destination);

/// Many servers close without TLS's farewell. HTTP notices a cut answer by itself.
struct Lenient(ReadHalf<TlsStream<TcpStream>>);

pub async fn intercept(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    to: Destination,
) {
    let gate = &to.gate;
    let accept = async {
        let server = gate.secrets.authority(&gate.sandbox)?.server_for(&to.host)?;
        let accepted = timeout(LONGEST_HANDSHAKE, TlsAcceptor::from(server).accept(client)).await;
        accepted.unwrap_or_else(|late| Err(late.into())).map_err(|cause| {
            Error::os(format_args!("agree on TLS with a program that connected to {to}"), cause)
                .with_hint(
                    "for a host with a secret, it must speak HTTP/1.1 and trust $SSL_CERT_FILE",
                )
        })
    };
    match accept.await {
        Ok(client) => forward(client, Verified(to)).await,
        Err(error) => gate.failures.note(&error),
    }
}

impl Upstream for Verified {
    type Stream = Join<Lenient, WriteHalf<TlsStream<TcpStream>>>;

    fn destination(&self) -> &Destination {
        &self.0
    }

    async fn connect(&self) -> Result<Self::Stream> {
        let Self(to) = self;
        let client = to.gate.trust.get(&to.gate.policy().ca_files)?.client()?;
        let name = ServerName::try_from(to.host.clone()).map_err(tls_error)?;
        let handshake = TlsConnector::from(client).connect(name, to.dial().await?);
        let server =
            timeout(LONGEST_HANDSHAKE, handshake).await.unwrap_or_else(|late| Err(late.into()));
        let server = server.map_err(|cause| Error::os(format_args!("verify {to}"), cause))?;
        let (reader, writer) = tokio::io::split(server);
        Ok(tokio::io::join(Lenient(reader), writer))
    }

    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        let Self(to) = self;
        let policy = to.gate.policy();
        let mut secrets: Vec<_> = policy.secrets_for(&to.host, to.port).collect();
        // Where a name is bound twice, the closer match wins.
        secrets.sort_by_key(|it| {
            (it.rule.is_wildcard(), usize::MAX - it.rule.host.len(), it.rule.port.is_none())
        });
        // Also those that this request lacks, since the host may have kept an earlier one.
        let mut sought = Sought::default();
        secrets.iter().for_each(|it| sought.add_secret(&it.value.0, &it.placeholder));
        let mut allowance = MOST_SUBSTITUTIONS;
        for (name, value) in request.headers.iter_mut().filter(|(name, _)| **name != HOST) {
            fill_header(name, value, &secrets, &mut allowance, &mut sought)?;
        }
        Ok(Some(Screen::new(sought, request)))
    }
}

fn fill_header(
    name: &HeaderName,
    value: &mut HeaderValue,
    secrets: &[&Bound],
    allowance: &mut usize,
    sought: &mut Sought,
) -> Result<(), Refusal> {
    let Ok(text) = str::from_utf8(value.as_bytes()) else { return Ok(()) };
    let basic = text
        .split_once(' ')
        .filter(|(scheme, _)| name == AUTHORIZATION && scheme.eq_ignore_ascii_case("basic"));
    let credentials = basic
        .and_then(|(_, encoded)| String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok());
    let before = *allowance;
    let filled = match credentials {
        Some(credentials) => {
            let sent = STANDARD.encode(fill(credentials.clone(), secrets, allowance)?);
            if *allowance < before {
                sought.add(sent.clone(), STANDARD.encode(credentials));
            }
            format!("Basic {sent}")
        }
        None => fill(text.to_owned(), secrets, allowance)?,
    };
    if *allowance < before {
        let unfit = Refusal(StatusCode::BAD_REQUEST, "a secret does not fit in a header");
        *value = HeaderValue::try_from(filled).map_err(|_| unfit)?;
        value.set_sensitive(true);
    }
    Ok(())
}

fn fill(mut text: String, secrets: &[&Bound], allowance: &mut usize) -> Result<String, Refusal> {
    for Bound { placeholder, value, .. } in secrets {
        let too_many = Refusal(StatusCode::BAD_REQUEST, "the request has too many placeholders");
        *allowance = allowance.checked_sub(text.matches(placeholder).count()).ok_or(too_many)?;
        text = text.replace(placeholder, &value.0);
    }
    Ok(text)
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
