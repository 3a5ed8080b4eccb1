//! Reads the `mcpServers` file that MCP clients share.

use std::collections::HashSet;
use std::path::Path;

use belljar_base::text::read_settings;
use belljar_wire::{Error, Result};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use super::entry::{Entry, is_off, plain};
use super::placeholders::Placeholders;

const LISTS: [&str; 2] = ["mcpServers", "servers"];

/// Each server that is not disabled, or what is wrong with its entry.
pub fn read(path: &Path) -> Result<Vec<(String, Result<Entry>)>> {
    parse(&read_settings(path)?, &Placeholders::of(path)?)
        .map_err(|error| error.context(path.display()))
}

fn parse(text: &str, placeholders: &Placeholders) -> Result<Vec<(String, Result<Entry>)>> {
    let options = ParseOptions::default();
    let file: Value = jsonc_parser::parse_to_serde_value(text, &options)
        .map_err(|cause| Error::invalid(cause.to_string()))?;
    let entries = LISTS.iter().find_map(|name| file[name].as_object());
    let (Some(top), Some(entries)) = (file.as_object(), entries) else {
        return Err(Error::invalid("it has no \"mcpServers\" object"));
    };
    let tree = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options)
        .map_err(|cause| Error::invalid(cause.to_string()))?;
    if let Some(key) = tree.value.as_ref().and_then(repeated_key) {
        return Err(Error::invalid(format!("{key:?} is given twice")));
    }
    let mut others = top.iter().filter(|(key, _)| !LISTS.contains(&key.as_str()));
    if let Some(key) = others.find_map(|(key, value)| limiting_list(key, value)) {
        let error = Error::invalid(format!("Belljar cannot obey {key}"));
        return Err(error.with_hint("use disabled, includeTools or excludeTools in each server"));
    }
    if is_off(top, placeholders)? {
        return Ok(Vec::new());
    }
    let read = |(name, entry): (&String, _)| {
        Some((name.clone(), Entry::read(entry, placeholders).transpose()?))
    };
    Ok(entries.iter().filter_map(read).collect())
}

/// Of two, the later would silently undo the earlier.
fn repeated_key<'a>(value: &'a ast::Value<'_>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    value.as_object()?.properties.iter().find_map(|property| {
        let key = property.name.as_str();
        let is_repeated = !seen.insert(key) && !plain(key).is_empty();
        is_repeated.then_some(key).or_else(|| repeated_key(&property.value))
    })
}

/// The file may hold all of a client's settings. Those that choose among servers or tools are
/// lists with names such as `mcp.excluded` and `permissions.deny`.
fn limiting_list(path: &str, value: &Value) -> Option<String> {
    let has_any = |words: &[&str]| words.iter().any(|word| plain(path).contains(word));
    match value {
        Value::Object(keys) => {
            keys.iter().find_map(|(key, value)| limiting_list(&format!("{path}.{key}"), value))
        }
        Value::Array(items) => {
            let keeps = has_any(&["allow", "enable", "include"]);
            let drops =
                has_any(&["block", "deny", "denied", "disable", "exclu"]) && !items.is_empty();
            let is_ours = has_any(&["mcp", "server"]) && keeps
                || has_any(&["mcp", "server", "tool", "permission"]) && drops;
            is_ours.then(|| path.to_owned())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many servers would start, or the first thing that is wrong.
    fn started(entry: &str, rest: &str) -> Result<usize, String> {
        let text =
            format!(r#"{{ "mcpServers": {{ "s": {{ "command": "c", {entry} }} }}, {rest} }}"#);
        let entries =
            parse(&text, &Placeholders::default()).map_err(|error| error.to_string())?.into_iter();
        let entries: Result<Vec<_>> = entries.map(|(_, entry)| entry).collect();
        entries.map(|entries| entries.len()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_server_is_off_however_that_is_spelt() {
        for off in [r#""disabled": "true""#, r#""Disabled": 1"#, r#""enabled": "False""#] {
            assert_eq!((started(off, ""), started("", off)), (Ok(0), Ok(0)), "{off}");
        }
        assert_eq!(started(r#""disabled": "false", "autoApprove": ["a"], "//": 1"#, ""), Ok(1));
    }

    #[test]
    fn a_key_that_could_narrow_is_obeyed_or_named() {
        let cases = [
            (r#""disabled": "maybe""#, "", "disabled"),
            (r#""blockedTools": ["a"]"#, "", "blockedTools"),
            (r#""tools": { "exclude": ["a"] }"#, "", "tools"),
            (r#""excludeTools": ["a"], "excludeTools": ["b"]"#, "", "twice"),
            ("", r#""mcp": { "allowed": [] }"#, "mcp.allowed"),
            ("", r#""excludeTools": ["a"]"#, "excludeTools"),
            ("", r#""permissions": { "deny": ["mcp__s"] }"#, "permissions.deny"),
        ];
        for (entry, rest, named) in cases {
            assert!(started(entry, rest).unwrap_err().contains(named), "{named}");
        }
        assert_eq!(started("", r#""theme": "dark", "inputs": [1], "excludeTools": []"#), Ok(1));
    }
}
