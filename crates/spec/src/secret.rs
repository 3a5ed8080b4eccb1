//! `NAME@HOST[:PORT][=FILE]`, and the value that it stands for.

use std::env::VarError;
use std::fmt;
use std::path::{Path, PathBuf};

use belljar_wire::network::HostRule;
use belljar_wire::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::parse_rule;

const LONGEST_VALUE: usize = 16 << 10;

pub struct Secret {
    pub name: String,
    pub rule: HostRule,
    pub file: Option<PathBuf>,
}

/// Text that is fit for a header, and that no message shows.
#[derive(Clone, Serialize, Deserialize)]
pub struct SecretValue(pub String);

impl Secret {
    pub fn parse(text: &str) -> Result<Self> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        // The text is not shown, because it may hold the value by mistake.
        let Some((name, rest)) = text.split_once('@').filter(|(name, _)| is_name(name)) else {
            return Err(Error::invalid("expected NAME@HOST or NAME@HOST=FILE")
                .with_hint("the value comes from your variable NAME or from FILE"));
        };
        let (host, file) =
            rest.split_once('=').map_or((rest, None), |(host, file)| (host, Some(file)));
        Ok(Self { name: name.to_owned(), rule: parse_rule(host)?, file: file.map(PathBuf::from) })
    }

    /// The same after a restart, because programs write it into their settings. It is safe in a URL.
    pub fn placeholder(&self) -> String {
        format!("belljar-secret-{}-placeholder", self.name)
    }

    /// Its value. `read` gives the text of its file.
    pub fn read(&self, read: impl FnOnce(&Path) -> Result<String>) -> Result<SecretValue> {
        let Self { name, rule, file } = self;
        let text = match file {
            Some(file) => check_still_real(file).and_then(|()| read(file)),
            None => std::env::var(name).map_err(|cause| match cause {
                VarError::NotPresent => Error::invalid(format!("the variable {name} is not set"))
                    .with_hint(format!("set it, or take it from a file: {name}@{rule}=FILE")),
                VarError::NotUnicode(_) => Error::invalid("its value is not text"),
            }),
        };
        text.and_then(|text| SecretValue::new(text.trim()))
            .map_err(|error| error.context(format!("the secret {name}@{rule}")))
    }
}

fn check_still_real(file: &Path) -> Result<()> {
    // The path was real when it was given, and a workload may have been able to replace it.
    if file.canonicalize().is_ok_and(|real| real != file) {
        let message = format!("{} has become a link", file.display());
        return Err(Error::new(ErrorCode::PermissionDenied, message));
    }
    Ok(())
}

impl SecretValue {
    fn new(text: &str) -> Result<Self> {
        if text.is_empty() {
            Err(Error::invalid("its value is empty"))
        } else if text.len() > LONGEST_VALUE {
            Err(Error::new(ErrorCode::LimitExceeded, "its value is longer than 16 KiB"))
        } else if text.contains(char::is_control) {
            Err(Error::invalid(
                "its value has several lines or a control character, which no header can hold",
            ))
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.name, self.rule)?;
        self.file.as_ref().map_or(Ok(()), |file| write!(formatter, "={}", file.display()))
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hidden>")
    }
}
