//! The Connect protocol, in uncompressed JSON.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use belljar::memory::Room;
use belljar::units::Size;
use belljar::{Error, ErrorCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::call::{Call, parse, streamed};
use crate::refusal::{Answer, Refusal};

const STREAM: [(header::HeaderName, &str); 1] =
    [(header::CONTENT_TYPE, "application/connect+json")];
const MESSAGE: u8 = 0;
const END: u8 = 2;
const USUAL_PING_SECONDS: u64 = 90;

pub struct Messages(mpsc::Sender<Bytes>);

/// How a stream behaves while it has nothing to say.
pub struct Quiet {
    pub keepalive: Value,
    /// Whether a shutdown gives it time.
    pub is_work: bool,
}

impl Messages {
    pub async fn send(&self, message: Value) {
        // The receiver goes only together with the future that calls this.
        let _ = self.0.send(envelope(MESSAGE, &message)).await;
    }
}

pub fn require_json(call: &Call) -> Answer<()> {
    let kind = call.header("content-type").unwrap_or_default().split(';').next();
    match kind.map(str::trim) {
        Some("application/json" | "application/connect+json") => Ok(()),
        _ => Err(Refusal::unsupported("Connect messages other than JSON")),
    }
}

pub fn timeout(call: &Call) -> Answer<Option<Duration>> {
    Ok(number(call, "connect-timeout-ms")?.map(Duration::from_millis))
}

/// Zero is as good as none.
fn number(call: &Call, name: &str) -> Answer<Option<u64>> {
    let given = call.header(name).map(str::parse::<u64>).transpose();
    let given = given.map_err(|_| Error::invalid(format!("the header {name} is not a number")))?;
    Ok(given.filter(|number| *number > 0))
}

/// The one message of a request whose answer is a stream.
pub async fn only<T: DeserializeOwned>(call: &Call, body: Body) -> Answer<T> {
    let bytes = call.tenant.json(body).await?;
    let message = next(call, &mut &bytes[..]).await?;
    Ok(message.ok_or_else(|| Error::invalid("the request has no message"))?)
}

pub async fn next<T: DeserializeOwned>(
    call: &Call,
    input: &mut (impl AsyncRead + Unpin),
) -> Answer<Option<T>> {
    let failed = |cause: std::io::Error| match cause.kind() {
        std::io::ErrorKind::UnexpectedEof => Error::invalid("a message is cut short"),
        _ => Error::os("read the request", cause),
    };
    let mut flags = [0];
    if input.read(&mut flags).await.map_err(failed)? == 0 {
        return Ok(None);
    }
    if flags != [MESSAGE] {
        return Err(Refusal::unsupported("compressed Connect messages"));
    }
    let (length, most) = (input.read_u32().await.map_err(failed)?, call.tenant.largest_message());
    if u64::from(length) > most {
        let message = format!("a message is larger than {}", Size(most));
        return Err(Error::new(ErrorCode::LimitExceeded, message).into());
    }
    let mut room = Room::empty();
    room.fit(3 * length as usize).await?;
    let mut bytes = vec![0; length as usize];
    input.read_exact(&mut bytes).await.map_err(failed)?;
    Ok(Some(parse(&bytes)?))
}

/// Sends what `work` does, until that ends, the call's time is up, or the server shuts down.
pub fn stream<F>(call: &Call, quiet: Quiet, work: impl FnOnce(Messages) -> F) -> Answer<Response>
where
    F: Future<Output = Answer<()>> + Send + 'static,
{
    let ping = number(call, "keepalive-ping-interval")?.unwrap_or(USUAL_PING_SECONDS);
    let (timeout, shutdown) = (timeout(call)?, call.tenant.shutdown(quiet.is_work));
    let body = streamed(|sender| {
        let (work, messages) = (work(Messages(sender.clone())), Messages(sender));
        async move {
            let pings = async {
                loop {
                    sleep(Duration::from_secs(ping)).await;
                    messages.send(quiet.keepalive.clone()).await;
                }
            };
            let ended = tokio::select! {
                ended = work => ended.map_err(Refusal::of_inside),
                () = sleep(timeout.unwrap_or(Duration::MAX)) => Err(time_is_up()),
                error = shutdown => Err(error.into()),
                never = pings => never,
            };
            let _ = messages.0.send(end(ended.as_ref().err())).await;
            Ok(())
        }
    });
    Ok((STREAM, body).into_response())
}

/// The answer to a stream of requests.
pub fn acknowledge() -> Response {
    (STREAM, [envelope(MESSAGE, &json!({})), end(None)].concat()).into_response()
}

pub fn refuse_stream(refusal: &Refusal) -> Response {
    (STREAM, end(Some(refusal))).into_response()
}

pub fn time_is_up() -> Refusal {
    Error::new(ErrorCode::Timeout, "the call's time is up").into()
}

pub fn describe(refusal: &Refusal) -> Value {
    use ErrorCode::*;
    let code = match refusal.error.code() {
        _ if refusal.status == Some(StatusCode::UNAUTHORIZED) => "unauthenticated",
        InvalidArgument => "invalid_argument",
        PermissionDenied => "permission_denied",
        NotFound => "not_found",
        AlreadyExists => "already_exists",
        Conflict => "failed_precondition",
        Timeout => "deadline_exceeded",
        SandboxStopped | ProviderUnavailable => "unavailable",
        FeatureNotSupported | CapabilityUnavailable => "unimplemented",
        // To the SDKs, `resource_exhausted` is a rate limit.
        LimitExceeded if refusal.status == Some(StatusCode::TOO_MANY_REQUESTS) => {
            "resource_exhausted"
        }
        LimitExceeded => "out_of_range",
        _ => "internal",
    };
    json!({ "code": code, "message": refusal.text() })
}

fn end(refusal: Option<&Refusal>) -> Bytes {
    envelope(END, &refusal.map_or(json!({}), |refusal| json!({ "error": describe(refusal) })))
}

fn envelope(flags: u8, message: &Value) -> Bytes {
    let text = message.to_string();
    [&[flags][..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat().into()
}
