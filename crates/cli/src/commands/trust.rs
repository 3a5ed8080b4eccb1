use std::path::PathBuf;

use belljar::{Grant, Result};
use serde_json::{Value, json};

use super::Context;

#[derive(clap::Args)]
pub struct Trust {
    /// A folder of the project
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(self, context: &Context) -> Result<u8> {
        if self.revoke {
            let files = context.belljar.revoke_trust(&self.folder)?;
            let lines = files.iter().map(|file| format!("{} is not trusted", file.display()));
            let text = lines.collect::<Vec<_>>().join("\n");
            return context.format.print(&json!({ "revoked": files }), || text);
        }
        let grants = context.belljar.trust(&self.folder)?;
        let text = || grants.iter().map(describe).collect::<Vec<_>>().join("\n");
        context.format.print(&json!({ "trusted": grants }), text)
    }
}

fn describe(grant: &Grant) -> String {
    if grant.options.is_empty() {
        return format!("{} only narrows the sandbox, and needs no trust", grant.file.display());
    }
    let mut text = format!("{} is trusted with these options:", grant.file.display());
    for (name, value) in &grant.options {
        for value in values(value) {
            text += &format!("\n  --{} {value}", name.replace('_', "-"));
        }
    }
    text
}

/// As JSON, so that a value cannot pass for another line.
fn values(option: &Value) -> Vec<String> {
    let pair = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => json!(format!("{name}={text}")).to_string(),
        None => format!("{} (your own value)", json!(name)),
    };
    let item = |item: &Value| match (&item["host"], &item["inside"]) {
        (Value::Null, _) => item.to_string(),
        (host, inside) if host == inside => host.to_string(),
        (host, inside) => format!("{host}:{inside}"),
    };
    match option {
        Value::Object(pairs) => pairs.iter().map(pair).collect(),
        Value::Array(items) => items.iter().map(item).collect(),
        single => vec![single.to_string()],
    }
}
