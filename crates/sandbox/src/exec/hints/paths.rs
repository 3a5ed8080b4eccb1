//! A path that a program could not find or change, though its user can on the host.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under_any, normalize, real_path};
use belljar_provider::{run_by_host, settings_depth};
use belljar_storage::{Record, keys};
use belljar_wire::{Call, ErrorCode, FileCall, Metadata};

use crate::{Purpose, Sandbox};

/// How programs say so, in lower case.
const MISSING: [&str; 9] = [
    "no such file",
    "enoent",
    "not found",
    "not exist",
    "cannot find",
    "can't cd",
    "can't open",
    "nosuchfile",
    "nonexistent",
];
const NOT_WRITTEN: [&str; 3] = ["cannot create", "cannot touch", "for writing"];
const UNCHANGEABLE: [&str; 4] = ["read-only", "erofs", "resource busy", "ebusy"];
/// How many paths are looked up, at most, for each kind.
const MOST_PATHS: usize = 48;

pub(super) async fn hints(sandbox: &Sandbox, said: &str, folder: &Path) -> Vec<String> {
    let (record, state) = (sandbox.record(), sandbox.host().store.root());
    let folder = sandbox.workspace().join(record.caller.expand(folder));
    let named = |signs| {
        let paths = mentions(said, signs).take(MOST_PATHS);
        paths.map(|word| normalize(&folder.join(record.caller.expand(word.as_ref()))))
    };
    let mut hints: Vec<_> =
        named(&UNCHANGEABLE).filter_map(|it| unchangeable(&record, &it)).collect();
    let written: Vec<_> = named(&NOT_WRITTEN).collect();
    let missing = named(&MISSING).map(|path| match written.contains(&path) {
        true => (file_or_folder(&path).to_owned(), true),
        false => (path, false),
    });
    let missing: Vec<_> =
        missing.filter(|(path, _)| could_be_shown(&record, state, path)).collect();
    for (path, is_written) in missing {
        let stat = Call::File(FileCall::Stat { path: (&path).into(), follow: true });
        let inside = sandbox.ask::<Metadata>(&stat, Purpose::Running).await;
        if inside.is_err_and(|error| error.code() == ErrorCode::NotFound) {
            let (path, word) = (path.display(), quoted(&path.to_string_lossy()));
            let fix = match is_written {
                true => format!("open it with --write {word}"),
                false => format!("show it with --read {word} (or --write, to change it)"),
            };
            hints.push(format!(
                "{path} is on the host, but the sandbox does not see it; unless it holds a secret, {fix}"
            ));
        }
    }
    let mut seen = std::collections::HashSet::new();
    hints.retain(|hint| seen.insert(hint.clone()));
    hints
}

/// What could be a path on the lines that have one of `signs`, the last line first. A path can hold
/// spaces, so both the phrases and their words count.
fn mentions<'a>(said: &'a str, signs: &'a [&str]) -> impl Iterator<Item = &'a str> + Send {
    let has_sign = |line: &&str| {
        let line = line.to_ascii_lowercase();
        signs.iter().any(|sign| line.contains(sign))
    };
    let marks = [':', '\'', '"', '`', '‘', '’', '(', ')', ',', '\x1b'];
    let phrases = said.lines().rev().filter(has_sign).flat_map(move |line| line.split(marks));
    let pieces = phrases.flat_map(|phrase| {
        let words = phrase.split_whitespace().filter(move |word| *word != phrase.trim());
        let from_root = phrase.find(" /").map(|start| &phrase[start..]);
        [phrase].into_iter().chain(from_root).chain(words)
    });
    pieces.map(str::trim).filter(|piece| piece.contains(['/', '.']))
}

/// Sockets and devices are left out, because one can be a way out of the sandbox.
fn could_be_shown(record: &Record, state: &Path, path: &Path) -> bool {
    let is_closed = is_under_any(path, &["/proc", "/sys", "/dev"])
        || path.starts_with(state)
        || is_under_any(path, &keys::folders(state));
    let is_ordinary = || path.metadata().is_ok_and(|it| it.is_file() || it.is_dir());
    // What is missing from the workspace has been deleted inside, unless it is a link's far end.
    let is_own = || {
        let own = real_path(path).zip(record.spec.workspace.as_ref());
        own.is_some_and(|(real, workspace)| real.starts_with(workspace))
    };
    let is_of_image = record.spec.image.is_some() && !path.starts_with(&record.caller.home);
    !is_closed && !is_of_image && is_ordinary() && !is_own()
}

fn unchangeable(record: &Record, path: &Path) -> Option<String> {
    let workspace = record.spec.workspace.as_ref()?;
    let Ok(rest) = path.strip_prefix(workspace) else { return beside(record, workspace, path) };
    if record.spec.is_read_only() {
        return Some("the workspace is read-only; to change it, leave out --read-only".to_owned());
    }
    let listed = settings_depth(rest, false).map(|depth| rest.iter().take(depth).collect());
    let sealed: PathBuf = listed.or_else(|| {
        let sources = run_by_host(workspace, &record.caller.home, &[]);
        let mut sealed = sources.git.iter().chain(&sources.settings).chain(&record.spec.sealed);
        let found = sealed.find(|sealed| path.starts_with(sealed))?;
        found.strip_prefix(workspace).ok().map(Path::to_owned)
    })?;
    let name = sealed.display().to_string();
    workspace.join(&sealed).exists().then(|| {
        format!(
            "{name} is read-only in the sandbox, because the host would run what it says; to \
             change it, add --write {}",
            quoted(&name)
        )
    })
}

/// For the rest of the workspace's checkout, and for what `--read` shows.
fn beside(record: &Record, workspace: &Path, path: &Path) -> Option<String> {
    let top = workspace.ancestors().find(|it| it.join(".git").exists());
    let top =
        top.filter(|it| !record.caller.home.starts_with(it) && !path.starts_with(it.join(".git")));
    let read = record.spec.read.iter().filter(|it| record.spec.place_of(it) == it.host);
    let mut shown = read.map(|it| it.host.as_path()).chain(top);
    let path = file_or_folder(path);
    (path.exists() && shown.any(|it| path.starts_with(it))).then(|| {
        let (word, path) = (quoted(&path.to_string_lossy()), path.display());
        format!("{path} is outside the workspace, and read-only; to change it, add --write {word}")
    })
}

/// What must be writable for a file to be written.
fn file_or_folder(file: &Path) -> &Path {
    file.parent().filter(|_| !file.exists()).unwrap_or(file)
}

/// As one word of a shell command, since the user will paste it into one.
fn quoted(path: &str) -> String {
    match path.chars().all(|it| it.is_alphanumeric() || "/._-+@".contains(it)) {
        true => path.to_owned(),
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}
