//! The generated signatures, as `tsc` judges them.

use belljar::code_mode::declarations;
use belljar::tools::{Tool, ToolOutput, Tools};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::rig::{installed, node};
use crate::support::{Run, World};

fn tool(name: &str, description: &str, schema: Value) -> Tool {
    let handler = |_, _| async { Ok(ToolOutput::new("", Value::Null)) };
    Tool::new(name, description, schema.clone(), handler).with_output_schema(schema)
}

fn declared(all: impl IntoIterator<Item = Tool>) -> String {
    let mut tools = Tools::new();
    all.into_iter().for_each(|tool| tools.add(tool).unwrap());
    declarations(&tools)
}

/// A line of `uses` that must not compile is marked with `@ts-expect-error`.
#[track_caller]
pub fn assert_compiles(declarations: &str, uses: &str) {
    let world = World::new();
    world.write("tools.d.ts", declarations);
    world.write("uses.ts", format!("async function uses() {{\n{uses}\n}}"));
    let mut tsc = world.host_command(node());
    tsc.arg(installed("typescript/bin/tsc"));
    tsc.args(["--noEmit", "--strict", "--lib", "es2020", "tools.d.ts", "uses.ts"]);
    let run = Run::of(&mut tsc);
    assert!(run.status == 0, "{}\n{declarations:.20000}", run.stdout);
}

#[test]
fn a_signature_keeps_descriptions_and_optional_fields() {
    let schema = json!({ "type": "object", "required": ["id"], "properties": {
        "id": { "type": "integer", "description": "Its number." },
        "sort-by": { "enum": ["new", "old"], "default": "new" },
    } });
    let handler = |_, _| async { Ok(ToolOutput::new("", Value::Null)) };
    let expected = r#"/**
 * Get one.
 * (The tool "get-it".)
 */
declare function external_get_it(args: {
  /** Its number. */
  id: number;
  /** @default "new" */
  "sort-by"?: "new" | "old";
}): Promise<any>;
"#;
    assert_eq!(declared([Tool::new("get-it", "Get one.", schema, handler)]), expected);
}

#[test]
fn types_accept_what_the_schemas_do_and_refuse_the_rest() {
    let shapes = json!({
        "type": "object",
        "required": ["tree"],
        "properties": {
            "tree": { "$ref": "#/$defs/string" },
            "note": { "type": ["string", "null"] },
            "old": { "type": "number", "nullable": true },
            "list": { "type": "array", "items": { "anyOf": [{ "type": "string" }, { "const": 1 }] } },
            "pair": { "prefixItems": [{ "type": "string" }, { "type": "number" }], "minItems": 2, "items": false },
            "counts": { "additionalProperties": { "type": "integer" } },
            "both": { "allOf": [{ "$ref": "#/$defs/a%20b" }, { "properties": { "b": { "type": "null" } } }] },
            "again": { "$ref": "#" },
        },
        "$defs": {
            "string": { "required": ["name"], "properties": {
                "name": { "type": "string" }, "children": { "items": { "$ref": "#/$defs/string" } },
            } },
            "a b": { "properties": { "a": { "type": "boolean" } }, "required": ["a"] },
        },
    });
    let escape = "*/ declare const escaped: 1; /*\u{2028}*/\n@ts-expect-error";
    let hostile = json!({ "properties": { escape: { "description": escape, "enum": [escape] } } });
    let all =
        [tool("shapes", "", shapes), tool("2fa", escape, hostile), tool("delete", "", json!({}))];
    let wrong = [
        "note: 1",
        "old: ''",
        "list: [2]",
        "pair: ['a']",
        "counts: { a: 'b' }",
        "both: { b: null }",
        "again: { tree: { name: 'a', children: [{ name: 1 }] } }",
        "misspelt: 1",
    ];
    let refused = |field| format!("// @ts-expect-error\nexternal_shapes({{ tree, {field} }});\n");
    let uses = format!(
        "const tree = {{ name: 'a', children: [{{ name: 'b', children: [] }}] }};
        const got = await external_shapes({{ tree, note: null, old: null, list: ['a', 1],
            pair: ['a', 1], counts: {{ a: 1 }}, both: {{ a: true, b: null }}, again: {{ tree }} }});
        const name: string | undefined = got.tree.children?.[0].name;
        external_2fa(); external_delete();
        // @ts-expect-error
        external_shapes();
        // @ts-expect-error
        escaped;\n{}",
        wrong.map(refused).concat()
    );
    assert_compiles(&declared(all), &uses);
}

fn any_schema() -> impl Strategy<Value = Value> {
    let text = || "[ab1*/ \"\\\\\n\u{2028}@-]{0,6}";
    let target =
        prop::sample::select(&["#", "#/$defs/a", "#/$defs/b", "#/$defs/none", "other.json"]);
    let kind = prop::sample::select(&["string", "integer", "null", "object", "array", "odd"]);
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        target.prop_map(|target| json!({ "$ref": target })),
        prop::collection::vec(kind, 0..3).prop_map(|kinds| json!({ "type": kinds })),
        (text(), any::<i8>())
            .prop_map(|(text, number)| json!({ "enum": [text, number, { &text: [] }] })),
    ];
    leaf.prop_recursive(4, 24, 3, move |inner| {
        let many = prop::sample::select(&["anyOf", "oneOf", "allOf", "prefixItems", "items"]);
        let one = prop::sample::select(&["items", "additionalProperties", "properties"]);
        (many, prop::collection::vec(inner.clone(), 0..3), one, inner, text()).prop_map(
            |(many, members, one, member, text)| {
                let member = if one == "properties" { json!({ &text: member }) } else { member };
                json!({ many: members, one: member, "description": text, "minItems": 1 })
            },
        )
    })
}

#[test]
fn any_schema_gives_text_that_compiles() {
    let (mut runner, strategy) = (TestRunner::deterministic(), any_schema());
    let mut next = || strategy.new_tree(&mut runner).unwrap().current();
    let mut all: Vec<_> = (0..150)
        .map(|index| {
            let schema = json!({ "anyOf": [next()], "$defs": { "a": next(), "b": next() } });
            tool(&index.to_string(), "", schema)
        })
        .collect();
    let link = |index| (format!("d{index}"), json!({ "$ref": format!("#/$defs/d{}", index + 1) }));
    let chain: serde_json::Map<_, _> = (0..20_000).map(link).collect();
    all.push(tool("chain", "", json!({ "$ref": "#/$defs/d0", "$defs": chain })));
    assert_compiles(&declared(all), "");
}
