//! One server of an `mcpServers` file. Every client has keys of its own for limiting a server, so
//! a key that is not known here keeps the server from starting.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belljar_wire::{Error, Result};
use serde_json::{Map, Value};
use url::Url;

use super::filter::ToolFilter;

/// They describe a server, or tune a client's own prompts and waits.
const IGNORED: [&str; 15] = [
    "alwaysallow",
    "autoapprove",
    "comment",
    "description",
    "gallery",
    "icon",
    "inittimeout",
    "name",
    "note",
    "source",
    "startuptimeoutsec",
    "timeout",
    "title",
    "trust",
    "version",
];

pub struct Entry {
    pub address: Address,
    pub filter: ToolFilter,
}

pub enum Address {
    Program(Program),
    Http { url: Url, headers: BTreeMap<String, String> },
}

#[derive(Default)]
pub struct Program {
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub variables_file: Option<PathBuf>,
    pub folder: Option<PathBuf>,
}

impl Entry {
    /// Nothing, for a server that is switched off.
    pub fn read(entry: &Value) -> Result<Option<Self>> {
        let keys = entry.as_object().ok_or_else(needs_address)?;
        if is_off(keys)? {
            return Ok(None);
        }
        let (mut program, mut filter) = (Program::default(), ToolFilter::default());
        let (mut address, mut headers) = (None, BTreeMap::new());
        for (key, value) in keys.iter().filter(|(_, value)| !value.is_null()) {
            let mut take = || {
                match plain(key).as_str() {
                    "command" => program.command = text(value)?,
                    "args" => program.arguments = texts(value)?,
                    "env" => program.variables = pairs(value)?,
                    "envfile" => program.variables_file = Some(text(value)?.into()),
                    "cwd" => program.folder = Some(text(value)?.into()),
                    "url" | "serverurl" | "httpurl" => address = Some(url(value)?),
                    "headers" => headers = pairs(value)?,
                    "type" | "transport" | "transporttype" => check_transport(value)?,
                    "includetools" | "allowedtools" | "enabledtools" | "tools" => {
                        filter.include(&texts(value)?)?
                    }
                    "excludetools" | "disabledtools" => filter.exclude(&texts(value)?)?,
                    "disabled" | "enabled" | "" => {}
                    other if IGNORED.contains(&other) => {}
                    _ => {
                        let error = Error::invalid("Belljar cannot obey this key");
                        return Err(
                            error.with_hint("remove it, if it is not meant to limit the server")
                        );
                    }
                }
                Ok(())
            };
            take().map_err(|error| error.context(key))?;
        }
        let address = match (program.command.is_empty(), address) {
            (false, None) => Address::Program(program),
            (true, Some(url)) if program.variables_file.is_none() => Address::Http { url, headers },
            (true, Some(_)) => return Err(Error::invalid("envFile needs a command, not a url")),
            _ => return Err(needs_address()),
        };
        Ok(Some(Self { address, filter }))
    }
}

/// `excludeTools`, `exclude_tools` and `exclude-tools` are one key, and `//` is none.
pub fn plain(key: &str) -> String {
    key.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_off(keys: &Map<String, Value>) -> Result<bool> {
    for (key, value) in keys.iter().filter(|(_, value)| !value.is_null()) {
        let means_off = match plain(key).as_str() {
            "disabled" => true,
            "enabled" => false,
            _ => continue,
        };
        let is_set = match text(value).unwrap_or_default().trim().to_lowercase().as_str() {
            "true" | "1" => true,
            "false" | "0" => false,
            _ => return Err(Error::invalid(format!("{key} must be true or false, not {value}"))),
        };
        if is_set == means_off {
            return Ok(true);
        }
    }
    Ok(false)
}

fn needs_address() -> Error {
    Error::invalid("it needs either a command or a url")
}

fn check_transport(value: &Value) -> Result<()> {
    if text(value)?.eq_ignore_ascii_case("sse") {
        let error = Error::invalid("the old SSE transport is not supported");
        return Err(error.with_hint("use the server's streamable HTTP address"));
    }
    Ok(())
}

fn url(value: &Value) -> Result<Url> {
    let url = Url::parse(&text(value)?).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::invalid("this is not an http or https URL"))
}

fn texts(value: &Value) -> Result<Vec<String>> {
    value.as_array().ok_or_else(|| Error::invalid("expected a list"))?.iter().map(text).collect()
}

fn pairs(value: &Value) -> Result<BTreeMap<String, String>> {
    let pairs = value.as_object().ok_or_else(|| Error::invalid("expected an object"))?;
    pairs.iter().map(|(name, value)| Ok((name.clone(), text(value)?))).collect()
}

fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => expand(text, |name| std::env::var(name).ok()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::invalid("expected a string")),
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
