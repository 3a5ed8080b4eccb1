//! Records a denial, and tells the program who denied it and what to ask the user for.

use std::convert::Infallible;
use std::time::Duration;

use belljar_base::locked;
use belljar_storage::events::{DenialReason, What};
use belljar_wire::Call;
use belljar_wire::network::{HostRule, NetworkCall, WEB_PORTS, is_host_name};
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use super::opening::{Opening, Protocol};
use super::rewind::rewound;
use super::{Destination, Gate};
use crate::echo::Body;
use crate::reverse_proxy::own_reply;
use crate::trust::{HTTP_1, HTTP_2};

const LONGEST_EXPLANATION: Duration = Duration::from_secs(10);
/// A client that is still sending would take the connection's end for a failure.
const MOST_IGNORED_BYTES: usize = 16 << 20;
const LONGEST_PATH: usize = 24 << 10;

pub(super) struct Denial {
    /// Without its port.
    name: String,
    port: u16,
    reason: DenialReason,
    /// The method and the path.
    request: Option<(String, String)>,
}

/// What the user would have to allow.
pub(super) fn wanted(host: &str, port: u16) -> String {
    let host = host.chars().take(253).collect();
    HostRule { host, port: (!WEB_PORTS.contains(&port)).then_some(port) }.to_string()
}

impl Denial {
    pub fn new(name: &str, port: u16, reason: DenialReason) -> Self {
        Self { name: name.to_owned(), port, reason, request: None }
    }

    /// Answers the request that a client sends, in the clear or over TLS. Nothing leaves.
    pub async fn explain(
        &self,
        gate: &Gate,
        mut client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) {
        let explained = async {
            let Opening { protocol, bytes } = Opening::read(&mut client).await.ok()?;
            let client = rewound(client, bytes);
            match protocol {
                Protocol::Tls { .. } => {
                    let authority = gate.secrets.authority(&gate.sandbox).ok()?;
                    let config =
                        authority.server_for(&self.name, &[HTTP_1, HTTP_2].concat()).ok()?;
                    self.answer(gate, TlsAcceptor::from(config).accept(client).await.ok()?).await;
                }
                Protocol::Http | Protocol::Http2 => self.answer(gate, client).await,
                Protocol::Other => {}
            }
            Some(())
        };
        let _ = tokio::time::timeout(LONGEST_EXPLANATION, explained).await;
    }

    async fn answer(
        &self,
        gate: &Gate,
        client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) {
        let (text, phrase) = self.words(&gate.sandbox);
        let reason = self.reason;
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let reply = reply(&text, &phrase, reason);
            async move {
                let body = http_body_util::Limited::new(request.into_body(), MOST_IGNORED_BYTES);
                let mut body = std::pin::pin!(body);
                while let Some(Ok(_)) = http_body_util::BodyExt::frame(&mut body).await {}
                Ok::<_, Infallible>(reply)
            }
        });
        let mut server = auto::Builder::new(TokioExecutor::new());
        // Its next request may come after the host has been allowed.
        server.http1().keep_alive(false);
        let _ = server.serve_connection(TokioIo::new(client), service).await;
    }

    /// The body, and a status line's worth, which is all that many clients show.
    fn words(&self, sandbox: &str) -> (String, String) {
        let host = wanted(&self.name, self.port);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%+:@=".contains(&byte);
        let (denied, rule) = match &self.request {
            // The user is meant to paste it into a shell.
            Some((method, path))
                if path.len() < 500 && [method, path].iter().all(|it| it.bytes().all(is_plain)) =>
            {
                (format!("{method} {host}{path}"), format!("'{method} {host}{path}'"))
            }
            Some(_) => (format!("this request to {host}"), format!("'METHOD {host}/PATH'")),
            None => (host.clone(), host),
        };
        let (reason, command) = (self.reason, format!("belljar allow {sandbox} {rule}"));
        let advice = match reason {
            DenialReason::UserDenied => "Do without it".to_owned(),
            _ => format!("If you need it, ask the user to run `{command}` outside the sandbox"),
        };
        let text = format!(
            "Belljar, the sandbox that you run in, denied {denied}: {reason}. \
             The server was not asked, and nothing inside the sandbox can change this. {advice}."
        );
        (text, format!("Denied by the Belljar sandbox. {advice}"))
    }
}

fn reply(text: &str, phrase: &str, reason: DenialReason) -> Response<Body> {
    let mut reply = own_reply(StatusCode::FORBIDDEN, text);
    let reason = serde_json::json!(reason);
    let reason = HeaderValue::from_str(reason.as_str().unwrap_or_default());
    reply.headers_mut().extend(reason.map(|it| (HeaderName::from_static("belljar-denied"), it)));
    if let Ok(phrase) = ReasonPhrase::try_from(phrase.as_bytes()) {
        reply.extensions_mut().insert(phrase);
    }
    reply
}

impl Gate {
    /// For a look-up or a connection that never left the guest.
    pub fn note_denied_inside(&self, host: &str, port: Option<u16>) {
        let reason = match self.policy().rules.iter().any(|rule| rule.covers(host)) {
            true if port.is_some() => DenialReason::PortNotAllowed,
            _ => DenialReason::HostNotAllowed,
        };
        if is_host_name(host) {
            let quiet = self.policy().is_quiet(host);
            let host = HostRule { host: host.to_owned(), port }.to_string();
            self.recorder.note(&What::Denied { host, reason, request: None, quiet });
        }
    }

    /// Comes before any answer, so that the program cannot end without it in its outcome.
    pub(super) async fn note_denied(&self, Denial { name, port, reason, request }: &Denial) {
        let (host, quiet) = (wanted(name, *port), self.policy().is_quiet(name));
        let request = request.as_ref().map(|(method, path)| format!("{method} {path}"));
        self.recorder.note(&What::Denied { host: host.clone(), reason: *reason, request, quiet });
        let guest = locked(&self.attended).upgrade();
        if let Some(guest) = guest {
            let _ = guest.call::<()>(&Call::Network(NetworkCall::Deny { host })).await;
        }
    }
}

/// The answer to a request that the rules for its host do not allow.
pub(super) async fn check_request(to: &Destination, request: &Parts) -> Option<Response<Body>> {
    if to.gate.policy().allows_request(&to.host, to.port, request) {
        return None;
    }
    let path = request.uri.path().chars().take(LONGEST_PATH).collect();
    let denial = Denial {
        request: Some((request.method.to_string(), path)),
        ..Denial::new(&to.host, to.port, DenialReason::RequestNotAllowed)
    };
    to.gate.note_denied(&denial).await;
    let (text, phrase) = denial.words(&to.gate.sandbox);
    Some(reply(&text, &phrase, denial.reason))
}
