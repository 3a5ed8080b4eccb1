//! Options from a TOML file or a JSON object. Each key is a flag's name.

use std::path::Path;

use belljar_base::text::read_settings;
use belljar_wire::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::SandboxSpec;
use crate::Options;

/// An error names the file and the line.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let line = before.split('\n').count();
        Error::invalid(format!("{}:{line}: {}", path.display(), error.message().trim()))
    })
}

impl SandboxSpec {
    pub(super) fn from_config(path: &Path) -> Result<Self> {
        let options = parse_toml(path, &read_settings(path)?)?;
        Self::from_toml(options).map_err(|error| error.context(path.display()))
    }

    /// Reads the options of a TOML table. It refuses an option's name in an inner table, which is
    /// where a line lands that is added at the end of a file.
    pub fn from_toml(options: Map<String, Value>) -> Result<Self> {
        let known = Self::default().all_options()?;
        let is_option = |key: &&String| known.contains_key(&key.replace('-', "_"));
        for (table, value) in options.iter().filter(|(name, _)| is_option(name)) {
            if let Some(key) = value.as_object().and_then(|entries| entries.keys().find(is_option))
            {
                let hint = format!(
                    "move it above [{table}]; if it is meant there, write {table} = [\"{key}=VALUE\"]"
                );
                let message = format!("{key} is an option, but stands under [{table}]");
                return Err(Error::invalid(message).with_hint(hint));
            }
        }
        Self::from_options(options)
    }

    /// Names the key that is unknown or has a wrong value.
    pub fn from_options(options: Options) -> Result<Self> {
        let known = Self::default().all_options()?;
        let mut spec = Self::default();
        for (key, value) in options {
            let name = key.replace('-', "_");
            let value = match (known.get(&name).filter(|_| name != "sealed"), value) {
                (None, _) => {
                    return Err(Error::invalid(format!("{key:?} is not an option"))
                        .with_hint("the keys are the sandbox options of `belljar create --help`"));
                }
                (Some(Value::Array(_)), single @ Value::String(_)) => Value::Array(vec![single]),
                (_, value) => value,
            };
            let one: Self = serde_json::from_value(Value::Object(Map::from_iter([(name, value)])))
                .map_err(|cause| Error::invalid(format!("{key}: {cause}")))?;
            spec = spec.joined_with(one)?;
        }
        Ok(spec)
    }

    /// As `overlaid_with`, for two options that are given together: neither displaces the other.
    fn joined_with(self, other: Self) -> Result<Self> {
        let mut options = self.options()?;
        for (name, value) in other.options()? {
            if options.insert(name.clone(), value).is_some() {
                return Err(Error::invalid(format!("{name} is given twice")));
            }
        }
        Self::from_whole(options)
    }
}
