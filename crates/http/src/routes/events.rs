use std::sync::Arc;

use belljar::events::{Event, EventOptions, Events};
use belljar::{Error, Result, Sandbox, with};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::api::{Answer, Api, Lines, Query};

pub fn add(api: &mut Api) {
    api.add("GET events", "getEvents", "Read or follow its record of events", read);
    api.add("GET /v1/events", "getAllEvents", "Read or follow all sandboxes' milestones", read_all);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EventQuery {
    /// Only those after the event that had this cursor.
    after: Option<String>,
    /// Go on with new ones, for as long as there can be any.
    #[serde(default)]
    follow: bool,
    /// Follow from now on, and leave out what is recorded already.
    #[serde(default)]
    only_new: bool,
    /// Only denials, and the connections that wait for the user.
    #[serde(default)]
    denied: bool,
}

/// A line of a sandbox's record.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum EventLine {
    Event {
        event: Box<Event>,
    },
    /// The record's end.
    Ended,
    /// The rest could not be read. This comes last.
    Error {
        error: Error,
    },
}

impl From<Error> for EventLine {
    fn from(error: Error) -> Self {
        Self::Error { error }
    }
}

impl EventQuery {
    fn options(self) -> Result<EventOptions> {
        let after = self.after.as_deref().map(str::parse).transpose()?;
        let options = with(EventOptions::new(), after, EventOptions::after);
        let options = options.follow(self.follow).denied(self.denied);
        Ok(if self.only_new { options.from_now() } else { options })
    }
}

async fn read(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(query): Query<EventQuery>,
) -> Answer<Lines<EventLine>> {
    Ok(stream(server, sandbox.events(query.options()?).await?))
}

async fn read_all(
    server: Arc<Server>,
    Query(query): Query<EventQuery>,
) -> Answer<Lines<EventLine>> {
    let events = server.belljar.events(query.options()?)?;
    Ok(stream(server, events))
}

fn stream(server: Arc<Server>, mut events: Events) -> Lines<EventLine> {
    Lines::of(server.clone(), async move |lines| {
        while let Some(event) = server.life.while_serving(events.next()).await? {
            lines.send(EventLine::Event { event: event.into() }).await?;
        }
        Ok(EventLine::Ended)
    })
}
