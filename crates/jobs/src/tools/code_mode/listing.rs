//! Tells a model of a program's functions, in as much detail as there is room for.

use serde_json::Value;

use super::declarations::{Detail, declare};
use super::functions::Function;

const SAME: &str = "Each other tool NAME is the function external_NAME(arguments).";
const ONLY_HERE: &str = "Get the signature from search_tools before you use one of these:";
/// For " and 12345 more".
const COUNT_ROOM: usize = 16;

/// At most `room` bytes. The names of the functions that are not tools too are the last to go,
/// since the model has no other word of them.
pub(super) fn listing(functions: &[Function<'_>], room: usize) -> String {
    let (unseen, seen): (Vec<_>, Vec<_>) =
        functions.iter().partition(|it| it.tool.is_for_programs_only() || it.is_renamed());
    let results = format!("{SAME} Their results:\n{}", results(&seen));
    let declared: String = unseen.iter().map(|it| declare(it, Detail::Full)).collect();
    let named = names(&unseen, room - SAME.len() - 1);
    let forms = [
        format!("{results}{declared}"),
        format!("{results}{named}"),
        format!("{SAME}\n{declared}"),
    ];
    let fitting = forms.into_iter().find(|text| text.len() <= room);
    fitting.unwrap_or_else(|| format!("{SAME}\n{named}")).trim_end().to_owned()
}

/// A line for each shape of result, with the tools that have it.
fn results(functions: &[&Function<'_>]) -> String {
    let mut shapes: Vec<(String, Vec<&str>)> = Vec::new();
    for Function { tool, .. } in functions {
        let shape = tool.output_schema().and_then(fields).unwrap_or_else(|| "any".to_owned());
        match shapes.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, names)) => names.push(tool.name()),
            None => shapes.push((shape, vec![tool.name()])),
        }
    }
    shapes.iter().map(|(shape, names)| format!("{}: {shape}\n", names.join(", "))).collect()
}

/// Such as `{entries:[{path,kind}],total}`.
fn fields(schema: &Value) -> Option<String> {
    let field = |(name, schema): (&String, &Value)| match fields(&schema["items"]) {
        Some(item) => format!("{name}:[{item}]"),
        None => name.clone(),
    };
    let fields: Vec<_> = schema["properties"].as_object()?.iter().map(field).collect();
    Some(format!("{{{}}}", fields.join(",")))
}

fn names(functions: &[&Function<'_>], room: usize) -> String {
    let mut text = if functions.is_empty() { "" } else { ONLY_HERE }.to_owned();
    for (count, function) in functions.iter().enumerate() {
        if text.len() + 1 + function.name.len() + COUNT_ROOM > room {
            return format!("{text} and {} more", functions.len() - count);
        }
        text = text + " " + &function.name;
    }
    text
}
