//! TypeScript signatures from the tools' JSON Schemas.

mod syntax;
mod types;

use serde_json::Value;

use self::syntax::comment;
pub(super) use self::types::Detail;
use self::types::Types;
use super::functions::{Function, functions};
use crate::tools::Tools;

/// The functions that a program has with these tools, as a `.d.ts` file.
pub fn declarations(tools: &Tools) -> String {
    let each: Vec<_> = functions(tools).iter().map(|it| declare(it, Detail::Full)).collect();
    each.join("\n")
}

/// One function and the types that only it uses, with a newline at the end.
pub(super) fn declare(function: &Function<'_>, detail: Detail) -> String {
    let Function { name, tool } = function;
    let mut types = Types::new(name, detail);
    let input = types.of_document(tool.input_schema());
    let output = tool.output_schema().map_or("any".to_owned(), |it| types.of_document(it));
    let mark = if needs_arguments(tool.input_schema()) { "" } else { "?" };

    let mut description = tool.description().to_owned();
    if function.is_renamed() {
        description = format!("{description}\n(The tool {}.)", Value::from(tool.name()));
    }
    let heading = if detail == Detail::Full { comment(&description, "") } else { String::new() };
    let signature = format!("declare function {name}(args{mark}: {input}): Promise<{output}>;");
    format!("{heading}{signature}\n{}", types.into_namespace())
}

fn needs_arguments(schema: &Value) -> bool {
    schema["required"].as_array().is_some_and(|names| !names.is_empty())
        || ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|key| schema.get(key).is_some())
}
