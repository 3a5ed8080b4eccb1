//! HTTP for a pull. Redirects are followed here, so that every step is held to the same rules.

use std::error::Error as _;
use std::time::Duration;

use belljar_network::tls::{Certificate, client_trusting};
use belljar_wire::{Error, ErrorCode, Result};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, redirect};
use url::{Host, Url};

use crate::documents::quote;

const MOST_REDIRECTS: usize = 10;
const TO_CONNECT: Duration = Duration::from_secs(15);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct Transport {
    /// It obeys the proxy variables.
    outward: Client,
    loopback: Client,
    is_registry_local: bool,
}

pub enum Failure {
    /// With the pause that the server asked for.
    Passing(String, Option<Duration>),
    Lasting(Error),
}

impl Transport {
    pub fn new(registry: &Url, authorities: Vec<Certificate>) -> Result<Self> {
        let failed =
            |cause| Error::new(ErrorCode::PullFailed, format!("cannot set up TLS: {cause}"));
        let tls = client_trusting(authorities).map_err(|cause| failed(cause.to_string()))?;
        let builder = || {
            Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .redirect(redirect::Policy::none())
                .user_agent(concat!("belljar/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(TO_CONNECT)
                .read_timeout(LONGEST_SILENCE)
        };
        let [outward, loopback] = [builder(), builder().no_proxy()]
            .map(|builder| builder.build().map_err(|cause| failed(cause.to_string())));
        Ok(Self {
            outward: outward?,
            loopback: loopback?,
            is_registry_local: is_loopback(registry),
        })
    }

    /// Whether `url` is on this machine, and no TLS server answers there.
    pub async fn is_plain_loopback(&self, url: &Url) -> bool {
        self.is_registry_local
            && self.loopback.head(url.clone()).send().await.is_err_and(|it| !is_untrusted(&it))
    }

    /// `pass` goes to the origin of `url`, and to no other.
    pub async fn get(
        &self,
        url: &Url,
        headers: &HeaderMap,
        pass: Option<&HeaderValue>,
    ) -> Result<Response, Failure> {
        let mut next = url.clone();
        for _ in 0..MOST_REDIRECTS {
            let mut headers = headers.clone();
            let pass = pass.filter(|_| next.origin() == url.origin());
            headers.extend(pass.map(|pass| (AUTHORIZATION, pass.clone())));
            let response = self.request(Method::GET, &next)?.headers(headers).send().await?;
            let location = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            match location.and_then(|location| next.join(location).ok()) {
                Some(location) if response.status().is_redirection() => next = location,
                _ => return Ok(response),
            }
        }
        Err(Error::new(ErrorCode::PullFailed, "the registry redirects without end").into())
    }

    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let client = match (is_loopback(url), url.scheme()) {
            (true, "http" | "https") if self.is_registry_local => &self.loopback,
            (false, "https") => &self.outward,
            (is_loopback, _) => {
                let why = match is_loopback {
                    true => "only a registry on this machine may do that",
                    false => "plain HTTP is for localhost only",
                };
                let place = quote(url.origin().ascii_serialization());
                let message = format!("the registry points to {place}, and {why}");
                return Err(Error::new(ErrorCode::PermissionDenied, message));
            }
        };
        Ok(client.request(method, url.clone()))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

fn is_untrusted(error: &reqwest::Error) -> bool {
    let mut cause = error.source();
    while let Some(error) = cause {
        if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref() {
            return true;
        }
        // An I/O error leaves what it wraps out of the chain of sources.
        cause = match error.downcast_ref::<std::io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        };
    }
    false
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// The message leaves the URL out, since a redirect's has a signature in it.
impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let cause = cause.map_or_else(|| "no answer".to_owned(), quote);
        let problem = match error.url().and_then(Url::host_str) {
            Some(host) => format!("cannot reach {}: {cause}", quote(host)),
            None => format!("the download broke off: {cause}"),
        };
        if !is_untrusted(&error) {
            return Self::Passing(problem, None);
        }
        let error = Error::new(ErrorCode::PullFailed, problem);
        Self::Lasting(error.with_hint("name its certificate authority with --ca-file"))
    }
}
