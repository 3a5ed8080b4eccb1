//! `--hide`: covers the workspace paths that match when the sandbox starts.

use std::path::Path;

use belljar_jail::Source;
use belljar_wire::{Error, ErrorCode, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::layout::{Layout, Pins};
use crate::host_path::trace;

/// Each is a mount.
const MOST_HIDDEN: usize = 10_000;

pub(super) fn check(patterns: &[String]) -> Result<()> {
    matcher(Path::new("/"), patterns).map(drop)
}

pub(super) fn add(layout: &mut Layout, workspace: &Path, patterns: &[String]) -> Result<()> {
    if patterns.is_empty() {
        return Ok(());
    }
    let matcher = matcher(workspace, patterns)?;
    let (mut folders, mut hidden) = (vec![workspace.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        let entries = match std::fs::read_dir(&folder) {
            Ok(entries) => entries,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => continue,
            // The workload could make it readable again, so what cannot be searched is hidden.
            Err(_) => {
                layout.protect(&folder, &Source::Mask, Pins::None);
                continue;
            }
        };
        for entry in entries.flatten() {
            let (path, is_folder) =
                (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            match matcher.matched(&path, is_folder) {
                ignore::Match::Ignore(glob) => {
                    // A pattern for any depth still matches after a folder has been renamed.
                    let name = glob.actual().strip_prefix("**/");
                    let is_anchored = name.is_none_or(|name| name.contains('/'));
                    cover(
                        layout,
                        workspace,
                        &path,
                        if is_anchored { Pins::Parents } else { Pins::None },
                    );
                    hidden += 1;
                }
                _ if is_folder => folders.push(path),
                _ => {}
            }
        }
        if hidden > MOST_HIDDEN {
            let message = format!("--hide matches more than {MOST_HIDDEN} paths");
            return Err(
                Error::new(ErrorCode::LimitExceeded, message).with_hint("hide their folders")
            );
        }
    }
    Ok(())
}

fn cover(layout: &mut Layout, workspace: &Path, path: &Path, pins: Pins) {
    layout.protect(path, &Source::Mask, pins);
    let target = trace(path).map(|trace| trace.real);
    if let Some(target) = target.filter(|real| {
        real != path && real.parent().is_some_and(|parent| parent.starts_with(workspace))
    }) {
        layout.protect(&target, &Source::Mask, Pins::Parents);
    }
}

pub(crate) fn matcher(workspace: &Path, patterns: &[String]) -> Result<Gitignore> {
    let wrong = |cause| Error::invalid(format!("--hide: {cause}"));
    let mut builder = GitignoreBuilder::new(workspace);
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        if pattern.trim().is_empty() || Path::new(pattern).iter().any(|name| name == "..") {
            return Err(Error::invalid(format!(
                "--hide {pattern:?} names nothing in the workspace"
            )));
        }
        // What a shell completes, `./a` or the full path, means that one path.
        let whole =
            Path::new(pattern).strip_prefix(workspace).or(Path::new(pattern).strip_prefix("."));
        let line = match whole {
            Ok(rest) => format!("/{}", rest.display()),
            Err(_) if pattern.starts_with('#') => format!("\\{pattern}"),
            Err(_) => pattern.clone(),
        };
        builder.add_line(None, &line).map_err(wrong)?;
    }
    builder.build().map_err(wrong)
}
