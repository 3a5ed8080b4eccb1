//! The operator's token.

use std::env::{self, VarError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use belljar::text::read_settings;
use belljar::{Error, ErrorCode, Result};

use super::{fingerprint, generate_text};

const VARIABLE: &str = "BELLJAR_TOKEN";

/// Only its digest is kept and compared, so the time that a comparison takes tells nothing.
pub struct Token(String);

impl Token {
    pub fn from_environment() -> Result<Option<Self>> {
        match env::var(VARIABLE) {
            Err(VarError::NotPresent) => Ok(None),
            Ok(text) if text.is_empty() => Ok(None),
            text => Self::new(&text.unwrap_or_default(), VARIABLE).map(Some),
        }
    }

    /// Makes the file if it is missing.
    pub fn from_file(path: &Path) -> Result<Self> {
        if !path.exists() {
            generate(path).map_err(|cause| Error::io("write", path, cause))?;
        }
        if path.metadata().is_ok_and(|metadata| metadata.mode() & 0o077 != 0) {
            let message = format!("other users have access to {}", path.display());
            return Err(Error::new(ErrorCode::PermissionDenied, message)
                .with_hint("remove it to get a new token, or run chmod 600 on it"));
        }
        Self::new(&read_settings(path)?, &path.to_string_lossy())
    }

    pub(crate) fn has(&self, fingerprint: &str) -> bool {
        self.0 == fingerprint
    }

    fn new(text: &str, source: &str) -> Result<Self> {
        if text.trim().is_empty() || !text.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(format!("the token in {source} is not one word of ASCII")));
        }
        Ok(Self(fingerprint(text)))
    }
}

fn generate(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", generate_text()?)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        // Another server was first.
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        persisted => persisted.map(drop).map_err(|failure| failure.error),
    }
}
