//! The OpenAPI document.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{Api, Failure, Route, shapes};

const DESCRIPTION: &str = "Sandboxes for AI agents. A WebSocket route's `x-websocket` names the \
    JSON text messages that each side sends. The schema of an `application/x-ndjson` answer is \
    that of each line that is not empty.";
const NAME_PATTERN: &str = "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$";

/// One route's part of the document, while its types describe themselves.
pub struct Operation<'a> {
    fields: Value,
    requests: &'a mut SchemaGenerator,
    replies: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    pub fn schema_of_request<T: JsonSchema>(&mut self) -> Value {
        simplified(self.requests.subschema_for::<T>())
    }

    pub fn schema_of_reply<T: JsonSchema>(&mut self) -> Value {
        simplified(self.replies.subschema_for::<T>())
    }

    /// Each field of `T` is a parameter.
    pub fn query<T: JsonSchema>(&mut self) {
        let object = simplified(T::json_schema(self.requests));
        for (name, schema) in object["properties"].as_object().into_iter().flatten() {
            let required =
                object["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            let mut schema = schema.clone();
            let description = schema.as_object_mut().and_then(|it| it.shift_remove("description"));
            self.parameter(json!({
                "name": name,
                "in": "query",
                "required": required,
                "description": description.unwrap_or(json!("")),
                "schema": without_null(schema),
            }));
        }
    }

    pub fn body(&mut self, media_type: &str, schema: Value, required: bool) {
        let content = json!({ media_type: { "schema": schema } });
        self.fields["requestBody"] = json!({ "required": required, "content": content });
    }

    pub fn reply(&mut self, status: &str, description: &str, body: Option<(&str, Value)>) {
        let reply = &mut self.fields["responses"][status];
        reply["description"] = json!(description);
        if let Some((media_type, schema)) = body {
            reply["content"][media_type] = json!({ "schema": schema });
        }
    }

    pub fn extension(&mut self, name: &str, value: Value) {
        self.fields[name] = value;
    }

    fn parameter(&mut self, parameter: Value) {
        match &mut self.fields["parameters"] {
            Value::Array(parameters) => parameters.push(parameter),
            missing => *missing = json!([parameter]),
        }
    }
}

pub fn document(api: &Api) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .with_transform(shapes::simplify);
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for Route { method, path, id, summary, tag, describe, .. } in &api.routes {
        let fields = json!({ "operationId": id, "summary": summary, "tags": [tag] });
        let mut operation = Operation { fields, requests: &mut requests, replies: &mut replies };
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        names.for_each(|name| operation.parameter(path_parameter(name)));
        describe(&mut operation);
        let failure = operation.schema_of_reply::<Failure>();
        operation.reply("default", "An error", Some(("application/json", failure)));
        paths[path][method.as_str().to_lowercase()] = operation.fields;
    }
    let mut schemas: Map<_, _> = requests.take_definitions(true);
    schemas.extend(replies.take_definitions(true));
    shapes::name_variants(&mut schemas);
    schemas.sort_keys();
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Belljar", "version": "1", "description": DESCRIPTION },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas,
        },
    })
}

fn simplified(mut schema: Schema) -> Value {
    shapes::simplify(&mut schema);
    schema.to_value()
}

fn path_parameter(name: &str) -> Value {
    let schema = match name {
        "port" => json!({ "type": "integer", "minimum": 1, "maximum": u16::MAX }),
        "tool" => json!({ "type": "string", "minLength": 1 }),
        _ => json!({ "type": "string", "pattern": NAME_PATTERN }),
    };
    json!({ "name": name, "in": "path", "required": true, "schema": schema })
}

/// A query has no way to say null.
fn without_null(mut schema: Value) -> Value {
    if let Some(first) = schema.get("anyOf").and_then(|choices| choices.get(0)) {
        return first.clone();
    }
    if let Some(first) = schema.get("type").and_then(|types| types.get(0)).cloned() {
        schema["type"] = first;
    }
    schema
}
