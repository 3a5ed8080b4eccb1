//! `ls` and `inspect`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use belljar::text::printable;
use belljar::{
    Belljar, ErrorCode, Overview, Pair, ProcessInfo, Provider, Result, Sandbox, SandboxInfo,
};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::Context;
use crate::report;

const ASKED_AT_ONCE: usize = 16;
const LONGEST_COMMAND: usize = 30;

#[derive(clap::Args)]
pub struct Ls {
    /// Only those that have this label
    #[arg(long, value_name = "KEY[=VALUE]")]
    label: Vec<Pair>,

    /// At most this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,

    /// Only those whose names come after this one: the last of the page before
    #[arg(long, value_name = "NAME")]
    after: Option<String>,
}

impl Ls {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let find = |name: String| readable(self.find(&context.belljar, &name))?;
        let names = context.belljar.names()?.into_iter();
        let page = names.filter(|name| Some(name) > self.after.as_ref()).filter_map(find);
        let ask = async |sandbox: Sandbox| readable(sandbox.overview().await);
        let asked = stream::iter(page.take(self.limit.unwrap_or(usize::MAX))).map(ask);
        let found: Vec<_> = asked.buffered(ASKED_AT_ONCE).filter_map(async |it| it).collect().await;
        let heading =
            ["NAME", "PROVIDER", "STATE", "AGE", "CHANGES", "PORTS", "RUNNING", "WORKSPACE"];
        context.format.print(&found, || report::table(heading, found.iter().map(row)))
    }

    fn find(&self, belljar: &Belljar, name: &str) -> Result<Option<Sandbox>> {
        let sandbox = belljar.open(name)?;
        Ok((self.label.is_empty() || self.matches(&sandbox.describe()?)).then_some(sandbox))
    }

    fn matches(&self, info: &SandboxInfo) -> bool {
        self.label.iter().all(|wanted| {
            let found = info.labels.get(&wanted.name);
            found.is_some() && (wanted.value.is_none() || found == wanted.value.as_ref())
        })
    }
}

/// Says why a sandbox is left out, unless it has just been removed.
fn readable<T>(read: Result<T>) -> Option<T> {
    read.map_err(|error| (error.code() != ErrorCode::NotFound).then(|| report::note(error))).ok()
}

fn row(Overview { info, holds_changes, ports, running, .. }: &Overview) -> [String; 8] {
    let cell = |known: Option<String>| match known {
        Some(text) if text.is_empty() => "-".to_owned(),
        known => known.unwrap_or_else(|| "?".to_owned()),
    };
    let ports = ports.as_ref().map(|ports| {
        let each = ports.iter().map(|it| format!("{}:{}", it.address.port(), it.port));
        each.collect::<Vec<_>>().join(",")
    });
    [
        info.name.clone(),
        match info.provider {
            Provider::Local => "local (no isolation)".to_owned(),
            other => other.to_string(),
        },
        info.state.to_string(),
        age(info.created_at_ms),
        cell(holds_changes.map(|holds| if holds { "held" } else { "" }.to_owned())),
        cell(ports),
        cell(running.as_deref().map(commands)),
        info.workspace.display().to_string(),
    ]
}

/// In its largest unit.
fn age(created_at_ms: u64) -> String {
    let created = UNIX_EPOCH + Duration::from_millis(created_at_ms);
    match SystemTime::now().duration_since(created).unwrap_or_default().as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86400),
    }
}

/// The start of the oldest, and a count of the others.
fn commands(running: &[ProcessInfo]) -> String {
    let Some((first, others)) = running.split_first() else { return String::new() };
    let mut text = first.command.join(" ");
    if let Some((end, _)) = text.char_indices().nth(LONGEST_COMMAND) {
        text.replace_range(end.., "…");
    }
    if others.is_empty() { text } else { format!("{text} (+{})", others.len()) }
}

pub async fn inspect(context: &Context, name: &str) -> Result<u8> {
    let info = context.belljar.open(name)?.inspect().await?;
    context.format.print(&info, || {
        let mut lines = Vec::new();
        outline(&serde_json::to_value(&info).unwrap_or_default(), "", &mut lines);
        lines.join("\n")
    })
}

/// A line for each field, with the fields of an object indented beneath it.
fn outline(object: &Value, indent: &str, lines: &mut Vec<String>) {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for (key, value) in object.as_object().into_iter().flatten() {
        let text = match value {
            Value::Object(_) => String::new(),
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
            other => plain(other),
        };
        lines.push(printable(format!("{indent}{key}: {text}").trim_end()));
        outline(value, &format!("{indent}  "), lines);
    }
}
