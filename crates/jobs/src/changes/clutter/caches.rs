//! The ignored paths that a tool makes again by itself. In doubt, a path is not one of them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;

use belljar_base::host_path::read_untrusted;
use belljar_storage::{Cursor, Intent};

use crate::changes::Reason;
use crate::changes::difference::{Comparison, Difference};

const FOLDERS: [&str; 5] =
    [".mypy_cache", ".pytest_cache", ".ruff_cache", "node_modules/.cache", "node_modules/.vite"];
/// The Cache Directory Tagging Specification's file, and how it starts.
const TAG: &str = "CACHEDIR.TAG";
const SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55";

/// The differences that are not in a cache.
pub(in crate::changes) fn without_caches(
    comparison: &Comparison,
) -> impl Iterator<Item = &Difference> {
    let mut tagged = HashMap::new();
    comparison.told().filter(move |&difference| {
        let Some(group) = difference.summary.filter(|it| it.reason == Reason::Ignored) else {
            return true;
        };
        let path = &difference.path;
        let mut ignored = path.ancestors().take(path.iter().count() + 1 - group.depth);
        let is_cache = is_bytecode(difference)
            || ignored.any(|folder| {
                FOLDERS.iter().any(|name| folder.ends_with(name))
                    // A package that the host has may have been edited by hand.
                    || folder.ends_with("node_modules") && difference.old.is_none()
                    || (folder != path || difference.is_folder())
                        && *tagged.entry(folder).or_insert_with(|| is_tagged(comparison, folder))
            });
        !is_cache
    })
}

/// Whether a host folder holds installed packages, or what a build has made.
pub(in crate::changes) fn is_made_by_tool(folder: &Path) -> bool {
    ["node_modules", "__pycache__"].iter().any(|name| folder.ends_with(name))
        || [TAG, "pyvenv.cfg"].iter().any(|name| folder.join(name).exists())
}

fn is_bytecode(difference: &Difference) -> bool {
    let path = &difference.path;
    let is_compiled = path.extension().is_some_and(|it| it == "pyc");
    is_compiled && path.parent().is_some_and(|it| it.ends_with("__pycache__"))
        || difference.is_folder() && path.ends_with("__pycache__")
}

/// The sandbox's tag counts only in a folder that the host lacks.
fn is_tagged(Comparison { host, held, .. }: &Comparison, folder: &Path) -> bool {
    let tag = folder.join(TAG);
    let in_sandbox = || -> io::Result<String> {
        let mut cursor = Cursor::open(held, Intent::Read)?;
        let (stack, name) = cursor.parent_of(&tag)?;
        io::read_to_string(stack.get(name)?.0.file(name)?.take(SIGNATURE.len() as u64))
    };
    let text = match host.join(folder).symlink_metadata() {
        Ok(_) => read_untrusted(&host.join(&tag)),
        Err(_) => in_sandbox().ok(),
    };
    text.is_some_and(|text| text.starts_with(SIGNATURE))
}
