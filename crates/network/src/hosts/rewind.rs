use std::io::Cursor;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

/// The client, as if `read` had not been taken from it.
pub(super) fn rewound(
    client: impl AsyncRead + AsyncWrite + Send + Unpin,
    read: Vec<u8>,
) -> impl AsyncRead + AsyncWrite + Send + Unpin {
    let (reader, writer) = tokio::io::split(client);
    tokio::io::join(Cursor::new(read).chain(reader), writer)
}
