//! Takes out of an agent's settings whatever may be a credential.

use belljar_git::config::sharing::has_form_of_credential;
use serde_json::Value;

use super::document::Table;

/// The last word of a credential's name.
const LAST_WORDS: &str = "auth bearer cookie credential credentials dsn header headers helper jwt \
    key keys pass pat pw pwd sig";
/// They can be anywhere in its name, or end a longer word.
const ENDINGS: &str = "accesskey apikey authorization passphrase passwd password privatekey secret \
    secretkey token";
/// A variable or a header can hold anything, so text is kept only under these last words.
const HARMLESS: &str = "accept agent dir editor effort endpoint env file format home host lang \
    level mode model options pager path profile project proxy region root shell type tz url version";

/// `secrets` are the values that are known to be one.
pub(super) fn remove(table: &mut Table, secrets: &[String]) {
    table.retain(|name, value| keep(name, value, false, secrets));
}

fn keep(name: &str, value: &mut Value, is_variable: bool, secrets: &[String]) -> bool {
    match value {
        Value::Object(inner) => {
            let holds_variables = ends_with(name, "env environment headers params set");
            inner.retain(|name, value| keep(name, value, holds_variables, secrets));
        }
        Value::Array(items) => {
            let (mut kept, mut flag) = (Vec::new(), None::<String>);
            for mut item in std::mem::take(items) {
                let own = item.as_str().filter(|it| it.starts_with('-')).map(str::to_owned);
                let before = flag.take().filter(|it| own.is_none() || is_credential(it));
                let name = before.as_deref().filter(|_| !is_credential(name)).unwrap_or(name);
                if keep(name, &mut item, false, secrets) {
                    flag = own.filter(|it| !it.contains('='));
                    kept.push(item);
                } else if before.is_some() {
                    // It would take the next argument for its value.
                    kept.pop();
                }
            }
            *items = kept;
        }
        Value::String(text) => {
            return !secrets.iter().any(|it| text.contains(it))
                && is_harmless(name, &without_references(text), is_variable);
        }
        Value::Number(number) => return is_harmless(name, &number.to_string(), is_variable),
        _ => {}
    }
    true
}

fn is_harmless(name: &str, text: &str, is_variable: bool) -> bool {
    let is_upper = |it: &str| it.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    if !has_value(text) || ["0", "1", "true", "false"].contains(&text) {
        return true;
    }
    if text.bytes().all(|it| it.is_ascii_digit()) {
        return !ends_with(name, LAST_WORDS) && !ends_with(name, ENDINGS);
    }
    if has_form_of_credential(text) || assigns_credential(text) {
        return false;
    }
    // As in `env_key = "OPENAI_API_KEY"`.
    let names_variable = !is_variable && words(name).contains(&"env".into()) && is_upper(text);
    let is_header = name == "-H" || name == "--header";
    match text.split_once(if is_header { ':' } else { '=' }) {
        Some((inner, value))
            if is_header || is_upper(inner) && !is_credential(name) && !is_variable =>
        {
            is_harmless(inner, value.trim(), true)
        }
        _ => names_variable || !is_credential(name) && (!is_variable || ends_with(name, HARMLESS)),
    }
}

/// As in `a?key=1`, `"Authorization": "1"` and `tool --token 1`.
fn assigns_credential(text: &str) -> bool {
    let is_of_name = |it: char| it.is_alphanumeric() || "-_".contains(it);
    text.match_indices(['=', ':', ' ']).any(|(at, mark)| {
        let before = text[..at].trim_end_matches(['"', '\'', '\\']);
        let name = &before[before.trim_end_matches(is_of_name).len()..];
        let is_assigned = mark != " " || name.starts_with('-') || name == "Bearer";
        is_assigned && is_credential(name) && has_value(&text[at..])
    })
}

fn has_value(text: &str) -> bool {
    text.split(|it: char| !it.is_alphanumeric()).any(|it| !["", "Bearer", "Basic"].contains(&it))
}

/// Without `${NAME}`, `$NAME` and `{env:NAME}`, which only name a variable.
fn without_references(text: &str) -> String {
    let text = text.replace("${env:", "$").replace("{env:", "$").replace("${", "$");
    let mut pieces = text.split('$');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + piece.trim_start_matches(|it: char| {
            it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_'
        })
    })
}

fn is_credential(name: &str) -> bool {
    ends_with(name, LAST_WORDS)
        || words(name).iter().any(|word| ENDINGS.split(' ').any(|it| word.ends_with(it)))
}

fn ends_with(name: &str, list: &str) -> bool {
    words(name).pop().is_some_and(|last| list.split(' ').any(|it| it == last))
}

/// In lower case, of `a_name`, `A-NAME` or `aName`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut was_lower) = (String::new(), false);
    for symbol in name.chars() {
        spaced.extend((was_lower && symbol.is_uppercase()).then_some(' '));
        spaced.push(if symbol.is_ascii_alphabetic() { symbol.to_ascii_lowercase() } else { ' ' });
        was_lower = symbol.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
