//! Whatever a tool's schema holds, its text never escapes a string or a comment of the TypeScript
//! that is made of it.
#![no_main]

#[path = "../../crates/jobs/src/tools"]
mod tools {
    pub mod code_mode {
        pub mod declarations;
        mod functions;
    }

    use serde_json::Value;

    pub struct Tool {
        pub schema: Value,
        pub is_for_models_only: bool,
    }

    pub struct Tools(pub Tool);

    impl Tools {
        pub fn list(&self) -> impl Iterator<Item = &Tool> {
            std::iter::once(&self.0)
        }
    }

    impl Tool {
        pub fn name(&self) -> &str {
            self.schema["title"].as_str().unwrap_or("tool")
        }

        pub fn description(&self) -> &str {
            self.schema["description"].as_str().unwrap_or_default()
        }

        pub fn input_schema(&self) -> &Value {
            &self.schema
        }

        pub fn output_schema(&self) -> Option<&Value> {
            self.schema.get("items")
        }
    }
}

use tools::{Tool, Tools};

/// Panics unless strings and comments end, brackets match, and the rest is what a type can hold.
fn check_tokens(mut text: &str) {
    let mut open = Vec::new();
    while let Some(symbol) = text.chars().next() {
        text = &text[symbol.len_utf8()..];
        match symbol {
            '/' => text = text.strip_prefix("**").unwrap().split_once("*/").unwrap().1,
            '"' => text = after_string(text),
            '(' | '[' | '{' => open.push(symbol),
            ')' => assert_eq!(open.pop(), Some('(')),
            ']' => assert_eq!(open.pop(), Some('[')),
            '}' => assert_eq!(open.pop(), Some('{')),
            _ => assert!(symbol.is_ascii_alphanumeric() || " \n_$.,:;?|&<>=+-".contains(symbol)),
        }
    }
    assert!(open.is_empty());
}

fn after_string(text: &str) -> &str {
    let mut symbols = text.chars();
    loop {
        match symbols.next().unwrap() {
            '"' => return symbols.as_str(),
            '\\' => drop(symbols.next()),
            symbol => assert!(!"\n\r\u{85}\u{2028}\u{2029}".contains(symbol)),
        }
    }
}

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let Ok(schema) = serde_json::from_slice(json) else { return };
    let tools = Tools(Tool { schema, is_for_models_only: false });
    check_tokens(&tools::code_mode::declarations::declarations(&tools));
});
