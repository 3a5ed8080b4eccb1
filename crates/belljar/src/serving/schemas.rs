//! JSON Schemas for the values that can be written in several ways.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::spec::Mapping;
use crate::units::{Size, Time};

macro_rules! schema {
    ($type:ident, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

schema!(Size, {
    "description": "Bytes, or text such as `512M` or `1.5G`. Every unit is binary.",
    "type": ["integer", "string"],
    "minimum": 0,
});

schema!(Time, {
    "description": "Seconds, or text such as `500ms` or `1h30m`.",
    "type": ["number", "string"],
    "minimum": 0,
});

schema!(Mapping, {
    "description": "A host path and where it is inside: `PATH`, `PATH:INSIDE` or the two apart.",
    "anyOf": [
        { "type": "string" },
        {
            "type": "object",
            "properties": { "host": { "type": "string" }, "inside": { "type": "string" } },
            "required": ["host", "inside"],
        },
    ],
});
