//! Sends one tenant's events to one address, in order and at least once, signed as Standard Webhooks are.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::events::{Cursor, Event, EventOptions};
use belljar::network::http_client;
use belljar::state::json;
use belljar::{Error, Result, with};
use reqwest::{Client, StatusCode};
use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::policy::Webhook;
use crate::server::Server;
use crate::token::hex;

const VERSION: u32 = 1;
const LONGEST_REQUEST: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// These say that the event itself is not wanted, so that it would hold up all that follow.
const REJECTIONS: [StatusCode; 3] =
    [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];
const MOST_REJECTIONS: u32 = 5;

#[derive(Serialize, Deserialize)]
struct Progress {
    version: u32,
    after: Cursor,
}

pub async fn keep_sending(server: Arc<Server>, hook: Webhook) {
    while let Err(error) = server.life.while_serving(send_all(&server, &hook)).await
        && server.life.is_serving()
    {
        tracing::warn!(tenant = server.tenant, cause = error.message(), "webhooks are held up");
        tokio::time::sleep(LONGEST_REQUEST).await;
    }
}

async fn send_all(server: &Server, hook: &Webhook) -> Result<()> {
    let file = progress_file(server, hook);
    let sent: Option<Progress> = json::load(&file, VERSION, "").unwrap_or_default();
    let options = with(EventOptions::new(), sent.map(|it| it.after), EventOptions::after);
    let (mut events, mut client) = (server.belljar.events(options.follow(true))?, None);
    while let Some(event) = events.next().await? {
        let client = match &client {
            Some(client) => client,
            None => client.insert(
                http_client::for_origin_of(&hook.url)
                    .map_err(|cause| Error::invalid(format!("cannot use HTTP: {cause}")))?,
            ),
        };
        deliver(client, hook, server.tenant.as_deref(), &event).await;
        json::save_unflushed(&file, &Progress { version: VERSION, after: event.cursor })?;
    }
    Ok(())
}

async fn deliver(client: &Client, hook: &Webhook, tenant: Option<&str>, event: &Event) {
    let body = json!({ "tenant": tenant, "event": event }).to_string();
    let id = format!("msg_{}", hex(&Sha256::digest(&body)[..16]));
    let (mut pause, mut rejections) = (FIRST_PAUSE, 0);
    while rejections < MOST_REJECTIONS {
        let time = json::now_ms() / 1000;
        let signature = hmac::sign(&hook.signer, format!("{id}.{time}.{body}").as_bytes());
        let request = (client.post(hook.url.clone()).timeout(LONGEST_REQUEST))
            .header("content-type", "application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", time)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        let status = request.body(body.clone()).send().await.ok().map(|answer| answer.status());
        if status.is_some_and(|status| status.is_success()) {
            return;
        }
        rejections += u32::from(status.is_some_and(|status| REJECTIONS.contains(&status)));
        let status = status.map(|status| status.as_u16());
        tracing::warn!(tenant, id, status, host = hook.url.host_str(), "a webhook was not taken");
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

fn progress_file(server: &Server, hook: &Webhook) -> PathBuf {
    let name = hex(&Sha256::digest(hook.url.as_str())[..8]);
    server.belljar.state_folder().join(format!("events/webhook-{name}.json"))
}
