//! An agent's settings, whatever their format, as JSON.

use std::path::Path;

use belljar_wire::{Error, Result};
use serde_json::{Map, Value};

pub(super) type Table = Map<String, Value>;

/// The format is told by the file's ending, and is JSON by default.
pub(super) fn parse(file: &Path, text: &str) -> Result<Table> {
    let unreadable =
        |format| Error::invalid(format!("{} is not a table in {format}", file.display()));
    let table: Option<Table> = match file.extension().and_then(|ending| ending.to_str()) {
        Some("toml") => belljar_spec::parse_toml(file, text)?,
        Some("yml" | "yaml") => serde_saphyr::from_str(text).map_err(|_| unreadable("YAML"))?,
        _ => jsonc_parser::parse_to_serde_value(text, &Default::default())
            .map_err(|_| unreadable("JSON"))?,
    };
    Ok(table.unwrap_or_default())
}

/// JSON is YAML too.
pub(super) fn print(file: &Path, table: &Table) -> String {
    match file.extension().is_some_and(|ending| ending == "toml") {
        true => toml_edit::DocumentMut::from(toml_table(table)).to_string(),
        false => format!("{:#}\n", Value::from(table.clone())),
    }
}

fn toml_table(table: &Table) -> toml_edit::Table {
    let item = |value: &Value| match value {
        Value::Object(inner) => Some(toml_edit::Item::Table(toml_table(inner))),
        other => toml_value(other).map(toml_edit::Item::Value),
    };
    table.iter().filter_map(|(key, value)| Some((key, item(value)?))).collect()
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(is_on) => Some((*is_on).into()),
        Value::Number(number) => {
            number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))
        }
        Value::String(text) => Some(text.into()),
        Value::Array(items) => Some(items.iter().filter_map(toml_value).collect()),
        Value::Object(table) => Some(toml_table(table).into_inline_table().into()),
    }
}

/// Tables are joined, and any other value of `newer` wins.
pub(super) fn merge(table: &mut Table, newer: Table) {
    for (key, value) in newer {
        match (table.entry(key).or_insert(Value::Null), value) {
            (Value::Object(inner), Value::Object(newer)) => merge(inner, newer),
            (old, new) => *old = new,
        }
    }
}

/// Takes out what an earlier `merge` put in, unless it has been changed since.
pub(super) fn unmerge(table: &mut Table, merged: &Table) {
    table.retain(|key, value| match (value, merged.get(key)) {
        (Value::Object(inner), Some(Value::Object(merged))) => {
            unmerge(inner, merged);
            !inner.is_empty()
        }
        (value, merged) => Some(&*value) != merged,
    });
}
