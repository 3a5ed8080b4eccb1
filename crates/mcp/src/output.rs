//! Stdout, with each message on what every reader takes for one line.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use belljar::text::escape_line_ends;
use tokio::io::{AsyncWrite, Stdout};

pub struct Output {
    stdout: Stdout,
    /// Whole messages, once a flush has been asked for.
    taken: Vec<u8>,
    escaped: String,
    sent: usize,
}

pub fn stdout() -> Output {
    Output { stdout: tokio::io::stdout(), taken: Vec::new(), escaped: String::new(), sent: 0 }
}

impl AsyncWrite for Output {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.taken.extend(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stdout, taken, escaped, sent } = self.get_mut();
        let messages = String::from_utf8(std::mem::take(taken)).map_err(io::Error::other)?;
        escaped.push_str(&escape_line_ends(messages));
        while *sent < escaped.len() {
            let rest = &escaped.as_bytes()[*sent..];
            *sent += ready!(Pin::new(&mut *stdout).poll_write(context, rest))?;
        }
        (*escaped, *sent) = (String::new(), 0);
        Pin::new(stdout).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
