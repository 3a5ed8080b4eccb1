//! Finds the work that only a session's sandbox has.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_sandbox::Sandbox;
use belljar_wire::{Error, ErrorCode, Result};

use super::checkout::{self, Checkout, script};
use super::lfs::Objects;
use super::refs::{self, Refs};

const MOST_REPOSITORIES: usize = 2000;

/// What one repository or linked worktree has and its remote lacks.
pub struct Work {
    pub checkout: Checkout,
    pub refs: Refs,
    /// The commits at which its history is cut off, one to a line.
    pub shallow: Option<String>,
    pub large_files: Objects,
}

/// The checkout's work comes first.
pub async fn find(sandbox: &Sandbox) -> Result<Vec<Work>> {
    let (mut trees, mut git_folders) = (VecDeque::from([PathBuf::new()]), Vec::new());
    let (mut seen, mut workspace, mut found) = (HashSet::new(), None::<PathBuf>, Vec::new());
    for _ in 0..=MOST_REPOSITORIES {
        // A Git folder is searched by itself only if no working tree has turned out to own it.
        let (path, arguments) = match trees.pop_front() {
            Some(tree) => (tree, &[][..]),
            None => match std::iter::from_fn(|| git_folders.pop()).find(|it| !seen.contains(it)) {
                Some(folder) => (folder, &["--no-files"][..]),
                None => return Ok(found),
            },
        };
        let place = workspace.as_ref().and_then(|top| path.strip_prefix(top).ok()).unwrap_or(&path);
        let checkout = Checkout::of(sandbox).inner(place);
        let printed = checkout.run(checkout.command(script!("snapshot"), arguments)).await;
        let printed = printed.map_err(|error| match place.parent() {
            Some(_) => error.context(place.display()),
            None => error,
        })?;
        let mut work =
            Work { checkout, refs: Refs::new(), shallow: None, large_files: Objects::default() };
        for (word, value) in checkout::entries(&printed).filter_map(record) {
            let (named, text) = (Path::new(value), || value.to_string_lossy());
            match word {
                b"top" if workspace.is_none() => {
                    workspace = Some(named.to_owned());
                    seen.insert(named.to_owned());
                }
                b"own" => drop(seen.insert(named.to_owned())),
                b"tree" if seen.insert(named.to_owned()) => trees.push_back(named.to_owned()),
                b"git" => git_folders.push(named.to_owned()),
                b"shallow" => work.shallow = Some(format!("{}\n", text())),
                b"lfs" => work.large_files = Objects::parse(&text())?,
                b"refs" => work.refs = refs::parse(&text()),
                _ => {}
            }
        }
        seen.insert(path);
        found.extend((!work.refs.is_empty() || !work.large_files.is_empty()).then_some(work));
    }
    let message = "the workspace holds more than 2,000 repositories";
    Err(Error::new(ErrorCode::LimitExceeded, message))
}

fn record(entry: &OsStr) -> Option<(&[u8], &OsStr)> {
    let mut parts = entry.as_bytes().splitn(2, |byte| *byte == b' ');
    Some((parts.next()?, OsStr::from_bytes(parts.next()?)))
}
