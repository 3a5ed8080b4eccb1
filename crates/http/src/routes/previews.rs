use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use belljar::network::parse_port;
use belljar::units::Time;
use belljar::{Error, Sandbox};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Server;
use crate::api::{Answer, Api, Held, Item, Json};
use crate::previews::Link;

const USUAL_LIFETIME: Duration = Duration::from_secs(60 * 60);

pub fn add(api: &mut Api) {
    api.add("POST previews", "createPreview", "Get a link to a port, on this server", create);
    api.add("DELETE previews/{port}", "removePreview", "End a preview and all its links", remove);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PreviewRequest {
    port: NonZeroU16,
    /// How long the link works; an hour by default.
    expires_in: Option<Time>,
    /// Whether anyone who knows the origin may visit. Without this, it stays as it is: at first, private.
    public: Option<bool>,
}

async fn create(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(PreviewRequest { port, expires_in, public }): Json<PreviewRequest>,
) -> Answer<Json<Link>> {
    sandbox.ports()?;
    let tenant = server.tenant.as_deref();
    let preview =
        server.previews.open(&server.belljar, tenant, sandbox.name(), port.get(), public)?;
    Ok(Json(server.previews.link(&preview, expires_in.map_or(USUAL_LIFETIME, |time| time.0))?))
}

async fn remove(server: Arc<Server>, Held(sandbox): Held, Item(port): Item) -> Answer<()> {
    let port = parse_port(&port).map_err(Error::invalid)?;
    Ok(server.previews.close(&server.belljar, sandbox.name(), port)?)
}
