//! The patterns of `--hide`.

use std::path::Path;

use belljar_wire::{Error, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(super) fn check(patterns: &[String]) -> Result<()> {
    matcher(Path::new("/"), patterns).map(drop)
}

/// The most names that a matching path can have, from the top of the workspace.
pub(super) fn deepest_match(workspace: &Path, patterns: &[String]) -> usize {
    let depth = |line: String| {
        let line = line.trim_end().trim_end_matches('/');
        // A class or a group of alternatives can hold a slash.
        let is_bounded = line.contains('/') && !line.contains("**") && !line.contains(['[', '{']);
        if is_bounded { line.trim_start_matches('/').split('/').count() } else { usize::MAX }
    };
    patterns.iter().map(|pattern| depth(as_line(workspace, pattern))).max().unwrap_or(0)
}

pub fn matcher(workspace: &Path, patterns: &[String]) -> Result<Gitignore> {
    let wrong = |cause| Error::invalid(format!("--hide: {cause}"));
    let mut builder = GitignoreBuilder::new(workspace);
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        if pattern.trim().is_empty() || Path::new(pattern).iter().any(|name| name == "..") {
            return Err(Error::invalid(format!(
                "--hide {pattern:?} names nothing in the workspace"
            )));
        }
        builder.add_line(None, &as_line(workspace, pattern)).map_err(wrong)?;
    }
    builder.build().map_err(wrong)
}

/// What a shell completes, `./a` or the full path, means that one path.
pub(super) fn as_line(workspace: &Path, pattern: &str) -> String {
    match Path::new(pattern).strip_prefix(workspace).or(Path::new(pattern).strip_prefix(".")) {
        Ok(rest) => format!("/{}", rest.display()),
        Err(_) if pattern.starts_with('#') => format!("\\{pattern}"),
        Err(_) => pattern.to_owned(),
    }
}
