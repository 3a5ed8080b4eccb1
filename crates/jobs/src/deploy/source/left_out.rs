use std::path::Path;

use belljar_base::text::read_settings;
use belljar_provider::hidden_paths;
use belljar_spec::SandboxSpec;
use belljar_wire::{Error, ErrorCode, Result};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

const IGNORE_FILE: &str = ".belljarignore";

/// What is not deployed.
pub(super) struct LeftOut {
    listed: Gitignore,
    /// By a `belljar.toml`. Nothing brings these back.
    hidden: Gitignore,
}

impl LeftOut {
    pub fn read(folder: &Path) -> Result<Self> {
        let hide = SandboxSpec::new().workspace(folder).narrowed_by_project()?.hide;
        Ok(Self { listed: Self::listed(folder)?, hidden: hidden_paths(Path::new("."), &hide)? })
    }

    fn listed(folder: &Path) -> Result<Gitignore> {
        let path = folder.join(IGNORE_FILE);
        let text = match read_settings(&path) {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(Gitignore::empty()),
            read => read?,
        };
        let mut rules = GitignoreBuilder::new(".");
        for (line, number) in text.lines().zip(1..) {
            let wrong = |cause| Error::invalid(format!("{}:{number}: {cause}", path.display()));
            rules.add_line(None, line).map_err(wrong)?;
        }
        let wrong = |cause| Error::invalid(format!("{}: {cause}", path.display()));
        rules.build().map_err(wrong)
    }

    /// A `!` rule brings back what is left out by default.
    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        match self.listed.matched(path, is_folder) {
            _ if self.hidden.matched(path, is_folder).is_ignore() => true,
            Match::None => matches!(
                path.file_name().unwrap_or_default().as_encoded_bytes(),
                b".git" | b"node_modules" | b".venv" | [b'.', b'e', b'n', b'v', ..]
            ),
            rule => rule.is_ignore(),
        }
    }
}
