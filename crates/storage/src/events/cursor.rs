//! Places in a record, which stay true as its old files are deleted.

use std::fmt;
use std::str::FromStr;

use belljar_wire::Error;
use serde::{Deserialize, Serialize};

/// Each has files and a bound of its own, so that what a workload can cause without end pushes out
/// nothing of another sort.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    Actions,
    Refusals,
    Connections,
}

/// A place in a sandbox's record. As text it can be stored, and used by another process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor(pub(super) [u64; 3]);

impl Lane {
    pub const ALL: [Self; 3] = [Self::Actions, Self::Refusals, Self::Connections];

    pub fn name(self) -> &'static str {
        ["actions", "refusals", "connections"][self as usize]
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [actions, refusals, connections] = self.0;
        write!(formatter, "{actions:x}-{refusals:x}-{connections:x}")
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let places: Option<Vec<_>> =
            text.split('-').map(|place| u64::from_str_radix(place, 16).ok()).collect();
        places.and_then(|places| places.try_into().ok()).map(Self).ok_or_else(|| {
            Error::invalid("this is not a cursor").with_hint("take one from an event")
        })
    }
}

impl TryFrom<String> for Cursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}
