//! The values that options take.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use belljar_wire::{Capability, Error, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub(super) const WITHHOLDABLE: [Capability; 5] = [
    Capability::Exec,
    Capability::Processes,
    Capability::Pty,
    Capability::Ports,
    Capability::Checkpoints,
];

/// What a sandbox's programs can connect to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Network {
    /// Only the sandbox's own loopback
    Off,
    /// Everything that the host can reach
    Host,
}

/// A host path and where it is inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "MappingForm")]
pub struct Mapping {
    pub host: PathBuf,
    /// Empty, until the spec is resolved, if it is the same as on the host.
    pub inside: PathBuf,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected PATH or PATH:INSIDE")]
enum MappingForm {
    Text(String),
    Parts { host: PathBuf, inside: PathBuf },
}

impl Mapping {
    pub fn new(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), inside: inside.into() }
    }
}

impl FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.rsplit_once(':').filter(|_| !Path::new(text).exists()) {
            Some(("", _) | (_, "")) => Err("expected PATH or PATH:INSIDE"),
            Some((_, "ro" | "rw")) => Err("leave out :ro and :rw; --read and --write say which"),
            Some((host, inside)) => Ok(Self::new(host, inside)),
            None => Ok(Self::new(text, "")),
        }
    }
}

impl TryFrom<MappingForm> for Mapping {
    type Error = &'static str;

    fn try_from(form: MappingForm) -> Result<Self, Self::Error> {
        match form {
            MappingForm::Text(text) => text.parse(),
            MappingForm::Parts { host, inside } => Ok(Self { host, inside }),
        }
    }
}

/// `NAME=VALUE`, or a bare `NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    /// What comes before the first `=`.
    pub name: String,
    /// What comes after it.
    pub value: Option<String>,
}

impl Pair {
    /// The value as an environment variable's: without one, the caller's own.
    pub fn variable_value(&self) -> Result<String> {
        let name = &self.name;
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(Error::invalid(format!("{name:?} cannot be the name of a variable")));
        }
        match self.value.clone().map_or_else(|| std::env::var(name), Ok) {
            Ok(value) if !value.contains('\0') => Ok(value),
            Err(std::env::VarError::NotPresent) => {
                Err(Error::invalid(format!("the variable {name} is not set"))
                    .with_hint(format!("set it, or give a value: {name}=VALUE")))
            }
            _ => Err(Error::invalid(format!("the value of {name} is not text"))),
        }
    }
}

impl FromStr for Pair {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))) {
            ("", _) => Err("the name is empty"),
            (name, value) => Ok(Self { name: name.to_owned(), value: value.map(str::to_owned) }),
        }
    }
}

/// Pairs are written as a table, and read from a table or a list of `NAME=VALUE`.
pub(super) mod pairs {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::Value;

    use super::Pair;

    pub fn serialize<S: Serializer>(pairs: &[Pair], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(pairs.iter().map(|pair| (&pair.name, &pair.value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Pair>, D::Error> {
        const EXPECTED: &str = "expected a table, or a list of NAME=VALUE";
        let from_item = |item: &Value| item.as_str().ok_or(EXPECTED)?.parse();
        let from_entry = |(name, value)| match value {
            Value::Null => Ok(Pair { name, value: None }),
            Value::String(text) => Ok(Pair { name, value: Some(text) }),
            Value::Bool(_) | Value::Number(_) => Ok(Pair { name, value: Some(value.to_string()) }),
            _ => Err("expected text, not a list or a table"),
        };
        match Value::deserialize(deserializer)? {
            Value::Object(table) => table.into_iter().map(from_entry).collect(),
            Value::Array(items) => items.iter().map(from_item).collect(),
            item => from_item(&item).map(|pair| vec![pair]),
        }
        .map_err(D::Error::custom)
    }
}

pub(super) fn parse_withheld(text: &str) -> Result<Capability, &'static str> {
    let found = WITHHOLDABLE.into_iter().find(|capability| capability.name() == text);
    found.ok_or("expected exec, processes, pty, ports or checkpoints")
}

impl JsonSchema for Mapping {
    fn schema_name() -> Cow<'static, str> {
        "Mapping".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A host path and where it is inside: `PATH`, `PATH:INSIDE` or the two apart.",
            "anyOf": [
                { "type": "string" },
                {
                    "type": "object",
                    "properties": { "host": { "type": "string" }, "inside": { "type": "string" } },
                    "required": ["host", "inside"],
                },
            ],
        })
    }
}

/// Options by their keys in JSON.
pub type Options = serde_json::Map<String, serde_json::Value>;
