//! Leaves by the proxies that the host's environment names.

use belljar_wire::network::HostRule;
use belljar_wire::{Error, ErrorCode, Result};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::http::request::Parts;
use hyper::{StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::dial::{connect, is_loopback};
use super::{Destination, Refusal, Upstream};
use crate::echo::Screen;

const LONGEST_REPLY: usize = 16 << 10;

/// The variables, as the keeper got them.
pub(super) struct Proxies {
    http: String,
    https: String,
    exempt: String,
}

pub(super) struct Proxy(Intercept);

/// Many proxies tunnel only to port 443, so plain HTTP is passed to them as requests.
pub(super) struct PlainHttp {
    proxy: Proxy,
    to: Destination,
}

impl Proxies {
    fn from_environment() -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_lowercase(), name.to_owned()];
            spellings
                .into_iter()
                .filter_map(|name| std::env::var(name).ok())
                .find(|value| !value.is_empty())
        };
        let proxy = |name| variable(name).or_else(|| variable("ALL_PROXY")).unwrap_or_default();
        let exempt = variable("NO_PROXY").unwrap_or_default();
        Self { http: proxy("HTTP_PROXY"), https: proxy("HTTPS_PROXY"), exempt }
    }

    fn choose(&self, proxy: &str, host: &str, port: u16) -> Option<Proxy> {
        if proxy.is_empty() || is_loopback(host) {
            return None;
        }
        // The matcher knows neither of these common spellings.
        let own_port = format!(":{port}");
        let entries = self.exempt.split([',', ' ']).map(|entry| {
            let entry = entry.strip_suffix(&own_port).unwrap_or(entry);
            entry.strip_prefix("*.").unwrap_or(entry)
        });
        let exempt = entries.filter(|entry| !entry.is_empty()).collect::<Vec<_>>();
        if exempt.contains(&"*") {
            return None;
        }
        let matcher = Matcher::builder().all(proxy.to_owned()).no(exempt.join(",")).build();
        matcher.intercept(&format!("https://{host}/").parse().ok()?).map(Proxy)
    }
}

impl Proxy {
    pub fn for_tunnel(to: &Destination) -> Option<Self> {
        let proxies = to.gate.proxies.get_or_init(Proxies::from_environment);
        let proxy = if to.port == 80 { &proxies.http } else { &proxies.https };
        proxies.choose(proxy, &to.host, to.port)
    }

    pub async fn tunnel(&self, to: &Destination) -> Result<TcpStream> {
        let mut proxy = self.connect(to).await?;
        let mut request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n").into_bytes();
        if let Some(credentials) = self.0.basic_auth() {
            request.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        let mut reply = Vec::new();
        let exchange = async {
            proxy.write_all(&request).await?;
            // Byte by byte, because what follows belongs to the server.
            while !reply.ends_with(b"\n\r\n") && !reply.ends_with(b"\n\n") {
                if reply.len() == LONGEST_REPLY {
                    return Err(std::io::ErrorKind::InvalidData.into());
                }
                reply.push(proxy.read_u8().await?);
            }
            Ok(())
        };
        exchange.await.map_err(|cause| to.failure(cause).context("the proxy failed"))?;
        let status = reply.split(u8::is_ascii_whitespace).nth(1).map(StatusCode::from_bytes);
        let answer = match status {
            Some(Ok(status)) if status.is_success() => return Ok(proxy),
            Some(Ok(status)) => status.to_string(),
            _ => "something that is not HTTP".to_owned(),
        };
        Err(Error::new(ErrorCode::IoError, format!("the proxy answered {answer} for {to}")))
    }

    async fn connect(&self, to: &Destination) -> Result<TcpStream> {
        let address = self.0.uri();
        if let Some(scheme) = address.scheme_str().filter(|scheme| *scheme != "http") {
            let message = format!("cannot reach {to} through a {scheme}:// proxy");
            return Err(Error::invalid(message).with_hint("name an http:// proxy"));
        }
        let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = address.port_u16().unwrap_or(80);
        let connected = connect(&to.look_up(host).await?, port).await;
        connected
            .map_err(|cause| Error::os(format_args!("connect to the proxy {host}:{port}"), cause))
    }
}

impl PlainHttp {
    pub fn find(to: &Destination) -> Option<Self> {
        let proxies = to.gate.proxies.get_or_init(Proxies::from_environment);
        let proxy = proxies.choose(&proxies.http, &to.host, to.port)?;
        Some(Self { proxy, to: to.clone() })
    }
}

impl Upstream for PlainHttp {
    type Stream = TcpStream;

    fn destination(&self) -> &Destination {
        &self.to
    }

    async fn connect(&self) -> Result<TcpStream> {
        self.proxy.connect(&self.to).await
    }

    fn prepare(&self, request: &mut Parts) -> Result<Option<Screen>, Refusal> {
        let Destination { host, port, .. } = self.to.clone();
        let authority = HostRule { host, port: (port != 80).then_some(port) }.to_string();
        let malformed = Refusal(StatusCode::BAD_REQUEST, "the request's path is malformed");
        let path = request.uri.path_and_query().ok_or(malformed)?.clone();
        let absolute = Uri::builder().scheme("http").authority(&*authority).path_and_query(path);
        request.uri = absolute.build().map_err(|_| malformed)?;
        request.headers.insert(HOST, HeaderValue::try_from(authority).map_err(|_| malformed)?);
        request.headers.remove(PROXY_AUTHORIZATION);
        request
            .headers
            .extend(self.proxy.0.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_in_its_usual_spellings() {
        let is_proxied = |exempt: &str, host| {
            let proxies =
                Proxies { http: String::new(), https: String::new(), exempt: exempt.to_owned() };
            proxies.choose("proxy.test:3128", host, 443).is_some()
        };
        for exempt in ["*", "b.test", ".b.test", "*.b.test", "x.test, a.b.test", "a.b.test:443"] {
            assert!(!is_proxied(exempt, "a.b.test"), "{exempt}");
        }
        for exempt in ["", "c.b.test", "xb.test", "a.b.test:8443"] {
            assert!(is_proxied(exempt, "a.b.test"), "{exempt}");
        }
        assert!(!is_proxied("10.0.0.0/8", "10.1.2.3") && !is_proxied("", "localhost"));
    }
}
