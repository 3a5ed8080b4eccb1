//! Docker's patterns for paths, and `.dockerignore`.

use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_base::text::{printable, read_settings};
use belljar_wire::{Error, Result};
use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Unlike Git's, each pattern starts at the top, and `!` can take back part of a folder.
#[derive(Default)]
pub struct Ignored {
    /// Two for each line: what it names, and all beneath that.
    globs: GlobSet,
    is_exception: Vec<bool>,
    /// The part of each exception before its first wildcard.
    stems: Vec<PathBuf>,
}

pub fn has_wildcards(text: &str) -> bool {
    text.contains(WILDCARDS)
}

/// Braces mean nothing in it.
pub fn glob(pattern: &str, minds_folders: bool) -> Result<Glob> {
    let escaped = pattern.replace('{', "[{]").replace('}', "[}]");
    let built = GlobBuilder::new(&escaped).literal_separator(minds_folders).build();
    built.map_err(|cause| Error::invalid(printable(&format!("{pattern}: {}", cause.kind()))))
}

impl Ignored {
    pub fn read(path: &Path) -> Result<Self> {
        let (mut ignored, mut globs) = (Self::default(), GlobSetBuilder::new());
        for (at, line) in read_settings(path)?.lines().enumerate() {
            let exception = line.trim().strip_prefix('!');
            let pattern = normalize(&Path::new("/").join(exception.unwrap_or(line).trim()));
            let pattern = &pattern.to_string_lossy()[1..];
            if line.starts_with('#') || pattern.is_empty() {
                continue;
            }
            // To Docker `**.log` reaches into folders too.
            let deep = pattern.strip_prefix("**").filter(|rest| !rest.starts_with('/'));
            let pattern = deep.map_or(pattern.to_owned(), |rest| format!("**/*{rest}"));
            for pattern in [&pattern, &format!("{pattern}/**")] {
                let place = |error: Error| error.context(format!("{}:{}", path.display(), at + 1));
                globs.add(glob(pattern, true).map_err(place)?);
                ignored.is_exception.push(exception.is_some());
            }
            let stem = pattern.split('/').take_while(|part| !has_wildcards(part));
            ignored.stems.extend(exception.map(|_| stem.collect::<PathBuf>()));
        }
        let wrong = |cause| Error::invalid(format!("{}: {cause}", path.display()));
        Ok(Self { globs: globs.build().map_err(wrong)?, ..ignored })
    }

    /// The last line that matches decides.
    pub fn has(&self, path: &Path) -> bool {
        self.globs.matches(path).last().is_some_and(|last| !self.is_exception[*last])
    }

    /// Whether something in an ignored folder may be taken back.
    pub fn may_spare_within(&self, folder: &Path) -> bool {
        self.stems.iter().any(|stem| stem.starts_with(folder) || folder.starts_with(stem))
    }
}
