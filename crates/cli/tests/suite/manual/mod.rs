//! The manual's commands work, and its links lead somewhere.

mod commands;
mod links;

use std::fs;
use std::path::{Path, PathBuf};

struct Page {
    path: PathBuf,
    /// The lines outside code blocks.
    prose: Vec<String>,
    /// Each code block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Self {
        Self::parse(path, &fs::read_to_string(path).unwrap())
    }

    fn parse(path: &Path, text: &str) -> Self {
        let mut page = Self { path: path.to_owned(), prose: Vec::new(), blocks: Vec::new() };
        let mut open: Option<(String, String)> = None;
        for line in text.lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some((language.to_owned(), String::new())),
                (Some(_), Some(_)) => page.blocks.extend(open.take()),
                (None, Some((_, code))) => *code += &format!("{line}\n"),
                (None, None) => page.prose.push(line.to_owned()),
            }
        }
        page
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The pages at the top of the repository, those under docs/ and the npm package's.
fn pages() -> Vec<Page> {
    let (mut folders, mut pages) =
        (vec![repository(), repository().join("sdk/typescript")], vec![]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() && path.starts_with(repository().join("docs")) {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it == "md") {
                pages.push(Page::read(&path));
            }
        }
    }
    assert!(pages.iter().any(|page| page.path.ends_with("docs/guides/agents.md")));
    pages
}
