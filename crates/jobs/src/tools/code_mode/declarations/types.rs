//! Turns JSON Schemas into types. What TypeScript cannot say becomes `unknown`.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::syntax::{Type, comment, property_name};
use crate::tools::code_mode::functions::{identifier, unique};

/// Schemas come from other people's servers, and must not overflow the stack.
const DEEPEST: usize = 48;
const INDENT: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// A field a line, with its description.
    Full,
    /// One line, without descriptions.
    Compact,
}

/// The types of one function. Each target of a `$ref` is an alias in the function's namespace.
pub struct Types<'a> {
    namespace: &'a str,
    detail: Detail,
    document: &'a Value,
    aliases: Vec<Alias<'a>>,
    /// Each alias's index, by the address of its schema.
    known: HashMap<*const Value, usize>,
    names: HashSet<String>,
    depth: usize,
}

struct Alias<'a> {
    name: String,
    schema: &'a Value,
    progress: Progress,
}

enum Progress {
    Waiting,
    Begun,
    Written(String),
}

#[derive(Clone, Copy)]
struct Place {
    level: usize,
    /// Inside an object or an array, where an alias may refer to itself.
    is_member: bool,
}

impl<'a> Types<'a> {
    pub fn new(namespace: &'a str, detail: Detail) -> Self {
        let (aliases, known, names) = Default::default();
        Self { namespace, detail, document: &Value::Null, aliases, known, names, depth: 0 }
    }

    pub fn of_document(&mut self, schema: &'a Value) -> String {
        self.document = schema;
        let mut next = self.aliases.len();
        let whole = self.of(schema, Place { level: 0, is_member: true });
        while next < self.aliases.len() {
            self.write_alias(next);
            next += 1;
        }
        whole.text
    }

    pub fn into_namespace(self) -> String {
        let written = self.aliases.iter().filter_map(|alias| match &alias.progress {
            Progress::Written(text) => Some(text.as_str()),
            _ => None,
        });
        match written.collect::<String>() {
            body if body.is_empty() => body,
            body => format!("declare namespace {} {{\n{body}}}\n", self.namespace),
        }
    }

