//! JSON Schemas that every model's API accepts, and the checking of arguments against them.

use std::sync::OnceLock;

use belljar_wire::{Error, Result};
use jsonschema::Validator;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MOST_PROBLEMS: usize = 5;

pub(super) struct Checker {
    schema: Value,
    validator: OnceLock<Option<Validator>>,
}

impl Checker {
    pub fn new(schema: Value) -> Self {
        Self { schema, validator: OnceLock::new() }
    }

    pub fn check(&self, arguments: &Value) -> Result<()> {
        let validator = self.validator.get_or_init(|| jsonschema::validator_for(&self.schema).ok());
        let problems = validator.iter().flat_map(|validator| validator.iter_errors(arguments));
        let problems = problems.take(MOST_PROBLEMS).map(|problem| {
            let place = problem.instance_path().to_string();
            problem.masked_with(place.strip_prefix('/').unwrap_or("the value")).to_string()
        });
        match problems.collect::<Vec<_>>() {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Error::invalid(problems.join("; ")).with_hint(self.usage())),
        }
    }

    fn usage(&self) -> String {
        let required = self.schema["required"].as_array();
        let names = self.schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let names = names.map(|name| match required {
            Some(required) if required.iter().any(|it| it == name) => name.clone(),
            _ => format!("{name}?"),
        });
        format!("it takes {{{}}}", names.collect::<Vec<_>>().join(", "))
    }
}

/// Serde decides, because it is quick. The schema explains, because it can name the argument.
pub fn parse<A: DeserializeOwned + JsonSchema>(arguments: &Value) -> Result<A> {
    A::deserialize(arguments).map_err(|cause| {
        let mut given = arguments.clone();
        if let Some(given) = given.as_object_mut() {
            given.retain(|_, value| !value.is_null());
        }
        let explained = Checker::new(of_input::<A>()).check(&given);
        explained.err().unwrap_or_else(|| Error::invalid(cause.to_string()))
    })
}

pub(super) fn of_input<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(drop_null));
    let mut schema = generate::<T>(settings);
    if let Some(fields) = schema.as_object_mut() {
        // Some APIs refuse an object without it.
        fields.entry("properties").or_insert_with(|| Value::Object(Default::default()));
    }
    schema
}

pub(super) fn of_output<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft07().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with_transform(RecursiveTransform(tidy)).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    schema.to_value()
}

/// Validators warn about formats such as `uint64`, and a comment's line breaks mean nothing.
fn tidy(schema: &mut Schema) {
    if schema.get("type").is_some_and(|kind| kind != "string") {
        schema.remove("format");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// An argument that can be left out needs no `null`, and some APIs refuse a list of types.
fn drop_null(schema: &mut Schema) {
    if let Some(kind) = schema.get_mut("type")
        && let Some([only, null]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = only.clone();
    }
}
