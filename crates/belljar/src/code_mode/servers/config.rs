//! Reads the `mcpServers` file that MCP clients share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, Result};
use jsonc_parser::ParseOptions;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::text::read_settings;

pub enum Address {
    Program(Program),
    Http { url: Url, headers: BTreeMap<String, String> },
}

pub struct Program {
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

/// Other clients' own keys are let be.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with a command or a url")]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<BTreeMap<String, Value>>,
    cwd: Option<Value>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<Value>,
    headers: Option<BTreeMap<String, Value>>,
}

/// Each server that is not disabled, with its address or what is wrong with its entry.
pub fn read(path: &Path) -> Result<Vec<(String, Result<Address>)>> {
    let wrong = |what: String| Error::invalid(format!("{}: {what}", path.display()));
    let file: Value =
        jsonc_parser::parse_to_serde_value(&read_settings(path)?, &ParseOptions::default())
            .map_err(|cause| wrong(cause.to_string()))?;
    let Some(entries) = file["mcpServers"].as_object().or(file["servers"].as_object()) else {
        return Err(wrong("it has no \"mcpServers\" object".to_owned()));
    };
    let enabled = entries.iter().filter(|(_, it)| it["disabled"] != true && it["enabled"] != false);
    Ok(enabled.map(|(name, entry)| (name.clone(), address(entry))).collect())
}

fn address(entry: &Value) -> Result<Address> {
    let entry = Entry::deserialize(entry).map_err(|cause| Error::invalid(cause.to_string()))?;
    let pairs = |pairs: Option<BTreeMap<String, Value>>| -> Result<_> {
        pairs.into_iter().flatten().map(|(name, value)| Ok((name, text(&value)?))).collect()
    };
    match (entry.command, entry.url) {
        _ if entry.kind.as_deref() == Some("sse") => {
            let error = Error::invalid("the old SSE transport is not supported");
            Err(error.with_hint("use the server's streamable HTTP address"))
        }
        (Some(command), None) => Ok(Address::Program(Program {
            command: text(&command.into())?,
            arguments: entry.args.iter().flatten().map(text).collect::<Result<_>>()?,
            variables: pairs(entry.env)?,
            folder: entry.cwd.as_ref().map(text).transpose()?.map(PathBuf::from),
        })),
        (None, Some(url)) => {
            let url =
                Url::parse(&text(&url)?).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
            let url = url.ok_or_else(|| Error::invalid("its url is not an http or https URL"))?;
            Ok(Address::Http { url, headers: pairs(entry.headers)? })
        }
        _ => Err(Error::invalid("it needs either a command or a url")),
    }
}

fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => expand(text, |name| std::env::var(name).ok()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::invalid("its arguments, variables and headers must be strings")),
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
fn expand(mut text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                variable(name).filter(|it| !it.is_empty()).or(Some(default.into()))
            }
            None => variable(inside),
        };
        let unset = || Error::invalid(format!("the variable {inside} is not set"));
        expanded = expanded + before + &value.ok_or_else(unset)?;
        text = after;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn variables_are_filled_in_once() {
        let variable = |name: &str| (name == "A").then(|| "${B}".to_owned());
        let expanded = expand("${A} ${env:A} ${B:-b} $A ${", variable);
        assert_eq!(expanded.unwrap(), "${B} ${B} b $A ${");
        assert_eq!(expand("${B}", variable).unwrap_err().message(), "the variable B is not set");
    }
}
