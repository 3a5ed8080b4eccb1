//! A sandbox's record of events: bounded, outside the sandbox, and written by keeper and callers alike.

mod cursor;
mod kinds;
mod lane;
mod reader;
mod redaction;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use belljar_wire::activity::StopCause;
use belljar_wire::{Error, Result};
use serde_json::{Map, Value};

pub use self::cursor::Cursor;
use self::cursor::Lane;
pub use self::kinds::{DenialReason, Event, StartCause, What};
pub use self::reader::Reader;
pub use self::redaction::Redaction;
use crate::Folder;

/// It exists from a `started` event to the next `stopped`. Whoever makes or deletes it records that.
const STARTED_MARK: &str = "started";
/// Enough for the latest few refusals.
const RECENT_BYTES: u64 = 32 << 10;

#[derive(Clone, Debug)]
pub struct EventLog(PathBuf);

impl EventLog {
    pub fn of(folder: &Folder) -> Self {
        Self(folder.path().join("events"))
    }

    /// A full disk loses the event, and fails no work.
    pub fn append(&self, what: &What, redaction: &Redaction) {
        let Ok(mut fields) = serde_json::to_value(what) else { return };
        redaction.apply(&mut fields);
        let Value::Object(fields) = fields else { return };
        let line: Map<_, _> =
            [("time".to_owned(), now().into())].into_iter().chain(fields).collect();
        let line = Value::from(line).to_string();
        let _ = lane::append(&self.0.join(what.lane().name()), line.as_bytes());
    }

    /// Does nothing if the last start has no stop yet.
    pub fn started(&self, cause: StartCause) {
        lane::make_folder(&self.0);
        if File::create_new(self.0.join(STARTED_MARK)).is_ok() {
            self.append(&What::Started { cause }, &Redaction::default());
        }
    }

    /// Does nothing if the last start has its stop.
    pub fn stopped(&self, cause: StopCause, detail: Option<String>) {
        if std::fs::remove_file(self.0.join(STARTED_MARK)).is_ok() {
            self.append(&What::Stopped { cause, detail }, &Redaction::default());
        }
    }

    pub fn read(&self, after: Option<Cursor>, only_refusals: bool) -> Reader {
        let lanes: &[_] = if only_refusals { &[Lane::Refusals] } else { &Lane::ALL };
        Reader::new(self.0.clone(), lanes, after)
    }

    /// The place after all that is recorded.
    pub fn end(&self) -> Result<Cursor> {
        self.near_end(0)
    }

    /// Refuses a cursor that lies past the end, from which a read would silently miss events.
    pub fn check(&self, cursor: Cursor) -> Result<Cursor> {
        if cursor.0.iter().zip(self.end()?.0).any(|(place, end)| *place > end) {
            return Err(Error::invalid("the cursor is not of this sandbox's record")
                .with_hint("read it from the start"));
        }
        Ok(cursor)
    }

    /// The latest denials and failures that came after `time`. The cost is bounded.
    pub fn refusals_since(&self, time: SystemTime) -> Result<Vec<What>> {
        let (mut reader, time) =
            (self.read(Some(self.near_end(RECENT_BYTES)?), true), text_of(time));
        let mut recent = Vec::new();
        while let Some(event) = reader.read()? {
            recent.extend((event.time >= time).then_some(event.what));
        }
        Ok(recent)
    }

    fn near_end(&self, back: u64) -> Result<Cursor> {
        let mut cursor = Cursor::default();
        for lane in Lane::ALL {
            let place = lane::near_end(&self.0.join(lane.name()), back);
            cursor.0[lane as usize] = place.map_err(|cause| Error::io("read", &self.0, cause))?;
        }
        Ok(cursor)
    }
}

fn now() -> String {
    text_of(SystemTime::now())
}

/// These sort as their times do.
fn text_of(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time.max(SystemTime::UNIX_EPOCH)).to_string()
}
