//! The names of files in a unified diff.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use belljar_wire::OsText;

use super::Destination;

/// What the text after `---` and `+++` means.
pub fn interpret(old: &str, new: &str) -> Option<(Vec<OsText>, Destination)> {
    // A tab comes before a time.
    let name = |text: &str| {
        Some(unquote(text.split('\t').next()?)).filter(|it| it != Path::new("/dev/null"))
    };
    let without = |prefix, path: &Path| OsText::from(path.strip_prefix(prefix).unwrap_or(path));
    Some(match (name(old), name(new)) {
        (None, None) => return None,
        (None, Some(new)) => (Vec::new(), Destination::New(without("b", &new))),
        (Some(old), None) => (vec![without("a", &old), OsText::from(&old)], Destination::Deleted),
        (Some(old), Some(new)) if old.starts_with("a") && new.starts_with("b") => {
            (vec![without("b", &new), without("a", &old)], Destination::InPlace)
        }
        (Some(old), Some(new)) => {
            // As from `diff -r before after`, or from `diff file.orig file`.
            let [old_rest, new_rest] =
                [&old, &new].map(|it| it.iter().skip(1).collect::<PathBuf>());
            let is_shared = old != new && old_rest == new_rest && new_rest.file_name().is_some();
            let names = is_shared.then_some(&new_rest).into_iter().chain([&new, &old]);
            (names.map(OsText::from).collect(), Destination::InPlace)
        }
    })
}

/// The name in `a/NAME b/NAME`. It can have spaces, but it is the same twice unless later headers
/// name the file.
pub fn from_git_header(both: &str) -> OsText {
    let name = unquote(&both[both.ceil_char_boundary(both.len() / 2)..]);
    name.strip_prefix("b").unwrap_or(&name).into()
}

/// Git writes an unusual name as C would.
pub fn unquote(text: &str) -> PathBuf {
    let text = text.trim();
    let Some(quoted) = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) else {
        return text.into();
    };
    let (mut bytes, mut name) = (quoted.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        name.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(first @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(first & 7, |value, digit| value << 3 | digit & 7)
            }
            Some(other) => other,
        });
    }
    OsString::from_vec(name).into()
}
