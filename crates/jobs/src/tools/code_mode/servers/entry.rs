//! One server of an `mcpServers` file. Every client has keys of its own for limiting a server, so
//! a key that is not known here keeps the server from starting.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belljar_wire::{Error, Result};
use serde_json::{Map, Value};
use url::Url;

use super::filter::ToolFilter;
use super::placeholders::Placeholders;

/// They describe a server, or tune a client's own prompts and waits.
const IGNORED: [&str; 16] = [
    "alwaysallow",
    "autoapprove",
    "comment",
    "description",
    "dev",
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
    pub fn read(entry: &Value, placeholders: &Placeholders) -> Result<Option<Self>> {
        let keys = entry.as_object().ok_or_else(needs_address)?;
        if is_off(keys, placeholders)? {
            return Ok(None);
        }
        let (mut program, mut filter) = (Program::default(), ToolFilter::default());
        let (mut address, mut headers) = (None, BTreeMap::new());
        for (key, value) in keys.iter().filter(|(_, value)| !value.is_null()) {
            let name = plain(key);
            if name.is_empty() || IGNORED.contains(&name.as_str()) {
                continue;
            }
            let mut take = || {
                let value = &filled_in(value, placeholders)?;
                match name.as_str() {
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
                    "disabled" | "enabled" => {}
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

pub fn is_off(keys: &Map<String, Value>, placeholders: &Placeholders) -> Result<bool> {
    for (key, value) in keys.iter().filter(|(_, value)| !value.is_null()) {
        let means_off = match plain(key).as_str() {
            "disabled" => true,
            "enabled" => false,
            _ => continue,
        };
        let word = filled_in(value, placeholders).and_then(|value| text(&value));
        let is_set = match word.unwrap_or_default().trim().to_lowercase().as_str() {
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

fn filled_in(value: &Value, placeholders: &Placeholders) -> Result<Value> {
    let fill = |value| filled_in(value, placeholders);
    match value {
        Value::String(text) => placeholders.expand(text).map(Value::from),
        Value::Array(items) => items.iter().map(fill).collect(),
        Value::Object(pairs) => {
            pairs.iter().map(|(name, it)| Ok((name.clone(), fill(it)?))).collect()
        }
        other => Ok(other.clone()),
    }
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
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::invalid("expected a string")),
    }
}
