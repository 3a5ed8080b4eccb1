//! The ways in: with a server's token, with a sandbox's own, by a signed URL, and by a port's name.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use belljar::network::parse_port;
use belljar::{Error, ErrorCode, Result};
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};

use crate::call::{Call, text};
use crate::dialect::Dialect;
use crate::refusal::{Answer, Refusal};
use crate::registry::{Claim, Registry};
use crate::tenant::Tenant;
use crate::{control, envd, life, record};

const TRAFFIC_TOKEN: &str = "e2b-traffic-access-token";

/// One for all tenants.
#[derive(Default)]
pub struct Adapter(Arc<Registry>);

/// A request for a port inside.
pub struct Visit {
    pub sandbox: String,
    pub tenant: Option<String>,
    pub port: u16,
    /// Whose token it stands on, unless the port is public.
    pub holder: Option<String>,
}

impl Adapter {
    /// Takes up the sandboxes that a tenant has from another run of the server.
    pub fn adopt(&self, tenant: &Arc<dyn Tenant>) -> Result<()> {
        for name in tenant.belljar().names()?.iter().filter(|name| record::is_id(name)) {
            // One whose record is damaged says so when it is asked for.
            let _ = life::find(&self.0, tenant, name);
        }
        Ok(())
    }

    /// Lets go of the sandboxes that others have removed.
    pub fn sweep(&self) {
        let gone = self.0.all().into_iter().filter(|it| it.file.try_exists().is_ok_and(|is| !is));
        gone.for_each(|known| self.0.forget(&known.id));
    }

    /// For a request of any dialect but [`Dialect::Control`].
    pub fn claim(&self, request: &Request) -> Answer<Claim> {
        let (headers, path) = (request.headers(), request.uri().path());
        let Some(id) = text(headers, "e2b-sandbox-id") else {
            return envd::signer(&self.0, request);
        };
        let known = self.0.get(id).ok_or_else(Refusal::gone)?;
        // The interpreter's SDKs send only the traffic token when they manage contexts.
        let traffic = text(headers, TRAFFIC_TOKEN).filter(|_| path.starts_with("/contexts"));
        let access = text(headers, "x-access-token");
        let claim = known.claim(|keys| is(access, &keys.access) || is(traffic, &keys.traffic));
        claim.ok_or_else(|| Refusal::unauthenticated("the sandbox's token is missing or wrong"))
    }

    /// `sandbox` is that of the request's claim, if it made one.
    pub fn answer(
        &self,
        tenant: Arc<dyn Tenant>,
        holder: String,
        sandbox: Option<String>,
        request: Request,
    ) -> BoxFuture<'static, Answer<Response>> {
        let dialect = Dialect::of(&request);
        let (parts, body) = request.into_parts();
        let call = Call { registry: self.0.clone(), tenant, holder, parts };
        match sandbox {
            Some(id) => Box::pin(async move {
                envd::answer(call, &id, dialect, body).await.map_err(Refusal::of_inside)
            }),
            None => Box::pin(async move { control::answer(&call, body).await }),
        }
    }

    /// Nothing, unless `label` is `PORT-ID`. It takes the visitor's token out of the headers.
    pub fn visit(&self, label: &str, headers: &mut HeaderMap) -> Answer<Option<Visit>> {
        let parts = label.split_once('-').filter(|(_, id)| record::is_id(id));
        let Some((Ok(port), id)) = parts.map(|(port, id)| (parse_port(port), id)) else {
            return Ok(None);
        };
        let known = self.0.get(id).ok_or_else(Refusal::gone)?;
        let claim = known.claim(|keys| is(text(headers, TRAFFIC_TOKEN), &keys.traffic));
        headers.remove(TRAFFIC_TOKEN);
        let holder = match claim {
            _ if known.record.borrow().is_public => None,
            Some(claim) => Some(claim.holder),
            None => {
                let message = format!("this port needs the header {TRAFFIC_TOKEN}");
                return Err(Error::new(ErrorCode::PermissionDenied, message).into());
            }
        };
        Ok(Some(Visit { sandbox: id.to_owned(), tenant: known.tenant.clone(), port, holder }))
    }

    /// Fails unless the sandbox runs, or traffic may resume it.
    pub async fn wake(&self, tenant: &Arc<dyn Tenant>, sandbox: &str) -> Answer<()> {
        life::enter(&self.0, tenant, sandbox).await.map(drop)
    }
}

/// Digests are compared, so the time that it takes tells nothing.
fn is(given: Option<&str>, own: &str) -> bool {
    given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(own))
}
