//! Turns secrets that a host sends back into their placeholders. What cannot be searched for them
//! is not passed on.

mod body;
mod grpc;
mod range;
mod scrub;
mod socket;
mod spelling;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, HeaderName,
    HeaderValue, SEC_WEBSOCKET_EXTENSIONS, TRANSFER_ENCODING, UPGRADE,
};
use hyper::http::{request, response};
use hyper::{HeaderMap, Method, Response, StatusCode, Version};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use self::body::{Decoder, Screened};
use self::grpc::Messages;
use self::range::Wanted;
use self::scrub::Scrubber;
pub(super) use self::scrub::Sought;

/// A body of a stated length is gathered, so that its new length can be stated, within these bounds.
const MOST_GATHERED: u64 = 1 << 20;
const LONGEST_GATHERING: Duration = Duration::from_secs(1);
/// They are wrong once a body has changed.
const DIGESTS: [&str; 4] = ["content-md5", "digest", "content-digest", "repr-digest"];

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Stands between a program and the reply to one request.
pub struct Screen {
    sought: Arc<Sought>,
    range: Option<Wanted>,
}

impl Screen {
    /// Has the request ask for a reply that can be searched.
    pub fn new(sought: Sought, request: &mut request::Parts) -> Self {
        let headers = &mut request.headers;
        let range = range::widen(headers, sought.reach());
        let is_gzip = |coding: &str| coding.trim().eq_ignore_ascii_case("gzip");
        let lists = headers.get_all(ACCEPT_ENCODING).iter().filter_map(|list| list.to_str().ok());
        // Lengths and ranges would count packed bytes, which the program never sees.
        let may_pack = lists.flat_map(|list| list.split([',', ';'])).any(is_gzip)
            && range.is_none()
            && request.method != Method::HEAD;
        let coding = if may_pack { "gzip" } else { "identity" };
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(coding));
        headers.remove(SEC_WEBSOCKET_EXTENSIONS);
        if let Some(codings) = headers.get_mut("grpc-accept-encoding") {
            *codings = HeaderValue::from_static("identity,deflate,gzip");
        }
        Self { sought: Arc::new(sought), range }
    }

    /// Carries the WebSocket to which the request has led.
    pub async fn relay(
        &self,
        program: impl AsyncRead + AsyncWrite,
        host: impl AsyncRead + AsyncWrite,
    ) -> io::Result<()> {
        let (mut from_program, to_program) = tokio::io::split(program);
        let (from_host, mut to_host) = tokio::io::split(host);
        let send = async {
            tokio::io::copy(&mut from_program, &mut to_host).await?;
            to_host.shutdown().await
        };
        tokio::try_join!(send, socket::pass_frames(from_host, to_program, &self.sought)).map(drop)
    }

    pub async fn reply(&self, response: Response<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, source) = response.into_parts();
        scrub_headers(&mut head.headers, &self.sought);
        if let Some(reason) = head.extensions.remove::<ReasonPhrase>()
            && let Ok(clean) = ReasonPhrase::try_from(self.sought.scrub(reason.as_bytes()))
        {
            head.extensions.insert(clean);
        }
        check_upgrade(&head)?;
        let kept = self.cut(&mut head)?;
        if kept.as_ref().is_some_and(|kept| kept.is_empty()) {
            return Ok(Response::from_parts(head, Body::default()));
        }
        let decoder = match Decoder::of(&head.headers) {
            Err(_) if source.is_end_stream() => None,
            decoder => decoder?,
        };
        if decoder.is_some() {
            if kept.is_some() {
                return Err(io::Error::other("it is a range of a compressed body"));
            }
            head.headers.remove(CONTENT_ENCODING);
            head.headers.remove(CONTENT_LENGTH);
            drop_digests(&mut head.headers);
        }
        if source.is_end_stream() {
            return Ok(Response::from_parts(head, Body::default()));
        }

        head.headers.remove(TRANSFER_ENCODING);
        if kept.is_none() {
            head.headers.remove(CONTENT_LENGTH);
        }
        // Only chunks can show that a body of no stated length was cut short.
        head.version = Version::HTTP_11;
        let is_small = source.size_hint().exact().is_some_and(|length| length <= MOST_GATHERED);
        // A range begins anywhere, so it has no messages to tell apart.
        let messages = Messages::of(&head.headers, &self.sought).filter(|_| kept.is_none());
        let mut body = Screened::new(source, decoder, messages, self.sought.clone(), kept);
        let mut gathered = Vec::new();
        if is_small && !has_type(&head, "text/event-stream") {
            gathered = gather(&mut body, &mut head.headers).await?;
        }
        let rest = stream::try_unfold(body, async |mut body| {
            Ok(body.next().await?.map(|frame| (frame, body)))
        });
        let frames = stream::iter(gathered).map(Ok).chain(rest);
        Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()))
    }

    /// For a range of bytes, gives the head the program's own range, and says where that lies.
    fn cut(&self, head: &mut response::Parts) -> io::Result<Option<std::ops::Range<u64>>> {
        let sent = head.headers.get(CONTENT_RANGE).and_then(range::of_bytes);
        let is_range = sent.is_some() || has_type(head, "multipart/byteranges");
        if head.status != StatusCode::PARTIAL_CONTENT || !is_range {
            return Ok(None);
        }
        let cut = self.range.zip(sent).and_then(|(it, sent)| it.cut(&sent, self.sought.reach()));
        let cut = cut.ok_or_else(|| io::Error::other("it is not the range that was asked for"))?;
        if cut.kept.is_empty() {
            head.status = StatusCode::RANGE_NOT_SATISFIABLE;
            head.extensions.remove::<ReasonPhrase>();
        }
        let content_range = HeaderValue::try_from(cut.content_range).map_err(io::Error::other)?;
        head.headers.insert(CONTENT_RANGE, content_range);
        head.headers.insert(CONTENT_LENGTH, (cut.kept.end - cut.kept.start).into());
        head.headers.remove(TRANSFER_ENCODING);
        drop_digests(&mut head.headers);
        Ok(Some(cut.kept))
    }
}

