use std::time::Duration;

use belljar::events::{Cursor, Event, EventOptions, What};
use belljar::text::printable;
use belljar::units::Time;
use belljar::{Result, with};

use super::Context;
use crate::report::{self, SUCCESS};

#[derive(clap::Args)]
pub struct Events {
    /// The sandbox
    name: String,
    /// Go on until the sandbox is removed
    #[arg(short, long)]
    follow: bool,
    /// Only denials, and the connections that wait under --ask
    #[arg(long)]
    denied: bool,
    /// Only those after the event that had this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
}

impl Events {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let options = EventOptions::new().follow(self.follow).denied(self.denied);
        let options = with(options, self.after, EventOptions::after);
        let mut events = context.belljar.open(&self.name)?.events(options).await?;
        while let Some(event) = events.next().await? {
            context.format.print(&event, || printable(&line(&event, &self.name)))?;
        }
        Ok(SUCCESS)
    }
}

fn line(Event { time, what, .. }: &Event, sandbox: &str) -> String {
    let fields = serde_json::to_value(what).unwrap_or_default();
    let kind = fields["kind"].as_str().unwrap_or_default();
    format!("{time:.19}Z  {kind:10}  {}", describe(what, sandbox)).trim_end().to_owned()
}

fn describe(what: &What, sandbox: &str) -> String {
    let time = |ms: &u64| Time(Duration::from_millis(*ms));
    let after = |mark, text: &Option<String>| {
        text.iter().map(|it| format!("{mark}{it}")).collect::<String>()
    };
    match what {
        What::Started { cause } => cause.to_string(),
        What::Stopped { cause, detail } => format!("{cause}{}", after(": ", detail)),
        What::Command(began) => {
            let mark = if began.background { " &" } else { "" };
            format!("{} {}{mark}", began.process, began.command.join(" "))
        }
        What::Exit(ended) => {
            let (end, took) = (report::describe(&ended.outcome), time(&ended.outcome.duration_ms));
            format!("{} {end} after {took}", ended.process)
        }
        What::Tool { tool, subject, outcome, error, .. } => {
            format!("{tool}{}: {outcome}{}", after(" ", subject), after(" ", error))
        }
        What::Connection { host, port, rule } if host == rule => format!("{host}:{port}"),
        What::Connection { host, port, rule } => format!("{host}:{port}, allowed by {rule}"),
        What::ConnectionFailed { error } => error.clone(),
        What::Denied { host, reason, request, .. } => {
            format!("{host}{}: {reason}", after(" ", request))
        }
        What::Asked { host, timeout_ms } => {
            format!("{host} waits {} for `belljar allow {sandbox} {host}`", time(timeout_ms))
        }
        What::HostsAllowed { hosts } | What::HostsDenied { hosts } => hosts.join(", "),
        What::Applied { paths }
        | What::Discarded { paths }
        | What::Synced { paths }
        | What::Undone { paths } => paths.join(", "),
        What::Checkpointed { checkpoint } | What::Restored { checkpoint } => checkpoint.clone(),
        What::Gap { events: Some(count) } => format!("{count} events came too fast to record"),
        What::Gap { events: None } => "older events have been deleted".to_owned(),
        _ => String::new(),
    }
}
