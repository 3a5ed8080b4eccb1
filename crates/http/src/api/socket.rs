//! WebSockets whose text messages are JSON of known types.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use belljar::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Interval;

use super::input::parse;
use super::reply::{heartbeat, one_line};
use super::{Answer, Call, Input, Operation, Reply};
use crate::Server;

/// Each socket clears this much before every read.
const READ_BUFFER: usize = 16 << 10;

/// A request for a socket on which the client sends `In` and the server `Out`.
pub struct Upgrade<In, Out> {
    request: WebSocketUpgrade,
    server: Arc<Server>,
    types: PhantomData<fn(Out) -> In>,
}

pub struct Upgraded(Response);

pub struct Socket<In, Out> {
    socket: WebSocket,
    heartbeat: Interval,
    types: PhantomData<fn(Out) -> In>,
}

pub enum Incoming<In> {
    Message(In),
    Bytes(Bytes),
}

impl<In: JsonSchema + 'static, Out: JsonSchema + 'static> Input for Upgrade<In, Out> {
    async fn take(call: &mut Call) -> Answer<Self> {
        let request = WebSocketUpgrade::from_request_parts(&mut call.parts, &()).await;
        let request = request.map_err(|refusal| {
            Error::invalid(format!("this route is a WebSocket: {}", refusal.body_text()))
        })?;
        let limit = usize::try_from(call.server.policy.caps.json_body.0).unwrap_or(usize::MAX);
        let request =
            request.max_message_size(limit).max_frame_size(limit).read_buffer_size(READ_BUFFER);
        Ok(Self {
            request: request.protocols(["belljar"]),
            server: call.server.clone(),
            types: PhantomData,
        })
    }

    fn describe(operation: &mut Operation<'_>) {
        let (client, server) =
            (operation.schema_of_request::<In>(), operation.schema_of_reply::<Out>());
        operation.extension("x-websocket", json!({ "client": client, "server": server }));
    }
}

impl<In, Out> Upgrade<In, Out>
where
    In: DeserializeOwned + JsonSchema + 'static,
    Out: Serialize + From<Error> + Send + 'static,
{
    /// `talk` is given the socket, and gives it back with the reason that it is to be closed.
    pub fn accept<F>(self, talk: impl FnOnce(Socket<In, Out>) -> F + Send + 'static) -> Upgraded
    where
        F: Future<Output = (Socket<In, Out>, Error)> + Send + 'static,
    {
        let busy = self.server.life.busy();
        Upgraded(self.request.on_upgrade(async move |socket| {
            let socket = Socket { socket, heartbeat: heartbeat(), types: PhantomData };
            let (socket, reason) = talk(socket).await;
            socket.close(reason).await;
            drop(busy);
        }))
    }
}

impl Reply for Upgraded {
    fn respond(self) -> Answer<Response> {
        Ok(self.0)
    }

    fn describe(operation: &mut Operation<'_>) {
        operation.reply("101", "A WebSocket", None);
    }
}

impl<In: DeserializeOwned + JsonSchema, Out: Serialize + From<Error>> Socket<In, Out> {
    /// The next message. An error means that the socket is of no more use.
    pub async fn receive(&mut self) -> Result<Incoming<In>> {
        self.receive_if(true).await
    }

    /// Unless it `has_room`, it reads nothing and only learns if the client has gone.
    pub async fn receive_if(&mut self, has_room: bool) -> Result<Incoming<In>> {
        loop {
            let message = tokio::select! {
                message = self.socket.recv(), if has_room => message,
                _ = self.heartbeat.tick() => {
                    self.transmit(Message::Ping(Bytes::new())).await?;
                    continue;
                }
            };
            let wrong = |error: Error| error.context("the message is wrong");
            return match message {
                Some(Ok(Message::Text(text))) => {
                    parse(text.as_bytes()).map(Incoming::Message).map_err(wrong)
                }
                Some(Ok(Message::Binary(bytes))) => Ok(Incoming::Bytes(bytes)),
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                Some(Ok(Message::Close(_))) | None => Err(gone()),
                Some(Err(cause)) => Err(wrong(Error::invalid(cause.to_string()))),
            };
        }
    }

    pub async fn send(&mut self, message: Out) -> Result<()> {
        let text = one_line(&message)?;
        self.transmit(Message::Text(text.into())).await
    }

    pub async fn send_bytes(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.transmit(Message::Binary(bytes.into())).await
    }

    async fn transmit(&mut self, message: Message) -> Result<()> {
        self.socket.send(message).await.map_err(|_| gone())
    }

    async fn close(mut self, reason: Error) {
        let code = match reason.code() {
            ErrorCode::ProviderUnavailable => close_code::AWAY,
            _ => close_code::POLICY,
        };
        // After the client's own close, these only flush the answer to it.
        let _ = self.send(reason.into()).await;
        let _ = self.transmit(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await;
        let _ = futures_util::SinkExt::flush(&mut self.socket).await;
    }
}

fn gone() -> Error {
    Error::invalid("the client has gone")
}
