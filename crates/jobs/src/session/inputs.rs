//! The files that a set-up depends on.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use belljar_sandbox::Files;
use belljar_wire::{Error, ErrorCode, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sha2::{Digest, Sha256};

use super::checkout::{self, Checkout, script};
use super::digest;

const LOCK_FILES: &str = "bun.lock bun.lockb Cargo.lock composer.lock conda-lock.yml deno.lock \
    flake.lock Gemfile.lock go.sum go.work.sum gradle.lockfile mix.lock npm-shrinkwrap.json \
    package-lock.json Package.resolved packages.lock.json pdm.lock Pipfile.lock pixi.lock \
    pnpm-lock.yaml Podfile.lock poetry.lock pubspec.lock pylock.toml requirements*.txt uv.lock \
    yarn.lock";

pub struct Inputs {
    matcher: Gitignore,
    /// Those that are named outright count even if Git ignores them, or they are in a submodule.
    named: Vec<String>,
}

impl Inputs {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let wrong =
            |cause: &dyn std::fmt::Display| Error::invalid(format!("--setup-input: {cause}"));
        let mut builder = GitignoreBuilder::new("");
        for pattern in LOCK_FILES.split(' ').chain(patterns.iter().map(String::as_str)) {
            if pattern.trim().is_empty() || pattern.split('/').any(|part| part == "..") {
                return Err(wrong(&format_args!("{pattern:?} names nothing in the checkout")));
            }
            let anchored = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/'));
            builder.add_line(None, anchored.unwrap_or(pattern)).map_err(|cause| wrong(&cause))?;
        }
        let named = patterns.iter().filter(|pattern| !pattern.contains(['*', '?', '[', '!']));
        let named = named.map(|path| path.trim_start_matches("./").trim_matches('/').to_owned());
        Ok(Self {
            matcher: builder.build().map_err(|cause| wrong(&cause))?,
            named: named.collect(),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        matches!(path.components().next(), Some(Component::Normal(_)))
            && self.matcher.matched_path_or_any_parents(path, false).is_ignore()
    }

    /// A digest of the files as they are now, committed or not.
    pub async fn digest_in(&self, checkout: &Checkout) -> Result<String> {
        let listing = checkout.run(checkout.command(script!("list-files"), &[])).await?;
        let listed = checkout::entries(&listing).map(Path::new).filter(|path| self.matches(path));
        let paths: BTreeSet<_> = listed.chain(self.named.iter().map(Path::new)).collect();
        let (files, mut parts) = (Files::of(checkout.sandbox())?, Vec::new());
        for path in paths {
            let mut reader = match files.open(checkout.file(path), 0).await {
                Err(error) if is_no_file(&error) => continue,
                opened => opened?,
            };
            let mut hasher = Sha256::new();
            while let Some(piece) = reader.next().await? {
                hasher.update(piece);
            }
            parts
                .extend([path.as_os_str().as_encoded_bytes().to_vec(), hasher.finalize().to_vec()]);
        }
        Ok(digest(parts))
    }
}

/// It is missing, or a folder.
fn is_no_file(error: &Error) -> bool {
    matches!(error.code(), ErrorCode::NotFound | ErrorCode::InvalidArgument)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lock_files_count_at_any_depth_and_patterns_as_in_gitignore() {
        let patterns = ["./setup.sh", "patches", "!docs/yarn.lock"].map(str::to_owned);
        let inputs = Inputs::new(&patterns).unwrap();
        for path in ["web/yarn.lock", "requirements-dev.txt", "setup.sh", "patches/a/b"] {
            assert!(inputs.matches(Path::new(path)), "{path}");
        }
        for path in ["src/main.rs", "old/setup.sh", "docs/yarn.lock", "/yarn.lock"] {
            assert!(!inputs.matches(Path::new(path)), "{path}");
        }
    }
}
