//! Gives up on a client that makes no progress.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use belljar::units::Time;
use tokio::time::Sleep;

pub struct Stall {
    patience: Option<Duration>,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Stall {
    pub fn new(patience: Option<Duration>) -> Self {
        Self { patience, deadline: None }
    }

    /// Passes `polled` on, unless it has been pending for too long.
    pub fn watch<T>(&mut self, context: &mut Context<'_>, polled: Poll<T>) -> Poll<io::Result<T>> {
        let (Poll::Pending, Some(patience)) = (&polled, self.patience) else {
            self.deadline = None;
            return polled.map(Ok);
        };
        let deadline = self.deadline.get_or_insert_with(|| Box::pin(tokio::time::sleep(patience)));
        ready!(deadline.as_mut().poll(context));
        let message = format!("the client made no progress for {}", Time(patience));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, message)))
    }
}
