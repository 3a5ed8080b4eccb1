//! What is taken out of a visit and put into it, on the way in and out.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::previews::{KEY_PARAMETER, Pattern};
use crate::token;

const KEY_HEADER: &str = "belljar-preview-key";

/// The keys that a request came with. The sandbox sees none of them.
pub struct Keys {
    pub in_query: Option<String>,
    others: Vec<String>,
}

impl Keys {
    pub fn take(request: &mut Request, pattern: &Pattern, label: &str) -> Self {
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let (in_query, target) = without_keys(target);
        *request.uri_mut() = target.parse().unwrap_or_default();

        let headers = request.headers_mut();
        if let Some(page) = headers.get(header::REFERER).map(lossy) {
            set(headers, header::REFERER, without_keys(&page).1);
        }
        let jar: Vec<_> = headers.get_all(header::COOKIE).iter().map(lossy).collect();
        let cookies = jar.iter().flat_map(|line| line.split(';')).map(str::trim);
        let (mut others, rest) = part(cookies, cookie_name(pattern));
        if !others.is_empty() {
            headers.remove(header::COOKIE);
            rest.first().inspect(|_| set(headers, header::COOKIE, rest.join("; ")));
        }
        // Previews are of one site, so a browser sends each one's cookie for the others' pages too.
        let is_foreign = headers.get(header::ORIGIN).is_some_and(|it| *it != pattern.origin(label));
        let is_framed_or_opened = headers.get("sec-fetch-mode").is_none_or(|it| it == "navigate");
        let is_own = headers.get("sec-fetch-site").is_none_or(|it| it == "same-origin");
        if is_foreign || !is_own && !is_framed_or_opened {
            others.clear();
        }
        others.extend(headers.remove(KEY_HEADER).as_ref().map(lossy));
        Self { in_query: in_query.into_iter().next(), others }
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.in_query.iter().chain(&self.others).map(String::as_str)
    }
}

/// Whether a browser will show the answer in a window or a frame.
pub fn is_for_a_page(headers: &HeaderMap) -> bool {
    match headers.get("sec-fetch-dest").map(lossy) {
        Some(place) => ["document", "iframe", "frame", "embed", "object"].contains(&&*place),
        // Browsers name the place only over TLS and on loopback.
        None => headers.get(header::ACCEPT).is_some_and(|it| lossy(it).starts_with("text/html")),
    }
}

/// From each header in which the server's own routes take one.
pub fn remove_tokens(headers: &mut HeaderMap, is_ours: impl Fn(&str) -> bool) {
    if token::bearer(headers).is_some_and(&is_ours) {
        headers.remove(header::AUTHORIZATION);
    }
    if token::in_protocols(headers).is_some_and(|given| is_ours(&given)) {
        headers.remove(header::SEC_WEBSOCKET_PROTOCOL);
    }
    if headers.get_all(token::E2B_HEADER).iter().any(|given| is_ours(&lossy(given))) {
        headers.remove(token::E2B_HEADER);
    }
}

/// Only over TLS can a cookie be sent from a frame in another site's page.
pub fn cookie(pattern: &Pattern, key: &str, lifetime: Duration) -> String {
    let reach = if pattern.scheme == "https" {
        "SameSite=None; Secure; Partitioned"
    } else {
        "SameSite=Lax"
    };
    let (name, seconds) = (cookie_name(pattern), lifetime.as_secs() + 1);
    format!("{name}={key}; Path=/; Max-Age={seconds}; HttpOnly; {reach}")
}

/// Development servers refuse any `Host` but this machine's.
pub fn inward(headers: &mut HeaderMap, pattern: &Pattern, label: &str, port: u16) {
    set(headers, header::HOST, format!("localhost:{port}"));
    set(headers, HeaderName::from_static("x-forwarded-host"), pattern.authority(label));
    set(headers, HeaderName::from_static("x-forwarded-proto"), pattern.scheme.clone());
}

pub fn outward(headers: &mut HeaderMap, pattern: &Pattern, label: &str, port: u16) {
    let location = headers.get(header::LOCATION).map(lossy).unwrap_or_default();
    let inside = location.strip_prefix(&format!("http://localhost:{port}"));
    if let Some(path) = inside.filter(|path| path.is_empty() || path.starts_with(['/', '?'])) {
        set(headers, header::LOCATION, pattern.origin(label) + path);
    }
    // With a domain, a cookie would reach the other previews.
    let cookies: Vec<_> = headers.get_all(header::SET_COOKIE).iter().map(lossy).collect();
    headers.remove(header::SET_COOKIE);
    for cookie in cookies {
        let is_domain = |part: &str| {
            part.split('=').next().is_some_and(|it| it.trim().eq_ignore_ascii_case("domain"))
        };
        let parts = cookie.split(';').enumerate().filter(|(at, part)| *at == 0 || !is_domain(part));
        let kept = parts.map(|(_, part)| part).collect::<Vec<_>>().join(";");
        headers.extend(HeaderValue::try_from(kept).map(|it| (header::SET_COOKIE, it)));
    }
}

fn cookie_name(pattern: &Pattern) -> &'static str {
    if pattern.scheme == "https" { "__Host-belljar-preview" } else { "belljar-preview" }
}

/// The keys in an address's query, and the address without them.
fn without_keys(address: &str) -> (Vec<String>, String) {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let (keys, rest) = part(query.split('&'), KEY_PARAMETER);
    let query = rest.join("&");
    (keys, if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") })
}

/// The values of the pairs that have this name, and the other pairs.
fn part<'a>(pairs: impl Iterator<Item = &'a str>, name: &str) -> (Vec<String>, Vec<&'a str>) {
    let (mut values, mut others) = (Vec::new(), Vec::new());
    for pair in pairs {
        match pair.split_once('=').filter(|(found, _)| *found == name) {
            Some((_, value)) => values.push(value.to_owned()),
            None => others.push(pair),
        }
    }
    (values, others)
}

fn lossy(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

fn set(headers: &mut HeaderMap, name: HeaderName, value: String) {
    headers.extend(HeaderValue::try_from(value).map(|value| (Some(name), value)));
}
