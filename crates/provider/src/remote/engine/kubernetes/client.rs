//! One client for each cluster, since a new one runs the user's credential plugin.

use std::collections::HashMap;
use std::sync::LazyLock;

use belljar_base::blocking;
use belljar_spec::SandboxSpec;
use belljar_wire::Result;
use k8s_openapi::jiff::Timestamp;
use kube::client::{ClientBuilder, ConfigExt};
use kube::{Client, Config};
use serde_json::json;
use tokio::runtime::{self, Handle};
use tokio::sync::Mutex;
use tower::buffer::BufferLayer;

use super::{config, failed};

const MOST_CLIENTS: usize = 64;
const MOST_WAITING_REQUESTS: usize = 1024;

/// By the runtime that drives each, and all that it was made from.
type Clients = HashMap<(runtime::Id, String), Client>;

static CLIENTS: LazyLock<Mutex<Clients>> = LazyLock::new(Mutex::default);

pub(super) async fn of(spec: &SandboxSpec) -> Result<Client> {
    let kubeconfig = config::read_kubeconfig(spec)?;
    let key =
        (Handle::current().id(), json!([kubeconfig, spec.context, spec.namespace]).to_string());
    let mut clients = CLIENTS.lock().await;
    clients.retain(|_, client| client.valid_until().is_none_or(|end| Timestamp::now() < end));
    if let Some(client) = clients.get(&key) {
        return Ok(client.clone());
    }
    let config = config::load(spec, kubeconfig).await?;
    let client = blocking(move || build(config).map_err(failed("reach the cluster"))).await?;
    if clients.len() >= MOST_CLIENTS {
        clients.clear();
    }
    Ok(clients.entry(key).or_insert(client).clone())
}

/// After a cluster has refused their credentials, the plugin is asked again.
pub(super) fn forget_all() {
    tokio::spawn(async { CLIENTS.lock().await.clear() });
}

/// Left to itself, `kube` runs the plugin three times.
fn build(mut config: Config) -> kube::Result<Client> {
    let token = if config.auth_info.exec.is_some() { config.auth_layer()? } else { None };
    let Some(token) = token else { return Client::try_from(config) };
    config.auth_info.exec = None;
    let shared = BufferLayer::new(MOST_WAITING_REQUESTS);
    Ok(ClientBuilder::try_from(config)?.with_layer(&shared).with_layer(&token).build())
}
