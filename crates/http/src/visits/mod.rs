//! Lets a preview's visitors in, and passes their requests on to its port.

mod headers;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use belljar::network::Ports;
use belljar::{Error, ErrorCode, Result, Sandbox, State};
use belljar_e2b::Visit;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use self::headers::Keys;
use crate::failure::{Answer, Failure};
use crate::pass::Pass;
use crate::site::Site;
use crate::{Server, routes, token};

/// How long a process that has just been started may take to listen.
const LONGEST_WAKING: Duration = Duration::from_secs(30);

pub async fn answer(site: &Arc<Site>, label: &str, request: Request) -> Response {
    let visited =
        site.commons.life.until_end(async { Ok(visit(site, label, request).await) }).await;
    visited.map_err(Failure::from).flatten().unwrap_or_else(|failure| {
        let text = format!("belljar: {}\n", failure.error.message());
        (failure.status, [(header::CACHE_CONTROL, "no-store")], text).into_response()
    })
}

async fn visit(site: &Arc<Site>, label: &str, mut request: Request) -> Answer<Response> {
    if let Some(visit) = site.e2b.visit(label, request.headers_mut())? {
        return visit_for_e2b(site, label, visit, request).await;
    }
    let previews = site.commons.previews.clone();
    let (pattern, missing) = (previews.pattern()?.clone(), "there is no such preview");
    let preview = previews.find(label).ok().flatten();
    let preview = preview.ok_or_else(|| Error::new(ErrorCode::NotFound, missing))?;
    let keys = Keys::take(&mut request, &pattern, label);
    let valid = keys.all().find_map(|key| Some((key.to_owned(), preview.time_left(key)?)));
    if valid.is_none() && !preview.is_public {
        let message = "this preview is private, and its link is missing or has expired";
        return Err(Error::new(ErrorCode::PermissionDenied, message).into());
    }
    let linked = valid.as_ref().filter(|(key, _)| keys.in_query.as_ref() == Some(key));
    let cookie = linked.map(|(key, left)| headers::cookie(&pattern, key, *left));
    let is_page = headers::is_for_a_page(request.headers());
    // Its address, which its scripts can read, and the history then hold no key.
    if let Some(cookie) = cookie.as_ref().filter(|_| is_page && request.method() == Method::GET) {
        let clean = format!("{}{}", pattern.origin(label), request.uri());
        let lines = [(header::LOCATION, clean), (header::SET_COOKIE, cookie.clone())];
        return Ok((StatusCode::SEE_OTHER, lines).into_response());
    }

    let server = site.server_of(preview.tenant.as_deref())?;
    let (own_label, key) = (label.to_owned(), valid.map(|(key, _)| key).unwrap_or_default());
    let is_valid = move || {
        let admits = |it: crate::previews::Preview| it.is_public || it.time_left(&key).is_some();
        previews.find(&own_label).map_or(true, |found| found.is_some_and(admits))
    };
    let pass = request.extensions().get::<Pass>().cloned().unwrap_or_default();
    pass.renew(&server.places[1], is_valid)?;
    let mut response =
        pass_on(site, &server, label, (&preview.sandbox, preview.port), request).await?;
    let cookie = cookie.and_then(|cookie| cookie.try_into().ok());
    cookie.map(|cookie| response.headers_mut().append(header::SET_COOKIE, cookie));
    Ok(response)
}

/// By the name that E2B's SDKs make up for a port.
async fn visit_for_e2b(
    site: &Arc<Site>,
    label: &str,
    Visit { sandbox, tenant, port, holder }: Visit,
    request: Request,
) -> Answer<Response> {
    let (server, own_site) = (site.server_of(tenant.as_deref())?, site.clone());
    let is_valid = move || holder.as_ref().is_none_or(|holder| own_site.knows(holder));
    if !is_valid() {
        return Err(Error::new(ErrorCode::PermissionDenied, "the token has been revoked").into());
    }
    let pass = request.extensions().get::<Pass>().cloned().unwrap_or_default();
    pass.renew(&server.places[1], is_valid)?;
    let woken = site.e2b.wake(&routes::e2b::tenant(site, server.clone()), &sandbox).await;
    woken.map_err(|refusal| unanswered(&server, port, refusal.error))?;
    pass_on(site, &server, label, (&sandbox, port), request).await
}

async fn pass_on(
    site: &Site,
    server: &Server,
    label: &str,
    (sandbox, port): (&str, u16),
    mut request: Request,
) -> Answer<Response> {
    let is_ours = |given: &str| {
        site.token.as_ref().is_some_and(|own| own.has(&token::fingerprint(given)))
            || token::looks_like_one(given)
    };
    headers::remove_tokens(request.headers_mut(), is_ours);
    let pattern = site.commons.previews.pattern()?;
    headers::inward(request.headers_mut(), pattern, label, port);
    let relayed = async {
        let sandbox = &server.served(sandbox)?.sandbox;
        relay(reach(sandbox, &sandbox.ports()?, port).await?, request).await
    };
    let mut response = relayed.await.map_err(|error| unanswered(server, port, error))?;
    headers::outward(response.headers_mut(), pattern, label, port);
    Ok(response)
}

/// The causes can name the tenant's sandbox and the server's paths, which are not for visitors.
fn unanswered(server: &Server, port: u16, error: Error) -> Failure {
    tracing::info!(tenant = server.tenant, cause = error.message(), "a preview did not answer");
    let message = format!("nothing answers on port {port}");
    Failure::new(StatusCode::BAD_GATEWAY, Error::new(error.code(), message))
}

/// This starts a stopped sandbox.
async fn reach(
    sandbox: &Sandbox,
    ports: &Ports,
    port: u16,
) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
    match ports.connect(port).await {
        Err(error) if error.code() == ErrorCode::NotFound => {
            if !sandbox
                .processes()?
                .list()
                .await?
                .iter()
                .any(|it| it.outcome.state == State::Running)
            {
                return Err(error);
            }
            tokio::time::timeout(LONGEST_WAKING, ports.wait(port)).await.map_err(|_| error)??;
            ports.connect(port).await
        }
        connected => connected,
    }
}

async fn relay(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    mut request: Request,
) -> Result<Response> {
    let failed = |cause| Error::os("pass the request on", std::io::Error::other(cause));
    let made = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = made.map_err(failed)?;
    tokio::spawn(connection.with_upgrades());
    let visitor = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await.map_err(failed)?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let inside = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            let (visitor, inside) = tokio::try_join!(visitor, inside).ok()?;
            let (mut visitor, mut inside) = (TokioIo::new(visitor), TokioIo::new(inside));
            tokio::io::copy_bidirectional(&mut visitor, &mut inside).await.ok()
        });
    } else {
        // The visitor's connection is its own, whatever becomes of the one inside.
        response.headers_mut().remove(header::CONNECTION);
        response.headers_mut().remove("keep-alive");
    }
    *response.version_mut() = Default::default();
    Ok(response.map(Body::new))
}
