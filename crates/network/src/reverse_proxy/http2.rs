//! Passes a client's HTTP/2 requests on side by side, over one HTTP/2 connection to the server.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use belljar_wire::{Error, Result};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;

use super::{Refusal, Sent, Upstream, own_reply, repeatable};
use crate::echo::Body;

struct Proxy<U> {
    upstream: U,
    server: Mutex<Option<SendRequest<Sent>>>,
}

/// Bodies stream both ways, with their trailers. Each request's task ends with the client's
/// connection, and the server's connection with the last of them.
pub(crate) async fn serve(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    upstream: impl Upstream<Turn = ()> + 'static,
) {
    let proxy = Arc::new(Proxy { upstream, server: Mutex::default() });
    let service = hyper::service::service_fn(move |request| proxy.clone().answer(request));
    let mut server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    let _ = server.auto_date_header(false).serve_connection(TokioIo::new(client), service).await;
}

impl<U: Upstream<Turn = ()>> Proxy<U> {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let (mut head, body) = request.into_parts();
        if let Some(answer) = self.upstream.own_answer(&head).await {
            return Ok(answer);
        }
        let screen = match self.upstream.prepare(&mut head) {
            Ok(screen) => screen,
            Err(Refusal(status, reason)) => return Ok(own_reply(status, reason)),
        };
        let exchange = async {
            let reply = self.send(Request::from_parts(head, body.boxed())).await?;
            match screen {
                Some(screen) => screen.reply(reply).await.map_err(|it| self.upstream.failure(it)),
                None => Ok(reply.map(|body| body.map_err(io::Error::other).boxed_unsync())),
            }
        };
        Ok(exchange.await.unwrap_or_else(|error| {
            let (status, reason) = self.upstream.explain(&error);
            own_reply(status, &reason)
        }))
    }

    async fn send(&self, request: Request<Sent>) -> Result<Response<Incoming>> {
        let copy = repeatable(&request);
        let mut error = match self.sender().await?.try_send_request(request).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        // The server may have retired the connection just as it was used again.
        let again = error.take_message().or(copy).ok_or_else(|| self.failed(error.into_error()))?;
        self.sender().await?.send_request(again).await.map_err(|cause| self.failed(cause))
    }

    async fn sender(&self) -> Result<SendRequest<Sent>> {
        let mut server = self.server.lock().await;
        if let Some(sender) = server.as_ref().filter(|sender| !sender.is_closed()) {
            return Ok(sender.clone());
        }
        let ((), stream) = self.upstream.connect().await?;
        let made = Builder::new(TokioExecutor::new()).handshake(TokioIo::new(stream)).await;
        let (sender, connection) = made.map_err(|cause| self.failed(cause))?;
        tokio::spawn(connection);
        Ok(server.insert(sender).clone())
    }

    fn failed(&self, cause: hyper::Error) -> Error {
        self.upstream.failure(io::Error::other(cause))
    }
}
