//! How long to wait before GitHub is asked again.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use belljar_wire::{Error, ErrorCode, Result};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::session::progress::Observer;

const LONGEST_WAIT: Duration = Duration::from_secs(180);
/// What GitHub asks for when a rate limit names no time.
const UNNAMED_LIMIT: Duration = Duration::from_secs(60);
const MOST_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// A request that did not succeed.
pub struct Failure {
    pub error: Error,
    pub outlook: Outlook,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    Final,
    /// The server's own trouble. It may have carried the request out.
    Passing,
    /// A rate limit, which ends after this long.
    Limited(Duration),
}

#[derive(Default)]
pub struct Patience {
    retries: u32,
    waited: Duration,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, outlook: Outlook::Final }
    }
}

impl Outlook {
    pub fn of(status: StatusCode, headers: &HeaderMap, message: &str) -> Self {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let named = number("retry-after").or(reset.map(|time| time.saturating_sub(now).max(1)));
        match (status.as_u16(), named.map(Duration::from_secs)) {
            (403 | 429 | 503, Some(period)) => Self::Limited(period),
            (429, _) => Self::Limited(UNNAMED_LIMIT),
            (403, _) if message.to_lowercase().contains("rate limit") => {
                Self::Limited(UNNAMED_LIMIT)
            }
            (500.., _) => Self::Passing,
            _ => Self::Final,
        }
    }
}

impl Patience {
    /// Returns when the next try is due, or with the failure if there is to be none.
    pub async fn outwait(&mut self, failure: Failure, observer: &Observer) -> Result<()> {
        let pause = match failure.outlook {
            Outlook::Final => return Err(failure.error),
            Outlook::Passing => FIRST_PAUSE * (1 << self.retries),
            Outlook::Limited(period) => period,
        };
        (self.retries, self.waited) = (self.retries + 1, self.waited.saturating_add(pause));
        let time = humantime::format_duration(pause);
        if self.retries > MOST_RETRIES || self.waited > LONGEST_WAIT {
            let error = Error::new(ErrorCode::PrFailed, failure.error.message());
            return Err(error.with_hint(match failure.outlook {
                Outlook::Passing => "try again later".to_owned(),
                _ => format!("this is a rate limit: try again in {time}"),
            }));
        }
        observer.step(format_args!("{}; trying again in {time}", failure.error.message()));
        tokio::time::sleep(pause).await;
        Ok(())
    }
}
