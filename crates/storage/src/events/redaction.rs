//! Keeps secrets and long texts out of a record.

use std::cmp::Reverse;

use belljar_spec::SandboxSpec;
use serde_json::Value;

const HIDDEN: &str = "<hidden>";
/// For the texts of one event together, and for what is still shown of each one after that.
const ROOM: usize = 4000;
const LEAST_SHOWN: usize = 40;
const MOST_ITEMS: usize = 100;
/// A shorter value turns up by chance.
const SHORTEST_SECRET: usize = 6;
const TELLING_NAMES: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"];
/// Their values are Belljar's own words, without which an event could not be read back.
const OWN_FIELDS: [&str; 5] = ["kind", "cause", "reason", "state", "limit"];

/// The texts that must not be recorded, longest first.
#[derive(Default)]
pub struct Redaction(Vec<String>);

impl Redaction {
    /// For these secrets, and the variables whose names suggest one.
    pub fn new(spec: &SandboxSpec, secrets: impl IntoIterator<Item = String>) -> Self {
        let is_telling = |name: &str| TELLING_NAMES.iter().any(|it| name.contains(it));
        let variables = spec.env.iter().filter(|it| is_telling(&it.name.to_ascii_uppercase()));
        let all = variables.filter_map(|it| it.value.clone()).chain(secrets);
        let mut all: Vec<_> = all.filter(|value| value.len() >= SHORTEST_SECRET).collect();
        // A host's name has lost its case.
        all.extend(all.clone().iter().map(|value| value.to_ascii_lowercase()));
        all.sort_by_key(|value| Reverse(value.len()));
        Self(all)
    }

    pub(super) fn apply(&self, event: &mut Value) {
        self.walk(event, &mut { ROOM });
    }

    fn walk(&self, value: &mut Value, room: &mut usize) {
        match value {
            Value::String(text) => {
                for secret in &self.0 {
                    if text.contains(secret) {
                        *text = text.replace(secret, HIDDEN);
                    }
                }
                hide_passwords(text);
                let end = text.floor_char_boundary(LEAST_SHOWN.max(*room));
                if end < text.len() {
                    text.replace_range(end.., "…");
                }
                *room = room.saturating_sub(end);
            }
            Value::Array(items) => {
                if items.len() > MOST_ITEMS {
                    let more = format!("… and {} more", items.len() - MOST_ITEMS);
                    items.splice(MOST_ITEMS.., [more.into()]);
                }
                items.iter_mut().for_each(|item| self.walk(item, room));
            }
            Value::Object(fields) => {
                let given = fields.iter_mut().filter(|(name, _)| !OWN_FIELDS.contains(&&***name));
                given.for_each(|(_, value)| self.walk(value, room));
            }
            _ => {}
        }
    }
}

/// Hides what URLs have before an `@`.
fn hide_passwords(text: &mut String) {
    let hide = |rest: &str| {
        let authority = rest.split(['/', '?', '#', ' ', '\n']).next().unwrap_or_default();
        authority
            .rfind('@')
            .map_or_else(|| rest.to_owned(), |at| format!("{HIDDEN}{}", &rest[at..]))
    };
    if let Some((before, urls)) = text.split_once("://") {
        *text =
            format!("{before}://{}", urls.split("://").map(hide).collect::<Vec<_>>().join("://"));
    }
}
