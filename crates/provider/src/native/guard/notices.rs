//! What the user is told when a command ends.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use belljar_base::text::printable;

/// In a sandbox's data: what was still untold when it stopped, one notice on each line.
const FILE: &str = "notices";
const MOST_NAMED: usize = 50;

/// What is said of some paths, and those paths.
pub(super) type Listed = (&'static str, Vec<PathBuf>);

/// A line for each list that has paths, from the top of the workspace where they lie in it.
pub(super) fn naming(lists: Vec<Listed>, workspace: Option<&Path>) -> Vec<String> {
    let short = |path: &PathBuf| {
        let inside = workspace.and_then(|workspace| path.strip_prefix(workspace).ok());
        printable(&inside.unwrap_or(path).to_string_lossy())
    };
    let line = |(lead, paths): Listed| {
        let mut names: Vec<_> = paths.iter().take(MOST_NAMED).map(short).collect();
        if paths.len() > MOST_NAMED {
            names.push(format!("and {} more", paths.len() - MOST_NAMED));
        }
        (!names.is_empty()).then(|| format!("{lead}: {}", names.join(", ")))
    };
    lists.into_iter().filter_map(line).collect()
}

pub(super) fn store(data: &Path, notices: &[String]) -> std::io::Result<()> {
    let lines: String = notices.iter().map(|notice| printable(notice) + "\n").collect();
    File::options().append(true).create(true).open(data.join(FILE))?.write_all(lines.as_bytes())
}

pub fn take_stored_notices(data: &Path) -> Vec<String> {
    let Ok(text) = std::fs::read_to_string(data.join(FILE)) else { return Vec::new() };
    let _ = std::fs::remove_file(data.join(FILE));
    text.lines().map(str::to_owned).collect()
}
