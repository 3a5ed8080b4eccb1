//! Serves one client on stdin and stdout.

use std::io;
use std::time::Duration;

use belljar::{Error, Result};
use rmcp::model::RequestId;
use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use super::input::{self, Input, LONGEST_MESSAGE};
use super::{Server, output};

/// How long calls can go on after the input has ended. Clients send SIGTERM after two seconds.
const LAST_CALLS: Duration = Duration::from_millis(1500);

/// Returns when the client has gone or a signal has come, and every call has been ended.
pub async fn serve(server: Server) -> Result<()> {
    let (has_ended, mut input) = watch::channel(false);
    let Input { lines, too_long } = input::read_stdin();
    let lines = AsyncRwTransport::new_server(lines, output::stdout());
    let transport =
        Watched { lines: lines.with_max_line_length(LONGEST_MESSAGE), too_long, has_ended };
    let mut told_to_stop =
        Box::pin(termination().map_err(|cause| Error::os("watch signals", cause))?);
    let running = tokio::select! {
        started = server.serve(transport) => match started {
            Ok(running) => running,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(cause) => return Err(Error::invalid(format!("the MCP handshake failed: {cause}"))),
        },
        () = &mut told_to_stop => return Ok(()),
    };
    let calls = running.cancellation_token();
    let abandoned = async {
        let _ = input.wait_for(|has_ended| *has_ended).await;
        tokio::time::sleep(LAST_CALLS).await;
    };
    let mut finished = Box::pin(running.waiting());
    tokio::select! {
        _ = &mut finished => return Ok(()),
        () = abandoned => {}
        () = told_to_stop => {}
    }
    calls.cancel();
    let _ = finished.await;
    Ok(())
}

pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hang_up.recv() => {}
        }
    })
}

/// Answers the requests that are too long, and tells when the input has ended.
struct Watched<T> {
    lines: T,
    too_long: mpsc::UnboundedReceiver<RequestId>,
    has_ended: watch::Sender<bool>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.lines.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let message = loop {
            let id = tokio::select! {
                biased;
                Some(id) = self.too_long.recv() => id,
                message = self.lines.receive() => break message,
            };
            let reason = format!("the request is past the limit of {} MiB", LONGEST_MESSAGE >> 20);
            let refusal = ErrorData::invalid_request(reason, None);
            // As a task, because this function can be cancelled.
            let sent = self.send(TxJsonRpcMessage::<RoleServer>::error(refusal, Some(id)));
            let _ = tokio::spawn(sent).await;
        };
        if message.is_none() {
            self.has_ended.send_replace(true);
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.lines.close().await
    }
}
