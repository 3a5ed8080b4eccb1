//! The parts of a call that come after its first reply.

use belljar_wire::bounds::Bounds;
use belljar_wire::{CHUNK, Connection, Error, ErrorCode, Kind, Result, silent};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

/// Reads the items of a list, up to its end. The call's bounds keep it from being endless.
pub async fn collect<T: DeserializeOwned>(mut connection: Connection) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while let Some(item) = connection.reader.frame().await?.item()? {
        items.push(item);
    }
    Ok(items)
}

/// Sends `input` as data frames and an end, and waits for the reply, which an error can bring early.
pub async fn stream_into(
    mut connection: Connection,
    input: &mut (impl AsyncRead + Unpin),
) -> Result<()> {
    let (writer, bounds) = (connection.writer.clone(), connection.bounds());
    // While the input is slow, the guest has nothing to say.
    connection.set_bounds(Bounds { silence: None, ..bounds });
    let copy = async {
        let mut buffer = Vec::with_capacity(CHUNK);
        loop {
            buffer.clear();
            let sent = match input.read_buf(&mut buffer).await {
                Ok(0) => writer.end().await,
                Ok(_) => writer.data(Kind::Data, &buffer).await,
                Err(cause) => return Error::os("read the input", cause),
            };
            match sent {
                Err(error) if error.code() == ErrorCode::Timeout => return error,
                Ok(()) if !buffer.is_empty() => {}
                // Where sending failed, the reply says why.
                _ => break,
            }
        }
        tokio::time::sleep(bounds.silence.unwrap_or(std::time::Duration::MAX)).await;
        silent()
    };
    tokio::select! {
        reply = connection.receive() => reply,
        error = copy => Err(error),
    }
}
