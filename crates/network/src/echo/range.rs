//! Byte ranges, in which a secret could be fetched piece by piece. The host is asked for a margin
//! on both sides, so that any secret that touches the range is seen whole.

use std::ops::Range;

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue, IF_RANGE};

/// Azure's storage has a name of its own for it.
const HEADERS: [&str; 2] = ["range", "x-ms-range"];

/// The range that a program asked for.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Between(u64, u64),
    Last(u64),
}

/// What a program gets of the range that the host sent.
pub(super) struct Cut {
    /// Counted from the start of the host's body. It is empty for a range past the end.
    pub kept: Range<u64>,
    pub content_range: String,
}

/// A request for several ranges becomes one for the whole, as HTTP allows.
pub(super) fn widen(request: &mut HeaderMap, margin: u64) -> Option<Wanted> {
    let mut wanted = None;
    for name in HEADERS {
        // Some APIs count items in this header.
        let Some(text) = request.get_all(name).iter().find_map(of_bytes) else { continue };
        request.remove(name);
        wanted = text.strip_prefix('=').and_then(Wanted::parse);
        let wider = match wanted {
            Some(Wanted::Between(first, last)) => {
                let last = last.checked_add(margin).filter(|last| *last < u64::MAX);
                let last = last.map(|it| it.to_string()).unwrap_or_default();
                format!("bytes={}-{last}", first.saturating_sub(margin))
            }
            Some(Wanted::Last(count)) => format!("bytes=-{}", count.saturating_add(margin)),
            None => {
                request.remove(IF_RANGE);
                continue;
            }
        };
        request.extend(HeaderValue::try_from(wider).map(|it| (HeaderName::from_static(name), it)));
    }
    wanted
}

/// What follows the unit, if that is bytes.
pub(super) fn of_bytes(value: &HeaderValue) -> Option<String> {
    let text = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
    text.strip_prefix("bytes").map(|rest| rest.trim().to_owned())
}

impl Wanted {
    fn parse(text: &str) -> Option<Self> {
        match text.trim().split_once('-')? {
            ("", count) => count.parse().ok().map(Self::Last),
            (first, "") => Some(Self::Between(first.parse().ok()?, u64::MAX)),
            (first, last) => {
                let (first, last) = (first.parse().ok()?, last.parse().ok()?);
                (first <= last).then_some(Self::Between(first, last))
            }
        }
    }

    /// `sent` is `FIRST-LAST/TOTAL`. There is nothing if it lacks the range or its margins.
    pub fn cut(self, sent: &str, margin: u64) -> Option<Cut> {
        let (span, total) = sent.split_once('/')?;
        let (start, last) = span.split_once('-')?;
        let (start, end) = (start.parse::<u64>().ok()?, last.parse::<u64>().ok()?.checked_add(1)?);
        // A host may send less than it was asked for.
        let is_short = total.parse().is_ok_and(|total: u64| end < total);
        let safe_end = if is_short { end.saturating_sub(margin) } else { end };
        let (from, to) = match self {
            Self::Between(first, last) => (first, last.saturating_add(1).min(safe_end)),
            Self::Last(count) => (end.saturating_sub(count), safe_end),
        };
        if start > from.saturating_sub(margin) {
            None
        } else if from < to {
            let content_range = format!("bytes {from}-{}/{total}", to - 1);
            Some(Cut { kept: from - start..to - start, content_range })
        } else {
            (!is_short).then(|| Cut { kept: 0..0, content_range: format!("bytes */{total}") })
        }
    }
}
