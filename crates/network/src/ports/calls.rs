//! What the keeper can be asked about ports.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use belljar_wire::{Connection, Result};
use serde::{Deserialize, Serialize};

use super::stored::Key;
use super::{Owner, Table};

const LONGEST_FAREWELL: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// A `PublishedPort`. Unless it `lasts`, it is closed when the caller sends `()` or hangs
    /// up; then `()`.
    Open { key: Key, port: u16, address: Option<SocketAddr>, lasts: bool },
    /// Every `PublishedPort`.
    List,
    /// `()`, once the address is free.
    Close { key: Key },
}

pub async fn answer(
    table: &Table,
    owner: &Arc<dyn Owner>,
    request: Request,
    caller: &mut Connection,
) -> Result<()> {
    match request {
        Request::Open { key, port, address, lasts } => {
            let published = table.open(owner, &key, port, address, lasts)?;
            let sent = caller.send(&published).await;
            if lasts {
                return sent;
            }
            if caller.receive::<()>().await.is_ok()
                && let Ok(route) = table.route(&key)
            {
                let _ = tokio::time::timeout(LONGEST_FAREWELL, route.unused()).await;
            }
            table.give_back(&key, published.address);
            caller.send(&()).await
        }
        Request::List => caller.send(&table.list()?).await,
        Request::Close { key } => {
            table.close(owner, &key).await?;
            caller.send(&()).await
        }
    }
}
