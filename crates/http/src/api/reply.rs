//! What a handler can answer.

use std::convert::Infallible;
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use belljar::memory::Account;
use belljar::text::escape_line_ends;
use belljar::{Error, Result};
use futures_util::stream::poll_fn;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, Interval};

use super::{Answer, Json, Operation};
use crate::Server;

const JSON: &str = "application/json";
const JSON_LINES: &str = "application/x-ndjson";
const BYTES: &str = "application/octet-stream";
const METRICS: &str = "application/openmetrics-text";
const TEXT: &str = "text/plain";
/// Often enough that nobody takes a quiet stream for a dead one: httpx waits for only 5 seconds.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

pub trait Reply {
    fn respond(self) -> Answer<Response>;

    /// What it takes to hold it while it is sent.
    fn memory(&self) -> usize {
        0
    }

    fn describe(operation: &mut Operation<'_>);
}

pub struct Created<T>(pub T);

/// Bytes. If they fail midway, the connection is cut.
pub struct Raw(pub Body);

/// A JSON value on each line, sent as it comes.
pub struct Lines<T>(Body, PhantomData<T>);

pub struct LineSender<T>(mpsc::Sender<Bytes>, PhantomData<fn(T)>);

/// The connection keeps an answer's bytes after it has dropped their body.
struct Charged {
    bytes: Vec<u8>,
    _account: Option<Arc<Account>>,
}

struct Length(usize);

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl io::Write for Length {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Reply for () {
    fn respond(self) -> Answer<Response> {
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    fn describe(operation: &mut Operation<'_>) {
        operation.reply("204", "Done", None);
    }
}

impl<T: Serialize + JsonSchema> Reply for Json<T> {
    fn respond(self) -> Answer<Response> {
        let body = Charged { bytes: encode(&self.0)?, _account: Account::current() };
        Ok(([(header::CONTENT_TYPE, JSON)], Bytes::from_owner(body)).into_response())
    }

    /// The value, and its text. That can be six times as long as the bytes that it spells.
    fn memory(&self) -> usize {
        let mut length = Length(0);
        // `respond` reports it.
        let _ = serde_json::to_writer(&mut length, &self.0);
        2 * length.0
    }

    fn describe(operation: &mut Operation<'_>) {
        let schema = operation.schema_of_reply::<T>();
        operation.reply("200", "Done", Some((JSON, schema)));
    }
}

impl<T: Serialize + JsonSchema> Reply for Created<T> {
    fn respond(self) -> Answer<Response> {
        Ok((StatusCode::CREATED, Json(self.0).respond()?).into_response())
    }

    fn describe(operation: &mut Operation<'_>) {
        let schema = operation.schema_of_reply::<T>();
        operation.reply("201", "Created", Some((JSON, schema)));
    }
}

/// In OpenMetrics' text format.
pub struct Metrics(pub String);

impl Reply for Metrics {
    fn respond(self) -> Answer<Response> {
        let kind = format!("{METRICS}; version=1.0.0; charset=utf-8");
        Ok(([(header::CONTENT_TYPE, kind)], self.0).into_response())
    }

    fn describe(operation: &mut Operation<'_>) {
        for media_type in [METRICS, TEXT] {
            operation.reply("200", "The metrics", Some((media_type, json!({ "type": "string" }))));
        }
    }
}

impl Reply for Raw {
    fn respond(self) -> Answer<Response> {
        // A browser must never take a sandbox's file for a page of this server.
        let headers = [(header::CONTENT_TYPE, BYTES), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
        Ok((headers, self.0).into_response())
    }

    fn describe(operation: &mut Operation<'_>) {
        let schema = json!({ "type": "string", "format": "binary" });
        operation.reply("200", "The bytes", Some((BYTES, schema)));
    }
}

impl<T: JsonSchema> Reply for Lines<T> {
    fn respond(self) -> Answer<Response> {
        Ok(([(header::CONTENT_TYPE, JSON_LINES)], self.0).into_response())
    }

    fn describe(operation: &mut Operation<'_>) {
        let schema = operation.schema_of_reply::<T>();
        for body in [(JSON_LINES, schema), (TEXT, json!({ "type": "string" }))] {
            operation.reply("200", "One on each line", Some(body));
        }
    }
}

impl<T: Serialize + From<Error> + Send + 'static> Lines<T> {
    /// What `work` returns is the last line. It runs as the client reads, and ends if that hangs up.
    pub fn of<F>(server: Arc<Server>, work: impl FnOnce(LineSender<T>) -> F) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (sender, mut lines) = mpsc::channel(2);
        let work = work(LineSender(sender.clone(), PhantomData));
        let mut work = Some(Box::pin(async move {
            let last = server.life.until_end(work).await.unwrap_or_else(T::from);
            let _ = LineSender(sender, PhantomData).send(last).await;
        }));
        let mut heartbeat = heartbeat();
        let stream = poll_fn(move |context| {
            work.take_if(|work| work.as_mut().poll(context).is_ready());
            match lines.poll_recv(context) {
                Poll::Pending => heartbeat.poll_tick(context).map(|_| Some(Bytes::from("\n"))),
                line => line,
            }
            .map(|line| line.map(Ok::<_, Infallible>))
        });
        Self(Body::from_stream(stream), PhantomData)
    }
}

impl<T: Serialize> LineSender<T> {
    pub async fn send(&self, value: T) -> Result<()> {
        let line = one_line(&value)? + "\n";
        // The receiver goes only together with this future.
        let _ = self.0.send(line.into()).await;
        Ok(())
    }
}

pub(super) fn wants_text(request: &HeaderMap) -> bool {
    request.get(header::ACCEPT).is_some_and(|accepted| accepted == TEXT)
}

/// For a client that knows no rarer kind of text, as generated ones do not.
pub(super) fn label_as_text(reply: &mut HeaderMap) {
    let kind = reply.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    if kind.is_some_and(|kind| kind == JSON_LINES || kind.starts_with(METRICS)) {
        reply.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        reply.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
}

pub(super) fn one_line(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value).map_err(|cause| Error::os("write JSON", cause))?;
    Ok(escape_line_ends(json))
}

pub(super) fn heartbeat() -> Interval {
    let mut beats = tokio::time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    beats
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).map_err(|cause| Error::os("write JSON", cause))?;
    line.push(b'\n');
    Ok(line)
}
