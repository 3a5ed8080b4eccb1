//! Spells schemas as client generators read them. What each one accepts stays the same.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, Transform};
use serde_json::{Map, Value, json};

type Schemas = Map<String, Value>;

/// For any schema, with all that is in it.
pub fn simplify(schema: &mut Schema) {
    let mut objects_only = ReplaceBoolSchemas::default();
    objects_only.skip_additional_properties = true;
    objects_only.transform(schema);
    RecursiveTransform(join_constants).transform(schema);
}

/// Gives each variant of a tagged union a whole schema of its own, such as `LogEventOutput`.
pub fn name_variants(schemas: &mut Schemas) {
    let originals = schemas.clone();
    let mut pending: Vec<_> = schemas.keys().cloned().collect();
    while let Some(name) = pending.pop() {
        let union = schemas[&name].clone();
        let Some(variants) = union["oneOf"].as_array() else { continue };
        let Some(tag) = tag_of(variants) else { continue };
        let mut mapping = Map::new();
        for variant in variants {
            let value = variant["properties"][tag]["const"].as_str().unwrap_or_default();
            let own_name = name.clone() + &value.split(['_', '-']).map(title).collect::<String>();
            mapping.insert(value.to_owned(), json!(format!("#/components/schemas/{own_name}")));
            let taken = schemas.insert(own_name.clone(), whole(variant, &union, &originals));
            assert!(taken.is_none(), "two types are named {own_name}");
            pending.push(own_name);
        }
        let references: Vec<_> = mapping.values().map(|it| json!({ "$ref": it })).collect();
        let discriminator = json!({ "propertyName": tag, "mapping": mapping });
        schemas[&name] = json!({ "oneOf": references, "discriminator": discriminator });
        if let Some(description) = union.get("description") {
            schemas[&name]["description"] = description.clone();
        }
    }
}

/// An enum whose values have comments comes as a choice among constants.
fn join_constants(schema: &mut Schema) {
    let Some(choices) = schema.get("oneOf").and_then(Value::as_array) else { return };
    let (mut values, mut meanings) = (Vec::new(), Vec::new());
    for choice in choices {
        match (&choice["const"], &choice["enum"]) {
            _ if choice["type"] != "string" => return,
            (Value::String(_), _) => values.push(choice["const"].clone()),
            (_, Value::Array(several)) => values.extend(several.iter().cloned()),
            _ => return,
        }
        meanings.resize(values.len(), json!(choice["description"].as_str().unwrap_or_default()));
    }
    schema.remove("oneOf");
    schema.insert("type".into(), json!("string"));
    schema.insert("enum".into(), json!(values));
    schema.insert("x-enum-descriptions".into(), json!(meanings));
}

/// The field that is a constant in every variant.
fn tag_of(variants: &[Value]) -> Option<&str> {
    let mut fields = variants.first()?["properties"].as_object()?.keys().map(String::as_str);
    fields.find(|field| variants.iter().all(|it| it["properties"][field]["const"].is_string()))
}

/// A variant with the fields of the type that it wraps, and those that its union gives to all.
fn whole(variant: &Value, union: &Value, schemas: &Schemas) -> Value {
    let mut whole = variant.clone();
    let reference = whole.as_object_mut().and_then(|fields| fields.shift_remove("$ref"));
    let wrapped = reference.and_then(|it| schemas.get(it.as_str()?.rsplit('/').next()?));
    if let Some(variants) = wrapped.and_then(|it| it.get("oneOf")) {
        whole["oneOf"] = variants.clone();
    }
    for part in wrapped.into_iter().chain([union]) {
        for (name, field) in part["properties"].as_object().into_iter().flatten() {
            whole["properties"][name] = field.clone();
        }
        if let (Some(all), Some(more)) =
            (whole["required"].as_array_mut(), part["required"].as_array())
        {
            all.extend(more.iter().cloned());
        }
    }
    whole
}

fn title(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
