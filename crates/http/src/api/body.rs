//! A request's body, held to a size and a pace.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use belljar::memory::Room;
use belljar::units::Size;
use belljar::{Error, ErrorCode, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use super::{Answer, Call, Input, Operation};
use crate::stall::Stall;

/// As it came, parsed, and on its way to the sandbox.
const COPIES: usize = 3;

pub struct RawBody {
    body: Body,
    unread: Bytes,
    received: u64,
    limit: u64,
    stall: Stall,
}

impl RawBody {
    pub fn new(body: Body, limit: u64, patience: Option<Duration>) -> Result<Self> {
        if body.size_hint().lower() > limit {
            return Err(Error::new(ErrorCode::LimitExceeded, too_large(limit)));
        }
        Ok(Self { body, unread: Bytes::new(), received: 0, limit, stall: Stall::new(patience) })
    }

    /// JSON, once there is memory to parse it too.
    pub async fn whole(mut self) -> Result<Vec<u8>> {
        let (mut bytes, mut room, mut values) = (Vec::new(), Room::empty(), 0);
        loop {
            let (before, read) = (bytes.len(), self.read_buf(&mut bytes).await);
            if read.map_err(|cause| Error::os("read the request", cause))? == 0 {
                return Ok(bytes);
            }
            values += bytes[before..].iter().filter(|byte| b",[{".contains(byte)).count();
            room.fit(COPIES * bytes.len() + values * size_of::<Value>()).await?;
        }
    }
}

impl AsyncRead for RawBody {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.unread.is_empty() {
            let polled = Pin::new(&mut this.body).poll_frame(context);
            let Some(frame) = ready!(this.stall.watch(context, polled))? else { break };
            let frame = frame.map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
            this.unread = frame.into_data().unwrap_or_default();
            this.received += this.unread.len() as u64;
            if this.received > this.limit {
                let cause = io::Error::new(io::ErrorKind::FileTooLarge, too_large(this.limit));
                return Poll::Ready(Err(cause));
            }
        }
        buffer.put_slice(&this.unread.split_to(this.unread.len().min(buffer.remaining())));
        Poll::Ready(Ok(()))
    }
}

impl Input for RawBody {
    async fn take(call: &mut Call) -> Answer<Self> {
        Ok(call.body(call.server.policy.caps.upload.0)?)
    }

    fn describe(operation: &mut Operation<'_>) {
        let schema = json!({ "type": "string", "format": "binary" });
        operation.body("application/octet-stream", schema, false);
    }
}

fn too_large(limit: u64) -> String {
    format!("the body is larger than {}", Size(limit))
}
