//! What every request passes before it reaches a route, and the line that it leaves in the log.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use belljar::{Error, ErrorCode};
use belljar_e2b::{Claim, Dialect};

use crate::api::{Answer, Failure};
use crate::pass::Pass;
use crate::server::Server;
use crate::site::Site;
use crate::unread::Unread;
use crate::{console, routes, token, visits};

/// With the operator's token, it names the tenant to act for.
const TENANT_HEADER: &str = "belljar-tenant";

/// Who a request says that it is from.
struct Credentials {
    /// That of its token.
    fingerprint: Option<String>,
    tenant: Option<String>,
    /// On E2B's routes, the sandbox whose own token stands for that one.
    sandbox: Option<String>,
    hint: &'static str,
}

pub async fn pass(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Response {
    let host = text(request.headers(), header::HOST).and_then(|it| it.parse::<Authority>().ok());
    let host = host.or_else(|| request.uri().authority().cloned());
    let visited = host.as_ref().filter(|host| !is_listed(&site, host));
    if let Some(label) = visited.and_then(|host| site.commons.previews.label_in(host.host())) {
        return visits::answer(&site, &label, request).await;
    }
    let (began, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let checked = check_names(&site, host, request.headers());
    if let Some(file) =
        console::file(uri.path()).filter(|_| checked.is_ok() && method == Method::GET)
    {
        return file;
    }
    let dialect = Dialect::of(&request);
    let unread = Unread::watch(&mut request);
    let identified = checked.and_then(|()| {
        let given = credentials(&site, &request, dialect)?;
        Ok((identify(&site, &given, &mut request)?, given))
    });
    let tenant = identified.as_ref().ok().and_then(|(server, _)| server.tenant.clone());
    let answered = async {
        let (server, Credentials { fingerprint, sandbox, .. }) = identified?;
        if dialect.is_some() {
            let (site, holder) = (site.clone(), fingerprint.unwrap_or_default());
            return Box::pin(routes::e2b::answer(site, server, holder, sandbox, request)).await;
        }
        request.extensions_mut().insert(server);
        Ok(next.run(request).await)
    };
    let answer = site.commons.life.until_end(async { Ok(answered.await) }).await;
    let mut response = match (answer.map_err(Failure::from).flatten(), dialect) {
        (Err(Failure { status, error }), Some(dialect)) => dialect.refuse(status, error),
        (answer, _) => answer.into_response(),
    };
    unread.announce(&mut response);
    // Neither the query nor most messages, which can quote what a client sent.
    let (method, path, status) = (method.as_str(), uri.path(), response.status().as_u16());
    let duration_ms = began.elapsed().as_micros() as f64 / 1000.0;
    site.meters.count(tenant.as_deref(), status, began.elapsed());
    let error = response.extensions().get::<Error>();
    let code = error.map(|error| tracing::field::display(error.code()));
    if response.status().is_server_error() {
        let cause = error.map(Error::message);
        tracing::warn!(tenant, method, path, status, duration_ms, code, cause, "request");
    } else {
        tracing::info!(tenant, method, path, status, duration_ms, code, "request");
    }
    response
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn denied(message: &str) -> Error {
    Error::new(ErrorCode::PermissionDenied, message)
}

fn is_listed(site: &Site, authority: &Authority) -> bool {
    site.commons.policy.server_names.iter().any(|name| name.eq_ignore_ascii_case(authority.host()))
}

fn check_names(site: &Site, host: Option<Authority>, headers: &HeaderMap) -> Answer<()> {
    if site.is_on_tcp && !host.as_ref().is_some_and(|it| cannot_rebind(it) || is_listed(site, it)) {
        let error = denied("the Host header is not a name of this server");
        return Err(error.with_hint("list it in server-names in the policy").into());
    }
    if let Some(origin) = text(headers, header::ORIGIN) {
        let origin = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
        if !origin.is_some_and(|origin| is_listed(site, &origin) || Some(origin) == host) {
            return Err(denied("requests from another site's pages are refused").into());
        }
    }
    Ok(())
}

fn credentials(site: &Site, request: &Request, dialect: Option<Dialect>) -> Answer<Credentials> {
    let headers = request.headers();
    let of_socket = token::in_protocols(headers);
    let given = token::bearer(headers).or(of_socket.as_deref());
    let (given, hint) = match dialect {
        None => (given, "send the header Authorization: Bearer TOKEN"),
        Some(Dialect::Control) => (
            text(headers, token::E2B_HEADER).or(given),
            "set E2B_API_KEY to a token of this server",
        ),
        Some(_) => {
            let Claim { sandbox, tenant, holder } = site.e2b.claim(request)?;
            let fingerprint = Some(holder).filter(|holder| !holder.is_empty());
            let hint = "connect to the sandbox with another";
            return Ok(Credentials { fingerprint, tenant, sandbox: Some(sandbox), hint });
        }
    };
    let given = given.filter(|given| site.token.is_some() || token::looks_like_one(given));
    let tenant = text(headers, TENANT_HEADER).map(str::to_owned);
    Ok(Credentials { fingerprint: given.map(token::fingerprint), tenant, sandbox: None, hint })
}

/// The server as the request's token sees it. The operator's request is given the whole site too.
fn identify(site: &Arc<Site>, given: &Credentials, request: &mut Request) -> Answer<Arc<Server>> {
    let pass = request.extensions().get::<Pass>().cloned().unwrap_or_default();
    let (named, hint) = (given.tenant.as_deref(), given.hint);
    let given = given.fingerprint.as_deref();
    let is_operator = match &site.token {
        Some(own) => given.is_some_and(|given| own.has(given)),
        None => given.is_none(),
    };
    if is_operator {
        let can_make = matches!(*request.method(), Method::POST | Method::PUT);
        let server = if can_make { site.server_of(named) } else { site.view_of(named) }?;
        pass.give_up();
        request.extensions_mut().insert(site.clone());
        return Ok(server);
    }
    let unknown = |problem| {
        let error = denied(problem).with_hint(hint);
        Failure::new(StatusCode::UNAUTHORIZED, error)
    };
    let given = given.ok_or_else(|| unknown("the request has no token"))?.to_owned();
    let grant =
        site.tokens.find(&given).ok().flatten().ok_or_else(|| unknown("the token is wrong"))?;
    if grant.has_expired() {
        return Err(unknown("the token has expired"));
    }
    if named.is_some_and(|named| named != grant.tenant) {
        return Err(denied("only the operator can act for another tenant").into());
    }
    if site.commons.policy.is_unrestricted() {
        return Err(denied("an --unrestricted server cannot keep tenants apart").into());
    }
    let (server, site) = (site.server_of(Some(&grant.tenant))?, site.clone());
    pass.renew(&server.places[0], move || site.knows(&given))?;
    Ok(server.within(grant.scope))
}

/// Whether no web page could have reached this server by pointing its own name here.
fn cannot_rebind(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
