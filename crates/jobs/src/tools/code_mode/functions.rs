//! Gives each tool the name that programs call it by.

use std::collections::HashSet;

use crate::tools::{Tool, Tools};

const PREFIX: &str = "external_";

pub(super) struct Function<'a> {
    pub name: String,
    pub tool: &'a Tool,
}

/// One for each tool that a program may call. Of `a-b` and `a_b`, the one that is spelt as a
/// function has `external_a_b` and the other `external_a_b_2`.
pub(super) fn functions(tools: &Tools) -> Vec<Function<'_>> {
    let callable = || tools.list().filter(|tool| !tool.is_for_models_only);
    let mut taken: HashSet<_> = callable().map(|tool| tool.name().to_owned()).collect();
    let function = |tool| {
        let spelt = identifier(Tool::name(tool));
        let name = if spelt == tool.name() { spelt } else { unique(spelt, &mut taken) };
        Function { name: format!("{PREFIX}{name}"), tool }
    };
    callable().map(function).collect()
}

/// `text` with an underscore for each character that an identifier cannot have.
pub(super) fn identifier(text: &str) -> String {
    text.replace(|symbol: char| !symbol.is_ascii_alphanumeric() && symbol != '$', "_")
}

/// `name`, with a number after it if it is taken. It is taken afterwards.
pub(super) fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let (mut candidate, mut number) = (name.clone(), 1);
    while !taken.insert(candidate.clone()) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}

impl Function<'_> {
    /// Whether the tool's own name cannot be read off the function's.
    pub fn is_renamed(&self) -> bool {
        self.name[PREFIX.len()..] != *self.tool.name()
    }
}
