//! The page of agent tools, from what `tools/list` answers.

use std::collections::BTreeSet;

use serde_json::Value;

use super::table;

const INTRODUCTION: &str = "# Agent tools

These are the tools of [`belljar mcp`](../guides/agents.md), in the words that the model reads. A
field of a result is explained where it first appears. [How the tools behave](tool-behaviour.md)
covers encodings, patches and size limits.
";

pub fn page(tools: &Value) -> String {
    let mut explained = BTreeSet::new();
    let sections = tools.as_array().unwrap().iter().map(|tool| section(tool, &mut explained));
    format!("{INTRODUCTION}\n{}", sections.collect::<String>())
}

fn section(tool: &Value, explained: &mut BTreeSet<(String, String)>) -> String {
    // What follows a blank line depends on the options, as Code Mode's declarations do.
    let description = tool["description"].as_str().unwrap().split("\n\n").next().unwrap();
    let description = match description.split_once('\n') {
        Some((words, example)) => format!("{words}\n\n```text\n{example}\n```"),
        None => description.to_owned(),
    };
    let mut text = format!("## {}\n\n{description}\n\n", tool["name"].as_str().unwrap());

    let required = tool["inputSchema"]["required"].as_array();
    let argument = |(name, schema): (String, &Value)| {
        let is_required = required.is_some_and(|names| names.contains(&name.as_str().into()));
        let kind = schema["type"].as_str().unwrap();
        let kind = if is_required { format!("{kind}, required") } else { kind.to_owned() };
        vec![format!("`{name}`"), kind, meaning(schema)]
    };
    let arguments: Vec<_> = fields("", &tool["inputSchema"]).into_iter().map(argument).collect();
    text += &table(&["Argument", "Type", "Meaning"], &arguments);

    let (mut names, mut rows) = (Vec::new(), Vec::new());
    for (path, schema) in fields("", &tool["outputSchema"]) {
        let (name, meaning) = (path.rsplit('.').next().unwrap().to_owned(), meaning(schema));
        if !meaning.is_empty() && explained.insert((name, meaning.clone())) {
            rows.push(vec![format!("`{path}`"), meaning]);
        }
        names.push(format!("`{path}`"));
    }
    if !names.is_empty() {
        text += &format!("Returns {}.\n\n", names.join(", "));
    }
    text + &table(&["Field", "Meaning"], &rows)
}

/// An object's fields, each followed by those within it.
fn fields<'a>(prefix: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    let mut found: Vec<_> = alternatives(schema).flat_map(|it| fields(prefix, it)).collect();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        found.push((format!("{prefix}{name}"), field));
        found.extend(fields(&format!("{prefix}{name}."), field));
        found.extend(fields(&format!("{prefix}{name}[]."), &field["items"]));
    }
    found
}

fn meaning(schema: &Value) -> String {
    let words = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
    let words = words.trim_end_matches('.');
    match values(schema).join(", ") {
        values if values.is_empty() => words.to_owned(),
        values if words.is_empty() => format!("One of {values}"),
        values => format!("{words}. One of {values}"),
    }
}

fn values(schema: &Value) -> Vec<String> {
    let own = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    let own = own.filter_map(Value::as_str).map(|value| format!("`{value}`"));
    own.chain(alternatives(schema).flat_map(values)).collect()
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}