    fn of(&mut self, schema: &'a Value, place: Place) -> Type {
        if *schema == false {
            return Type::new("never");
        }
        if self.depth == DEEPEST {
            return Type::unknown();
        }
        self.depth += 1;
        let mut parts = vec![self.of_own_keywords(schema, place)];
        parts.extend(schema["$ref"].as_str().map(|target| self.of_reference(target, place)));
        parts.extend(list(&schema["allOf"]).iter().map(|part| self.of(part, place)));
        for choices in ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()) {
            parts.push(Type::union(choices.iter().map(|it| self.of(it, place)).collect()));
        }
        self.depth -= 1;
        let whole = Type::intersection(parts);
        if schema["nullable"] == true { Type::union(vec![whole, Type::new("null")]) } else { whole }
    }

    fn of_own_keywords(&mut self, schema: &'a Value, place: Place) -> Type {
        if let Some(only) = schema.get("const") {
            return Type::literal(only);
        }
        if let Some(values) = schema["enum"].as_array() {
            return Type::union(values.iter().map(Type::literal).collect());
        }
        let has_any = |keys: &[&str]| keys.iter().any(|key| schema.get(key).is_some());
        let mut kinds: Vec<_> = match &schema["type"] {
            Value::String(kind) => vec![kind.as_str()],
            Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect(),
            _ if has_any(&["properties", "additionalProperties"]) => vec!["object"],
            _ if has_any(&["items", "prefixItems"]) => vec!["array"],
            _ => return Type::unknown(),
        };
        let mut seen = HashSet::new();
        kinds.retain(|kind| seen.insert(*kind));
        let is_combined = has_any(&["$ref", "allOf", "anyOf", "oneOf"]);
        let place = Place { is_member: true, ..place };
        let of_kind = |kind| match kind {
            "string" | "number" | "boolean" | "null" => Type::new(kind),
            "integer" => Type::new("number"),
            "array" => self.of_array(schema, place),
            "object" if is_combined && !has_any(&["properties"]) => Type::unknown(),
            "object" => self.of_object(schema, place),
            _ => Type::unknown(),
        };
        Type::union(kinds.into_iter().map(of_kind).collect())
    }

    fn of_array(&mut self, schema: &'a Value, place: Place) -> Type {
        let (first, rest) = match &schema["items"] {
            Value::Array(first) => (&first[..], &schema["additionalItems"]),
            rest => (list(&schema["prefixItems"]), rest),
        };
        let many = format!("{}[]", self.of(rest, place).operand());
        if first.is_empty() {
            return Type::new(many);
        }
        let least = schema["minItems"].as_u64().unwrap_or(0);
        let item = |(index, item)| {
            format!("{}{}", self.of(item, place).operand(), if index < least { "" } else { "?" })
        };
        let mut items: Vec<_> = (0..).zip(first).map(item).collect();
        if *rest != false && schema["maxItems"] != first.len() {
            items.push(format!("...{many}"));
        }
        Type::new(format!("[{}]", items.join(", ")))
    }

    fn of_object(&mut self, schema: &'a Value, place: Place) -> Type {
        let inner = Place { level: place.level + 1, ..place };
        let required: HashSet<_> =
            list(&schema["required"]).iter().flat_map(Value::as_str).collect();
        let mut fields = Vec::new();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let mark = if required.contains(name.as_str()) { "" } else { "?" };
            let text = format!("{}{mark}: {}", property_name(name), self.of(field, inner).text);
            fields.push((self.describe(field, inner), text));
        }
        let patterned = schema["patternProperties"].as_object().into_iter().flatten();
        let additional = schema.get("additionalProperties").filter(|it| **it != false);
        let mut others: Vec<_> = patterned.map(|(_, other)| other).chain(additional).collect();
        if schema.get("properties").or(schema.get("additionalProperties")).is_none() {
            others = if others.is_empty() { vec![&Value::Null] } else { others };
        }
        if !others.is_empty() {
            // An index signature has to cover the named fields too.
            let other = match fields.is_empty() {
                true => Type::union(others.into_iter().map(|it| self.of(it, inner)).collect()),
                false => Type::unknown(),
            };
            fields.push((String::new(), format!("[key: string]: {}", other.text)));
        }
        Type::new(self.lay_out(fields, place))
    }

    fn lay_out(&self, fields: Vec<(String, String)>, place: Place) -> String {
        if fields.is_empty() {
            return "{}".to_owned();
        }
        if self.detail == Detail::Compact {
            let fields: Vec<_> = fields.into_iter().map(|(_, text)| text).collect();
            return format!("{{ {} }}", fields.join("; "));
        }
        let indent = INDENT.repeat(place.level);
        let line = |(description, text)| format!("{description}{indent}{INDENT}{text};\n");
        format!("{{\n{}{indent}}}", fields.into_iter().map(line).collect::<String>())
    }

    fn describe(&self, schema: &Value, place: Place) -> String {
        if self.detail == Detail::Compact {
            return String::new();
        }
        let mut text = schema["description"].as_str().unwrap_or_default().to_owned();
        // A choice among constants keeps its descriptions on them.
        for choice in list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"])) {
            if let (Some(value), Some(meaning)) =
                (choice.get("const"), choice["description"].as_str())
            {
                text += &format!("\n{value}: {meaning}");
            }
        }
        if !schema["default"].is_null() {
            text += &format!(" @default {}", schema["default"]);
        }
        comment(&text, &INDENT.repeat(place.level))
    }

    fn of_reference(&mut self, target: &str, place: Place) -> Type {
        let Some(pointer) = target.strip_prefix('#').map(percent_decoded) else {
            return Type::unknown();
        };
        let Some(schema) = self.document.pointer(&pointer) else { return Type::unknown() };
        let index = *self.known.entry(std::ptr::from_ref(schema)).or_insert(self.aliases.len());
        if index == self.aliases.len() {
            let name = unique(alias_name(&pointer), &mut self.names);
            self.aliases.push(Alias { name, schema, progress: Progress::Waiting });
        }
        // TypeScript refuses an alias that is itself, such as `type A = A | string`. Following
        // such references at once finds the one that closes the circle.
        if !place.is_member {
            if matches!(self.aliases[index].progress, Progress::Begun) {
                return Type::unknown();
            }
            self.write_alias(index);
        }
        Type::new(format!("{}.{}", self.namespace, self.aliases[index].name))
    }

    fn write_alias(&mut self, index: usize) {
        let Alias { name, schema, progress: progress @ Progress::Waiting } =
            &mut self.aliases[index]
        else {
            return;
        };
        *progress = Progress::Begun;
        let (name, schema, place) = (name.clone(), *schema, Place { level: 1, is_member: false });
        let (description, body) = (self.describe(schema, place), self.of(schema, place).text);
        let text = format!("{description}{INDENT}type {name} = {body};\n");
        self.aliases[index].progress = Progress::Written(text);
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// It starts with a capital, so it is no keyword.
fn alias_name(pointer: &str) -> String {
    let mut name = identifier(pointer.rsplit('/').next().unwrap_or_default());
    match name.get_mut(..1) {
        Some(first) if first.starts_with(char::is_alphabetic) => first.make_ascii_uppercase(),
        Some(_) => name.insert(0, 'T'),
        None => name.push_str("Root"),
    }
    name
}

fn percent_decoded(fragment: &str) -> String {
    let query = format!("={}", fragment.replace('+', "%2B").replace('&', "%26"));
    url::form_urlencoded::parse(query.as_bytes()).map(|(_, text)| text).collect()
}
