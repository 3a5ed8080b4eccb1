//! Writes and reads a sandbox's record of events.

use std::time::{Duration, SystemTime};

use belljar_storage::events::{Cursor, Event, EventLog, Reader, Redaction, What};
use belljar_storage::{Folder, Socket, Store, sealed};
use belljar_wire::{Error, ErrorCode, Request, Result, VERSION, blocking};

use super::{Backing, Sandbox};
use crate::keeper::KeeperCall;

/// A guest that is frozen must not keep anyone from reading what it did.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(5);
/// Any process may write the record, and a user has few inotify instances to watch it with.
const FOLLOW_PAUSE: Duration = Duration::from_millis(100);
const MOST_FAILURES: usize = 8;

/// Which events to read. By default, all that are recorded now.
#[derive(Clone, Debug, Default)]
pub struct EventOptions {
    after: Option<Cursor>,
    only_new: bool,
    follow: bool,
    denied: bool,
}

impl EventOptions {
    /// All that are recorded now.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those after the event that had this cursor.
    pub fn after(self, cursor: Cursor) -> Self {
        Self { after: Some(cursor), ..self }
    }

    /// Only those that happen from now on, until the sandbox is removed.
    pub fn from_now(self) -> Self {
        Self { only_new: true, follow: true, ..self }
    }

    /// Whether to go on until the sandbox is removed.
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    /// Whether to read only denials, and the connections that wait for the user.
    pub fn denied(self, denied: bool) -> Self {
        Self { denied, ..self }
    }
}

/// A record that is being read.
#[derive(Debug)]
pub struct Events {
    reader: Reader,
    options: EventOptions,
    /// The sandbox's folder, and when the one in it was made.
    owner: Option<(Folder, u64)>,
}

impl Events {
    #[doc(hidden)]
    pub fn of_all(store: &Store, options: EventOptions) -> Result<Self> {
        let log = EventLog::of_all(store);
        let after = if options.only_new { Some(log.end()?) } else { options.after };
        Ok(Self { reader: log.read(after, options.denied), options, owner: None })
    }

    /// The next event, or nothing at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        loop {
            tokio::task::coop::consume_budget().await;
            match self.reader.read()? {
                Some(Event { what: What::ConnectionFailed { .. }, .. }) if self.options.denied => {}
                None if self.options.follow => {
                    tokio::time::sleep(FOLLOW_PAUSE).await;
                    if let Some((folder, made)) = &self.owner
                        && !folder.load().is_ok_and(|it| it.created_at_ms == *made)
                    {
                        return Ok(None);
                    }
                }
                event => return Ok(event),
            }
        }
    }
}

impl Sandbox {
    /// Reads its record of events, without starting it.
    pub async fn events(&self, options: EventOptions) -> Result<Events> {
        let Some(folder) = self.folder().cloned() else {
            let error = Error::new(ErrorCode::Conflict, "a sandbox in memory keeps no record");
            return Err(error.with_hint("give it a name"));
        };
        let (log, created_at_ms) = (EventLog::of(&folder), folder.load()?.created_at_ms);
        let after = options.after.map(|cursor| log.check(cursor)).transpose()?;
        let after = if options.only_new { Some(log.end()?) } else { after };
        if !options.only_new {
            let caught_up = self.call_keeper::<()>(&KeeperCall::CatchUp, None);
            let _ = tokio::time::timeout(LONGEST_CATCH_UP, caught_up).await;
        }
        Ok(Events {
            reader: log.read(after, options.denied),
            options,
            owner: Some((folder, created_at_ms)),
        })
    }

    /// Adds an event to its record, if it has one.
    pub fn note(&self, what: What) {
        let Some(folder) = self.folder() else { return };
        let spec = &self.record().spec;
        // This process may lack a secret's value, and then could not leave it out.
        if !spec.secret.is_empty()
            && let Ok(Some(keeper)) = folder.connect(Socket::Keeper)
        {
            let _ = keeper.set_write_timeout(Some(LONGEST_CATCH_UP));
            let request = Request { version: VERSION, call: KeeperCall::Note(what.into()) };
            return drop(blocking::Connection::new(keeper).send(&request));
        }
        let read = |secret| Some(sealed::value_of(self.host().store.root(), &secret).ok()?.0);
        EventLog::of(folder).append(&what, &Redaction::new(spec, spec.secrets().filter_map(read)));
    }

    /// Why connections have failed within this period, oldest first.
    pub async fn network_failures(&self, period: Duration) -> Vec<String> {
        let since = SystemTime::now().checked_sub(period).unwrap_or(SystemTime::UNIX_EPOCH);
        let recent = match &self.shared.backing {
            Backing::Memory(keeper) => keeper.gate.recorder.unrecorded_failures_since(since),
            Backing::Folder { folder, .. } => {
                EventLog::of(folder).refusals_since(since).unwrap_or_default()
            }
        };
        let mut failures = Vec::new();
        for what in recent.into_iter().rev() {
            if let What::ConnectionFailed { error } = what
                && failures.len() < MOST_FAILURES
                && !failures.contains(&error)
            {
                failures.insert(0, error);
            }
        }
        failures
    }
}
