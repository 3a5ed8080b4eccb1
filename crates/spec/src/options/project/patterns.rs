//! Rewrites `hide` patterns for a workspace other than the folder that they were written for.

use std::collections::BTreeSet;
use std::path::Path;

use belljar_wire::{Error, ErrorCode, Result};
use globset::Glob;
use ignore::gitignore::GitignoreBuilder;

/// Patterns that match in `workspace` the files that `patterns` match in `top`.
pub(super) fn moved(patterns: &[String], top: &Path, workspace: &Path) -> Result<Vec<String>> {
    if top == workspace {
        return Ok(patterns.to_vec());
    }
    let patterns: Vec<_> = patterns.iter().map(|text| Pattern::new(text, top)).collect();
    match (workspace.strip_prefix(top), top.strip_prefix(workspace)) {
        (Ok(way), _) if hides(&patterns, way) => {
            let message = format!("it hides {}, the workspace", workspace.display());
            Err(Error::new(ErrorCode::PermissionDenied, message))
        }
        (Ok(way), _) => {
            let rests = patterns.iter().map(|pattern| pattern.within(way));
            Ok(rests.collect::<Result<Vec<_>>>()?.concat())
        }
        (_, Ok(way)) => Ok(patterns.iter().map(|pattern| pattern.beneath(way)).collect()),
        _ => Ok(patterns.into_iter().map(|pattern| pattern.text.to_owned()).collect()),
    }
}

fn hides(patterns: &[Pattern<'_>], folder: &Path) -> bool {
    let mut builder = GitignoreBuilder::new(".");
    for pattern in patterns {
        // One that is not valid is refused with the rest of the options.
        let _ = builder.add_line(None, &pattern.spelt(&pattern.names));
    }
    let mut folders = folder.ancestors().filter(|folder| *folder != Path::new(""));
    builder.build().is_ok_and(|it| folders.any(|folder| it.matched(folder, true).is_ignore()))
}

struct Pattern<'a> {
    text: &'a str,
    /// A glob for each step from the top.
    names: Vec<&'a str>,
}

impl<'a> Pattern<'a> {
    fn new(text: &'a str, top: &Path) -> Self {
        let body = text.strip_prefix('!').unwrap_or(text).trim_end().trim_end_matches('/');
        let whole = Path::new(body).strip_prefix(top).ok().and_then(Path::to_str);
        let any_depth = (!body.contains('/')).then_some("**");
        let names = whole.unwrap_or(body).split('/').filter(|name| !matches!(*name, "" | "."));
        Self { text, names: any_depth.into_iter().chain(names).collect() }
    }

    fn spelt(&self, names: &[&str]) -> String {
        let sign = if self.text.starts_with('!') { "!" } else { "" };
        let end = if self.text.trim_end().ends_with('/') { "/" } else { "" };
        format!("{sign}/{}{end}", names.join("/"))
    }

    /// What is left of it to match after the folders of `way`.
    fn within(&self, way: &Path) -> Result<Vec<String>> {
        if !self.text.trim_end().trim_end_matches('/').contains('/') {
            return Ok(vec![self.text.to_owned()]);
        }
        // As where a slash is within braces.
        if self.names.iter().any(|name| Glob::new(name).is_err()) {
            let message = format!("the pattern {:?} cannot be used from a subfolder", self.text);
            return Err(Error::invalid(message).with_hint("write one pattern for each path"));
        }
        let mut rests = BTreeSet::from([&self.names[..]]);
        for folder in way {
            let matches =
                |name| Glob::new(name).is_ok_and(|it| it.compile_matcher().is_match(folder));
            let mut next = BTreeSet::new();
            for mut rest in rests {
                while let ["**", after @ ..] = rest {
                    next.insert(rest);
                    rest = after;
                }
                next.extend(rest.split_first().filter(|it| matches(it.0)).map(|it| it.1));
            }
            rests = next;
        }
        Ok(rests.into_iter().filter(|rest| !rest.is_empty()).map(|rest| self.spelt(rest)).collect())
    }

    fn beneath(&self, way: &Path) -> String {
        self.spelt(&[&[&*globset::escape(&way.to_string_lossy())], &self.names[..]].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen_from(workspace: &str, pattern: &str) -> Result<Vec<String>> {
        moved(&[pattern.to_owned()], Path::new("/top/p"), Path::new(workspace))
    }

    #[test]
    fn a_pattern_names_the_same_files_from_another_folder() {
        let cases: [(&str, &[&str]); 9] = [
            ("*.pem", &["*.pem"]),
            ("/key", &[]),
            ("a/b/key", &["/key"]),
            ("./a/*/keys/", &["/keys/"]),
            ("/top/p/a/b/c/key", &["/c/key"]),
            ("!a/b/key", &["!/key"]),
            ("other/b/key", &[]),
            ("a/**/key", &["/**/key"]),
            ("**/b/key", &["/**/b/key", "/key"]),
        ];
        for (pattern, expected) in cases {
            assert_eq!(seen_from("/top/p/a/b", pattern).unwrap(), expected, "{pattern}");
        }
        assert_eq!(seen_from("/top", "key").unwrap(), ["/p/**/key"]);
        assert_eq!(seen_from("/top", "a/key").unwrap(), ["/p/a/key"]);
    }

    #[test]
    fn a_hidden_folder_cannot_be_the_workspace() {
        for pattern in ["a", "b/", "/a/b", "a/**"] {
            assert!(seen_from("/top/p/a/b", pattern).is_err(), "{pattern}");
        }
    }
}
