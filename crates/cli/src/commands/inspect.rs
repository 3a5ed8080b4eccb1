//! `ls` and `inspect`.

use belljar::text::printable;
use belljar::{Pair, Result, SandboxInfo};
use serde_json::Value;

use super::Context;
use crate::report;

#[derive(clap::Args)]
pub struct Ls {
    /// Only those that have this label
    #[arg(long, value_name = "KEY[=VALUE]")]
    label: Vec<Pair>,
}

impl Ls {
    pub fn run(self, context: &Context) -> Result<u8> {
        let listed = context.belljar.list()?.into_iter();
        let readable = listed.filter_map(|info| info.map_err(report::note).ok());
        let found: Vec<_> = readable.filter(|info| self.matches(info)).collect();
        let row = |info: &SandboxInfo| {
            let provider = match info.provider {
                belljar::Provider::Local => "local (no isolation)".to_owned(),
                other => other.to_string(),
            };
            [
                info.name.clone(),
                provider,
                info.state.to_string(),
                info.workspace.display().to_string(),
            ]
        };
        let heading = ["NAME", "PROVIDER", "STATE", "WORKSPACE"];
        context.format.print(&found, || report::table(heading, found.iter().map(row)))
    }

    fn matches(&self, info: &SandboxInfo) -> bool {
        self.label.iter().all(|wanted| {
            let found = info.labels.get(&wanted.name);
            found.is_some() && (wanted.value.is_none() || found == wanted.value.as_ref())
        })
    }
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
