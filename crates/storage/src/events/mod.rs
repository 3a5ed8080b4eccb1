//! A sandbox's record of events: bounded, outside the sandbox, and written by keeper and callers alike.

mod cursor;
mod kinds;
mod lane;
mod reader;
mod redaction;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use belljar_base::locked;
use belljar_wire::activity::StopCause;
use belljar_wire::{Error, Result};
use serde_json::{Map, Value};

pub use self::cursor::Cursor;
use self::cursor::Lane;
pub use self::kinds::{DenialReason, Event, StartCause, What};
pub use self::reader::Reader;
pub use self::redaction::Redaction;
use crate::{Folder, Store};

/// It exists from a `started` event to the next `stopped`. Whoever makes or deletes it records that.
const STARTED_MARK: &str = "started";
/// It exists from a `stopped` event to the next `started`, and holds the cause.
const STOPPED_MARK: &str = "stopped";
const FOLDER: &str = "events";
/// Enough for the latest few refusals.
const RECENT_BYTES: u64 = 32 << 10;

#[derive(Clone, Debug)]
pub struct EventLog {
    folder: PathBuf,
    /// The sandbox's name, and the record of its whole state folder.
    owner: Option<(String, PathBuf)>,
    /// Kept open, since the keeper writes two lines for each command.
    tails: Arc<Mutex<[Option<lane::Tail>; Lane::ALL.len()]>>,
}

impl EventLog {
    pub fn of(folder: &Folder) -> Self {
        let name = folder.path().file_name().map(|name| name.to_string_lossy().into_owned());
        let shared = folder.path().ancestors().nth(2).map(|state| state.join(FOLDER));
        Self { folder: folder.path().join(FOLDER), owner: name.zip(shared), tails: Arc::default() }
    }

    /// The milestones of all sandboxes. They are recorded only once this has been [begun](Self::begin).
    pub fn of_all(store: &Store) -> Self {
        Self { folder: store.root().join(FOLDER), owner: None, tails: Arc::default() }
    }

    pub fn begin(&self) -> Result<()> {
        crate::make_private(&self.folder)
    }

    pub fn has_begun(&self) -> bool {
        self.folder.exists()
    }

    /// When the sandbox last stopped, and why. Nothing, if it has been started since.
    pub fn last_stop(&self) -> Option<(SystemTime, StopCause)> {
        let mark = self.folder.join(STOPPED_MARK);
        let cause = serde_json::from_value(std::fs::read_to_string(&mark).ok()?.into()).ok()?;
        Some((mark.metadata().ok()?.modified().ok()?, cause))
    }

    /// A full disk loses the event, and fails no work.
    pub fn append(&self, what: &What, redaction: &Redaction) {
        let Ok(mut fields) = serde_json::to_value(what) else { return };
        redaction.apply(&mut fields);
        let Value::Object(fields) = fields else { return };
        let mut line: Map<_, _> =
            [("time".to_owned(), now().into())].into_iter().chain(fields).collect();
        let write = |folder: &Path, tail, line: &Map<_, _>| {
            let text = serde_json::to_vec(line).unwrap_or_default();
            lane::append(&folder.join(what.lane().name()), tail, &text).ok()
        };
        let tail = &mut locked(&self.tails)[what.lane() as usize];
        *tail = write(&self.folder, tail.take(), &line);
        if let Some((name, shared)) =
            self.owner.as_ref().filter(|it| what.is_milestone() && it.1.exists())
        {
            line.insert("sandbox".to_owned(), name.as_str().into());
            write(shared, None, &line);
        }
    }

    /// Does nothing if the last start has no stop yet.
    pub fn started(&self, cause: StartCause) {
        lane::make_folder(&self.folder);
        if File::create_new(self.folder.join(STARTED_MARK)).is_ok() {
            let _ = std::fs::remove_file(self.folder.join(STOPPED_MARK));
            self.append(&What::Started { cause }, &Redaction::default());
        }
    }

    /// Does nothing if the last start has its stop.
    pub fn stopped(&self, cause: StopCause, detail: Option<String>) {
        if std::fs::remove_file(self.folder.join(STARTED_MARK)).is_ok() {
            let _ = std::fs::write(self.folder.join(STOPPED_MARK), cause.to_string());
            self.append(&What::Stopped { cause, detail }, &Redaction::default());
        }
    }

    pub fn read(&self, after: Option<Cursor>, only_refusals: bool) -> Reader {
        let lanes: &[_] = if only_refusals { &[Lane::Refusals] } else { &Lane::ALL };
        Reader::new(self.folder.clone(), lanes, after)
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
            let place = lane::near_end(&self.folder.join(lane.name()), back);
            cursor.0[lane as usize] =
                place.map_err(|cause| Error::io("read", &self.folder, cause))?;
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
