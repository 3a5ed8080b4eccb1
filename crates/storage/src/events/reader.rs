//! Reads a record's lanes as one list, in the order of time.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use belljar_wire::{Error, Result};

use super::cursor::{Cursor, Lane};
use super::lane::{self, Found};
use super::{Event, What, now};

#[derive(Debug)]
pub struct Reader {
    folder: PathBuf,
    /// After the last event that was given out.
    cursor: Cursor,
    lanes: Vec<Ahead>,
    /// Only one that resumes can have missed something.
    minds_gaps: bool,
}

/// What has been read of a lane, and not given out.
#[derive(Debug)]
struct Ahead {
    lane: Lane,
    events: VecDeque<(Event, u64)>,
    place: u64,
    is_at_end: bool,
}

impl Reader {
    pub(super) fn new(folder: PathBuf, lanes: &[Lane], after: Option<Cursor>) -> Self {
        let cursor = after.unwrap_or_default();
        let ahead = |&lane: &Lane| Ahead {
            lane,
            events: VecDeque::new(),
            place: cursor.0[lane as usize],
            is_at_end: false,
        };
        Self {
            folder,
            cursor,
            lanes: lanes.iter().map(ahead).collect(),
            minds_gaps: after.is_some(),
        }
    }

    /// Nothing, at the end. A later call finds what has been added since.
    pub fn read(&mut self) -> Result<Option<Event>> {
        for index in 0..self.lanes.len() {
            self.fill(index).map_err(|cause| Error::io("read", &self.folder, cause))?;
        }
        let waiting = self.lanes.iter_mut().filter(|it| !it.events.is_empty());
        let first = waiting.min_by(|one, other| one.events[0].0.time.cmp(&other.events[0].0.time));
        let Some((lane, (event, place))) =
            first.and_then(|it| Some((it.lane, it.events.pop_front()?)))
        else {
            self.lanes.iter_mut().for_each(|lane| lane.is_at_end = false);
            self.minds_gaps = true;
            return Ok(None);
        };
        self.cursor.0[lane as usize] = place;
        Ok(Some(Event { cursor: self.cursor, ..event }))
    }

    fn fill(&mut self, index: usize) -> io::Result<()> {
        let ahead = &mut self.lanes[index];
        while ahead.events.is_empty() && !ahead.is_at_end {
            let found = lane::read(&self.folder.join(ahead.lane.name()), ahead.place)?;
            ahead.is_at_end = found.is_empty();
            for (found, place) in found {
                let event = match found {
                    // One that is torn, or of a newer Belljar, is passed over.
                    Found::Line(line) => serde_json::from_slice(&line).ok(),
                    Found::Gap if self.minds_gaps => {
                        let what = What::Gap { events: None };
                        Some(Event { time: now(), sandbox: None, what, cursor: Cursor::default() })
                    }
                    Found::Gap => {
                        self.cursor.0[ahead.lane as usize] = place;
                        None
                    }
                };
                ahead.events.extend(event.map(|event| (event, place)));
                ahead.place = place;
            }
        }
        Ok(())
    }
}