/// Reads the start of a body. If that is all of it, the headers get its length.
async fn gather(body: &mut Screened, headers: &mut HeaderMap) -> io::Result<Vec<Frame<Bytes>>> {
    let (deadline, mut frames, mut length) = (Instant::now() + LONGEST_GATHERING, Vec::new(), 0);
    while length <= MOST_GATHERED
        && let Ok(frame) = timeout_at(deadline, body.next()).await
    {
        let Some(frame) = frame? else {
            headers.insert(CONTENT_LENGTH, length.into());
            break;
        };
        length += frame.data_ref().map_or(0, |data| data.len() as u64);
        frames.push(frame);
    }
    if body.has_replaced() {
        drop_digests(headers);
    }
    Ok(frames)
}

fn check_upgrade(head: &response::Parts) -> io::Result<()> {
    let is_websocket = |name: &HeaderValue| name.as_bytes().eq_ignore_ascii_case(b"websocket");
    let is_readable = head.headers.get(UPGRADE).is_some_and(is_websocket)
        && !head.headers.contains_key(SEC_WEBSOCKET_EXTENSIONS);
    if head.status == StatusCode::SWITCHING_PROTOCOLS && !is_readable {
        return Err(io::Error::other("it switches to another protocol than a plain WebSocket"));
    }
    Ok(())
}

fn has_type(head: &response::Parts, kind: &str) -> bool {
    let named = head.headers.get(CONTENT_TYPE).and_then(|it| it.as_bytes().get(..kind.len()));
    named.is_some_and(|named| named.eq_ignore_ascii_case(kind.as_bytes()))
}

fn drop_digests(headers: &mut HeaderMap) {
    for name in DIGESTS {
        headers.remove(name);
    }
}

fn scrub_headers(headers: &mut HeaderMap, sought: &Arc<Sought>) {
    let scrub = |(name, value): (&HeaderName, &HeaderValue)| {
        let clean = match name.as_str().ends_with("-bin") {
            // gRPC's name for a message in base64.
            true => Scrubber::keeping_lengths(sought.clone()).push(value.as_bytes(), true),
            false => sought.scrub(value.as_bytes()),
        };
        let clean = HeaderValue::try_from(clean).ok()?;
        (!sought.is_in_name(name.as_str())).then(|| (name.clone(), clean))
    };
    *headers = headers.iter().filter_map(scrub).collect();
}
