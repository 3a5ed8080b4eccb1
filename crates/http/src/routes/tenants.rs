use belljar::units::Time;
use belljar::{Result, Totals};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Answer, Api, Created, Item, Json, Operator};
use crate::policy::Quota;
use crate::token::{Grant, NewToken, Scope};

pub fn add(api: &mut Api) {
    api.add("GET /v1/tenants", "listTenants", "List the tenants, with what they use", list);
    api.add("GET /v1/tokens", "listTokens", "List the tenants' tokens", list_tokens);
    api.add("POST /v1/tokens", "createToken", "Make a token for a tenant", create_token);
    api.add("DELETE /v1/tokens/{id}", "revokeToken", "Revoke one, and end its streams", revoke);
}

#[derive(Serialize, JsonSchema)]
struct TenantInfo {
    name: String,
    quota: Quota,
    used: Quota,
    /// Of all its sandboxes, even those that have been removed.
    totals: Totals,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TokenRequest {
    /// It needs no setting up.
    tenant: String,
    /// Without this, it lasts until it is revoked.
    expires_in: Option<Time>,
    #[serde(flatten)]
    scope: Scope,
}

async fn list(Operator(site): Operator) -> Answer<Json<Vec<TenantInfo>>> {
    let described = site.tenants()?.into_iter().map(|server| {
        let quota = server.rations.quota;
        let open =
            quota.connections.map(|all| all.saturating_sub(server.places[0].available_permits()));
        let used = Quota { connections: open, ..server.rations.used()? };
        Ok(TenantInfo {
            name: server.tenant.clone().unwrap_or_default(),
            quota,
            used,
            totals: server.belljar.totals()?,
        })
    });
    Ok(Json(described.collect::<Result<_>>()?))
}

async fn list_tokens(Operator(site): Operator) -> Answer<Json<Vec<Grant>>> {
    Ok(Json(site.tokens.list()?))
}

async fn create_token(
    Operator(site): Operator,
    Json(TokenRequest { tenant, expires_in, scope }): Json<TokenRequest>,
) -> Answer<Created<NewToken>> {
    Ok(Created(site.tokens.create(&tenant, scope, expires_in.map(|time| time.0))?))
}

async fn revoke(Operator(site): Operator, Item(id): Item) -> Answer<()> {
    Ok(site.tokens.revoke(&id)?)
}
