use std::sync::Arc;

use belljar::events::{Event, EventOptions};
use belljar::{Error, Sandbox, with};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::api::{Answer, Api, Lines, Query};

pub fn add(api: &mut Api) {
    api.add("GET events", "getEvents", "Read or follow its record of events", read);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EventQuery {
    /// Only those after the event that had this cursor.
    after: Option<String>,
    /// Go on until the sandbox is removed.
    #[serde(default)]
    follow: bool,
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

async fn read(
    server: Arc<Server>,
    sandbox: Sandbox,
    Query(EventQuery { after, follow, denied }): Query<EventQuery>,
) -> Answer<Lines<EventLine>> {
    let after = after.as_deref().map(str::parse).transpose()?;
    let options = with(EventOptions::new(), after, EventOptions::after);
    let mut events = sandbox.events(options.follow(follow).denied(denied)).await?;
    Ok(Lines::of(server.clone(), async move |lines| {
        while let Some(event) = server.life.while_serving(events.next()).await? {
            lines.send(EventLine::Event { event: event.into() }).await?;
        }
        Ok(EventLine::Ended)
    }))
}
