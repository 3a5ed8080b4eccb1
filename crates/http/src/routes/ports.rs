use std::net::SocketAddr;
use std::sync::Arc;

use belljar::network::{PublishedPort, parse_listen, parse_port};
use belljar::{Error, Result, Sandbox};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::{Answer, Api, Failure, Held, Item, Json};
use crate::{Policy, Server};

pub fn add(api: &mut Api) {
    api.add("GET ports", "listPorts", "List the published ports", list);
    api.add("PUT ports/{port}", "publishPort", "Publish a port on the server's host", publish);
    api.add("DELETE ports/{port}", "closePort", "Stop publishing a port", close);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PublishRequest {
    /// `ADDR:PORT`; by default, a free port on the host's loopback.
    listen: Option<String>,
}

async fn list(Held(sandbox): Held) -> Answer<Json<Vec<PublishedPort>>> {
    Ok(Json(sandbox.ports()?.list().await?))
}

async fn publish(
    server: Arc<Server>,
    sandbox: Sandbox,
    Item(port): Item,
    Json(body): Json<PublishRequest>,
) -> Answer<Json<PublishedPort>> {
    let (ports, port) = (sandbox.ports()?, parse_port(&port).map_err(Error::invalid)?);
    let published = match listen_address(body.listen, &server.policy)? {
        Some(address) => ports.publish_at(port, address).await,
        None => ports.publish(port).await,
    };
    published.map(Json).map_err(Failure::from_inside)
}

async fn close(Held(sandbox): Held, Item(port): Item) -> Answer<()> {
    Ok(sandbox.ports()?.close(parse_port(&port).map_err(Error::invalid)?).await?)
}

pub fn listen_address(text: Option<String>, policy: &Policy) -> Result<Option<SocketAddr>> {
    let address = text.as_deref().map(parse_listen).transpose();
    let address = address.map_err(|cause| Error::invalid(cause).context("listen"))?;
    policy.judge("listen", address).map(|()| address)
}
