//! A request that is being taken apart, and the bodies of answers.

use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use belljar::memory::Room;
use belljar::{Error, Result};
use futures_util::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use crate::refusal::{Answer, Refusal};
use crate::registry::Registry;
use crate::tenant::Tenant;

/// The last that RFC 3339 can spell.
const LAST_MS: u64 = 253_402_300_799_000;

pub struct Call {
    pub registry: Arc<Registry>,
    pub tenant: Arc<dyn Tenant>,
    /// What the server calls the client's token.
    pub holder: String,
    pub parts: Parts,
}

/// The fields of a request that nothing reads.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unread(Map<String, Value>);

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        text(&self.parts.headers, name)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        query(self.parts.uri.query())
    }

    pub async fn json<T: DeserializeOwned>(&self, body: Body) -> Result<T> {
        parse(&self.tenant.json(body).await?)
    }
}

impl Unread {
    /// To pass over one that asks for something would be a false success.
    pub fn refuse(&self) -> Answer<()> {
        let asks = |value: &Value| match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(table) => !table.is_empty(),
            other => !other.is_null(),
        };
        let asked = self.0.iter().find(|(_, value)| asks(value));
        asked
            .map_or(Ok(()), |(name, _)| Err(Refusal::unsupported(format_args!("E2B's {name:.60}"))))
    }
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn query<T: DeserializeOwned>(text: Option<&str>) -> Result<T> {
    let pairs = serde_html_form::Deserializer::from_bytes(text.unwrap_or_default().as_bytes());
    serde_path_to_error::deserialize(pairs)
        .map_err(|cause| Error::invalid(format!("the query is wrong: {cause}")))
}

/// No text at all is an empty object.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = if bytes.trim_ascii().is_empty() { b"{}" } else { bytes };
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes))
        .map_err(|cause| Error::invalid(format!("the body is wrong: {cause}")))
}

pub async fn reply(status: StatusCode, value: Value) -> Answer<Response> {
    let text = value.to_string();
    Room::empty().fit(2 * text.len()).await?;
    Ok((status, [(header::CONTENT_TYPE, "application/json")], text).into_response())
}

pub async fn ok(value: Value) -> Answer<Response> {
    reply(StatusCode::OK, value).await
}

pub fn done() -> Answer<Response> {
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// `work` runs as the client reads, and is dropped if that hangs up. Its error cuts the connection.
pub fn streamed<F>(work: impl FnOnce(mpsc::Sender<Bytes>) -> F) -> Body
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, mut pieces) = mpsc::channel(2);
    let work = work(sender).into_stream().filter_map(|ended| ready(ended.err().map(Err)));
    let pieces = stream::poll_fn(move |context| pieces.poll_recv(context));
    Body::from_stream(stream::select(pieces.map(Ok), work))
}

pub fn timestamp(ms: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(ms.min(LAST_MS));
    humantime::format_rfc3339_millis(time).to_string()
}
