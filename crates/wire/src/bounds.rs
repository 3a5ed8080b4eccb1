//! How long the host waits for a guest, and how much it takes from one. A guest may be frozen or
//! hostile, and no honest one comes near these.

use std::time::Duration;

use tokio::time::Instant;

use crate::error::unresponsive;
use crate::life::LifeCall;
use crate::network::NetworkCall;
use crate::release::CheckCall;
use crate::{Call, CommandSpec, Error, ErrorCode, FileCall, LogQuery, Result};

/// For what the guest answers from its own memory.
pub const PROMPTLY: Duration = Duration::from_secs(30);
/// For work on files, which also waits while a checkpoint is taken.
const AFTER_WORK: Duration = Duration::from_secs(15 * 60);

/// Room for the longest command line that a `ProcessInfo` shows.
const SMALL_MESSAGE: usize = 4 << 20;
/// The keeper has thousands of network calls open at once.
const TINY_MESSAGE: usize = 16 << 10;
const LONGEST_PROCESS_LIST: u64 = 64 << 20;
const LONGEST_FOLDER_LIST: u64 = 256 << 20;
/// What can still be on its way to a slow reader when a command's time is up.
const LAST_OUTPUT: u64 = 64 << 20;

/// What one connection puts up with. By default, anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    /// The longest wait for a frame, or for room to write.
    pub silence: Option<Duration>,
    /// How many more bytes may come.
    pub bytes: Option<u64>,
    pub largest_message: Option<usize>,
    /// Until then `silence` and `bytes` do not count. Afterwards all waits add up to one silence.
    pub due: Option<Instant>,
}

impl Bounds {
    /// When to give up on a wait that began at `since`.
    pub(crate) fn deadline(&self, since: Instant) -> Option<Instant> {
        since.max(self.due.unwrap_or(since)).checked_add(self.silence?)
    }

    /// Counts a frame, which was waited for `since` then.
    pub(crate) fn spend(&mut self, bytes: usize, since: Option<Instant>) -> Result<()> {
        if let Some(due) = self.due {
            if Instant::now() < due {
                return Ok(());
            }
            let waited = since.map(|since| since.max(due).elapsed()).unwrap_or_default();
            self.silence = self.silence.map(|left| left.saturating_sub(waited));
        }
        let Some(left) = &mut self.bytes else { return Ok(()) };
        *left = left.checked_sub(bytes as u64).ok_or_else(|| match self.due {
            Some(_) => unresponsive("goes on past the command's timeout"),
            None => Error::new(ErrorCode::LimitExceeded, "the sandbox's answer is too long"),
        })?;
        Ok(())
    }

    pub(crate) fn of_first_reply(call: &Call) -> Self {
        let silence = match call {
            Call::Run(command) => time_allowed(command)
                .map_or(AFTER_WORK, |time| time.saturating_add(PROMPTLY).min(AFTER_WORK)),
            Call::Check(CheckCall::Health { timeout, .. }) => timeout.saturating_add(PROMPTLY),
            Call::Life(LifeCall::Pause) => AFTER_WORK,
            Call::Spawn(_) | Call::Changes(_) | Call::Script(_) => AFTER_WORK,
            Call::File(_) | Call::Text(_) | Call::Release(_) => AFTER_WORK,
            Call::Network(NetworkCall::Connect { .. }) => AFTER_WORK,
            _ => PROMPTLY,
        };
        Bounds { silence: Some(silence), ..Self::of_size(call) }
    }

    /// A call that waits for a program waits for as long as the guest says that it runs.
    pub(crate) fn of_later_replies(call: &Call) -> Self {
        let (silence, bytes) = match call {
            Call::Run(command) => {
                let due = time_allowed(command).and_then(|time| Instant::now().checked_add(time));
                let (silence, bytes) = (due.and(Some(PROMPTLY)), due.and(Some(LAST_OUTPUT)));
                return Bounds { silence, bytes, due, ..Self::of_size(call) };
            }
            Call::List => (Some(PROMPTLY), Some(LONGEST_PROCESS_LIST)),
            Call::Logs(LogQuery { follow: false, .. }) => (Some(PROMPTLY), None),
            Call::Check(CheckCall::AwaitHealth { timeout, .. }) => {
                (timeout.checked_add(PROMPTLY), None)
            }
            Call::File(FileCall::Watch { .. }) => (None, None),
            Call::File(FileCall::List { .. }) => (Some(AFTER_WORK), Some(LONGEST_FOLDER_LIST)),
            Call::File(_) | Call::Text(_) | Call::Release(_) | Call::Cancel { .. } => {
                (Some(AFTER_WORK), None)
            }
            _ => (None, None),
        };
        Bounds { silence, bytes, ..Self::of_size(call) }
    }

    fn of_size(call: &Call) -> Self {
        let largest_message = match call {
            Call::Text(_) | Call::Script(_) | Call::Release(_) => None,
            Call::Network(_) => Some(TINY_MESSAGE),
            _ => Some(SMALL_MESSAGE),
        };
        Bounds { largest_message, ..Bounds::default() }
    }
}

fn time_allowed(command: &CommandSpec) -> Option<Duration> {
    command.timeout?.checked_add(command.grace.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::{Connection, Kind, silent};

    const MOMENT: Duration = Duration::from_millis(20);

    fn pair(bounds: Bounds) -> (Connection, Connection) {
        let (near, far) = UnixStream::pair().unwrap();
        let mut host = Connection::new(near).unwrap();
        host.set_bounds(bounds);
        (host, Connection::new(far).unwrap())
    }

    #[tokio::test]
    async fn a_guest_that_neither_reads_nor_writes_is_given_up_on() {
        let (mut host, _guest) = pair(Bounds { silence: Some(MOMENT), ..Bounds::default() });
        let much = vec![0; 16 << 20];
        assert_eq!(host.receive::<()>().await, Err(silent()));
        assert_eq!(host.writer.data(Kind::Data, &much).await, Err(silent()));
        let mut host = host.into_blocking().unwrap();
        assert_eq!(host.receive::<()>(), Err(silent()));
        assert_eq!(host.send(&()), Err(silent()));
    }

    #[tokio::test]
    async fn a_trickle_cannot_keep_a_command_going_past_its_time() {
        let due = Some(Instant::now());
        let (mut host, guest) =
            pair(Bounds { silence: Some(10 * MOMENT), due, ..Bounds::default() });
        tokio::spawn(async move {
            for _ in 0..500 {
                let _ = guest.send(&()).await;
                tokio::time::sleep(MOMENT).await;
            }
        });
        let error = loop {
            // A caller that keeps cancelling its read gains the guest no time either.
            if let Ok(Err(error)) = tokio::time::timeout(MOMENT / 4, host.receive::<()>()).await {
                break error;
            }
        };
        assert_eq!(error, silent());
    }
}
