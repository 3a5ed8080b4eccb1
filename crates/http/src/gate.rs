//! What every request passes before it reaches a route, and the line that it leaves in the log.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use belljar::{Error, ErrorCode};

use super::Server;
use super::api::{Answer, Failure};

pub async fn pass(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let (began, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let answer = match admit(&server, request.headers()) {
        Ok(()) => {
            let answered = async { Ok(next.run(request).await) };
            server.life.until_end(answered).await.map_err(Failure::from)
        }
        Err(refusal) => Err(refusal),
    };
    let response = answer.into_response();
    // Neither the query nor most messages, which can quote what a client sent.
    let (method, path, status) = (method.as_str(), uri.path(), response.status().as_u16());
    let duration_ms = began.elapsed().as_micros() as f64 / 1000.0;
    let error = response.extensions().get::<Error>();
    let code = error.map(|error| tracing::field::display(error.code()));
    if response.status().is_server_error() {
        let cause = error.map(Error::message);
        tracing::warn!(method, path, status, duration_ms, code, cause, "request");
    } else {
        tracing::info!(method, path, status, duration_ms, code, "request");
    }
    response
}

fn admit(server: &Server, headers: &HeaderMap) -> Answer<()> {
    let text = |name: HeaderName| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let denied = |message: &str| Error::new(ErrorCode::PermissionDenied, message);
    let names = &server.policy.server_names;
    let is_listed = |it: &Authority| names.iter().any(|name| name.eq_ignore_ascii_case(it.host()));
    let host = text(header::HOST).and_then(|host| host.parse::<Authority>().ok());
    if server.is_on_tcp && !host.as_ref().is_some_and(|it| cannot_rebind(it) || is_listed(it)) {
        let error = denied("the Host header is not a name of this server");
        return Err(error.with_hint("list it in server-names in the policy").into());
    }
    if let Some(origin) = text(header::ORIGIN) {
        let origin = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
        if !origin.is_some_and(|origin| is_listed(&origin) || Some(origin) == host) {
            return Err(denied("requests from another site's pages are refused").into());
        }
    }
    let Some(token) = &server.token else { return Ok(()) };
    let problem = match text(header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
        Some((scheme, given)) if scheme.eq_ignore_ascii_case("bearer") => match token.is(given) {
            true => return Ok(()),
            false => "the token is wrong",
        },
        _ => "the request has no token",
    };
    let error = denied(problem).with_hint("send the header Authorization: Bearer TOKEN");
    Err(Failure::new(StatusCode::UNAUTHORIZED, error))
}

/// Whether no web page could have reached this server by pointing its own name here.
fn cannot_rebind(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
