//! Reading, searching and editing text for the agent tools. This runs in a helper.

mod change;
mod document;
mod edit;
mod encoding;
mod list;
mod long_lines;
mod mismatch;
mod patch;
mod read;
mod search;
mod transaction;
mod version;
mod walk;

use std::path::Path;

use belljar_wire::Result;
use belljar_wire::blocking::Connection;
use belljar_wire::text::TextCall;

use crate::files::Scope;

pub fn answer(call: TextCall, scope: &Scope<'_>, caller: &mut Connection) -> Result<()> {
    match call {
        TextCall::Read(query) => caller.send(&read::read(&query, scope)?),
        TextCall::Search(query) => caller.send(&search::search(&query, scope)?),
        TextCall::List(query) => caller.send(&list::list(&query, scope)?),
        TextCall::Change { change, largest_file, wants_versions } => {
            change::answer(change, largest_file, wants_versions, scope, caller)
        }
    }
}

/// A path as the tools take it back.
fn shown(path: &Path, workspace: &Path) -> String {
    match path.strip_prefix(workspace) {
        Ok(inner) if inner.starts_with("~") => format!("./{}", inner.display()),
        Ok(inner) => inner.to_string_lossy().into_owned(),
        Err(_) => path.to_string_lossy().into_owned(),
    }
}
